//! `klamm configs`.

mod args;
mod describe;
mod entity;
mod names;
mod quotas;
mod users;

use anyhow::{Context, Result, ensure};
use klamm::Blocking;
use klamm::admin::ConfigChanges;
use serde_json::json;

pub(crate) use args::Args;
use entity::{Entity, Kind};

use super::joined;
use crate::output::{Output, plain};

pub(crate) fn run(args: &Args) -> Result<()> {
    args.refuse_what_cannot_work()?;
    if let Some(subject) = quotas::Subject::of(args)? {
        return quotas::run(args, &subject);
    }
    let (kind, name) = args.entity()?;
    let entity = name.map(|name| kind.entity(name)).transpose()?;
    if args.describe {
        return describe::run(args, kind, entity);
    }
    alter(args, &entity.context("--alter needs --entity-name, or for brokers --entity-default")?)
}

fn alter(args: &Args, entity: &Entity) -> Result<()> {
    let changes = args.changes()?;
    let admin = args.connect.client()?.admin();
    if entity.kind == Kind::BrokerLoggers {
        let loggers = admin.describe_configs([entity.resource.clone()]).wait().all()?.remove(0);
        let unknown = joined(changes.keys().filter(|name| !loggers.contains_key(*name)), ",");
        ensure!(unknown.is_empty(), "Invalid broker logger(s): {}", plain(&unknown));
    }
    let mut request = ConfigChanges::new(entity.resource.clone());
    for (key, value) in &changes {
        request = match value {
            Some(value) => request.set(key, value),
            None => request.delete(key),
        };
    }
    admin.alter_configs([request]).wait().all()?;

    let plural = entity.kind.plural();
    // Values are left out, since they may be passwords.
    let keys = |is_set: bool| {
        Vec::from_iter(changes.iter().filter(|(_, v)| v.is_some() == is_set).map(|(key, _)| key))
    };
    Output::with(|out| {
        Ok(match entity.proper_name() {
            name if args.format.json => out.json(&json!({
                "entity_type": plural,
                "entity_name": name,
                "set": keys(true),
                "deleted": keys(false),
            })),
            name => out.line(completed(plural, name)),
        }?)
    })
}

/// What a change ends with. The default has no name.
fn completed(plural: &str, name: Option<&str>) -> String {
    let singular = plural.trim_end_matches('s');
    match name {
        Some(name) => format!("Completed updating config for {singular} {}.", plain(name)),
        None => format!("Completed updating default config for {plural} in the cluster."),
    }
}
