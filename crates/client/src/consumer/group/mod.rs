//! Membership of a group, by the `classic` protocol or by the `incremental` one of KIP-848.
//!
//! [`Membership`] does no I/O. Each protocol's `driver` sends its requests from the I/O thread, and
//! its `rebalance` does the steps that run the application's code, inside `recv`.

mod classic;
mod coordinator;
mod driver;
mod incremental;
mod membership;
mod rebalance;
mod subscription;

pub(super) use classic::assign_if_due;
pub(super) use coordinator::{fetch_committed, send_commit};
pub(super) use driver::{keep_epoch, keep_membership, leave};
pub(super) use membership::{Identity, Membership, TopicIds};
pub(super) use rebalance::{Hook, Hooks, Rebalancer};
pub(super) use subscription::Subscription;
