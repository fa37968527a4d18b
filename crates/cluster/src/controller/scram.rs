//! Adding, changing and removing SCRAM users.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use klamm_protocol::messages::AlterUserScramCredentialsResponse;
use klamm_protocol::messages::alter_user_scram_credentials::AlterUserScramCredentialsResult;
use klamm_protocol::{ErrorCode, Refusal, wire_structs};

use super::{Command, Context, Decision, code_and_message, repeated};
use crate::metadata::record::{RemoveScramRecord, ScramRecord};
use crate::metadata::{Record, ScramUsers};

/// In the cluster, and so in one request. A user has one for each mechanism.
pub const MAX_SCRAM_CREDENTIALS: usize = 50_000;
/// Of a name, and of a salt.
const MAX_FIELD_BYTES: usize = 1024;
const MECHANISMS: RangeInclusive<i8> = 1..=2;
const ITERATIONS: RangeInclusive<i32> = 4096..=16_384;

wire_structs! {
    /// AlterUserScramCredentials, without the salted passwords, which stay at the broker.
    AlterScramUsers(0..=0, flexible 0) {
        removed: Vec<RemoveScramRecord> [0..],
        set: Vec<ScramRecord> [0..],
    }
}

impl Command for AlterScramUsers {
    type Reply = AlterUserScramCredentialsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<Self::Reply> {
        let users = context.image.scram_users();
        let names =
            self.removed.iter().map(|it| &it.user).chain(self.set.iter().map(|it| &it.user));
        let twice = repeated(names);
        let mut room = MAX_SCRAM_CREDENTIALS.saturating_sub(users.iter().len());
        let removals = self.removed.iter().map(|it| (&it.user, remove(users, it)));
        let settings = self.set.iter().map(|it| (&it.user, set(users, it, &mut room)));
        let (mut records, mut results) = (Vec::new(), Vec::new());
        for (user, outcome) in BTreeMap::from_iter(removals.chain(settings)) {
            let outcome = match twice.contains(user) {
                true => {
                    Err(ErrorCode::DUPLICATE_RESOURCE.because("The request names this user twice."))
                }
                false => outcome.map(|record| records.push(record)),
            };
            let (error_code, error_message) = code_and_message(outcome);
            results.push(AlterUserScramCredentialsResult {
                user: user.clone(),
                error_code,
                error_message,
            });
        }
        Decision {
            records,
            reply: AlterUserScramCredentialsResponse { results, ..Default::default() },
        }
    }
}

fn check(user: &str, mechanism: i8) -> Result<(), Refusal> {
    if !(1..=MAX_FIELD_BYTES).contains(&user.len()) {
        let why = format!("A user's name has from 1 to {MAX_FIELD_BYTES} bytes.");
        return Err(ErrorCode::UNACCEPTABLE_CREDENTIAL.because(why));
    }
    if !MECHANISMS.contains(&mechanism) {
        return Err(ErrorCode::UNSUPPORTED_SASL_MECHANISM.because("The mechanism is unknown."));
    }
    Ok(())
}

fn remove(users: &ScramUsers, record: &RemoveScramRecord) -> Result<Record, Refusal> {
    check(&record.user, record.mechanism)?;
    match users.get(&record.user, record.mechanism) {
        Some(_) => Ok(record.clone().into()),
        None => Err(ErrorCode::RESOURCE_NOT_FOUND.because("The user has no such credential.")),
    }
}

fn set(users: &ScramUsers, record: &ScramRecord, room: &mut usize) -> Result<Record, Refusal> {
    check(&record.user, record.mechanism)?;
    let unacceptable = |why: String| Err(ErrorCode::UNACCEPTABLE_CREDENTIAL.because(why));
    if !ITERATIONS.contains(&record.iterations) {
        let (least, most) = ITERATIONS.into_inner();
        return unacceptable(format!("The iterations must be from {least} to {most}."));
    }
    if record.salt.0.len() > MAX_FIELD_BYTES {
        return unacceptable(format!("A salt has at most {MAX_FIELD_BYTES} bytes."));
    }
    if users.get(&record.user, record.mechanism).is_none() {
        *room = room.checked_sub(1).ok_or_else(|| {
            let why = format!("A cluster has at most {MAX_SCRAM_CREDENTIALS} SCRAM credentials.");
            ErrorCode::POLICY_VIOLATION.because(why)
        })?;
    }
    Ok(record.clone().into())
}
