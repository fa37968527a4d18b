//! A member's task on the I/O thread, under either protocol.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Membership, classic, incremental};
use crate::Error;
use crate::config::GroupProtocol;
use crate::consumer::shared::{Shared, State};

impl State {
    pub(super) fn member(&mut self) -> &mut Membership {
        self.membership.as_mut().expect("the consumer subscribes")
    }
}

/// None if the application assigns the partitions.
fn protocol(shared: &Shared) -> Option<GroupProtocol> {
    shared.lock().membership.as_ref().map(|_| shared.config.group_protocol)
}

pub(crate) async fn keep_membership(shared: &Shared) {
    let Some(protocol) = protocol(shared) else { return };
    let keep = async {
        match protocol {
            GroupProtocol::Classic => classic::driver::keep_membership(shared).await,
            GroupProtocol::Consumer => incremental::driver::keep_membership(shared).await,
        }
    };
    tokio::join!(keep, watch_application(shared));
}

/// Never ends. The last commit of a dropped member needs its current epoch, which only a heartbeat
/// can tell.
pub(crate) async fn keep_epoch(shared: &Shared) {
    match protocol(shared) {
        Some(GroupProtocol::Consumer) => incremental::driver::keep_heartbeating(shared).await,
        Some(GroupProtocol::Classic) | None => std::future::pending().await,
    }
}

/// Leaves the group once the application has not asked for records for `max.poll.interval.ms`.
async fn watch_application(shared: &Shared) {
    let limit = shared.config.max_poll_interval;
    let mut last_poll = Instant::now();
    loop {
        // A `recv` that waits answers by polling. One that was cancelled does not.
        shared.reader.wake();
        sleep((limit / 8).min(Duration::from_secs(1))).await;
        if shared.progress.has_polled.swap(false, Relaxed) {
            last_poll = Instant::now();
        } else if last_poll.elapsed() > limit && shared.lock().member().is_known() {
            tracing::warn!(
                "giving up the group's partitions: the application has not asked for records \
                 within max.poll.interval.ms ({limit:?})"
            );
            if let Err(error) = leave(shared, "max.poll.interval.ms has passed").await {
                tracing::debug!("{error}");
            }
        }
    }
}

/// Stops being a member, until the application next asks for records. A static member keeps its
/// place for a session.
pub(crate) async fn leave(shared: &Shared, reason: &str) -> Result<(), Error> {
    match protocol(shared) {
        Some(GroupProtocol::Classic) => classic::driver::leave(shared, reason).await,
        Some(GroupProtocol::Consumer) => incremental::driver::leave(shared).await,
        None => Ok(()),
    }
}
