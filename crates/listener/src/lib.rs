//! Listeners, the spout and the template, on the public API of Kafka's client.
//!
//! Use them through the `klamm` crate, which re-exports all that is promised.

#![warn(missing_docs)]

pub mod header_names;
pub mod listener;
pub mod spout;
pub mod template;
