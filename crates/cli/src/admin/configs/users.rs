//! `klamm configs` for users' SCRAM credentials.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use klamm::admin::{Admin, ScramChange, ScramMechanism};
use klamm::{Blocking, ErrorCode};
use serde_json::json;

use super::Args;
use crate::admin::joined;
use crate::output::{Output, plain};

const MECHANISMS: [ScramMechanism; 2] = [ScramMechanism::Sha256, ScramMechanism::Sha512];

fn mechanism(key: &str) -> Option<ScramMechanism> {
    MECHANISMS.into_iter().find(|mechanism| mechanism.to_string() == key)
}

/// Whether `--alter` is about credentials, and not about quotas.
pub(super) fn is_altered(args: &Args) -> Result<bool> {
    Ok(args.changes()?.keys().any(|key| key.to_ascii_uppercase().starts_with("SCRAM")))
}

/// `user` is none unless the arguments name one user and nothing else.
pub(super) fn alter(args: &Args, user: Option<&str>) -> Result<()> {
    let user = user.context("SCRAM credentials belong to one user, who must be named")?;
    let (changes, mut request) = (args.changes()?, Vec::new());
    for (key, value) in &changes {
        // The key is not repeated: after a missing bracket, it is a part of the password.
        let mechanism = mechanism(key).context(
            "beside a credential, only SCRAM-SHA-256=[...] and SCRAM-SHA-512=[...] can be changed",
        )?;
        request.push(match value {
            Some(fields) => new_password(user, mechanism, fields)?,
            None => ScramChange::delete(user, mechanism),
        });
    }
    args.connect.client()?.admin().alter_scram_credentials(request).wait().all()?;
    let keys = |is_set: bool| {
        Vec::from_iter(changes.iter().filter(|(_, v)| v.is_some() == is_set).map(|(key, _)| key))
    };
    Output::with(|out| {
        Ok(match args.format.json {
            true => out.json(
                &json!({ "entity": { "users": user }, "set": keys(true), "deleted": keys(false) }),
            ),
            false => out.line(super::completed("users", Some(user))),
        }?)
    })
}

/// Reads `password=...`, perhaps after `iterations=...,`. The password runs to the end.
fn new_password(user: &str, mechanism: ScramMechanism, fields: &str) -> Result<ScramChange> {
    let fields = fields.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(fields);
    let counted = fields.strip_prefix("iterations=").and_then(|rest| rest.split_once(','));
    let (iterations, rest) = counted.map_or((None, fields), |(count, rest)| (Some(count), rest));
    let Some(password) = rest.trim_start().strip_prefix("password=") else {
        bail!("{mechanism} takes [password=PASSWORD] or [iterations=COUNT,password=PASSWORD]");
    };
    ensure!(!password.contains(",iterations="), "iterations must come before the password");
    let change = ScramChange::set(user, mechanism, password);
    Ok(match iterations.filter(|count| *count != "-1") {
        Some(count) => change.iterations(count.parse().ok().context("iterations needs a number")?),
        None => change,
    })
}

/// Prints one user's credentials, or everybody's.
pub(super) fn describe(args: &Args, admin: &Admin, user: Option<&str>) -> Result<()> {
    let found = match user {
        None => admin.list_scram_credentials().wait(),
        Some(user) => (admin.describe_scram_credentials([user]).wait().all())
            .map(|mut found| BTreeMap::from([(user.to_owned(), found.remove(0))])),
    };
    let found = match found {
        Err(error) if error.code() == Some(ErrorCode::RESOURCE_NOT_FOUND) => return Ok(()),
        Err(error) if error.kind() == klamm::ErrorKind::Unsupported => return Ok(()),
        found => found?,
    };
    Output::with(|out| {
        for (user, credentials) in &found {
            let each = credentials.iter().map(|it| (it.mechanism().to_string(), it.iterations()));
            if args.format.json {
                let iterations = BTreeMap::from_iter(each);
                out.json(&json!({ "entity": { "users": user }, "scram_iterations": iterations }))?;
            } else {
                let each =
                    joined(each.map(|(name, count)| format!("{name}=iterations={count}")), ", ");
                out.line(plain(&format!(
                    "SCRAM credential configs for user-principal '{user}' are {each}"
                )))?;
            }
        }
        Ok(())
    })
}
