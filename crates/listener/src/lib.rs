//! Listeners, the spout and the template, on the public API of Kafka's client.
//!
//! Use them through the `klamm` crate, which re-exports all that is promised.

#![warn(missing_docs)]

mod ambient;
mod backoff;
pub mod header_names;
pub mod listener;
mod pattern;
mod seek;
pub mod spout;
pub mod spring;
pub mod template;
mod tracker;

use std::time::Duration;

use klamm_client::config::IsolationLevel;
use klamm_client::consumer::ConsumerBuilder;
use klamm_client::{Client, Error, ErrorKind};

/// Stands in for "never", which an `Instant` cannot hold.
const FOREVER: Duration = Duration::from_hours(10 * 365 * 24);

/// What the last commit and leaving the group get, after the drain.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
/// How often positions are looked at while no record comes.
const TICK: Duration = Duration::from_millis(250);

fn misconfigured(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

fn refuse(is_wrong: bool, why: impl std::fmt::Display) -> Result<(), Error> {
    if is_wrong { Err(misconfigured(why.to_string())) } else { Ok(()) }
}

/// A consumer with the client's settings, which reads only what is committed unless they say otherwise.
fn consumer_builder(client: &Client) -> ConsumerBuilder {
    match client.properties().get("isolation.level") {
        Some(_) => client.consumer_builder(),
        None => client.consumer_builder().isolation_level(IsolationLevel::ReadCommitted),
    }
}

/// The runtime of the calling task, which `what` needs.
fn runtime(what: &str) -> Result<tokio::runtime::Handle, Error> {
    tokio::runtime::Handle::try_current()
        .map_err(|_| Error::new(ErrorKind::Usage, format!("{what} needs a Tokio runtime")))
}
