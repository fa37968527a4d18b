use std::io;
use std::path::PathBuf;

use klamm_log::LogError;
use klamm_log::directory::DirectoryError;
use klamm_protocol::{NodeId, Refusal, Uuid};
use klamm_security::ConfigError;

use crate::QuorumError;

/// Why a node does not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "cannot listen on {address}: the port is already in use; stop the program that has it, \
         or choose another port"
    )]
    PortTaken { address: String },
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot secure the listener {listener}: {cause}")]
    Security { listener: String, cause: ConfigError },
    #[error("this node could not log in at other nodes' listener {listener}: {cause}")]
    Login { listener: String, cause: ConfigError },
    #[error(transparent)]
    Directory(#[from] DirectoryError),
    #[error("data directory {path:?} belongs to node {found}, and node.id is {own}")]
    OtherNode { path: PathBuf, found: NodeId, own: NodeId },
    #[error("data directory {path:?} belongs to cluster {found}, and this node to {own}")]
    OtherCluster { path: PathBuf, found: Uuid, own: Uuid },
    #[error("data directory {path:?} is the same as {twin:?}, or a copy of it")]
    SameDirectory { path: PathBuf, twin: PathBuf },
    #[error("{path:?} and {twin:?} hold the same partition; remove the one that is out of date")]
    SamePartition { path: PathBuf, twin: PathBuf },
    #[error(transparent)]
    Quorum(#[from] QuorumError),
    #[error("the controller does not take this broker: {0}")]
    Register(#[from] Refusal),
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error(transparent)]
    Log(#[from] LogError),
}

/// Why a running node has to stop, or did not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub(crate) String);
