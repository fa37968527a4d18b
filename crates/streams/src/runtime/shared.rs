//! What the threads of one application share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::{Either, select};
use klamm_client::config::{IsolationLevel, OffsetReset, Properties};
use klamm_client::consumer::ConsumerBuilder;
use klamm_client::{Blocking, Client, Error, ErrorCode, ErrorKind, TopicPartition};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::builder::Settings;
use super::directory::Directory;
use super::layout::Layout;
use crate::StreamsMetrics;
use crate::state::{SharedCatalogue, Shelf};
use crate::task::{Environment, Output};
use crate::topology::{Blueprint, StoreId, TopicId};
use crate::windows::millis;

/// The longest that a thread goes without looking at its clocks.
pub(super) const TICK: Duration = Duration::from_millis(100);
pub(super) const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const FOREVER: Duration = Duration::from_hours(10 * 365 * 24);

/// A part of the topology, and a partition.
pub(super) type TaskId = (usize, i32);

/// What the threads share with the application's handle.
#[derive(Default)]
pub(super) struct Control {
    /// Set once it is to stop: until when brokers are waited for.
    deadline: Mutex<Option<Instant>>,
    stopping: Notify,
    pub(super) catalogue: SharedCatalogue,
    pub(super) running: Mutex<BTreeSet<TopicPartition>>,
    pub(super) metrics: Mutex<StreamsMetrics>,
    /// The tasks that some thread has. One that has lost a task may not know yet, and must not share
    /// its shelves with the next.
    pub(super) leases: Mutex<BTreeSet<TaskId>>,
}

impl Control {
    /// The earliest of all deadlines holds.
    pub(super) fn stop(&self, timeout: Duration) {
        let (mut deadline, asked) = (self.deadline.lock(), Instant::now() + timeout.min(FOREVER));
        *deadline = Some(deadline.map_or(asked, |earlier| earlier.min(asked)));
        drop(deadline);
        self.stopping.notify_waiters();
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.deadline.lock().is_some()
    }

    /// Blocks until a future is ready, for at most `timeout`, and no longer once it is to stop.
    pub(super) fn unless_stopped<T>(
        &self,
        timeout: Duration,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        let stopped = pin!(async {
            let told = self.stopping.notified();
            if !self.is_stopping() {
                told.await;
            }
        });
        let future = pin!(future);
        match select(future, stopped).wait_timeout(timeout)? {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }

    /// Blocks until a future is ready, or the time for closing has run out.
    pub(super) fn wait<T>(&self, what: &str, future: impl Future<Output = T>) -> Result<T, Error> {
        let mut future = pin!(future);
        loop {
            if let Some(output) = future.as_mut().wait_timeout(TICK) {
                return Ok(output);
            } else if self.deadline.lock().is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(Error::new(
                    ErrorKind::Timeout,
                    format!("closing timed out while {what}"),
                ));
            }
        }
    }
}

pub(super) struct Shared {
    pub(super) client: Client,
    pub(super) blueprint: Arc<Blueprint>,
    pub(super) layout: Arc<Layout>,
    pub(super) settings: Settings,
    pub(super) control: Arc<Control>,
    pub(super) globals: BTreeMap<StoreId, Arc<Shelf>>,
    /// Last, so that it stays locked until the shelves are closed.
    pub(super) directory: Directory,
}

impl Shared {
    pub(super) fn environment(&self, output: Rc<RefCell<dyn Output>>) -> Rc<Environment> {
        Rc::new(Environment {
            blueprint: self.blueprint.clone(),
            output,
            globals: self.globals.clone(),
            usage: Rc::default(),
            is_prompt: self.settings.is_prompt,
            on_undecodable: self.settings.on_undecodable.clone(),
            wall_clock: Cell::new(wall_clock()),
        })
    }

    pub(super) fn partition(&self, topic: TopicId, partition: i32) -> TopicPartition {
        TopicPartition::new(self.blueprint.topics[topic].clone(), partition)
    }

    /// Those of these settings that the client does not have.
    pub(super) fn defaults(&self, defaults: &[(&str, u64)]) -> Properties {
        let is_unset = |(key, _): &(&str, u64)| self.client.properties().get(key).is_none();
        defaults.iter().copied().filter(is_unset).collect()
    }

    pub(super) fn consumer(&self) -> ConsumerBuilder {
        // A fetch that waits holds up a partition of the same broker that has just been resumed.
        let defaults =
            self.defaults(&[("fetch.max.wait.ms", 100), ("fetch.buffer.bytes", 8 << 20)]);
        let builder = self.client.consumer_builder().properties(defaults).enable_auto_commit(false);
        let builder =
            builder.auto_offset_reset(OffsetReset::Earliest).set("group.protocol", "classic");
        match self.settings.is_exactly_once {
            true => builder.isolation_level(IsolationLevel::ReadCommitted),
            false => builder,
        }
    }
}

pub(super) fn wall_clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis)
}

/// Whether doing the work again may succeed.
pub(super) fn may_pass(error: &Error) -> bool {
    use ErrorKind::{Aborted, Network, NotAssigned, Position, Refused, Timeout};
    const LASTING: &[ErrorCode] = &[
        ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
        ErrorCode::FENCED_INSTANCE_ID,
        ErrorCode::GROUP_AUTHORIZATION_FAILED,
        ErrorCode::GROUP_MAX_SIZE_REACHED,
        ErrorCode::INCONSISTENT_GROUP_PROTOCOL,
        ErrorCode::INVALID_GROUP_ID,
        ErrorCode::INVALID_RECORD,
        ErrorCode::INVALID_REQUIRED_ACKS,
        ErrorCode::INVALID_SESSION_TIMEOUT,
        ErrorCode::INVALID_TIMESTAMP,
        ErrorCode::INVALID_TOPIC_EXCEPTION,
        ErrorCode::INVALID_TRANSACTION_TIMEOUT,
        ErrorCode::MESSAGE_TOO_LARGE,
        // Such as too many producer ids. Each new try would bring other partitions one more.
        ErrorCode::POLICY_VIOLATION,
        ErrorCode::RECORD_LIST_TOO_LARGE,
        ErrorCode::SASL_AUTHENTICATION_FAILED,
        ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        ErrorCode::UNSUPPORTED_COMPRESSION_TYPE,
        ErrorCode::UNSUPPORTED_VERSION,
    ];
    matches!(error.kind(), Aborted | Network | NotAssigned | Position | Refused | Timeout)
        && error.code().is_none_or(|code| !LASTING.contains(&code))
}

/// Logs an error that may pass, and gives back any other.
pub(super) fn tolerate(error: Error) -> Result<(), Error> {
    if !may_pass(&error) {
        return Err(error);
    }
    tracing::warn!("{error}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::future::{pending, poll_fn};
    use std::task::Poll;

    use super::*;

    #[test]
    fn stopping_ends_a_wait_and_the_earliest_deadline_holds() {
        let (control, (tell, told)) = (Arc::new(Control::default()), std::sync::mpsc::channel());
        let its = control.clone();
        std::thread::spawn(move || {
            let waiting = poll_fn(|_| {
                tell.send("waiting").unwrap();
                Poll::<()>::Pending
            });
            assert_eq!(its.unless_stopped(FOREVER, waiting), None);
            assert!(its.wait("closing", pending::<()>()).is_err());
            tell.send("ended").unwrap();
        });
        assert_eq!(told.recv(), Ok("waiting"));
        for timeout in [FOREVER, Duration::ZERO, FOREVER] {
            control.stop(timeout);
        }
        while told.recv_timeout(Duration::from_secs(60)).unwrap() != "ended" {}
    }
}
