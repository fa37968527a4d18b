//! Consume, transform and produce, with each input's effect committed once.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use tokio::time::Instant;

use super::open::Offsets;
use super::{Recovery, Transaction, TransactionError, TransactionHandle, TransactionalProducer};
use crate::consumer::{Consumer, ConsumerHandle, ConsumerRecord};
use crate::serialization::{Deserializer, Serializer};
use crate::{Error, ErrorKind, FOREVER, TopicPartition};

/// How often positions are looked at while no record comes.
const IDLE_INTERVAL: Duration = Duration::from_millis(500);

type Records<K, V> = Vec<ConsumerRecord<<K as Deserializer>::Output, <V as Deserializer>::Output>>;

/// Joins a consumer and a transactional producer, so that what is read and what is written of it are
/// committed together. Records whose transaction does not commit are read again.
///
/// ```no_run
/// # use klamm_client::config::IsolationLevel;
/// # use klamm_client::producer::{ExactlyOnce, Record, Recovery};
/// # async fn example(client: klamm_client::Client) -> Result<(), klamm_client::BoxError> {
/// let consumer = client.consumer("shouting").typed::<String, String>().enable_auto_commit(false);
/// let consumer = consumer.isolation_level(IsolationLevel::ReadCommitted).subscribe(["words"])?;
/// let producer = client.producer::<String, String>().transactional("shouting-1").await?;
/// let mut rounds = ExactlyOnce::new(consumer, producer)?;
/// while let Some(round) = rounds.next().await? {
///     for word in round.records().iter().filter_map(|record| record.value()) {
///         // Only a serializer could fail without failing the commit, and this one cannot.
///         _ = round.enqueue(Record::to("shouts").value(&word.to_uppercase())).await;
///     }
///     match round.commit().await {
///         Err(error) if error.recovery() == Recovery::Fatal => return Err(error.into()),
///         _ => {}
///     }
/// }
/// # Ok(())
/// # }
/// ```
///
/// Partitions change hands only inside [`next`](Self::next), when no transaction is unfinished. If
/// the group has dropped the member meanwhile, it refuses the offsets, and the transaction aborts.
pub struct ExactlyOnce<InK: Deserializer, InV: Deserializer, K: Serializer, V: Serializer> {
    consumer: Consumer<InK, InV>,
    producer: TransactionalProducer<K, V>,
    /// As far as it knows, for the partitions that it has.
    committed: Offsets,
    last: Option<Unsettled<K, V>>,
}

/// A round whose outcome has not been acted on.
struct Unsettled<K: Serializer, V: Serializer> {
    transaction: TransactionHandle<K, V>,
    /// Where its records start.
    from: BTreeMap<TopicPartition, i64>,
    to: Offsets,
}

/// Records that were received together, and the transaction for what is made of them. It derefs to
/// that transaction's [`TransactionHandle`].
///
/// Dropping it aborts, and the records come again.
#[must_use = "dropping it aborts the transaction"]
pub struct Round<'a, InK: Deserializer, InV: Deserializer, K: Serializer, V: Serializer> {
    records: Records<InK, InV>,
    transaction: Transaction<K, V>,
    consumer: &'a ConsumerHandle,
    offsets: &'a Offsets,
}

impl<InK: Deserializer, InV: Deserializer, K: Serializer, V: Serializer>
    ExactlyOnce<InK, InV, K, V>
{
    /// The consumer must have a group, `enable.auto.commit=false`, `isolation.level=read_committed`
    /// and no offset store. Nobody else should begin transactions with the producer.
    pub fn new(
        consumer: Consumer<InK, InV>,
        producer: TransactionalProducer<K, V>,
    ) -> Result<Self, Error> {
        if let Some(need) = consumer.lacks_for_transactions() {
            let message = format!("exactly-once needs a consumer with {need}");
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(ExactlyOnce { consumer, producer, committed: Offsets::new(), last: None })
    }

    /// Waits for the last round's outcome, rewinds unless it was committed, and waits for up to
    /// `max.poll.records` more. Gives `None` once the consumer has been
    /// [stopped](ConsumerHandle::stop). While it waits, it commits past what holds no record.
    ///
    /// It can be called again after an error, which comes back if the producer cannot go on.
    /// A round that aborts is no error here: its cause is logged as a warning, and its records come
    /// again.
    ///
    /// # Cancel safety
    ///
    /// No record is lost.
    pub async fn next(&mut self) -> Result<Option<Round<'_, InK, InV, K, V>>, Error> {
        loop {
            self.settle().await?;
            // First, since nothing may be awaited between receiving records and noting them.
            let transaction = self.producer.begin().await?;
            let core = transaction.shared.core.clone();
            let (records, mut to) = loop {
                let records = match core.timeout(IDLE_INTERVAL, self.consumer.recv_batch()).await {
                    Some(Ok(Some(records))) => records,
                    Some(Ok(None)) => return Ok(None),
                    Some(Err(error)) => return Err(error),
                    None => Vec::new(),
                };
                let moved = self.moved();
                if !records.is_empty() || !moved.is_empty() {
                    break (records, moved);
                }
            };
            let mut from = BTreeMap::new();
            for run in records.chunk_by(|a, b| a.topic_partition() == b.topic_partition()) {
                from.entry(run[0].topic_partition().clone()).or_insert(run[0].offset());
            }
            // A position is unknown while a fetch ahead of these records is out of range.
            for run in records.chunk_by(|a, b| a.topic_partition() == b.topic_partition()).rev() {
                let newest = &run[run.len() - 1];
                to.entry(newest.topic_partition().clone()).or_insert_with(|| newest.next_offset());
            }
            let last = Unsettled { transaction: transaction.handle(), from, to };
            if records.is_empty() {
                let offsets = &self.last.insert(last).to;
                // How it ended is seen to next, as for any round.
                _ = commit(transaction, &self.consumer, offsets).await;
                continue;
            }
            let offsets = &self.last.insert(last).to;
            return Ok(Some(Round { records, transaction, consumer: &self.consumer, offsets }));
        }
    }

    /// The positions that are not committed.
    fn moved(&mut self) -> Offsets {
        let assigned = self.consumer.assignment();
        self.committed.retain(|partition, _| assigned.binary_search(partition).is_ok());
        let moved = assigned.into_iter().filter_map(|partition| {
            let position = self.consumer.known_position(&partition)?;
            let is_committed =
                self.committed.get(&partition).is_some_and(|at| at.offset() == position.offset());
            (!is_committed).then_some((partition, position))
        });
        moved.collect()
    }

    async fn settle(&mut self) -> Result<(), Error> {
        let Some(last) = &mut self.last else { return Ok(()) };
        match last.transaction.outcome().await {
            Ok(()) => self.committed.append(&mut last.to),
            Err(error) if error.recovery() == Recovery::Abort => {
                // The application knows of a round that it dropped.
                if error.kind() != ErrorKind::Aborted {
                    tracing::warn!("a round is done again: {error}");
                }
                for (partition, &offset) in &last.from {
                    match self.consumer.seek(partition, offset) {
                        // Its next owner starts from the last commit.
                        Err(error) if error.kind() == ErrorKind::NotAssigned => {}
                        sought => sought?,
                    }
                }
            }
            Err(error) => return Err(error.into()),
        }
        self.last = None;
        Ok(())
    }

    /// The consumer, for stopping, pausing and stepping over records. Commit nothing through it.
    pub fn consumer(&self) -> &ConsumerHandle {
        &self.consumer
    }

    /// Waits for the last round to end, closes the producer, and leaves the group, all within
    /// `timeout`.
    ///
    /// # Cancel safety
    ///
    /// Cancelling is like dropping both.
    pub async fn close(self, timeout: Duration) -> Result<(), Error> {
        let deadline = Instant::now() + timeout.min(FOREVER);
        let closed = self.producer.close(timeout).await;
        let left = self.consumer.close(deadline.saturating_duration_since(Instant::now())).await;
        closed.and(left)
    }
}

impl<InK: Deserializer, InV: Deserializer, K: Serializer, V: Serializer> Round<'_, InK, InV, K, V> {
    /// Never none, and in order within each partition.
    pub fn records(&self) -> &[ConsumerRecord<InK::Output, InV::Output>] {
        &self.records
    }

    /// Commits what was sent, with the offsets after the records. Whatever the error,
    /// [`ExactlyOnce::next`] does what it calls for.
    ///
    /// # Cancel safety
    ///
    /// The transaction is committed or aborted, and `next` finds out which.
    pub fn commit(self) -> impl Future<Output = Result<(), TransactionError>> + Send {
        commit(self.transaction, self.consumer, self.offsets)
    }
}

async fn commit<K: Serializer, V: Serializer>(
    transaction: Transaction<K, V>,
    consumer: &ConsumerHandle,
    offsets: &Offsets,
) -> Result<(), TransactionError> {
    let group = consumer.group_metadata().expect("it was checked to have a group");
    // The commit waits for them, and tells of their failure.
    _ = transaction.send_offsets(offsets.clone(), &group).await;
    transaction.commit().await
}

impl<InK: Deserializer, InV: Deserializer, K: Serializer, V: Serializer> Deref
    for Round<'_, InK, InV, K, V>
{
    type Target = TransactionHandle<K, V>;

    fn deref(&self) -> &TransactionHandle<K, V> {
        &self.transaction
    }
}

impl<InK: Deserializer, InV: Deserializer, K: Serializer, V: Serializer> fmt::Debug
    for ExactlyOnce<InK, InV, K, V>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ExactlyOnce").field(&self.consumer).field(&self.producer).finish()
    }
}

impl<InK: Deserializer, InV: Deserializer, K: Serializer, V: Serializer> fmt::Debug
    for Round<'_, InK, InV, K, V>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Round").field("offsets", self.offsets).finish_non_exhaustive()
    }
}
