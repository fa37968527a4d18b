//! The producer of `perf produce`, with transactions or without.

use std::time::{Duration, Instant};

use bytes::Bytes;
use klamm::producer::{
    Producer, ProducerMetrics, Record, RecordMetadata, SendError, Transaction,
    TransactionalProducer,
};
use klamm::{Client, Error};

pub(super) enum Writer {
    Plain(Producer<Bytes, Bytes>),
    Transactional {
        producer: TransactionalProducer<Bytes, Bytes>,
        /// A transaction is committed after the first record that it takes once it is this old.
        duration: Duration,
        open: Option<(Transaction<Bytes, Bytes>, Instant)>,
    },
}

impl Writer {
    /// The client has a `transactional.id` if there is a `duration`. It waits for the topic, since
    /// the time that it takes to create or find that is not what is measured.
    pub(super) async fn start(
        client: &Client,
        topic: &str,
        duration: Option<Duration>,
    ) -> Result<Writer, Error> {
        let Some(duration) = duration else {
            let producer = client.producer().build()?;
            producer.partitions(topic).await?;
            return Ok(Writer::Plain(producer));
        };
        let producer = client.producer().build_transactional().await?;
        producer.partitions(topic).await?;
        Ok(Writer::Transactional { producer, duration, open: None })
    }

    /// The record's own failure is for `hear` alone.
    #[inline]
    pub(super) async fn enqueue(
        &mut self,
        record: Record<'_, [u8], [u8]>,
        hear: impl FnOnce(Result<RecordMetadata, SendError>) + Send + 'static,
    ) -> Result<(), Error> {
        match self {
            Writer::Plain(producer) => _ = producer.enqueue_with(record, hear).await,
            Writer::Transactional { producer, duration, open } => {
                let (transaction, begun) = match open {
                    Some(open) => open,
                    None => open.insert((Box::pin(producer.begin()).await?, Instant::now())),
                };
                _ = transaction.enqueue_with(record, hear).await;
                if begun.elapsed() >= *duration {
                    Box::pin(self.finish()).await?;
                }
            }
        }
        Ok(())
    }

    /// Flushes, or commits.
    pub(super) async fn finish(&mut self) -> Result<(), Error> {
        match self {
            Writer::Plain(producer) => producer.flush().await,
            Writer::Transactional { open, .. } => match open.take() {
                Some((transaction, _)) => Ok(transaction.commit().await?),
                None => Ok(()),
            },
        }
    }

    pub(super) fn metrics(&self) -> ProducerMetrics {
        match self {
            Writer::Plain(producer) => producer.metrics(),
            Writer::Transactional { producer, .. } => producer.metrics(),
        }
    }
}
