//! Partitions on disk: segments, indexes, recovery, retention and compaction.
//!
//! Internal to Klamm: this API may change in any release.

pub mod directory;
pub mod disk;
