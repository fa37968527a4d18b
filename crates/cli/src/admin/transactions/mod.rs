//! `klamm transactions`: Kafka's kafka-transactions.

mod hanging;
mod show;
mod table;

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use klamm::admin::{Admin, ProducerState};
use klamm::{Blocking, TopicPartition};

use crate::connect::Connect;
use crate::output::Format;

// Kafka's tool has these flags before its command. Here they may follow it too.
#[derive(Debug, clap::Args)]
#[command(
    mut_args(|arg| arg.global(true)),
    after_help = "\
Examples:
  klamm transactions list
  klamm transactions find-hanging --topic orders"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Lists transactional ids.
    List(show::List),
    /// Describes a transactional id, and its last transaction.
    Describe(show::Describe),
    /// Lists the producers that a partition remembers.
    DescribeProducers(show::Producers),
    /// Finds transactions that hold up a partition's readers, and that no coordinator will end.
    FindHanging(hanging::Find),
    /// Aborts a transaction that hangs, in one partition.
    Abort(Abort),
    /// Fences the producer of a transactional id, and aborts its transaction everywhere.
    #[command(name = "forceTerminateTransaction", visible_alias = "force-terminate")]
    ForceTerminate(ForceTerminate),
}

#[derive(Debug, clap::Args)]
struct Partition {
    /// The partition's topic
    #[arg(long)]
    topic: String,

    /// The partition's number
    #[arg(long, value_name = "NUMBER", value_parser = clap::value_parser!(i32).range(0..))]
    partition: i32,
}

impl Partition {
    fn name(&self) -> TopicPartition {
        TopicPartition::new(&*self.topic, self.partition)
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Use it only on what find-hanging has found. A transaction that is alive could still commit in its
other partitions: end that with forceTerminateTransaction.

Example:
  klamm transactions abort --topic orders --partition 0 --start-offset 1500")]
struct Abort {
    #[command(flatten)]
    partition: Partition,

    /// Where the transaction starts
    #[arg(long, value_name = "OFFSET", required_unless_present = "producer_id")]
    start_offset: Option<i64>,

    /// Its producer, for a broker that cannot be asked for it
    #[arg(long, value_name = "ID", requires_all = ["producer_epoch", "coordinator_epoch"])]
    producer_id: Option<i64>,

    /// That producer's epoch
    #[arg(long, value_name = "EPOCH")]
    producer_epoch: Option<i16>,

    /// The epoch of its coordinator, or -1 if the partition knows none
    #[arg(long, value_name = "EPOCH")]
    coordinator_epoch: Option<i32>,
}

impl Abort {
    fn run(&self, admin: &Admin) -> Result<()> {
        let partition = self.partition.name();
        let (id, epoch, coordinator_epoch) = match self.producer_id.zip(self.producer_epoch) {
            Some((id, epoch)) if self.start_offset.is_none() => (id, epoch, self.coordinator_epoch),
            _ => {
                let start = self.start_offset.context("--start-offset is missing")?;
                let is_it = |it: &ProducerState| it.transaction_start_offset() == Some(start);
                let all = admin.describe_producers([&partition]).wait().all()?;
                let it = all.into_iter().flatten().find(is_it).with_context(|| {
                    format!("no open transaction starts at offset {start} of {partition}")
                })?;
                (it.id(), it.epoch(), it.coordinator_epoch())
            }
        };
        let coordinator_epoch = coordinator_epoch.unwrap_or(0).max(0);
        Ok(admin.abort_transaction(partition, id, epoch, coordinator_epoch).wait()?)
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Example:
  klamm transactions forceTerminateTransaction --transactionalId billing-1")]
struct ForceTerminate {
    /// The producer's transactional.id
    #[arg(long = "transactionalId", visible_alias = "transactional-id", value_name = "ID")]
    id: String,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let admin = args.connect.client()?.admin();
    let table = match &args.action {
        Action::List(list) => list.run(&admin),
        Action::Describe(describe) => describe.run(&admin),
        Action::DescribeProducers(producers) => producers.run(&admin),
        Action::FindHanging(find) => find.run(&admin),
        Action::Abort(abort) => return abort.run(&admin),
        Action::ForceTerminate(ForceTerminate { id }) => {
            admin.fence_producers([id]).wait().all()?;
            return Ok(());
        }
    };
    table?.print(args.format)
}

fn now_ms() -> i64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
