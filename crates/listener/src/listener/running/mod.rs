//! A listener at work.
//!
//! | Part | One for each | Does |
//! |---|---|---|
//! | `container` | Listener | Starts and stops its members |
//! | `member`, `driver`, `commits` | Consumer | Receives, rebalances and commits. It runs no handler, so none can cost it the group |
//! | `lane`, `schedule` | Partition, until it is given up or sought | Queues its records, and decides which to start |
//! | `worker`, `ending`, `recovery` | Handler that may run at once | Calls, retries, and gives up |
//! | `transactions` | Consumer of a transactional listener | Gives its lanes turns, and commits in their place |
//! | `outbox` | Run of a listener | Writes replies and failed records |
//!
//! Locks are taken in that order, and the application's code never runs under one.

mod commits;
mod container;
mod driver;
mod ending;
mod job;
mod lane;
mod member;
mod outbox;
mod recovery;
mod schedule;
mod transactions;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) use container::Container;
use klamm_client::Error;
pub(super) use lane::Lane;
pub(super) use outbox::Outgoing;

use super::Failure;

/// The same error, saying which listener it befell.
pub(super) fn blame(listener: &str, error: &Error) -> Error {
    error.prefaced(format_args!("listener {listener:?}"))
}

/// Runs the application's code, of which a panic is a failure like any other.
#[inline(always)]
pub(super) fn caught<T>(code: impl FnOnce() -> T) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(code)).map_err(Failure::panicked)
}
