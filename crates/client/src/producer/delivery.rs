//! The one result that all records of a batch share, and each record's view of it.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker, ready};

use klamm_protocol::{Offset, Timestamp};
use parking_lot::Mutex;

use super::callbacks::is_calling_back;
use super::{RecordMetadata, SendError};
use crate::{Error, TopicPartition};

/// What a broker says of a batch that it has stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stored {
    pub(super) base_offset: Option<Offset>,
    pub(super) append_time: Option<Timestamp>,
}

/// The fate of a run of a batch's records. A batch has several only if it was split.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub(super) first: u32,
    pub(super) count: u32,
    pub(super) result: Result<Stored, Error>,
    pub(super) may_be_written: bool,
}

#[derive(Debug)]
pub(super) struct Completion {
    pub(super) partition: TopicPartition,
    /// In order, and covering every record.
    parts: OnceLock<Vec<Part>>,
    /// Set after `parts`, once interceptors and callbacks have heard.
    is_released: AtomicBool,
    wakers: Mutex<Vec<Waker>>,
    /// Changes only under the lock of `wakers`.
    is_awaited_by_callback: AtomicBool,
    /// The failures that have reached the application, which `flush` need not repeat.
    pub(super) failures_told: AtomicU32,
}

impl Completion {
    pub(super) fn new(partition: TopicPartition) -> Completion {
        let (parts, is_released, wakers, is_awaited_by_callback, failures_told) =
            Default::default();
        Completion { partition, parts, is_released, wakers, is_awaited_by_callback, failures_told }
    }

    pub(super) fn decide(&self, parts: Vec<Part>) {
        self.parts.set(parts).expect("a batch ends once");
    }

    /// Empty until the batch has ended.
    #[inline]
    pub(super) fn parts(&self) -> &[Part] {
        self.parts.get().map_or(&[], Vec::as_slice)
    }

    pub(super) fn release(&self) {
        self.is_released.store(true, Release);
        let wakers = std::mem::take(&mut *self.wakers.lock());
        wakers.into_iter().for_each(Waker::wake);
    }

    #[inline]
    pub(super) fn is_released(&self) -> bool {
        self.is_released.load(Acquire)
    }

    /// Whether this thread may have the result. A callback need not wait for the release, which
    /// may be queued behind it.
    #[inline]
    fn is_readable(&self) -> bool {
        self.is_released() || (self.parts.get().is_some() && is_calling_back())
    }

    /// Tells a callback which waits for this batch that it has ended.
    pub(super) fn wake_callbacks(&self) {
        let wakers = self.wakers.lock();
        if self.is_awaited_by_callback.load(Relaxed) {
            let all = wakers.clone();
            drop(wakers);
            all.into_iter().for_each(Waker::wake);
        }
    }

    /// `slot` is where this waiter's waker is kept, so that polling again does not add another.
    #[inline]
    fn poll_released(&self, slot: &mut Option<u32>, cx: &mut Context<'_>) -> Poll<()> {
        if self.is_released() {
            return Poll::Ready(());
        }
        let mut wakers = self.wakers.lock();
        if self.is_readable() {
            return Poll::Ready(());
        }
        if is_calling_back() {
            self.is_awaited_by_callback.store(true, Relaxed);
        }
        match *slot {
            Some(at) => wakers[at as usize].clone_from(cx.waker()),
            None => {
                *slot = Some(wakers.len() as u32);
                wakers.push(cx.waker().clone());
            }
        }
        Poll::Pending
    }

    pub(super) async fn released(&self) {
        let mut slot = None;
        std::future::poll_fn(|cx| self.poll_released(&mut slot, cx)).await
    }

    /// The result for one record of a batch that has ended.
    #[inline(always)]
    pub(super) fn result(&self, place: Place) -> Result<RecordMetadata, SendError> {
        let parts = self.parts();
        let part = &parts[parts.partition_point(|part| part.first <= place.index) - 1];
        let within = i64::from(place.index - part.first);
        match &part.result {
            Ok(stored) => Ok(RecordMetadata {
                partition: self.partition.clone(),
                offset: stored.base_offset.and_then(|base| base.0.checked_add(within)),
                timestamp: stored.append_time.unwrap_or(place.timestamp).0,
            }),
            Err(error) => Err(SendError {
                error: error.clone(),
                topic: self.partition.topic.clone(),
                partition: Some(self.partition.partition),
                may_be_written: part.may_be_written,
            }),
        }
    }
}

/// What sets a record apart from the others in its batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) index: u32,
    pub(super) timestamp: Timestamp,
}

/// The result, still to come, of a record that has been buffered.
///
/// # Cancel safety
///
/// The record is sent whether this is awaited, kept for later or dropped.
#[derive(Debug)]
pub struct Delivery {
    completion: Arc<Completion>,
    place: Place,
    waker_slot: Option<u32>,
}

impl Delivery {
    #[inline]
    pub(super) fn new(completion: Arc<Completion>, place: Place) -> Delivery {
        Delivery { completion, place, waker_slot: None }
    }

    /// Whether awaiting it would give the result at once.
    pub fn is_finished(&self) -> bool {
        self.completion.is_readable()
    }
}

impl Future for Delivery {
    type Output = Result<RecordMetadata, SendError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Delivery { completion, place, waker_slot } = &mut *self;
        ready!(completion.poll_released(waker_slot, cx));
        let result = completion.result(*place);
        if result.is_err() {
            completion.failures_told.fetch_add(1, Relaxed);
        }
        Poll::Ready(result)
    }
}
