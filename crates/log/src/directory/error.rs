//! Why a data directory is refused.

use std::io;
use std::path::{Path, PathBuf};

/// Why a data directory cannot be used. Each message names the place and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum DirectoryError {
    #[error(
        "the data directory {path:?} belongs to Apache Kafka (it holds {evidence:?}), whose data \
         Klamm cannot take over; choose another directory"
    )]
    BelongsToKafka { path: PathBuf, evidence: String },

    #[error(
        "the data directory {path:?} is in use by another process; stop that one or choose another \
         directory"
    )]
    InUse { path: PathBuf },

    #[error(
        "{path:?} has format version {found}, and this Klamm reads up to version {supported}; \
         run a newer Klamm"
    )]
    NewerFormat { path: PathBuf, found: u32, supported: u32 },

    #[error("the identity file {path:?} is damaged: {cause}; restore it from a copy")]
    DamagedIdentity { path: PathBuf, cause: String },

    #[error("the data directory {path:?} has been claimed with another identity")]
    AlreadyClaimed { path: PathBuf },

    #[error(
        "the folder {path:?} holds data but does not say of which topic: {cause}; restore its \
         partition.metadata or move the folder out of the data directory"
    )]
    UnknownTopic { path: PathBuf, cause: String },

    #[error(
        "the folders {first:?} and {second:?} hold the same partition; move the copy out of the \
         data directory"
    )]
    DuplicatePartition { first: PathBuf, second: PathBuf },

    #[error("cannot {action} {path:?}: {error}")]
    Io { action: &'static str, path: PathBuf, error: io::Error },
}

impl DirectoryError {
    /// For `map_err`: says what was being done, and to what.
    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { action, path: path.to_owned(), error }
    }
}
