//! Fetching ahead of the application.
//!
//! [`Fetcher`] holds the assigned partitions and what has been fetched for them. It does no I/O and
//! reads no clock: `plan` says what to ask, `driver` asks it, and `outcome` takes in the answers.

mod buffer;
mod chunk;
mod driver;
mod fetcher;
mod locate;
mod outcome;
mod partition;
mod plan;
mod session;
#[cfg(test)]
mod tests;

pub(super) use chunk::{Chunk, Damage, OpenBatch};
pub(super) use driver::{end_sessions, keep_fetching};
pub(super) use fetcher::Fetcher;
pub(super) use locate::find_offsets;
pub(super) use outcome::Finding;
pub(super) use partition::{Position, Ticket};
