//! The arguments of `klamm topics`.

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;

use crate::connect::{Connect, key_value};
use crate::output::Format;

const NOT_CREATE: [&str; 4] = ["list", "describe", "alter", "delete"];
const NOT_DESCRIBE: [&str; 4] = ["list", "create", "alter", "delete"];
const NOT_SIZING: [&str; 3] = ["list", "describe", "delete"];

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(after_help = "\
Examples:
  klamm topics --create --topic orders --partitions 6 --config retention.ms=86400000
  klamm topics --describe --topic 'orders.*'")]
pub(crate) struct Args {
    /// Prints the topics' names
    #[arg(long, group = "action")]
    pub(super) list: bool,

    /// Prints the topics' configs, and their partitions' leaders and replicas
    #[arg(long, group = "action")]
    pub(super) describe: bool,

    /// Creates a topic
    #[arg(long, group = "action", requires = "topic")]
    pub(super) create: bool,

    /// Adds partitions to topics, after which most keys go to another partition
    #[arg(long, group = "action", requires = "topic")]
    pub(super) alter: bool,

    /// Deletes topics, with their records
    #[arg(long, group = "action", requires = "topic")]
    pub(super) delete: bool,

    /// A name for --create, and otherwise a regular expression
    #[arg(long)]
    pub(super) topic: Option<String>,

    /// Describes the topic of this id
    #[arg(long, value_name = "ID", conflicts_with_all = NOT_DESCRIBE)]
    pub(super) topic_id: Option<String>,

    /// How many partitions the topic is to have [default: the broker's]
    #[arg(long, value_name = "COUNT", conflicts_with_all = NOT_SIZING)]
    #[arg(required_if_eq("alter", "true"), value_parser = clap::value_parser!(i32).range(1..))]
    pub(super) partitions: Option<i32>,

    /// How many brokers hold each partition [default: the broker's]
    #[arg(long, value_name = "COUNT", conflicts_with_all = NOT_CREATE)]
    #[arg(value_parser = clap::value_parser!(i16).range(1..))]
    pub(super) replication_factor: Option<i16>,

    /// The brokers of every partition, such as 1:2,2:3 for two partitions with two replicas each
    #[arg(long, value_name = "BROKERS", conflicts_with_all = NOT_SIZING)]
    replica_assignment: Option<String>,

    /// A config of the new topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value, conflicts_with_all = NOT_SIZING)]
    pub(super) config: Vec<(String, String)>,

    /// Succeeds if no topic matches
    #[arg(long, conflicts_with_all = ["list", "create"])]
    pub(super) if_exists: bool,

    /// Succeeds if the topic exists already
    #[arg(long, conflicts_with_all = NOT_CREATE)]
    pub(super) if_not_exists: bool,

    /// Leaves out the brokers' own topics
    #[arg(long, conflicts_with_all = ["create", "alter", "delete"])]
    pub(super) exclude_internal: bool,

    /// Describes only partitions with a replica that is out of sync
    #[arg(long, conflicts_with_all = NOT_DESCRIBE, conflicts_with = "topics_with_overrides")]
    pub(super) under_replicated_partitions: bool,

    /// Describes only partitions without a leader
    #[arg(long, conflicts_with_all = NOT_DESCRIBE, conflicts_with = "topics_with_overrides")]
    pub(super) unavailable_partitions: bool,

    /// Describes only partitions with fewer in-sync replicas than min.insync.replicas
    #[arg(long, conflicts_with_all = NOT_DESCRIBE, conflicts_with = "topics_with_overrides")]
    pub(super) under_min_isr_partitions: bool,

    /// Describes only partitions with exactly min.insync.replicas in-sync replicas
    #[arg(long, conflicts_with_all = NOT_DESCRIBE, conflicts_with = "topics_with_overrides")]
    pub(super) at_min_isr_partitions: bool,

    /// Describes only topics with a config that is not the default, without their partitions
    #[arg(long, conflicts_with_all = NOT_DESCRIBE)]
    pub(super) topics_with_overrides: bool,

    /// The most partitions to ask for in one response
    #[arg(long, value_name = "COUNT", default_value = "2000")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pub(super) partition_size_limit_per_response: i32,

    #[arg(long, hide = true)]
    delete_config: Vec<String>,

    #[arg(long, hide = true)]
    disable_rack_aware: bool,

    #[command(flatten)]
    pub(super) format: Format,

    #[command(flatten)]
    pub(super) connect: Connect,
}

impl Args {
    /// The rules that clap cannot express.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.delete_config.is_empty(),
            "--delete-config is not supported here: use `klamm configs --alter`"
        );
        ensure!(
            self.config.is_empty() || !self.alter,
            "--config cannot be used with --alter: use `klamm configs --alter`"
        );
        ensure!(
            !self.disable_rack_aware,
            "--disable-rack-aware cannot work: the controller places replicas. Use \
             --replica-assignment"
        );
        let is_counted = self.partitions.is_some() || self.replication_factor.is_some();
        ensure!(
            !(self.create && is_counted && self.replica_assignment.is_some()),
            "--replica-assignment cannot be used with --partitions or --replication-factor"
        );
        ensure!(
            !self.if_exists || self.topic.is_some() || self.topic_id.is_some(),
            "--if-exists needs --topic or --topic-id"
        );
        Ok(())
    }

    /// Each partition's brokers.
    pub(super) fn assignments(&self) -> Result<Option<Vec<Vec<i32>>>> {
        let Some(text) = self.replica_assignment.as_deref().filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let brokers = |list: &str| list.split(':').map(|id| id.trim().parse().ok()).collect();
        let all: Option<Vec<Vec<i32>>> = text.split_terminator(',').map(brokers).collect();
        let all = all.with_context(|| {
            format!("--replica-assignment takes brokers' ids, such as 1:2,2:3, not {text:?}")
        })?;
        ensure!(
            all.iter().all(|brokers| brokers.len() == all[0].len()),
            "--replica-assignment gives the partitions different numbers of replicas"
        );
        Ok(Some(all))
    }
}
