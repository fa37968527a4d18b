//! From directories on disk to a node whose partitions are open.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use klamm_cluster::controller::{RegisterBroker, ReplicasOffline};
use klamm_cluster::metadata::Image;
use klamm_cluster::settings::{BrokerSettings, Settings};
use klamm_log::Storage;
use klamm_node::{Lane, Tasks};
use klamm_protocol::{NodeId, PartitionIndex, Uuid};
use klamm_quorum::{Quorum, QuorumConfig};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::handlers::FetchSessions;
use crate::node::Node;
use crate::reconcile::{Change, Found};
use crate::storage::{Claimed, Directory, claim_directories};
use crate::threads::network_threads;
use crate::view::View;
use crate::{Host, Listening, StartError};

/// Far below the 65,530 mappings that Linux allows a process.
const MAX_MAPPINGS: usize = 8192;
/// Each may hold a batch of the largest decompressed size.
const DECOMPRESSION_THREADS: usize = 2;

/// Claims the directories and starts the quorum. The node has no partitions yet.
pub(crate) async fn assemble(
    static_settings: Settings,
    settings: Arc<BrokerSettings>,
    host: Host,
    max_open_files: usize,
) -> Result<Node, StartError> {
    let (own_host, own_settings, cluster) =
        (host.clone(), settings.clone(), static_settings.cluster_id());
    let Claimed { logs, metadata, metadata_identity } =
        host.blocking(move || claim_directories(&own_host, &own_settings, cluster)).await?;
    let reserve = metadata.clone();
    let config = QuorumConfig {
        node_id: settings.node_id,
        directory_id: metadata_identity.directory_id,
        cluster_id: metadata_identity.cluster_id,
        folder: metadata.metadata_path(),
        settings: static_settings.clone(),
        release_reserve: Arc::new(move || drop(reserve.release_reserve())),
    };
    let quorum = Quorum::start(host.clone(), config).await?;

    let tasks = Tasks::new(Handle::current());
    let storage = Storage::new(host.disk.clone(), max_open_files, MAX_MAPPINGS);
    // However many disks hang, one network thread is left.
    let inline_writes = (network_threads(&settings) - 1) / logs.len();
    // And about half of the request memory.
    let queue_bytes = settings.queued_max_request_bytes / 2 / logs.len();
    let directories = logs.into_iter().map(|data| {
        let (storage, host, tasks) = (storage.clone(), host.clone(), tasks.clone());
        let threads = settings.num_io_threads;
        Arc::new(Directory::new(data, storage, host, tasks, threads, inline_writes, queue_bytes))
    });
    Ok(Node {
        id: settings.node_id,
        static_settings,
        quorum,
        directories: directories.collect(),
        metadata_directory: metadata,
        groups: Default::default(),
        fetch_sessions: FetchSessions::new(host.rng()),
        producer_ids: Default::default(),
        decompression: Lane::new(&host, DECOMPRESSION_THREADS),
        view: watch::Sender::new(Arc::new(View {
            image: Arc::default(),
            settings,
            topics: BTreeMap::new(),
        })),
        failure: watch::Sender::default(),
        tasks,
        host,
    })
}

/// Registers the broker and recovers its logs. Gives the node's first view, to be published.
pub(crate) async fn recover(node: &Node, listening: &[Listening]) -> Result<Change, StartError> {
    let mut found = Found::new();
    for directory in &node.directories {
        for folder in directory.data.partitions() {
            let place = (directory.clone(), folder.path.clone());
            if let Some((_, twin)) = found.insert((folder.topic_id, folder.index), place) {
                return Err(StartError::SamePartition { path: folder.path, twin });
            }
        }
    }
    register(node, listening, &found).await?;

    let image = node.quorum.images().borrow().clone();
    let mut change = Change::new(node, image.clone(), &mut found);
    for partition in change.created() {
        tracing::warn!("{}-{} has no folder, and starts empty", partition.topic, partition.index);
    }
    open_logs(node, &mut change).await?;
    for ((topic_id, _), (directory, folder)) in found {
        if image.was_deleted(topic_id) {
            directory.remove_folder(folder).await;
        } else {
            tracing::warn!("{folder:?} is left alone: the metadata knows no such partition");
        }
    }
    Ok(change)
}

async fn register(node: &Node, listening: &[Listening], found: &Found) -> Result<(), StartError> {
    let image = node.quorum.images().borrow().clone();
    let before = image.broker(node.id);
    if before.is_none()
        && let Some((_, partition)) = found.values().next()
    {
        let metadata = node.metadata_directory.metadata_path();
        return Err(StartError::MetadataLost { partition: partition.clone(), metadata });
    }

    // A disk that was not mounted looks like a new one. Its partitions must not start again from
    // nothing, so they stay offline, and it stays registered, until it is back or they are deleted.
    let mut directories: Vec<_> =
        node.directories.iter().filter_map(|d| Some(d.data.identity()?.directory_id)).collect();
    let known = before.into_iter().flat_map(|broker| &broker.directories);
    let absent: Vec<_> = known.filter(|id| !directories.contains(id)).copied().collect();
    let lost = if absent.is_empty() { Vec::new() } else { without_folder(&image, node.id, found) };
    if !lost.is_empty() {
        tracing::error!(
            "{} partitions are offline, because data directory {absent:?} is missing; \
             bring it back and restart, or delete their topics",
            lost.len()
        );
        directories.extend(absent);
    }

    let endpoints = listening.iter().map(|l| (l.name.clone(), l.advertised.clone())).collect();
    let rack = node.view().settings.broker_rack.clone();
    node.quorum.submit(RegisterBroker { node_id: node.id, endpoints, rack, directories }).await?;
    if !lost.is_empty() {
        node.quorum.submit(ReplicasOffline { node_id: node.id, partitions: lost }).await?;
    }
    Ok(())
}

fn without_folder(image: &Image, node: NodeId, found: &Found) -> Vec<(Uuid, PartitionIndex)> {
    let assigned = image.topics().flat_map(|topic| {
        let own =
            topic.indexed_partitions().filter(move |(_, state)| state.replicas.contains(&node));
        own.map(|(index, _)| (topic.id, index))
    });
    assigned.filter(|key| !found.contains_key(key)).collect()
}

async fn open_logs(node: &Node, change: &mut Change) -> Result<(), StartError> {
    let threads = node.view().settings.num_recovery_threads_per_data_dir;
    let mut work = Vec::new();
    for directory in &node.directories {
        let own = change.found.extract_if(.., |(p, _)| Arc::ptr_eq(&p.directory, directory));
        let own: Vec<_> = own.collect();
        for share in own.chunks(own.len().div_ceil(threads).max(1)) {
            let share = share.to_vec();
            let open = move || share.into_iter().try_for_each(|(p, folder)| p.open(folder));
            work.push(node.host.blocking(open));
        }
    }
    try_join_all(work).await?;
    Ok(())
}
