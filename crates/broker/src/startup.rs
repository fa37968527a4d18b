//! From directories on disk to a node whose partitions are open.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use klamm_cluster::metadata::{Endpoint, Image};
use klamm_cluster::settings::{BrokerSettings, Settings};
use klamm_log::Storage;
use klamm_net::Listener;
use klamm_node::{Lane, Tasks};
use klamm_quorum::{Quorum, QuorumConfig};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::handlers::FetchSessions;
use crate::monitor::Meters;
use crate::node::Node;
use crate::partition::Key;
use crate::reconcile::{Change, Found};
use crate::security::Security;
use crate::server::{Admission, Unsent};
use crate::storage::{Directory, claim_directories};
use crate::threads::network_threads;
use crate::view::View;
use crate::{Host, StartError};

/// Far below the 65,530 mappings that Linux allows a process.
const MAX_MAPPINGS: usize = 8192;
/// Each may hold a batch of the largest decompressed size.
const DECOMPRESSION_THREADS: usize = 2;

/// Claims the directories and joins the cluster. The node has no partitions yet.
pub(crate) async fn assemble(
    static_settings: Settings,
    settings: Arc<BrokerSettings>,
    host: Host,
    controller_listener: Option<(Box<dyn Listener>, Endpoint)>,
    max_open_files: usize,
    max_sockets: usize,
) -> Result<Node, StartError> {
    let security = Security::load(&host, &settings).await?;
    let (own_host, own_settings, cluster) =
        (host.clone(), settings.clone(), static_settings.cluster_id());
    let claimed =
        host.blocking(move || claim_directories(&own_host, &own_settings, cluster)).await?;
    let (logs, metadata) = (claimed.logs.clone(), claimed.metadata.clone());
    let reserve = metadata.clone();
    let config = QuorumConfig {
        settings: static_settings.clone(),
        directory_id: claimed.metadata_directory_id,
        cluster_id: claimed.cluster_id,
        folder: metadata.metadata_path(),
        release_reserve: Arc::new(move || drop(reserve.release_reserve())),
        may_found: logs.iter().all(|data| data.partitions().is_empty()),
        listener: controller_listener,
        acceptor: (settings.controller_listener.as_ref())
            .and_then(|listener| security.acceptor(&listener.name).cloned()),
    };
    let to_controllers = host.clone().with_dialer(security.to_controllers.clone());
    let quorum = Quorum::start(to_controllers, config).await?;
    let host = host.with_dialer(security.to_brokers.clone());
    if claimed.cluster_id.is_none() {
        let cluster_id = quorum.images().borrow().cluster_id();
        host.blocking(move || claimed.join(cluster_id)).await?;
    }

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
        epoch: Default::default(),
        static_settings,
        has_authorizer: settings.authorizer.is_some(),
        quorum,
        security,
        directories: directories.collect(),
        metadata_directory: metadata,
        groups: Default::default(),
        transactions: Default::default(),
        replication: Default::default(),
        fetch_sessions: FetchSessions::new(host.rng()),
        producer_ids: Default::default(),
        usage: Default::default(),
        admission: Admission::new(max_sockets),
        unsent: Unsent::new(settings.queued_max_request_bytes / 4),
        meters: settings.http_listener.is_some().then(|| Arc::new(Meters::new())),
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

/// The partitions' folders in all the directories.
pub(crate) fn find_folders(node: &Node) -> Result<Found, StartError> {
    let mut found = Found::new();
    for directory in &node.directories {
        for folder in directory.data.partitions() {
            let place = (directory.clone(), folder.path.clone());
            if let Some((_, twin)) = found.insert((folder.topic_id, folder.index), place) {
                return Err(StartError::SamePartition { path: folder.path, twin });
            }
        }
    }
    Ok(found)
}

/// Recovers the logs that `image` gives this node. Gives the node's first view, to be published.
pub(crate) async fn recover(
    node: &Node,
    image: Arc<Image>,
    mut found: Found,
) -> Result<Change, StartError> {
    let mut change = Change::new(node, image.clone(), &mut found);
    if let [first, others @ ..] = change.created() {
        let (topic, index, others) = (&first.topic, first.index, others.len());
        tracing::warn!(
            "{topic}-{index} and {others} other partitions have no folder, and start empty"
        );
    }
    open_logs(node, &mut change).await?;
    for (key, (directory, folder)) in found {
        if is_obsolete(&image, key) {
            directory.remove_folder(folder).await;
        } else {
            tracing::warn!(
                "{folder:?} is left alone: the metadata gives this node no such partition"
            );
        }
    }
    Ok(change)
}

/// Whether a partition that is not this node's has been deleted, or is served by others. After a
/// forced recovery the others may have started it empty, and this may be the only copy.
fn is_obsolete(image: &Image, (topic_id, index): Key) -> bool {
    let state = image.topic_by_id(topic_id).and_then(|topic| topic.partition(index));
    image.was_deleted(topic_id)
        || !image.may_have_gaps() && state.is_some_and(|it| it.leader.is_some())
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
