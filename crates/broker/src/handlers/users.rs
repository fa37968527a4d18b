//! SCRAM users, and SASL requests that come when no login is under way.

use std::collections::{BTreeMap, BTreeSet};

use klamm_cluster::controller::{AlterScramUsers, MAX_SCRAM_CREDENTIALS};
use klamm_cluster::metadata::ScramKey;
use klamm_cluster::metadata::record::{RemoveScramRecord, ScramRecord};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsResult, ScramCredentialUpsertion,
};
use klamm_protocol::messages::describe_user_scram_credentials::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use klamm_protocol::messages::{
    AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse,
    DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse,
    SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};
use klamm_security::sasl::scram::{Hash, Salted};

use super::Call;

pub(super) async fn late_handshake(_: Call, _: SaslHandshakeRequest) -> SaslHandshakeResponse {
    SaslHandshakeResponse { error_code: ErrorCode::ILLEGAL_SASL_STATE, ..Default::default() }
}

pub(super) async fn late_login(_: Call, _: SaslAuthenticateRequest) -> SaslAuthenticateResponse {
    SaslAuthenticateResponse {
        error_code: ErrorCode::ILLEGAL_SASL_STATE,
        error_message: Some("No login is under way on this connection.".into()),
        ..Default::default()
    }
}

pub(super) async fn describe(
    call: Call,
    request: DescribeUserScramCredentialsRequest,
) -> DescribeUserScramCredentialsResponse {
    let (image, named) = (call.node.view().image.clone(), request.users.unwrap_or_default());
    let users = image.scram_users();
    let mut is_repeated = BTreeMap::new();
    for user in &named {
        is_repeated.entry(user.name.as_str()).and_modify(|it| *it = true).or_insert(false);
    }
    if named.is_empty() {
        is_repeated.extend(users.iter().map(|record| (record.user.as_str(), false)));
    }
    let results = is_repeated.into_iter().map(|(user, is_repeated)| {
        let own =
            [Hash::Sha256, Hash::Sha512].into_iter().filter_map(|it| users.get(user, it as i8));
        let own =
            own.map(|it| CredentialInfo { mechanism: it.mechanism, iterations: it.iterations });
        let credential_infos: Vec<_> = own.filter(|_| !is_repeated).collect();
        let (error_code, why) = match credential_infos[..] {
            [] if is_repeated => (ErrorCode::DUPLICATE_RESOURCE, Some("The user is named twice.")),
            [] => (ErrorCode::RESOURCE_NOT_FOUND, Some("The user has no SCRAM credential.")),
            _ => (ErrorCode::NONE, None),
        };
        let (user, error_message) = (user.to_owned(), why.map(str::to_owned));
        DescribeUserScramCredentialsResult { user, error_code, error_message, credential_infos }
    });
    DescribeUserScramCredentialsResponse { results: results.collect(), ..Default::default() }
}

pub(super) async fn alter(
    call: Call,
    request: AlterUserScramCredentialsRequest,
) -> AlterUserScramCredentialsResponse {
    let AlterUserScramCredentialsRequest { deletions, upsertions } = request;
    let users = deletions.iter().map(|it| &it.name).chain(upsertions.iter().map(|it| &it.name));
    let users: BTreeSet<_> = users.cloned().collect();
    let decided = if deletions.len() + upsertions.len() > MAX_SCRAM_CREDENTIALS {
        let why = format!("A request changes at most {MAX_SCRAM_CREDENTIALS} credentials.");
        Err(ErrorCode::POLICY_VIOLATION.because(why))
    } else {
        let removed = (deletions.into_iter())
            .map(|it| RemoveScramRecord { user: it.name, mechanism: it.mechanism })
            .collect();
        let set = call.node.host.blocking(|| upsertions.into_iter().map(record).collect()).await;
        call.node.command(AlterScramUsers { removed, set }).await
    };
    decided.unwrap_or_else(|refusal| {
        let results = users.into_iter().map(|user| AlterUserScramCredentialsResult {
            user,
            error_code: refusal.code,
            error_message: Some(refusal.message.clone()),
        });
        AlterUserScramCredentialsResponse { results: results.collect(), ..Default::default() }
    })
}

/// One of an unknown mechanism has no keys, and the controller refuses it.
fn record(upsertion: ScramCredentialUpsertion) -> ScramRecord {
    let ScramCredentialUpsertion { name, mechanism, iterations, salt, salted_password } = upsertion;
    let salted = Hash::from_wire(mechanism).map(|hash| Salted::new(hash, salted_password.to_vec()));
    let keys = salted.map(|salted| salted.credential(Vec::new(), 0));
    let (stored, server) = keys.map(|it| (it.stored_key, it.server_key)).unwrap_or_default();
    let [salt, stored_key, server_key] = [salt.to_vec(), stored, server].map(ScramKey);
    ScramRecord { user: name, mechanism, iterations, salt, stored_key, server_key }
}
