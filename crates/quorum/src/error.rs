//! Why the quorum cannot start or go on.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_cluster::metadata::MetadataError;
use klamm_protocol::{NodeId, Uuid};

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
    #[error(
        "the data directories hold partitions, but {folder:?} has no metadata for them and no \
         other controller has any; restore it from a backup, or list the cluster's controllers in \
         controller.quorum.voters"
    )]
    NoMetadata { folder: PathBuf },
    #[error("{folder:?} holds no cluster's metadata, so there is nothing to recover from")]
    NothingToRecover { folder: PathBuf },
    #[error(
        "this node belongs to cluster {own}, and the controller at {address} to cluster {other}; \
         check log.dirs, cluster.id and the list of controllers"
    )]
    OtherCluster { own: Uuid, other: Uuid, address: String },
    #[error("node.id {node_id} is taken by a controller that is running; give this node another")]
    Duplicate { node_id: NodeId },
    #[error(
        "the quorum was recovered on another controller, so the metadata in {folder:?} is no \
         longer the cluster's; remove that folder and nothing else, and start again: this node \
         then rejoins with its partitions"
    )]
    Superseded { folder: PathBuf },
    #[error(
        "{folder:?} makes this node the only voter, but controller {other} knows of later \
         changes, so it is from an old backup; remove that folder and nothing else to rejoin the \
         others, or recover the quorum from it if they are lost"
    )]
    Outdated { folder: PathBuf, other: NodeId },
    #[error(
        "the quorum in {folder:?} has other voters, and this node has no controller listener to \
         meet them; set one up, or recover the quorum if they are lost"
    )]
    NoListener { folder: PathBuf },
    #[error("the active controller refuses this node: {0}")]
    Refused(String),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
    #[error("the metadata quorum failed: {0}")]
    Raft(String),
}

impl QuorumError {
    pub(super) fn raft(cause: impl std::fmt::Display) -> QuorumError {
        QuorumError::Raft(cause.to_string())
    }
}
