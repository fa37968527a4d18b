//! One look at every partition that a fetch covers.

use std::sync::Arc;

use klamm_log::{Aborted, Slice};
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch::{
    AbortedTransaction, EpochEndOffset, FetchPartition, LeaderIdAndEpoch, PartitionData,
};
use klamm_protocol::wire::Records;
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex};
use tokio::sync::Notify;

use super::{Call, Overlong, TopicRef, Wanted};
use crate::access::{Access, Reading};
use crate::handlers::offsets::READ_COMMITTED;
use crate::partition::Partition;
use crate::server::MAX_REPLY_RECORD_BYTES;
use crate::view::{LocalTopic, View};

const FIRST_WITH_RACKS: i16 = 11;
const FIRST_WITH_LEADER_HINT: i16 = 16;

/// The answer for one partition. Its records are still in their file.
#[derive(Debug)]
pub(super) struct Found {
    pub(super) topic: TopicRef,
    pub(super) data: PartitionData,
    pub(super) slice: Option<Slice>,
}

impl Found {
    /// The bytes of its records.
    pub(super) fn len(&self) -> usize {
        self.slice.as_ref().map_or(0, Slice::len)
    }

    /// Kafka answers for partitions that do not exist, or may not be read, last.
    fn is_unknown(&self) -> bool {
        matches!(
            self.data.error_code,
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
                | ErrorCode::UNKNOWN_TOPIC_ID
                | ErrorCode::TOPIC_AUTHORIZATION_FAILED
        )
    }
}

pub(super) struct Round {
    pub(super) found: Vec<Found>,
    /// The partitions that were read, each with its version at the time.
    seen: Vec<(Arc<Partition>, u64)>,
    max_bytes: usize,
    found_bytes: usize,
    /// Waiting would not help: there is an error, or more records than this reply can take.
    is_urgent: bool,
    /// The consumer can be sent to a follower, and the cluster does that.
    uses_followers: bool,
}

impl Round {
    pub(super) async fn read(call: &Call, request: &FetchRequest, wanted: &[Wanted]) -> Round {
        let view = call.node.view();
        let limit = view.settings.fetch_max_bytes.min(MAX_REPLY_RECORD_BYTES);
        let mut round = Round {
            found: Vec::with_capacity(wanted.len()),
            seen: Vec::with_capacity(wanted.len()),
            max_bytes: limit.min(request.max_bytes.max(0) as usize),
            found_bytes: 0,
            is_urgent: false,
            uses_followers: view.settings.reads_from_rack && call.version() >= FIRST_WITH_RACKS,
        };
        let reading = Reading::new(Access::new(&view, &call.peer), request);
        let mut last = None;
        for Wanted { topic: named, partition: asked } in wanted {
            let topic = match (named, last) {
                (_, Some((same, topic))) if same == named => topic,
                (TopicRef::Name(name) | TopicRef::Overlong(Overlong(name)), _) => {
                    reading.topic(view.topic(name), name)
                }
                (TopicRef::Id(id), _) => reading.topic(view.topic_by_id(*id), ""),
            };
            last = Some((named, topic));
            let mut data = PartitionData {
                partition_index: asked.partition,
                high_watermark: -1,
                records: Some(Records::default()),
                ..Default::default()
            };
            let slice = match round.read_one(&view, request, topic, asked, &mut data).await {
                Ok(slice) => slice,
                Err(code) => {
                    round.is_urgent = true;
                    refuse(call, topic.ok(), code, &mut data);
                    None
                }
            };
            round.found.push(Found { topic: named.clone(), data, slice });
            tokio::task::coop::consume_budget().await;
        }
        round.found.sort_by_key(Found::is_unknown);
        round
    }

    async fn read_one(
        &mut self,
        view: &View,
        request: &FetchRequest,
        topic: Result<&LocalTopic, ErrorCode>,
        asked: &FetchPartition,
        data: &mut PartitionData,
    ) -> Result<Option<Slice>, ErrorCode> {
        let partition = topic?.partition(asked.partition)?;
        let believed = LeaderEpoch::from_wire(asked.current_leader_epoch);
        let (serving, is_leader) = match partition.leading(believed) {
            Err(ErrorCode::NOT_LEADER_OR_FOLLOWER) if self.uses_followers => {
                (partition.following(believed)?, false)
            }
            leading => (leading?, true),
        };
        if request.replica_id.max(request.replica_state.replica_id) >= 0 {
            // Kafka's followers are no replicas of ours.
            return Err(match believed {
                Some(_) => ErrorCode::UNKNOWN_LEADER_EPOCH,
                None => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            });
        }

        let offset = Offset(asked.fetch_offset);
        let is_committed = request.isolation_level == READ_COMMITTED;
        let (mut slice, mut aborted) = (None, Vec::new());
        if is_leader && let Some(diverging) = divergence(partition, asked, serving.log_start)? {
            data.diverging_epoch = diverging;
            self.is_urgent = true;
        } else if self.uses_followers
            && is_leader
            && let Some(nearer) = nearer_replica(view, partition, &request.rack_id, offset)
        {
            data.preferred_read_replica = nearer.0;
            self.is_urgent = true;
        } else if offset != serving.high_watermark {
            let room = self.max_bytes.saturating_sub(self.found_bytes);
            let max_bytes = room.min(asked.partition_max_bytes.max(0) as usize);
            let is_first = self.found_bytes == 0;
            if is_committed {
                let read =
                    partition.read_committed(offset, serving.last_stable, max_bytes, is_first);
                (slice, aborted) =
                    read.await?.map_or_else(Default::default, |it| (Some(it.0), it.1));
            } else {
                slice = partition.read(offset, serving.high_watermark, max_bytes, is_first).await?;
            }
            self.found_bytes += slice.as_ref().map_or(0, Slice::len);
            self.is_urgent |= slice.as_ref().is_some_and(|s| !s.is_at_end() && s.len() < max_bytes);
        }
        self.seen.push((partition.clone(), serving.version));

        data.high_watermark = serving.high_watermark.0;
        data.last_stable_offset = serving.last_stable.0;
        data.log_start_offset = serving.log_start.0;
        let to_wire = |Aborted { producer_id, first_offset, .. }| AbortedTransaction {
            producer_id: producer_id.0,
            first_offset: first_offset.0,
        };
        data.aborted_transactions =
            is_committed.then(|| aborted.into_iter().map(to_wire).collect());
        Ok(slice)
    }

    pub(super) fn is_enough(&self, request: &FetchRequest) -> bool {
        let min_bytes = request.min_bytes.max(0) as usize;
        self.is_urgent || self.found_bytes >= min_bytes.min(self.max_bytes)
    }

    /// Notifies `watcher` when any of the partitions is no longer as it was read.
    pub(super) fn watch(&self, watcher: &Arc<Notify>) {
        self.seen.iter().for_each(|(partition, version)| partition.watch(watcher, *version));
    }
}

/// A follower in the consumer's rack, if the leader is in another.
fn nearer_replica(
    view: &View,
    partition: &Partition,
    rack: &str,
    offset: Offset,
) -> Option<NodeId> {
    if rack.is_empty() || view.settings.broker_rack.as_deref() == Some(rack) {
        return None;
    }
    let is_near = |node| view.image.broker(node).is_some_and(|it| it.rack.as_deref() == Some(rack));
    partition.follower_for(offset, is_near)
}

/// Where the caller's log parts from ours, if the epoch of its last record shows that it does.
fn divergence(
    partition: &Partition,
    asked: &FetchPartition,
    log_start: Offset,
) -> Result<Option<EpochEndOffset>, ErrorCode> {
    let Some(last) = LeaderEpoch::from_wire(asked.last_fetched_epoch) else { return Ok(None) };
    let known = partition.reader()?.end_of_epoch(last);
    let (epoch, end) = known.ok_or(ErrorCode::OFFSET_OUT_OF_RANGE)?;
    if asked.fetch_offset < log_start.0 {
        return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
    }
    let diverges = epoch < last || end.0 < asked.fetch_offset;
    Ok(diverges.then_some(EpochEndOffset { epoch: epoch.0, end_offset: end.0 }))
}

fn refuse(call: &Call, topic: Option<&LocalTopic>, code: ErrorCode, data: &mut PartitionData) {
    data.error_code = code;
    let index = PartitionIndex(data.partition_index);
    let Some(state) = topic.and_then(|topic| topic.metadata.partition(index)) else {
        data.aborted_transactions = Some(Vec::new());
        return;
    };
    if call.version() >= FIRST_WITH_LEADER_HINT
        && matches!(code, ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH)
    {
        let (leader_id, leader_epoch) = (NodeId::to_wire(state.leader), state.leader_epoch.0);
        data.current_leader = LeaderIdAndEpoch { leader_id, leader_epoch };
    }
}
