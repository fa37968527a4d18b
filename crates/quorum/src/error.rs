//! Why the quorum cannot start or go on.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_cluster::metadata::MetadataError;

/// Why the metadata quorum cannot start or go on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum QuorumError {
    #[error("cannot {action} {path:?}: {cause}")]
    Disk { action: &'static str, path: PathBuf, cause: Arc<io::Error> },
    #[error(
        "{path:?} is damaged at byte {position}: {cause}; it was left as it is, so restore it \
         from a backup"
    )]
    Damaged { path: PathBuf, position: usize, cause: String },
    #[error(
        "{path:?} holds {what}, which this release of Klamm does not know; run a newer release"
    )]
    Newer { path: PathBuf, what: String },
    #[error("{path:?} belongs to {kind} {found}, and this is {kind} {expected}")]
    Foreign { path: PathBuf, kind: &'static str, found: String, expected: String },
    #[error("{folder:?} has no metadata log and is not empty: it holds {name:?}")]
    NotEmpty { folder: PathBuf, name: String },
    #[error(transparent)]
    Metadata(#[from] MetadataError),
    #[error("the metadata quorum failed: {0}")]
    Raft(String),
}
