//! `klamm configs` for the quotas of users, clients and addresses.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use klamm::Blocking;
use klamm::admin::{Admin, QuotaChanges, QuotaEntity, QuotaEntityType, QuotaFilter};
use serde_json::{Value, json};

use super::{Args, users};
use crate::admin::joined;
use crate::output::{Output, plain};
use crate::records::deserializer::real;

/// Each type, as `--entity-type` names it and as a description does.
const TYPES: [(QuotaEntityType, &str, &str); 3] = [
    (QuotaEntityType::User, "users", "user-principal"),
    (QuotaEntityType::ClientId, "clients", "client-id"),
    (QuotaEntityType::Ip, "ips", "ip"),
];

fn names(kind: QuotaEntityType) -> (&'static str, &'static str) {
    TYPES.iter().find(|it| it.0 == kind).map_or(("others", "other"), |it| (it.1, it.2))
}

/// Whom the arguments name.
#[derive(Debug)]
pub(super) struct Subject {
    /// In the order given. Never empty.
    types: Vec<QuotaEntityType>,
    /// Lacks the types that were given without a name or a default.
    entity: QuotaEntity,
}

impl Subject {
    /// None if the arguments are about something else than quotas.
    pub(super) fn of(args: &Args) -> Result<Option<Subject>> {
        let long = args.entity_type.iter().filter_map(|it| TYPES.iter().find(|ty| ty.1 == it));
        let mut types = Vec::from_iter(long.map(|ty| ty.0));
        let (long_count, mut given) = (types.len(), args.names.0.clone());
        let short = [
            (&args.user, args.user_defaults),
            (&args.client, args.client_defaults),
            (&args.ip, args.ip_defaults),
        ];
        for ((name, is_default), (kind, ..)) in short.into_iter().zip(TYPES) {
            for name in name.iter().cloned().map(Some).chain(is_default.then_some(None)) {
                types.push(kind);
                given.push(name);
            }
        }
        if types.is_empty() {
            return Ok(None);
        }
        ensure!(
            long_count == args.entity_type.len() && args.short_forms().is_empty(),
            "only users and clients may be given together"
        );
        ensure!(
            long_count % types.len() == 0,
            "--entity-type cannot be mixed with its short forms"
        );
        let is_repeated = |(at, kind)| types[..at].contains(kind);
        ensure!(!types.iter().enumerate().any(is_repeated), "a type of entity is given twice");
        ensure!(given.len() <= types.len(), "there are more names than types of entity");
        let mut entity = QuotaEntity::new();
        for (&kind, name) in types.iter().zip(given) {
            entity = match name {
                // A script's unset variable must not change everybody's quota.
                Some(name) if name.is_empty() => bail!("a name is empty; for all, use the default"),
                Some(name) => entity.named(kind, name),
                None => entity.default_of(kind),
            };
        }
        Ok(Some(Subject { types, entity }))
    }

    /// If it is one user by name, or all users, who may have SCRAM credentials too.
    fn users(&self) -> Option<Option<&str>> {
        let name = self.entity.parts().next().map_or(Some(None), |(_, name)| name.map(Some));
        name.filter(|_| self.types == [QuotaEntityType::User])
    }

    fn quotas(&self, admin: &Admin) -> Result<BTreeMap<QuotaEntity, BTreeMap<String, f64>>> {
        let filter = self.types.iter().fold(QuotaFilter::new(), |filter, &kind| filter.any(kind));
        Ok(admin.describe_client_quotas(filter.containing(self.entity.clone()).strict()).wait()?)
    }
}

pub(super) fn run(args: &Args, subject: &Subject) -> Result<()> {
    if args.describe {
        let admin = args.connect.client()?.admin();
        describe(args, subject, &admin)?;
        subject.users().map_or(Ok(()), |user| users::describe(args, &admin, user))
    } else if users::is_altered(args)? {
        users::alter(args, subject.users().flatten())
    } else {
        alter(args, subject)
    }
}

fn describe(args: &Args, subject: &Subject, admin: &Admin) -> Result<()> {
    let found = subject.quotas(admin)?;
    Output::with(|out| {
        for (entity, quotas) in &found {
            if args.format.json {
                out.json(&json!({ "entity": entity_json(entity), "quotas": quotas }))?;
                continue;
            }
            let parts = entity.parts().map(|(kind, name)| match name {
                Some(name) => format!("{} '{name}'", names(kind).1),
                None => format!("the default {}", names(kind).1),
            });
            let quotas = quotas.iter().map(|(key, value)| format!("{key}={}", real(*value)));
            let (parts, quotas) = (joined(parts, ", "), joined(quotas, ", "));
            out.line(plain(&format!("Quota configs for {parts} are {quotas}")))?;
        }
        Ok(())
    })
}

fn alter(args: &Args, subject: &Subject) -> Result<()> {
    let Subject { types, entity } = subject;
    ensure!(
        entity.parts().count() == types.len(),
        "--alter needs --entity-name or --entity-default for each --entity-type"
    );
    let (changes, mut request) = (args.changes()?, QuotaChanges::new(entity.clone()));
    for (key, value) in &changes {
        request = match value.as_deref().map(str::parse) {
            Some(number) => {
                request.set(key, number.ok().with_context(|| format!("{key:?} needs a number"))?)
            }
            None => request.delete(key),
        };
    }
    let admin = args.connect.client()?.admin();
    let keys = |is_set: bool| {
        Vec::from_iter(changes.iter().filter(|(_, v)| v.is_some() == is_set).map(|(key, _)| key))
    };
    if !keys(false).is_empty() {
        let old = subject.quotas(&admin)?.remove(entity).unwrap_or_default();
        let unset = joined(keys(false).into_iter().filter(|key| !old.contains_key(*key)), ",");
        ensure!(unset.is_empty(), "Invalid config(s): {}", plain(&unset));
    }
    admin.alter_client_quotas([request]).wait().all()?;

    let plural = names(types[0]).0;
    let name = entity.parts().find(|(kind, _)| *kind == types[0]).and_then(|(_, name)| name);
    Output::with(|out| {
        if args.format.json {
            let entity = entity_json(entity);
            out.json(&json!({ "entity": entity, "set": keys(true), "deleted": keys(false) }))?;
        } else {
            out.line(super::completed(plural, name))?;
        }
        Ok(())
    })
}

/// A default's name is null.
fn entity_json(entity: &QuotaEntity) -> Value {
    json!(BTreeMap::from_iter(entity.parts().map(|(kind, name)| (names(kind).0, name))))
}
