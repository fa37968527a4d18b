//! Transactions that are open in a partition, and that their coordinator does not know to be.

use std::collections::BTreeMap;

use anyhow::Result;
use klamm::admin::{Admin, ProducerState, TransactionFilter};
use klamm::{Blocking, ErrorCode, TopicPartition};
use serde_json::json;

use super::now_ms;
use super::show::producers;
use super::table::Table;

const MINUTE_MS: i64 = 60_000;
/// So that no one response has the producers of a whole cluster.
const PARTITIONS_AT_ONCE: usize = 500;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm transactions find-hanging --broker-id 1")]
pub(super) struct Find {
    /// Searches the replicas on this broker
    #[arg(long, value_name = "ID", required_unless_present = "topic")]
    broker_id: Option<i32>,

    /// Searches this topic
    #[arg(long)]
    topic: Option<String>,

    /// Searches only this partition of it
    #[arg(long, value_name = "NUMBER", requires = "topic")]
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    partition: Option<i32>,

    /// Passes over transactions that were written to within this time
    #[arg(long, value_name = "MINUTES", default_value_t = 15)]
    max_transaction_timeout: i32,
}

impl Find {
    pub(super) fn run(&self, admin: &Admin) -> Result<Table> {
        let (now, mut open) = (now_ms(), Vec::new());
        let quiet_ms = |it: &ProducerState| now.saturating_sub(it.last_timestamp().unwrap_or(-1));
        for some in self.partitions(admin)?.chunks(PARTITIONS_AT_ONCE) {
            open.extend(producers(admin, self.broker_id, some)?.into_iter().filter(|(_, it)| {
                it.transaction_start_offset().is_some()
                    && quiet_ms(it) > i64::from(self.max_transaction_timeout) * MINUTE_MS
            }));
        }
        let known = coordinated(admin, open.iter().map(|(_, it)| it.id()))?;
        open.retain(|(at, it)| known.get(&it.id()).is_none_or(|all| !all.contains(at)));
        let row = |(at, it): &(TopicPartition, ProducerState)| {
            json!([
                at.topic(),
                at.partition(),
                it.id(),
                it.epoch(),
                it.coordinator_epoch(),
                it.transaction_start_offset(),
                it.last_timestamp(),
                quiet_ms(it) / MINUTE_MS,
            ])
        };
        Ok(Table {
            columns: &[
                ("Topic", "topic", ""),
                ("Partition", "partition", ""),
                ("ProducerId", "producer_id", ""),
                ("ProducerEpoch", "producer_epoch", ""),
                ("CoordinatorEpoch", "coordinator_epoch", "-1"),
                ("StartOffset", "start_offset", "-1"),
                ("LastTimestamp", "last_timestamp", "-1"),
                ("Duration(min)", "duration_minutes", ""),
            ],
            rows: open.iter().map(row).collect(),
        })
    }

    fn partitions(&self, admin: &Admin) -> Result<Vec<TopicPartition>> {
        let topics = match (&self.topic, self.partition) {
            (Some(topic), Some(number)) => return Ok(vec![TopicPartition::new(&**topic, number)]),
            (Some(topic), None) => admin.describe_topics([topic]).wait().all()?,
            (None, _) => admin.list_topics().wait()?,
        };
        let each = topics.iter().flat_map(|topic| {
            let all = topic.partitions().iter();
            all.filter(|it| self.broker_id.is_none_or(|id| it.replicas().contains(&id)))
                .map(|it| TopicPartition::new(topic.name(), it.partition()))
        });
        Ok(each.collect())
    }
}

/// The partitions in which a coordinator has yet to end the transaction of each of these producers.
fn coordinated(
    admin: &Admin,
    producers: impl ExactSizeIterator<Item = i64>,
) -> Result<BTreeMap<i64, Vec<TopicPartition>>> {
    let mut known = BTreeMap::new();
    // A filter without producers would pass them all.
    if producers.len() == 0 {
        return Ok(known);
    }
    let filter = producers.fold(TransactionFilter::new(), TransactionFilter::producer_id);
    let listed = admin.list_transactions(filter).wait()?;
    let described = admin.describe_transactions(listed.iter().map(|it| it.id())).wait();
    for (listing, (_, found)) in listed.iter().zip(described) {
        match found {
            // It has expired since it was listed.
            Err(error) if error.code() == Some(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND) => {}
            found => _ = known.insert(listing.producer_id(), found?.partitions().to_vec()),
        }
    }
    Ok(known)
}
