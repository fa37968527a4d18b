//! Whose a directory is: the identity file, and the marks that Apache Kafka leaves.

use std::io::{self, ErrorKind};
use std::path::Path;

use klamm_protocol::{NodeId, Uuid};

use super::fields::Fields;
use super::{DirectoryError, folder, names};
use crate::disk::{Disk, replace_file};

const VERSION: u32 = 1;

/// Kafka writes this when it formats a directory, even one that was ours before.
const KAFKA_IDENTITY: &str = "meta.properties";

const KAFKA_MARKS: [&str; 7] = [
    "__cluster_metadata-0",
    "bootstrap.checkpoint",
    "cleaner-offset-checkpoint",
    "log-start-offset-checkpoint",
    "recovery-point-offset-checkpoint",
    "replication-offset-checkpoint",
    ".kafka_cleanshutdown",
];

/// The cluster and node that a data directory belongs to, and its own random id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// [`Uuid::ZERO`] until the node has joined a cluster.
    pub cluster_id: Uuid,
    pub node_id: NodeId,
    pub directory_id: Uuid,
}

impl Identity {
    pub(super) fn write(&self, disk: &dyn Disk, directory: &Path) -> io::Result<()> {
        let Self { cluster_id, node_id, directory_id } = self;
        let text = format!(
            "# Says whose data this Klamm directory holds. Do not edit or remove it.\n\
             version={VERSION}\ncluster.id={cluster_id}\nnode.id={node_id}\n\
             directory.id={directory_id}\n"
        );
        replace_file(disk, &directory.join(names::IDENTITY), text.as_bytes())
    }

    fn from_fields(fields: &Fields) -> Result<Self, String> {
        let node_id = NodeId::from_wire(fields.get("node.id")?).ok_or("its node.id is negative")?;
        let (cluster_id, directory_id) = (fields.get("cluster.id")?, fields.get("directory.id")?);
        Ok(Self { cluster_id, node_id, directory_id })
    }
}

pub(super) fn inspect(disk: &dyn Disk, path: &Path) -> Result<Option<Identity>, DirectoryError> {
    let entries = match disk.list(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.map_err(DirectoryError::io("read the data directory", path))?,
    };
    let holds = |name: &str| entries.iter().any(|entry| entry.name == name);
    let kafka = |name: &str| DirectoryError::BelongsToKafka {
        path: path.to_owned(),
        evidence: name.to_owned(),
    };
    let file = path.join(names::IDENTITY);
    let damaged = |cause: String| DirectoryError::DamagedIdentity { path: file.clone(), cause };

    if holds(KAFKA_IDENTITY) {
        return Err(kafka(KAFKA_IDENTITY));
    }
    if let Some(fields) = Fields::read(disk, &file, '=', VERSION)? {
        return Identity::from_fields(&fields).map(Some).map_err(damaged);
    }
    if let Some(mark) = KAFKA_MARKS.into_iter().find(|mark| holds(mark)) {
        return Err(kafka(mark));
    }
    for entry in &entries {
        if entry.size.is_none() && names::partition_index(&entry.name).is_some() {
            let folder = path.join(&entry.name);
            let files = disk.list(&folder).map_err(DirectoryError::io("read", &folder))?;
            if !files.iter().any(folder::is_partition_file) {
                continue;
            }
            return Err(if holds(names::METADATA) {
                damaged(format!("it is missing, though the partition {:?} is there", entry.name))
            } else {
                kafka(&entry.name)
            });
        }
    }
    Ok(None)
}
