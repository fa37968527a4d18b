//! What whole-system tests share: a raw wire client, and loads that remember what was acknowledged.

mod client;
mod load;
mod operations;
pub mod records;
pub mod requests;
mod transactor;

use std::time::Duration;

pub use client::{Client, Outcome, Trouble, checked};
pub use load::{Committer, Producer};
pub use operations::Member;
pub use transactor::Transactor;

/// How long anything may take before a test calls it a hang. No passing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits for a condition that the broker does not announce.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    assert!(tokio::time::timeout(PATIENCE, poll).await.is_ok(), "never happened: {what}");
}
