//! Taking a transaction's ending to its partitions.
//!
//! In the first generation a marker does not say which transaction it ends, so a stray copy could end
//! the next one. A copy is therefore refused if its coordinator, the leader that it was meant for, or
//! the connection that it came by has had a successor.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_cluster::metadata::{CONSUMER_OFFSETS_TOPIC, Image};
use klamm_cluster::transaction::{Ending, Generation, Partitions};
use klamm_node::LogThrottle;
use klamm_protocol::record::{Marker, Verdict};
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, PartitionIndex};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use super::messages::{Mark, Marked, Place};
use crate::node::Node;
use crate::partition::Partition;

/// The pause after a failure doubles from the first to the last.
const FIRST_BACKOFF: Duration = Duration::from_millis(5);
const LAST_BACKOFF: Duration = Duration::from_millis(500);

/// The broker epoch and the connection with which each broker last sent markers here.
#[derive(Debug, Default)]
pub(super) struct Senders(Mutex<BTreeMap<NodeId, (i64, i64)>>);

/// Writes the markers, for as long as it takes. Gives the transactional id once all are committed.
pub(super) async fn deliver(node: Arc<Node>, ending: Ending) -> String {
    let Ending { id, marker, generation, mut partitions } = ending;
    let mut backoff = FIRST_BACKOFF;
    loop {
        // The newest image: the view may lack a topic that an earlier coordinator knew.
        let image = node.quorum.images().borrow().clone();
        let sends = by_leader(&image, &mut partitions).into_iter().map(|(leader, places)| {
            let request = Mark {
                sender: node.id,
                broker_epoch: node.epoch(),
                link: 0,
                producer_id: marker.producer_id,
                producer_epoch: marker.producer_epoch,
                commits: marker.verdict == Verdict::Commit,
                coordinator_epoch: marker.coordinator_epoch,
                bumps_epoch: generation == Generation::Second,
                partitions: places,
            };
            send(&node, leader, request)
        });
        for (place, code) in join_all(sends).await.into_iter().flatten() {
            let topic = &image.topic_by_id(place.topic_id).expect("it was found there").name;
            match code {
                ErrorCode::NONE => {}
                // The producer has written there with a later epoch, so this ending is behind it.
                ErrorCode::INVALID_PRODUCER_EPOCH => {
                    static OVERTAKEN: LogThrottle = LogThrottle::new();
                    let index = place.index;
                    OVERTAKEN.warn(format_args!("{topic}-{index} is past the marker of {id:?}"));
                }
                // If another coordinator has taken over, this one soon hears of it and stops.
                _ => continue,
            }
            partitions.get_mut(topic).map(|indexes| indexes.remove(&place.index.0));
        }
        if partitions.values().all(|indexes| indexes.is_empty()) {
            return id;
        }
        sleep(backoff).await;
        backoff = LAST_BACKOFF.min(2 * backoff);
    }
}

/// Sorts the partitions that have a leader, and takes out those that have been deleted.
fn by_leader(image: &Image, partitions: &mut Partitions) -> BTreeMap<NodeId, Vec<Place>> {
    let mut places: BTreeMap<NodeId, Vec<Place>> = BTreeMap::new();
    partitions.retain(|name, indexes| {
        let Some(topic) = image.topic(name) else { return false };
        indexes.retain(|&index| {
            let index = PartitionIndex(index);
            let Some(state) = topic.partition(index) else { return false };
            if let Some(leader) = state.leader {
                let place = Place { topic_id: topic.id, index, leader_epoch: state.leader_epoch };
                places.entry(leader).or_default().push(place);
            }
            true
        });
        true
    });
    places
}

/// Gives what the leader says of each partition; nothing if it does not answer, or leads no longer.
async fn send(node: &Arc<Node>, leader: NodeId, request: Mark) -> Vec<(Place, ErrorCode)> {
    let places = request.partitions.clone();
    let marked = async {
        match leader == node.id {
            true => Some(mark_places(node, request).await.await),
            false => node.transactions.markers.call(node, leader, request).await,
        }
    };
    let has_moved = |image: &Arc<Image>, place: &Place| {
        let state = image.topic_by_id(place.topic_id).and_then(|it| it.partition(place.index));
        state.is_none_or(|state| state.leader_epoch != place.leader_epoch)
    };
    let all_moved = async {
        let mut images = node.quorum.images();
        drop(images.wait_for(|image| places.iter().all(|place| has_moved(image, place))).await);
    };
    let marked = tokio::select! {
        biased;
        marked = marked => marked,
        () = all_moved => None,
    };
    places.into_iter().zip(marked.unwrap_or_default().error_codes).collect()
}

/// Appends the markers that another broker sent. The result waits until they are committed.
pub(crate) async fn mark_for_peer(
    node: &Node,
    mut request: Mark,
) -> impl Future<Output = Marked> + use<> {
    let link = (request.broker_epoch, request.link);
    let is_current = node.view().image.broker(request.sender).is_some() && {
        let mut senders = node.transactions.senders.0.lock();
        let newest = senders.entry(request.sender).or_default();
        *newest = link.max(*newest);
        *newest == link
    };
    if !is_current {
        request.partitions.clear();
    }
    mark_places(node, request).await
}

async fn mark_places(node: &Node, request: Mark) -> impl Future<Output = Marked> + use<> {
    let Mark { producer_id, producer_epoch, coordinator_epoch, .. } = request;
    let verdict = if request.commits { Verdict::Commit } else { Verdict::Abort };
    let marker = Marker { producer_id, producer_epoch, verdict, coordinator_epoch };
    let generation = if request.bumps_epoch { Generation::Second } else { Generation::First };
    let view = node.view();
    let find = |place: &Place| {
        let partition = view.partition_by_key((place.topic_id, place.index))?;
        Ok((partition.clone(), Some(place.leader_epoch)))
    };
    let targets = request.partitions.iter().map(find).collect();
    let committed = mark(node, marker, generation, targets).await;
    async { Marked { error_codes: committed.await } }
}

/// A partition here, and the leader epoch that its marker is meant for, if any.
type Target = (Arc<Partition>, Option<LeaderEpoch>);

/// Appends a marker to each target. The result waits until they are committed, and says how each fared.
pub(crate) async fn mark(
    node: &Node,
    marker: Marker,
    generation: Generation,
    targets: Vec<Result<Target, ErrorCode>>,
) -> impl Future<Output = Vec<ErrorCode>> + use<> {
    let mut appended = Vec::with_capacity(targets.len());
    for target in targets {
        let append = async {
            let (partition, believed) = target?;
            let written = if &*partition.topic == CONSUMER_OFFSETS_TOPIC {
                node.groups.append_marker(partition.index, marker, generation, believed).await?
            } else {
                let bumps_epoch = generation == Generation::Second;
                let written = partition.append_marker(marker, bumps_epoch, believed).await;
                written.map_err(|refusal| refusal.code)?
            };
            Ok((partition, written))
        };
        appended.push(append.await);
    }
    // The sender gives the connection up after the whole of that time.
    let deadline = Instant::now() + node.view().settings.replica_socket_timeout * 4 / 5;
    async move {
        let mut codes = Vec::with_capacity(appended.len());
        for appended in appended {
            let committed = async {
                let (partition, written) = appended?;
                let committed = timeout_at(deadline, partition.acknowledged(&written)).await;
                committed.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT))
            };
            codes.push(committed.await.err().unwrap_or(ErrorCode::NONE));
        }
        codes
    }
}
