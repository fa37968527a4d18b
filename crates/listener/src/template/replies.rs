//! The requests that wait, and the task that reads their replies.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::consumer::{Consumer, ConsumerHandle, ConsumerRecord};
use klamm_client::serialization::Deserializer;
use klamm_client::{Error, Headers};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::TemplateError;
use crate::header_names::CORRELATION_ID;

/// How often the reply topic is checked for new partitions, while a request waits.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
const ERROR_BACKOFF: Duration = Duration::from_millis(100);

/// As long as Spring's, which is a random UUID.
type CorrelationId = [u8; 16];
type Reply<T> = Result<ConsumerRecord<Bytes, T>, TemplateError>;

pub(super) struct Replies<T>(Mutex<State<T>>);

struct State<T> {
    /// None once nobody reads replies.
    waiting: Option<HashMap<CorrelationId, oneshot::Sender<Reply<T>>>>,
    trouble: Option<Error>,
}

/// A request's place among those that wait, which it gives up when it is dropped.
pub(super) struct Ticket<'a, T> {
    pub(super) id: CorrelationId,
    reply: oneshot::Receiver<Reply<T>>,
    replies: &'a Replies<T>,
}

impl<T> Ticket<'_, T> {
    pub(super) async fn reply(&mut self) -> Reply<T> {
        (&mut self.reply).await.unwrap_or(Err(TemplateError::Stopped))
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        self.replies.take(&self.id);
    }
}

impl<T> Replies<T> {
    pub(super) fn new() -> Replies<T> {
        Replies(Mutex::new(State { waiting: Some(HashMap::new()), trouble: None }))
    }

    pub(super) fn expect(&self) -> Result<Ticket<'_, T>, TemplateError> {
        let (id, (sender, reply)) = (rand::random(), oneshot::channel());
        self.0.lock().waiting.as_mut().ok_or(TemplateError::Stopped)?.insert(id, sender);
        Ok(Ticket { id, reply, replies: self })
    }

    pub(super) fn pending(&self) -> usize {
        self.0.lock().waiting.as_ref().map_or(0, HashMap::len)
    }

    pub(super) fn trouble(&self) -> Option<Error> {
        self.0.lock().trouble.clone()
    }

    fn take(&self, id: &[u8]) -> Option<oneshot::Sender<Reply<T>>> {
        self.0.lock().waiting.as_mut()?.remove(id)
    }

    /// None for a reply that is late, repeated, or another process's.
    fn asker(&self, headers: &Headers) -> Option<oneshot::Sender<Reply<T>>> {
        self.0.lock().trouble = None;
        self.take(headers.last(CORRELATION_ID)?.value()?)
    }
}

/// Owned by the task that reads. However that ends, those who wait hear of it.
pub(super) struct Reader<R: Deserializer> {
    pub(super) consumer: Consumer<Bytes, R>,
    pub(super) replies: Arc<Replies<R::Output>>,
    /// The topic, if all its partitions are to be read.
    pub(super) whole_topic: Option<String>,
}

impl<R: Deserializer> Drop for Reader<R> {
    fn drop(&mut self) {
        self.replies.0.lock().waiting = None;
    }
}

impl<R: Deserializer> Reader<R> {
    pub(super) async fn run(mut self) {
        let (handle, replies) = (self.consumer.handle(), self.replies.clone());
        let whole_topic = self.whole_topic.take();
        let follow = async {
            let Some(topic) = whole_topic else { return std::future::pending().await };
            loop {
                sleep(REFRESH_INTERVAL).await;
                if replies.pending() > 0
                    && let Err(error) = add_new_partitions(&handle, &topic).await
                {
                    replies.0.lock().trouble = Some(error);
                }
            }
        };
        tokio::select! {
            () = self.read() => {}
            () = follow => {}
        }
    }

    async fn read(&mut self) {
        while let Some(received) = self.consumer.recv().await.transpose() {
            match received {
                Ok(record) => {
                    if let Some(asker) = self.replies.asker(record.headers()) {
                        drop(asker.send(Ok(record)));
                    }
                }
                Err(error) => self.get_past(error).await,
            }
        }
    }

    async fn get_past(&mut self, error: Error) {
        let bad = error.undecodable().filter(|bad| self.consumer.step_over(bad).is_ok());
        match bad {
            Some(bad) if bad.field().is_some() => {
                if let Some(asker) = self.replies.asker(bad.record().headers()) {
                    drop(asker.send(Err(TemplateError::BadReply(error))));
                }
            }
            _ => {
                tracing::warn!("cannot read replies: {error}");
                self.replies.0.lock().trouble = Some(error);
                sleep(ERROR_BACKOFF).await;
            }
        }
    }
}

/// A reply may be in a new partition before this process hears of it, so that is read whole.
async fn add_new_partitions(consumer: &ConsumerHandle, topic: &str) -> Result<(), Error> {
    let mut new = consumer.partitions(topic).await?;
    let old = consumer.assignment();
    new.retain(|partition| old.binary_search(partition).is_err());
    if !new.is_empty() {
        consumer.assign(old.iter().chain(&new).cloned())?;
    }
    new.into_iter().try_for_each(|partition| consumer.seek_to_beginning(partition))
}
