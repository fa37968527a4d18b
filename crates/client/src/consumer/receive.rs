//! The consumer itself.

use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_core::Stream;
use tokio::time::Instant;

use super::decoder::{Decoded, Decoder};
use super::fetch::end_sessions;
use super::group::leave;
use super::interceptor::Interceptors;
use super::reader::{Reader, Step};
use super::{ConsumerHandle, ConsumerRecord};
use crate::serialization::Deserializer;
use crate::{Error, FOREVER};

type Received<T> = Result<Option<T>, Error>;

/// Reads records from the partitions that its group gives it, or that the application assigns.
///
/// `K` and `V` are its deserializers. It derefs to a [`ConsumerHandle`], which has the methods to
/// seek, pause and look up offsets. It is also a [`Stream`] of what [`recv`](Self::recv) gives.
///
/// A record counts as *finished* when the application next asks for records, commits or closes.
/// Automatic commits cover only finished records. With `enable.auto.offset.store=false`, only
/// what is [stored](ConsumerHandle::store_offset) is finished.
///
/// Dropping it never blocks. It then commits what is finished to Kafka and leaves its group in the
/// background, if the process lives that long, but runs no hook and saves to no offset store.
pub struct Consumer<K: Deserializer = Bytes, V: Deserializer = Bytes> {
    pub(super) handle: ConsumerHandle,
    pub(super) reader: Reader,
    pub(super) decoder: Decoder<K, V>,
    pub(super) interceptors: Interceptors<K::Output, V::Output>,
}

impl<K: Deserializer, V: Deserializer> Consumer<K, V> {
    /// Waits for the next record. Gives `None` once a handle has [stopped](ConsumerHandle::stop)
    /// the consumer.
    ///
    /// Rebalances and their hooks run inside this call, so a member of a group must keep calling it,
    /// even while all its partitions are paused. The consumer stays usable after an error.
    ///
    /// # Cancel safety
    ///
    /// No record is lost. A hook that is half-way is finished by the next call.
    #[inline]
    #[expect(clippy::type_complexity, reason = "an alias would hide it from the documentation")]
    pub fn recv(
        &mut self,
    ) -> impl Future<Output = Result<Option<ConsumerRecord<K::Output, V::Output>>, Error>> + Send
    {
        poll_fn(|cx| self.poll_recv(cx))
    }

    /// As [`recv`](Self::recv), for all the records that are at hand once there is one: at most
    /// `max.poll.records`, and no more once they hold half of `fetch.buffer.bytes`.
    ///
    /// # Cancel safety
    ///
    /// As for `recv`.
    pub async fn recv_batch(
        &mut self,
    ) -> Result<Option<Vec<ConsumerRecord<K::Output, V::Output>>>, Error> {
        poll_fn(|cx| self.poll_batch(cx)).await
    }

    #[inline(always)]
    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Received<Decoded<K, V>>> {
        self.reader.note_poll();
        self.poll_record(cx, false, &mut 0)
    }

    /// Adds the size of what it reads to `bytes`.
    #[inline(always)]
    fn poll_record(
        &mut self,
        cx: &mut Context<'_>,
        is_midway: bool,
        bytes: &mut usize,
    ) -> Poll<Received<Decoded<K, V>>> {
        // Apart, so that a record which no interceptor sees is written straight to its place.
        match self.interceptors.0.is_empty() {
            true => self.poll_decoded(cx, is_midway, bytes),
            false => self.poll_intercepted(cx, is_midway, bytes),
        }
    }

    #[inline(never)]
    fn poll_intercepted(
        &mut self,
        cx: &mut Context<'_>,
        is_midway: bool,
        bytes: &mut usize,
    ) -> Poll<Received<Decoded<K, V>>> {
        while let Some(record) = ready!(self.poll_decoded(cx, is_midway, bytes))? {
            if let Some(record) = self.interceptors.on_receive(record) {
                return Poll::Ready(Ok(Some(record)));
            }
        }
        Poll::Ready(Ok(None))
    }

    #[inline(always)]
    fn poll_decoded(
        &mut self,
        cx: &mut Context<'_>,
        is_midway: bool,
        bytes: &mut usize,
    ) -> Poll<Received<Decoded<K, V>>> {
        loop {
            let Some(peeked) = self.reader.peek() else {
                match ready!(self.poll_step(cx, is_midway))? {
                    true => continue,
                    false => return Poll::Ready(Ok(None)),
                }
            };
            let record = match self.decoder.poll_decode(cx, &peeked) {
                Poll::Ready(Ok(record)) => record,
                Poll::Ready(Err(error)) if !is_midway => return Poll::Ready(Err(error)),
                // The next call comes to the same record.
                Poll::Ready(Err(_)) | Poll::Pending => {
                    self.handle.shared.reader.register(cx.waker());
                    return Poll::Pending;
                }
            };
            *bytes += peeked.size_bytes();
            self.reader.advance(peeked.mark);
            return Poll::Ready(Ok(Some(record)));
        }
    }

    /// Gives false once the consumer has been stopped.
    #[inline(never)]
    fn poll_step(&mut self, cx: &mut Context<'_>, is_midway: bool) -> Poll<Result<bool, Error>> {
        Poll::Ready(Ok(match ready!(self.reader.poll_step(cx, is_midway))? {
            Step::Read if is_midway => {
                self.reader.count_afresh();
                true
            }
            Step::Read => true,
            Step::Stopped => false,
            Step::Committed(offsets) => {
                self.interceptors.on_commit(&offsets);
                true
            }
        }))
    }

    fn poll_batch(&mut self, cx: &mut Context<'_>) -> Poll<Received<Vec<Decoded<K, V>>>> {
        let config = &self.handle.shared.config;
        let (max_records, max_bytes) = (config.max_poll_records, config.fetch_buffer_bytes / 2);
        let mut bytes = 0;
        self.reader.note_poll();
        let Some(first) = ready!(self.poll_record(cx, false, &mut bytes))? else {
            return Poll::Ready(Ok(None));
        };
        let mut records = Vec::with_capacity(max_records.min(1 + self.reader.records_at_hand()));
        records.push(first);
        self.reader.count_afresh();
        while records.len() < max_records && bytes < max_bytes {
            match self.poll_record(cx, true, &mut bytes) {
                Poll::Ready(Ok(Some(record))) => records.push(record),
                // A damaged batch is fetched again, so a later call comes to it unless a seek or a
                // rebalance has made it moot.
                Poll::Ready(Err(error)) => {
                    tracing::warn!("{error}");
                    break;
                }
                Poll::Ready(Ok(None)) | Poll::Pending => break,
            }
        }
        // The records may be of several partitions, which only the state can count as finished.
        self.reader.look_again();
        Poll::Ready(Ok(Some(records)))
    }

    /// A handle for other tasks, which works while this consumer waits in `recv`.
    pub fn handle(&self) -> ConsumerHandle {
        self.handle.clone()
    }

    /// Counts all records received so far as finished, and
    /// [commits](ConsumerHandle::commit_finished) them.
    ///
    /// # Cancel safety
    ///
    /// The commit may still happen, but never after a later one.
    pub async fn commit(&mut self) -> Result<(), Error> {
        self.finish_received();
        self.handle.commit_finished().await?;
        self.tell_of_commits();
        Ok(())
    }

    /// Counts all records received so far as finished, runs the hook for revoked partitions, commits
    /// if commits are automatic, and leaves the group unless it is a static member. Returns within
    /// `timeout`, and says what failed. It also tries to end its fetch sessions at the brokers.
    ///
    /// If the last record has not been handled, drop the consumer instead.
    ///
    /// # Cancel safety
    ///
    /// Cancelling is like dropping the consumer.
    pub async fn close(mut self, timeout: Duration) -> Result<(), Error> {
        self.finish_received();
        let (shared, rebalancer) = (self.handle.shared.clone(), self.reader.rebalancer.clone());
        let chore = self.reader.chore.take();
        let mut doing = "committing and giving up its partitions";
        let deadline = Instant::now() + timeout.min(FOREVER);
        let steps = async {
            let finished = match chore {
                Some(chore) => chore.await,
                None => Ok(()),
            };
            let given_up = rebalancer.give_up_all().await;
            doing = "leaving its group";
            let member = shared.clone();
            let left =
                shared.core.run(async move { leave(&member, "the consumer is closing").await });
            finished.and(given_up).and(left.await)
        };
        let result = shared.core.timeout(timeout.min(FOREVER), steps).await;
        // Spawned, so that it goes on if the time is up.
        let fetcher = shared.clone();
        let ending = shared.core.spawn(async move { end_sessions(&fetcher).await });
        shared.core.timeout(deadline.saturating_duration_since(Instant::now()), ending).await;
        self.tell_of_commits();
        result.unwrap_or_else(|| {
            let last = shared.lock().last_obstacle.clone();
            Err(Error::timeout(format_args!("closing the consumer, at {doing},"), last.as_ref()))
        })
    }

    fn finish_received(&mut self) {
        self.reader.note_poll();
        self.handle.shared.lock().fetcher.finish_received();
    }

    fn tell_of_commits(&mut self) {
        let committed = std::mem::take(&mut self.handle.shared.lock().committed);
        self.interceptors.on_commit(&committed);
    }
}

impl<K: Deserializer, V: Deserializer> Stream for Consumer<K, V> {
    type Item = Result<ConsumerRecord<K::Output, V::Output>, Error>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_recv(cx).map(Result::transpose)
    }
}

impl<K: Deserializer, V: Deserializer> Deref for Consumer<K, V> {
    type Target = ConsumerHandle;

    fn deref(&self) -> &ConsumerHandle {
        &self.handle
    }
}

impl<K: Deserializer, V: Deserializer> Drop for Consumer<K, V> {
    fn drop(&mut self) {
        self.handle.shared.update(|state| state.is_closed = true);
        self.interceptors.close();
        self.decoder.close();
    }
}

impl<K: Deserializer, V: Deserializer> fmt::Debug for Consumer<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Consumer").field(&self.handle).finish()
    }
}
