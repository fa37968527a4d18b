//! Making this node's partitions match the metadata.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::metadata::{Image, Topic};
use klamm_cluster::settings::BrokerSettings;
use klamm_protocol::{PartitionIndex, Uuid};
use tokio::time::timeout;

use crate::node::Node;
use crate::partition::{Key, Partition};
use crate::registration::displacement;
use crate::storage::Directory;
use crate::view::{LocalTopic, View};

/// Past this, partitions that do not work yet answer with an error that clients retry.
const OPEN_PATIENCE: Duration = Duration::from_secs(5);

/// The partitions' folders that were on disk at the start.
pub(crate) type Found = BTreeMap<Key, (Arc<Directory>, PathBuf)>;

/// Follows the quorum's images for as long as the node runs.
pub(crate) async fn follow(node: Arc<Node>) {
    let mut images = node.quorum.images();
    images.mark_changed();
    while images.changed().await.is_ok() {
        let image = images.borrow_and_update().clone();
        if let Some(why) = displacement(&node, &image) {
            return node.fail(why);
        }
        let change = Change::new(&node, image, &mut Found::new());
        change.publish(&node).await;
    }
}

/// Waits for partitions to open and take up their roles, so that clients do not hear of them before
/// they work.
pub(crate) async fn settle(partitions: Vec<Arc<Partition>>) {
    let all = async {
        for partition in partitions {
            partition.settled().await;
        }
    };
    let _ = timeout(OPEN_PATIENCE, all).await;
}

/// The step from the node's view to that of a newer image.
pub(crate) struct Change {
    view: View,
    created: Vec<Arc<Partition>>,
    /// Partitions that the caller must open, with their folders.
    pub(crate) found: Vec<(Arc<Partition>, PathBuf)>,
}

impl Change {
    /// Tells the running partitions what has changed, and makes the new ones. Those that have a
    /// folder in `found` take it from there.
    pub(crate) fn new(node: &Node, image: Arc<Image>, found: &mut Found) -> Change {
        let old = node.view();
        let own_configs = image.broker_configs(node.id);
        let has_same_defaults = image.cluster_configs() == old.image.cluster_configs()
            && own_configs == old.image.broker_configs(node.id);
        let settings = match has_same_defaults {
            true => old.settings.clone(),
            false => Arc::new(node.static_settings.resolve(image.cluster_configs(), own_configs)),
        };

        let gone = old.topics.iter().filter(|(id, _)| image.topic_by_id(**id).is_none());
        gone.flat_map(|(_, topic)| topic.partitions.iter().flatten()).for_each(Partition::delete);

        let view =
            View { image: image.clone(), settings: settings.clone(), topics: BTreeMap::new() };
        let mut change = Change { view, created: Vec::new(), found: Vec::new() };
        let mut placement = Placement { node, old: &old, counts: None, found };
        for topic in image.topics() {
            let local = match old.topics.get(&topic.id) {
                Some(old) if has_same_defaults && Arc::ptr_eq(&old.metadata, topic) => old.clone(),
                old => Arc::new(change.topic(topic, old, &settings, &mut placement)),
            };
            change.view.topics.insert(topic.id, local);
        }
        change
    }

    fn topic(
        &mut self,
        topic: &Arc<Topic>,
        old: Option<&Arc<LocalTopic>>,
        defaults: &BrokerSettings,
        placement: &mut Placement<'_>,
    ) -> LocalTopic {
        let node = placement.node;
        let settings = Arc::new(defaults.topic(&topic.configs));
        let partitions = topic.indexed_partitions().map(|(index, state)| {
            let is_ours = state.replicas.contains(&node.id);
            if let Some(running) = old.and_then(|old| old.partition(index.0).ok()) {
                running.assign(state.clone(), settings.clone());
                if !is_ours {
                    running.delete();
                }
                return is_ours.then(|| running.clone());
            }
            (is_ours && !state.offline.contains(&node.id)).then(|| {
                let (directory, folder) = placement.place(topic.id, index);
                let (state, settings) = (state.clone(), settings.clone());
                let partition = Partition::new(node, topic, index, state, settings, directory);
                match folder {
                    Some(folder) => self.found.push((partition.clone(), folder)),
                    None => self.created.push(partition.clone()),
                }
                partition
            })
        });
        let partitions = partitions.collect();
        let traffic = old.and_then(|old| old.traffic.clone());
        let traffic = traffic.or_else(|| node.meters.is_some().then(Arc::default));
        LocalTopic { metadata: topic.clone(), rules: settings.rules(), traffic, partitions }
    }

    /// The partitions that have no folder yet.
    pub(crate) fn created(&self) -> &[Arc<Partition>] {
        &self.created
    }

    /// Creates and removes folders, and then shows the new view to the handlers.
    pub(crate) async fn publish(self, node: &Arc<Node>) {
        for partition in &self.created {
            partition.directory.folders.create(partition.clone());
        }
        node.directories.iter().for_each(|directory| directory.folders.start());
        settle(self.created).await;
        let view = Arc::new(self.view);
        node.groups.follow(node, &view);
        node.transactions.follow(node, &view);
        node.view.send_replace(view.clone());
        node.replication.follow(node, &view);
    }
}

/// Chooses directories for new partitions.
struct Placement<'a> {
    node: &'a Node,
    old: &'a View,
    /// Each directory's partitions, counted when first needed.
    counts: Option<Vec<usize>>,
    found: &'a mut Found,
}

impl Placement<'_> {
    /// The directory that has the partition's folder, or else the working one with the fewest.
    fn place(&mut self, topic: Uuid, index: PartitionIndex) -> (Arc<Directory>, Option<PathBuf>) {
        if let Some((directory, folder)) = self.found.remove(&(topic, index)) {
            return (directory, Some(folder));
        }
        let directories = &self.node.directories;
        // It was here before, and its folder is still there. A second one would stop the next start.
        if let Some(former) = directories.iter().find(|it| it.data.holds(topic, index)) {
            return (former.clone(), None);
        }
        let count = |directory| {
            self.old.partitions().filter(|p| Arc::ptr_eq(&p.directory, directory)).count()
        };
        let counts = self.counts.get_or_insert_with(|| directories.iter().map(count).collect());
        let (directory, count) = (directories.iter().zip(counts))
            .min_by_key(|(directory, count)| (directory.is_offline(), **count))
            .expect("a node has a directory");
        *count += 1;
        (directory.clone(), None)
    }
}
