//! Listing and describing.

use std::time::Duration;

use anyhow::Result;
use klamm::admin::{Admin, ProducerState, TransactionFilter, TransactionListing};
use klamm::{Blocking, TopicPartition};
use serde_json::json;

use super::table::Table;
use super::{Partition, now_ms};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  klamm transactions list --transactional-id-pattern 'billing-.*'"
)]
pub(super) struct List {
    /// Only those whose last transaction began longer ago than this; below 0, all
    #[arg(long, value_name = "MS")]
    duration_filter: Option<i64>,

    /// Only those whose whole id matches
    #[arg(long, value_name = "REGEX")]
    transactional_id_pattern: Option<String>,
}

impl List {
    pub(super) fn run(&self, admin: &Admin) -> Result<Table> {
        let mut filter = TransactionFilter::new();
        if let Some(millis) = self.duration_filter.and_then(|millis| u64::try_from(millis).ok()) {
            filter = filter.older_than(Duration::from_millis(millis));
        }
        if let Some(pattern) = self.transactional_id_pattern.as_ref().filter(|it| !it.is_empty()) {
            filter = filter.pattern(pattern);
        }
        let row = |it: &TransactionListing| {
            json!([it.id(), it.coordinator(), it.producer_id(), it.state().to_string()])
        };
        Ok(Table {
            columns: &[
                ("TransactionalId", "transactional_id", ""),
                ("Coordinator", "coordinator", ""),
                ("ProducerId", "producer_id", ""),
                ("TransactionState", "state", ""),
            ],
            rows: admin.list_transactions(filter).wait()?.iter().map(row).collect(),
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm transactions describe --transactional-id billing-1")]
pub(super) struct Describe {
    /// The producer's transactional.id
    #[arg(long, value_name = "ID")]
    transactional_id: String,
}

impl Describe {
    pub(super) fn run(&self, admin: &Admin) -> Result<Table> {
        let it = admin.describe_transactions([&self.transactional_id]).wait().all()?.remove(0);
        let row = json!([
            it.coordinator(),
            self.transactional_id,
            it.producer_id(),
            it.producer_epoch(),
            it.state().to_string(),
            it.timeout().as_millis() as u64,
            it.start_timestamp(),
            it.start_timestamp().map(|start| now_ms() - start),
            Vec::from_iter(it.partitions().iter().map(TopicPartition::to_string)),
        ]);
        Ok(Table {
            columns: &[
                ("CoordinatorId", "coordinator", "-1"),
                ("TransactionalId", "transactional_id", ""),
                ("ProducerId", "producer_id", ""),
                ("ProducerEpoch", "producer_epoch", ""),
                ("TransactionState", "state", ""),
                ("TransactionTimeoutMs", "timeout_ms", ""),
                ("CurrentTransactionStartTimeMs", "start_timestamp", "None"),
                ("TransactionDurationMs", "duration_ms", "None"),
                ("TopicPartitions", "partitions", ""),
            ],
            rows: vec![row],
        })
    }
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  klamm transactions describe-producers --topic orders --partition 0"
)]
pub(super) struct Producers {
    #[command(flatten)]
    partition: Partition,

    /// Asks this broker's replica, and not the leader
    #[arg(long, value_name = "ID")]
    broker_id: Option<i32>,
}

impl Producers {
    pub(super) fn run(&self, admin: &Admin) -> Result<Table> {
        let found = producers(admin, self.broker_id, &[self.partition.name()])?;
        let row = |(_, it): &(_, ProducerState)| {
            json!([
                it.id(),
                it.epoch(),
                it.coordinator_epoch(),
                it.last_sequence(),
                it.last_timestamp(),
                it.transaction_start_offset(),
            ])
        };
        Ok(Table {
            columns: &[
                ("ProducerId", "producer_id", ""),
                ("ProducerEpoch", "producer_epoch", ""),
                ("LatestCoordinatorEpoch", "coordinator_epoch", "-1"),
                ("LastSequence", "last_sequence", "-1"),
                ("LastTimestamp", "last_timestamp", "-1"),
                ("CurrentTransactionStartOffset", "start_offset", "None"),
            ],
            rows: found.iter().map(row).collect(),
        })
    }
}

/// As the replicas on `broker` know them, or else the leaders.
pub(super) fn producers(
    admin: &Admin,
    broker: Option<i32>,
    partitions: &[TopicPartition],
) -> Result<Vec<(TopicPartition, ProducerState)>> {
    let results = match broker {
        Some(broker) => admin.describe_producers_on(broker, partitions).wait(),
        None => admin.describe_producers(partitions).wait(),
    };
    let mut all = Vec::new();
    for (partition, found) in results {
        all.extend(found?.into_iter().map(|producer| (partition.clone(), producer)));
    }
    Ok(all)
}
