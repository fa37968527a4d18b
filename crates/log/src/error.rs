//! What can go wrong with a log.

use std::io;
use std::path::{Path, PathBuf};

use klamm_protocol::Refusal;
use rustix::io::Errno;

/// The disk failed, or holds what it should not.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot sync {}: {cause}", path.display())]
    Sync { path: PathBuf, cause: io::Error },
    #[error("{} is damaged at byte {position}: {cause}", path.display())]
    Damaged { path: PathBuf, position: u64, cause: String },
    #[error(
        "{} has format version {found}, and this release reads up to {known}: run a newer Klamm",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: i16, known: i16 },
    /// What is on disk is no longer known, so the log changes nothing until it is opened again.
    #[error("the log in {} has stopped: {cause}", path.display())]
    Stopped { path: PathBuf, cause: String },
    /// A reader came too late: the segment was deleted, compacted or cut, or its log was closed.
    #[error("{} is no longer part of an open log", path.display())]
    Gone { path: PathBuf },
}

impl LogError {
    /// Whether the cause may pass, as a full disk or a lack of descriptors does, with the log
    /// unharmed. Any other error must take the directory offline.
    pub fn is_transient(&self) -> bool {
        match self {
            LogError::Io { cause, .. } => crate::disk::is_full(cause) || lacks_descriptors(cause),
            LogError::Gone { .. } => true,
            _ => false,
        }
    }

    pub(crate) fn damaged(path: &Path, position: u64, cause: impl ToString) -> LogError {
        LogError::Damaged { path: path.to_owned(), position, cause: cause.to_string() }
    }
}

impl From<LogError> for io::Error {
    fn from(error: LogError) -> io::Error {
        let kind = match &error {
            LogError::Io { cause, .. } => cause.kind(),
            LogError::Gone { .. } => io::ErrorKind::NotFound,
            _ => io::ErrorKind::Other,
        };
        io::Error::new(kind, error)
    }
}

/// Why a batch was not appended.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error(transparent)]
    Storage(#[from] LogError),
}

/// Why a leader's batches were not copied.
#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Storage(#[from] LogError),
}

/// Why a read gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the offset is before the log's start or after its end")]
    OutOfRange,
    #[error("the read would have to wait for the disk")]
    WouldBlock,
    #[error(transparent)]
    Storage(LogError),
}

impl From<LogError> for ReadError {
    fn from(error: LogError) -> ReadError {
        match error {
            LogError::Io { cause, .. } if cause.kind() == io::ErrorKind::WouldBlock => {
                ReadError::WouldBlock
            }
            error => ReadError::Storage(error),
        }
    }
}

pub(crate) fn lacks_descriptors(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// Names the file in an I/O error.
pub(crate) trait Context<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, LogError>;

    fn syncing(self, path: &Path) -> Result<T, LogError>;
}

impl<T> Context<T> for io::Result<T> {
    #[inline]
    fn doing(self, action: &'static str, path: &Path) -> Result<T, LogError> {
        self.map_err(|cause| LogError::Io { action, path: path.to_owned(), cause })
    }

    fn syncing(self, path: &Path) -> Result<T, LogError> {
        self.map_err(|cause| LogError::Sync { path: path.to_owned(), cause })
    }
}
