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
    pub(crate) metadata_directory_id: Uuid,
    /// None until the node has joined one.
    pub(crate) cluster_id: Option<Uuid>,
}

impl Claimed {
    /// Marks the directories as those of the cluster that the node has joined. Blocks.
    pub(crate) fn join(&self, cluster_id: Uuid) -> Result<(), StartError> {
        for directory in self.logs.iter().chain([&self.metadata]) {
            let identity = directory.identity().expect("it is claimed");
            directory.claim(Identity { cluster_id, ..identity })?;
        }
        Ok(())
    }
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
    let cluster_id = agree(&found, settings, wanted_cluster)?;
    let cluster_id = cluster_id.or_else(|| settings.is_alone().then(|| host.random_uuid()));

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
        let (cluster_id, node_id) = (cluster_id.unwrap_or(Uuid::ZERO), settings.node_id);
        directory.claim(Identity { cluster_id, node_id, directory_id })?;
        claimed.push((directory, directory_id));
    }
    let (metadata, metadata_directory_id) =
        claimed[metadata_at.unwrap_or(claimed.len() - 1)].clone();
    claimed.truncate(settings.log_dirs.len());
    let logs = claimed.into_iter().map(|(directory, _)| directory).collect();
    Ok(Claimed { logs, metadata, metadata_directory_id, cluster_id })
}

/// Checks the identities against the settings and each other, and gives their cluster.
fn agree(
    found: &[(&PathBuf, Identity)],
    settings: &BrokerSettings,
    wanted_cluster: Option<Uuid>,
) -> Result<Option<Uuid>, StartError> {
    let joined = |identity: &Identity| Some(identity.cluster_id).filter(|&id| id != Uuid::ZERO);
    let cluster = wanted_cluster.or(found.iter().find_map(|(_, identity)| joined(identity)));
    for (at, &(path, identity)) in found.iter().enumerate() {
        let path = path.clone();
        if identity.node_id != settings.node_id {
            return Err(StartError::OtherNode {
                path,
                found: identity.node_id,
                own: settings.node_id,
            });
        }
        if let Some(own) = cluster.filter(|&own| joined(&identity).is_some_and(|it| it != own)) {
            return Err(StartError::OtherCluster { path, found: identity.cluster_id, own });
        }
        if let Some((twin, _)) =
            found[..at].iter().find(|(_, it)| it.directory_id == identity.directory_id)
        {
            return Err(StartError::SameDirectory { path, twin: (*twin).clone() });
        }
    }
    Ok(cluster)
}
