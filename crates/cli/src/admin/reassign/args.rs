//! The arguments of `klamm reassign`.

use std::path::PathBuf;

use clap::ArgGroup;

use crate::connect::Connect;
use crate::output::Format;

#[derive(Debug, clap::Args)]
#[command(
    group = ArgGroup::new("action").required(true),
    group = ArgGroup::new("subject").conflicts_with("list"),
    after_help = r#"Examples:
  echo '{"topics": [{"topic": "orders"}]}' > topics.json
  klamm reassign --generate --topics-to-move-json-file topics.json --broker-list 1,2,3 --json > plan.json
  klamm reassign --execute --reassignment-json-file plan.json --throttle 50000000
  klamm reassign --verify --reassignment-json-file plan.json

  klamm reassign --execute --empty-broker 4 --throttle 50000000
  klamm reassign --verify --empty-broker 4"#
)]
pub(crate) struct Args {
    /// Proposes a plan, and changes nothing
    #[arg(long, group = "action", requires = "subject", help_heading = "Actions")]
    pub(super) generate: bool,

    /// Starts the moves
    #[arg(long, group = "action", requires = "subject", help_heading = "Actions")]
    pub(super) execute: bool,

    /// Says how far the moves are, and lifts the throttles once none is under way
    #[arg(long, group = "action", requires = "subject", help_heading = "Actions")]
    pub(super) verify: bool,

    /// Takes back the moves that are still under way, and lifts the throttles
    #[arg(long, group = "action", requires = "subject", help_heading = "Actions")]
    pub(super) cancel: bool,

    /// Lists every move that is under way
    #[arg(long, group = "action", help_heading = "Actions")]
    pub(super) list: bool,

    /// A plan: {"partitions": [{"topic": "orders", "partition": 0, "replicas": [1, 2, 3]}]}
    #[arg(long, value_name = "FILE", group = "subject", conflicts_with = "generate")]
    pub(super) reassignment_json_file: Option<PathBuf>,

    /// For --generate, the topics to spread anew: {"topics": [{"topic": "orders"}]}
    #[arg(
        long,
        value_name = "FILE",
        group = "subject",
        requires = "broker_list",
        conflicts_with_all = ["execute", "verify", "cancel"]
    )]
    pub(super) topics_to_move_json_file: Option<PathBuf>,

    /// In place of a file: moves every replica off these brokers, and leaves all others in place
    #[arg(long, value_name = "ID,...", value_delimiter = ',', value_parser = id, group = "subject")]
    pub(super) empty_broker: Vec<i32>,

    /// The brokers to move to [default for --empty-broker: all others that are running]
    #[arg(
        long,
        value_name = "ID,...",
        value_delimiter = ',',
        value_parser = id,
        conflicts_with_all = ["reassignment_json_file", "list"]
    )]
    pub(super) broker_list: Vec<i32>,

    /// Gives each partition of a generated plan this many replicas [default: as many as it has]
    #[arg(
        long,
        value_name = "N",
        value_parser = clap::value_parser!(u16).range(1..),
        conflicts_with_all = ["reassignment_json_file", "empty_broker", "list"]
    )]
    pub(super) replication_factor: Option<u16>,

    /// Lets --empty-broker drop a replica for which no broker is left
    #[arg(long, conflicts_with_all = ["reassignment_json_file", "topics_to_move_json_file", "list"])]
    pub(super) allow_fewer_replicas: bool,

    /// Places replicas without regard to racks
    #[arg(long, conflicts_with_all = ["reassignment_json_file", "list"])]
    pub(super) disable_rack_aware: bool,

    /// The bytes a second that each broker may send, and may fetch, for the moves
    #[arg(long, value_name = "BYTES", conflicts_with_all = ONLY_EXECUTE)]
    pub(super) throttle: Option<i64>,

    /// Starts the moves though others are under way. Also changes the throttle of the same plan
    #[arg(long, conflicts_with_all = ONLY_EXECUTE)]
    pub(super) additional: bool,

    /// Has a move refused if it changes the number of replicas
    #[arg(long, conflicts_with_all = ONLY_EXECUTE)]
    pub(super) disallow_replication_factor_change: bool,

    /// Keeps --verify and --cancel from lifting the throttles
    #[arg(long, conflicts_with_all = ["generate", "execute", "list"])]
    pub(super) preserve_throttles: bool,

    /// How long each request may take
    #[arg(long, value_name = "MS")]
    pub(super) timeout: Option<u64>,

    #[arg(long, hide = true)]
    pub(super) replica_alter_log_dirs_throttle: Option<i64>,

    #[command(flatten)]
    pub(super) format: Format,

    #[command(flatten)]
    pub(super) connect: Connect,
}

const ONLY_EXECUTE: [&str; 4] = ["generate", "verify", "cancel", "list"];

fn id(text: &str) -> Result<i32, std::num::ParseIntError> {
    text.trim().parse()
}
