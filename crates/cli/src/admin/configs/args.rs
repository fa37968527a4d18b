//! The arguments of `klamm configs`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::ArgGroup;

use super::entity::Kind;
use super::names::{IDS as LONG_FORM, Names};
use crate::connect::{Connect, key_value};
use crate::output::Format;

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(group = ArgGroup::new("entity").required(true).multiple(true))]
#[command(after_help = "\
Examples:
  klamm configs --describe --topic orders
  klamm configs --alter --topic orders --add-config 'retention.ms=3600000,cleanup.policy=[compact,delete]'
  klamm configs --alter --user alice --client-defaults --add-config producer_byte_rate=1048576")]
pub(crate) struct Args {
    /// Prints the configs that were set on an entity, or on every entity of a type
    #[arg(long, group = "action")]
    pub(super) describe: bool,

    /// Changes an entity's configs
    #[arg(long, group = "action")]
    alter: bool,

    /// Describes all configs, those from defaults and files too
    #[arg(long, conflicts_with = "alter")]
    pub(super) all: bool,

    /// Configs to set, with commas between them. Square brackets keep a value's commas
    #[arg(long, value_name = "KEY=VALUE", conflicts_with = "describe")]
    add_config: Vec<String>,

    /// A .properties file of configs to set
    #[arg(long, value_name = "FILE", conflicts_with_all = ["describe", "add_config"])]
    add_config_file: Option<PathBuf>,

    /// Configs to remove, with commas between them
    #[arg(long, value_name = "KEY", value_delimiter = ',', conflicts_with = "describe")]
    delete_config: Vec<String>,

    /// topics, brokers, broker-loggers, groups, client-metrics, users, clients or ips
    #[arg(long, value_name = "TYPE", group = "entity")]
    pub(super) entity_type: Vec<String>,

    #[command(flatten)]
    pub(super) names: Names,

    /// Short for --entity-type topics --entity-name NAME
    #[arg(long, value_name = "NAME", group = "entity", conflicts_with_all = LONG_FORM)]
    topic: Option<String>,

    /// Short for --entity-type brokers --entity-name ID
    #[arg(long, value_name = "ID", group = "entity", conflicts_with_all = LONG_FORM)]
    broker: Option<String>,

    /// Short for --entity-type brokers --entity-default
    #[arg(long, group = "entity", conflicts_with_all = LONG_FORM)]
    broker_defaults: bool,

    /// Short for --entity-type broker-loggers --entity-name ID
    #[arg(long, value_name = "ID", group = "entity", conflicts_with_all = LONG_FORM)]
    broker_logger: Option<String>,

    /// Short for --entity-type groups --entity-name ID
    #[arg(long, value_name = "ID", group = "entity", conflicts_with_all = LONG_FORM)]
    group: Option<String>,

    /// Short for --entity-type client-metrics --entity-name NAME
    #[arg(long, value_name = "NAME", group = "entity", conflicts_with_all = LONG_FORM)]
    client_metrics: Option<String>,

    /// Short for --entity-type users --entity-name NAME
    #[arg(long, value_name = "NAME", group = "entity", conflicts_with_all = LONG_FORM)]
    pub(super) user: Option<String>,

    /// Short for --entity-type users --entity-default
    #[arg(long, group = "entity", conflicts_with_all = LONG_FORM)]
    pub(super) user_defaults: bool,

    /// Short for --entity-type clients --entity-name ID
    #[arg(long, value_name = "ID", group = "entity", conflicts_with_all = LONG_FORM)]
    pub(super) client: Option<String>,

    /// Short for --entity-type clients --entity-default
    #[arg(long, group = "entity", conflicts_with_all = LONG_FORM)]
    pub(super) client_defaults: bool,

    /// Short for --entity-type ips --entity-name ADDRESS
    #[arg(long, value_name = "ADDRESS", group = "entity", conflicts_with_all = LONG_FORM)]
    pub(super) ip: Option<String>,

    /// Short for --entity-type ips --entity-default
    #[arg(long, group = "entity", conflicts_with_all = LONG_FORM)]
    pub(super) ip_defaults: bool,

    #[arg(long, hide = true)]
    bootstrap_controller: Option<String>,
    /// In Kafka 3 it turned off prompts, of which there are none.
    #[arg(long, hide = true)]
    force: bool,

    #[command(flatten)]
    pub(super) format: Format,

    #[command(flatten)]
    pub(super) connect: Connect,
}

impl Args {
    /// The type of entity, and the name of one if any is given. The default's name is empty.
    pub(super) fn entity(&self) -> Result<(Kind, Option<&str>)> {
        // A script's unset variable must not change every broker.
        let mut given = self.names.0.iter().flatten().chain(&self.broker);
        ensure!(
            given.all(|name| !name.trim().is_empty()),
            "--broker and --entity-name cannot be empty. For all brokers, use --broker-defaults"
        );
        let mut named = Vec::new();
        for kind in &self.entity_type {
            named.push((Kind::named(kind)?, None));
        }
        named.extend(self.short_forms());
        let [(kind, name)] = named[..] else { bail!("only one type of entity may be given") };
        let long = self.names.0.iter().map(|name| name.as_deref().unwrap_or_default());
        let mut names = long.chain(name);
        let name = names.next();
        ensure!(names.next().is_none(), "only one entity may be named");
        Ok((kind, name))
    }

    /// The entities that flags such as `--topic` name.
    pub(super) fn short_forms(&self) -> Vec<(Kind, Option<&str>)> {
        let short = [
            (Kind::Topics, self.topic.as_deref()),
            (Kind::Brokers, self.broker.as_deref()),
            (Kind::Brokers, self.broker_defaults.then_some("")),
            (Kind::BrokerLoggers, self.broker_logger.as_deref()),
            (Kind::Groups, self.group.as_deref()),
            (Kind::ClientMetrics, self.client_metrics.as_deref()),
        ];
        short.into_iter().filter(|(_, name)| name.is_some()).collect()
    }

    pub(super) fn refuse_what_cannot_work(&self) -> Result<()> {
        ensure!(
            self.bootstrap_controller.is_none(),
            "--bootstrap-controller is not supported: this tool speaks to brokers. Use \
             --bootstrap-server"
        );
        Ok(())
    }

    /// Each config's new value, which is none if it is to be removed.
    pub(super) fn changes(&self) -> Result<BTreeMap<String, Option<String>>> {
        let mut added = Vec::new();
        if let Some(path) = &self.add_config_file {
            let read = || Ok::<_, anyhow::Error>(klamm_properties::read(File::open(path)?)?);
            added = read().with_context(|| format!("cannot read configs from {path:?}"))?;
        }
        for list in &self.add_config {
            added.extend(pairs(list).context(
                "--add-config takes KEY=VALUE, or KEY=[VALUE,VALUE] for a value with commas",
            )?);
        }
        let mut changes = BTreeMap::from_iter(added.into_iter().map(|(k, v)| (k, Some(v))));
        for key in self.delete_config.iter().map(|key| key.trim()).filter(|key| !key.is_empty()) {
            let earlier = changes.insert(key.to_owned(), None).flatten();
            ensure!(earlier.is_none(), "{key:?} is both added and deleted");
        }
        ensure!(
            !changes.is_empty(),
            "--alter needs a config in --add-config, --add-config-file or --delete-config"
        );
        Ok(changes)
    }
}

/// Splits at the commas outside square brackets. Errors never quote the list, which may be secret.
fn pairs(list: &str) -> Result<Vec<(String, String)>> {
    let mut depth = 0_usize;
    let is_separator = |c: char| {
        match c {
            '[' => depth += 1,
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    let mut pairs = Vec::new();
    for item in list.split(is_separator).filter(|item| !item.trim().is_empty()) {
        let (key, value) = key_value(item).ok().context("an item has no key and = sign")?;
        let value = value.trim();
        let inner = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        pairs.push((key, inner.unwrap_or(value).trim().to_owned()));
    }
    ensure!(depth == 0, "a square bracket is not closed");
    Ok(pairs)
}
