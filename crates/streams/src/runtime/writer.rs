//! A worker's producer, with or without transactions.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use klamm_client::consumer::{ConsumerHandle, Offset};
use klamm_client::producer::{
    Delivery, Producer, Record, Transaction, TransactionalProducer, partition_for_key,
};
use klamm_client::{Error, TopicPartition};

use super::builder::TRANSACTION_TIMEOUT;
use super::shared::Shared;
use crate::task::{Outgoing, Output, Route};

/// How long a producer that is being replaced gets to end what it has begun.
const FAREWELL: Duration = Duration::from_secs(5);

enum Sender {
    Plain(Producer<Bytes, Bytes>),
    /// A transaction begins with its first record.
    Transactional(TransactionalProducer<Bytes, Bytes>, Option<Transaction<Bytes, Bytes>>),
}

pub(super) struct Writer {
    shared: Arc<Shared>,
    transactional_id: String,
    sender: Option<Sender>,
    /// That of the last record.
    pub(super) last: Option<Delivery>,
    /// Why a record was not sent. A processor may have swallowed that, and nothing may be committed.
    failure: Option<Error>,
}

impl Writer {
    pub(super) fn new(shared: Arc<Shared>, thread: usize) -> Writer {
        let (application, process) =
            (&shared.blueprint.application_id, &shared.directory.process_id);
        let transactional_id = format!("{application}-{process}-{thread}");
        Writer { shared, transactional_id, sender: None, last: None, failure: None }
    }

    /// Makes a producer if there is none. That ends any transaction of this thread's earlier ones.
    pub(super) fn connect(&mut self) -> Result<(), Error> {
        if self.sender.is_some() {
            return Ok(());
        }
        let Shared { client, settings, control, .. } = &*self.shared;
        let defaults = [("batch.size", 64 << 10), ("buffer.memory", 16 << 20), ("linger.ms", 20)];
        let builder = client.producer().properties(self.shared.defaults(&defaults));
        let builder = builder.allow_auto_create_topics(false);
        self.sender = Some(if settings.is_exactly_once {
            let timeout = ("transaction.timeout.ms", TRANSACTION_TIMEOUT.as_millis() as u64);
            let builder = builder.properties(self.shared.defaults(&[timeout]));
            let starting = builder.transactional(&self.transactional_id);
            Sender::Transactional(control.wait("starting a producer", starting)??, None)
        } else {
            Sender::Plain(builder.build()?)
        });
        Ok(())
    }

    /// Gives up the producer, and what it has not committed.
    pub(super) fn disconnect(&mut self) {
        (self.last, self.failure) = (None, None);
        let (control, what) = (&self.shared.control, "closing a producer");
        let closed = match self.sender.take() {
            Some(Sender::Plain(producer)) => control.wait(what, producer.close(FAREWELL)),
            Some(Sender::Transactional(producer, open)) => {
                drop(open);
                control.wait(what, producer.close(FAREWELL))
            }
            None => return,
        };
        if let Err(error) = closed.flatten() {
            tracing::debug!("a producer did not close well: {error}");
        }
    }

    fn sender(&mut self) -> &mut Sender {
        self.sender.as_mut().expect("tasks run only while there is a producer")
    }

    #[cold]
    fn begin(&mut self) -> Result<(), Error> {
        let control = self.shared.control.clone();
        if let Sender::Transactional(producer, open @ None) = self.sender() {
            *open = Some(control.wait("beginning a transaction", producer.begin())??);
        }
        Ok(())
    }

    /// Without transactions, results must be safe before the state that says they have been sent.
    pub(super) fn barrier(&mut self) -> Result<(), Error> {
        let control = self.shared.control.clone();
        self.failure.clone().map_or(Ok(()), Err)?;
        match self.sender() {
            Sender::Plain(producer) => control.wait("flushing", producer.flush())?,
            Sender::Transactional(..) => Ok(()),
        }
    }

    pub(super) fn commit(
        &mut self,
        offsets: Vec<(TopicPartition, Offset)>,
        consumer: &ConsumerHandle,
    ) -> Result<(), Error> {
        self.barrier()?;
        self.begin()?;
        let control = self.shared.control.clone();
        let Sender::Transactional(_, open) = self.sender() else {
            return control.wait("committing", consumer.commit_offsets(offsets))?;
        };
        let (transaction, group) = (open.take().expect("it has begun"), consumer.group_metadata()?);
        let committing = async {
            transaction.send_offsets(offsets, &group).await?;
            transaction.commit().await
        };
        Ok(control.wait("committing", committing)??)
    }

    #[inline]
    fn enqueue(&mut self, outgoing: Outgoing<'_>) -> Result<Delivery, Error> {
        if matches!(self.sender, Some(Sender::Transactional(_, None))) {
            self.begin()?;
        }
        let (shared, Outgoing { topic, route, key, value, timestamp, headers }) =
            (&*self.shared, outgoing);
        let mut record = Record::to(&shared.blueprint.topics[topic]).timestamp(timestamp);
        if !headers.is_empty() {
            record = record.headers(headers);
        }
        if let Some(key) = key {
            record = record.key(key);
        }
        if let Some(value) = value {
            record = record.value(value);
        }
        match (route, key) {
            (Route::To(partition), _) => record = record.partition(partition),
            (Route::ByKey { unpartitioned_bytes: suffix @ 1.. }, Some(key)) => {
                let key = &key[..key.len().saturating_sub(suffix)];
                record = record.partition(partition_for_key(key, shared.layout.counts[topic]));
            }
            _ => {}
        }
        Ok(match &self.sender {
            Some(Sender::Plain(producer)) => mostly_ready(shared, producer.enqueue(record))??,
            Some(Sender::Transactional(_, Some(open))) => {
                mostly_ready(shared, open.enqueue(record))??
            }
            _ => unreachable!("tasks run only while there is a producer"),
        })
    }
}

#[inline]
fn mostly_ready<T>(shared: &Shared, future: impl Future<Output = T>) -> Result<T, Error> {
    let mut future = pin!(future);
    match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Ok(output),
        Poll::Pending => shared.control.wait("sending", future),
    }
}

impl Output for Writer {
    fn send(&mut self, record: Outgoing<'_>) -> Result<(), Error> {
        let delivery = self.enqueue(record);
        self.last = Some(delivery.map_err(|error| self.failure.get_or_insert(error).clone())?);
        Ok(())
    }
}
