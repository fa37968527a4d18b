//! Opening a node's data directories, and checking that they belong together.

use std::path::PathBuf;
use std::sync::Arc;

use klamm_cluster::settings::BrokerSettings;
use klamm_log::directory::{DataDir, Identity};
use klamm_protocol::Uuid;

use crate::{Host, StartError};

/// A node's directories, locked and with their identities.
#[derive(Debug)]
pub(crate) struct Claimed {
    /// In the order of `log.dirs`.
    pub(crate) logs: Vec<Arc<DataDir>>,
    /// May be one of `logs`.
    pub(crate) metadata: Arc<DataDir>,
    pub(crate) metadata_identity: Identity,
}

/// Writes to none of the directories unless all of them can be used. Blocks.
pub(crate) fn claim_directories(
    host: &Host,
    settings: &BrokerSettings,
    wanted_cluster: Option<Uuid>,
) -> Result<Claimed, StartError> {
    let mut paths = settings.log_dirs.clone();
    let metadata_at = paths.iter().position(|path| *path == settings.metadata_log_dir);
    paths.extend(metadata_at.is_none().then(|| settings.metadata_log_dir.clone()));

    let mut found = Vec::new();
    for path in &paths {
        found.extend(DataDir::inspect(&*host.disk, path)?.map(|identity| (path, identity)));
    }
    let cluster_id = agree(&found, settings, wanted_cluster)?.unwrap_or_else(|| host.random_uuid());

    // Those that exist come first: one of them may be in use, and then no new one is made.
    let mut order: Vec<_> = paths.iter().enumerate().collect();
    order.sort_by_key(|(_, path)| !found.iter().any(|(known, _)| known == path));
    let mut opened = Vec::new();
    for (at, path) in order {
        opened.push((at, Arc::new(DataDir::open(host.disk.clone(), path.clone())?)));
    }
    opened.sort_by_key(|(at, _)| *at);

    let mut claimed = Vec::new();
    for (_, directory) in opened {
        let directory_id =
            directory.identity().map_or_else(|| host.random_uuid(), |i| i.directory_id);
        let identity = Identity { cluster_id, node_id: settings.node_id, directory_id };
        directory.claim(identity)?;
        claimed.push((directory, identity));
    }
    let (metadata, metadata_identity) = claimed[metadata_at.unwrap_or(claimed.len() - 1)].clone();
    claimed.truncate(settings.log_dirs.len());
    let logs = claimed.into_iter().map(|(directory, _)| directory).collect();
    Ok(Claimed { logs, metadata, metadata_identity })
}

/// Checks the identities against the settings and each other, and gives their cluster.
fn agree(
    found: &[(&PathBuf, Identity)],
    settings: &BrokerSettings,
    wanted_cluster: Option<Uuid>,
) -> Result<Option<Uuid>, StartError> {
    let cluster = wanted_cluster.or(found.first().map(|(_, identity)| identity.cluster_id));
    for (at, &(path, identity)) in found.iter().enumerate() {
        let path = path.clone();
        if identity.node_id != settings.node_id {
            return Err(StartError::OtherNode {
                path,
                found: identity.node_id,
                own: settings.node_id,
            });
        }
        if let Some(own) = cluster.filter(|&own| own != identity.cluster_id) {
            return Err(StartError::OtherCluster { path, found: identity.cluster_id, own });
        }
        if let Some((twin, _)) = found[..at].iter().find(|(_, other)| *other == identity) {
            return Err(StartError::SameDirectory { path, twin: (*twin).clone() });
        }
    }
    Ok(cluster)
}
