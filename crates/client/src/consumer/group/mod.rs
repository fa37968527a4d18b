//! Membership of a group, by the classic protocol.
//!
//! [`Membership`] does no I/O. `driver` sends its requests from the I/O thread, and `rebalance` does
//! the steps that run the application's code, inside `recv`.

mod coordinator;
mod driver;
mod membership;
mod rebalance;
mod subscription;
#[cfg(test)]
mod tests;

pub(super) use coordinator::{fetch_committed, send_commit};
pub(super) use driver::{keep_membership, leave};
pub(super) use membership::{Identity, Membership};
pub(super) use rebalance::{Hook, Hooks, Rebalancer, assign_if_due};
pub(super) use subscription::Subscription;
