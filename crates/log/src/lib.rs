//! Partitions on disk: segments, indexes, recovery, retention and compaction.
//!
//! A [`Log`] is a partition's only writer. Its [`LogReader`]s, and its [`SyncJob`]s and
//! [`CompactionJob`]s, work beside it and never wait for it. `docs/storage.md` describes the files.
//!
//! Internal to Klamm: this API may change in any release.

mod cache;
mod checkpoint;
mod compaction;
mod config;
pub mod directory;
pub mod disk;
mod epochs;
mod error;
mod index;
mod lending;
mod log;
mod names;
mod producers;
mod reader;
mod scan;
mod segment;
mod shared;
mod storage;
#[cfg(test)]
mod tests;
mod transactions;

pub use compaction::{Compacted, CompactionJob};
pub use config::LogConfig;
pub use error::{AppendError, CopyError, LogError, ReadError};
pub use log::{Appended, Cut, Log, MAX_OPEN_TRANSACTIONS, Recovery, SyncJob, SyncKind, Synced};
pub use producers::{ActiveProducer, MAX_PRODUCERS};
pub use reader::{LogReader, ReadRequest, Slice, TimedOffset};
pub use storage::{Storage, Wait};
pub use transactions::Aborted;
