//! OffsetCommit and OffsetDelete.

use klamm_protocol::messages::group_records::OffsetCommitValue;
use klamm_protocol::messages::offset_commit::{
    OffsetCommitRequestPartition, OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_protocol::messages::offset_delete::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use klamm_protocol::messages::{
    OffsetCommitRequest, OffsetCommitResponse, OffsetDeleteRequest, OffsetDeleteResponse,
};
use klamm_protocol::{ErrorCode, PartitionIndex, ProducerId, Uuid};

use super::answers::{Answers, Mention};
use super::coordinator::{Coordinator, Group};
use super::members::Members;
use super::membership::State;
use super::records;
use super::step::Step;
use crate::metadata::{Image, Topic};

/// From this version on, a commit to a group that does not exist is told so.
const GROUP_NOT_FOUND_FROM: i16 = 9;
/// From this version on, OffsetCommit and OffsetFetch name topics by their ids.
pub(super) const TOPIC_IDS_FROM: i16 = 10;

/// What OffsetCommit and TxnOffsetCommit differ in, and their versions.
#[derive(Clone, Copy)]
pub(super) struct Manner {
    /// The offsets stay pending until this producer's transaction ends.
    pub(super) producer: Option<ProducerId>,
    pub(super) names_topics_by_id: bool,
    /// GROUP_ID_NOT_FOUND and STALE_MEMBER_EPOCH.
    pub(super) knows_new_errors: bool,
}

impl Manner {
    pub(super) fn plain(version: i16) -> Manner {
        Manner {
            producer: None,
            names_topics_by_id: version >= TOPIC_IDS_FROM,
            knows_new_errors: version >= GROUP_NOT_FOUND_FROM,
        }
    }
}

pub(super) fn refusal(request: &OffsetCommitRequest, code: ErrorCode) -> OffsetCommitResponse {
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|each| (each.partition_index, code));
        committed_topic(topic.name.clone(), topic.topic_id, partitions)
    });
    OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}

fn committed_topic(
    name: String,
    topic_id: Uuid,
    partitions: impl IntoIterator<Item = (i32, ErrorCode)>,
) -> OffsetCommitResponseTopic {
    let answer = |(partition_index, error_code)| OffsetCommitResponsePartition {
        partition_index,
        error_code,
    };
    OffsetCommitResponseTopic {
        name,
        topic_id,
        partitions: partitions.into_iter().map(answer).collect(),
    }
}

/// One partition of a commit, which is known to exist.
struct Target<'a> {
    mention: Mention<'a>,
    topic: &'a Topic,
    partition: &'a OffsetCommitRequestPartition,
}

impl Coordinator {
    /// Partitions that do not exist get their own error, whatever is wrong with the group.
    pub(super) fn commit(
        &mut self,
        step: &mut Step,
        manner: Manner,
        request: &OffsetCommitRequest,
        image: &Image,
    ) -> OffsetCommitResponse {
        let mut answers = Answers::default();
        let mut targets = Vec::new();
        for (place, named) in request.topics.iter().enumerate() {
            let mention = Mention { place, name: &named.name, id: named.topic_id };
            let (topic, unknown) = match manner.names_topics_by_id {
                true => (image.topic_by_id(mention.id), ErrorCode::UNKNOWN_TOPIC_ID),
                false => (image.topic(mention.name), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
            };
            if topic.is_none() {
                answers.refuse_topic(mention);
            }
            for partition in &named.partitions {
                let index = partition.partition_index;
                match topic {
                    Some(topic) if topic.partition(PartitionIndex(index)).is_some() => {
                        targets.push(Target { mention, topic, partition });
                    }
                    Some(_) => {
                        answers.refuse(mention, index, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
                    }
                    None => answers.refuse(mention, index, unknown),
                }
            }
        }

        let stored = self
            .admit_commit(step, manner, request, &targets)
            .and_then(|()| self.store_commit(step, manner, request, &targets));
        for Target { mention, partition, .. } in targets {
            let code = match stored {
                Ok(()) if has_room_for_metadata(step, partition) => ErrorCode::NONE,
                Ok(()) => ErrorCode::OFFSET_METADATA_TOO_LARGE,
                Err(code) => code,
            };
            answers.add(mention, partition.partition_index, code);
        }
        let topics = answers.into_topics();
        let topics = topics.map(|(it, answers)| committed_topic(it.name.into(), it.id, answers));
        OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
    }

    /// While a group has members, only they may commit. In a classic one that is a heartbeat.
    fn admit_commit(
        &mut self,
        step: &Step,
        manner: Manner,
        request: &OffsetCommitRequest,
        targets: &[Target<'_>],
    ) -> Result<(), ErrorCode> {
        let generation = request.generation_id_or_member_epoch;
        let Some(Group { members, .. }) = self.groups.get_mut(&request.group_id) else {
            return match (generation, manner.knows_new_errors) {
                (..0, _) => self.check_room_for_a_group(),
                (_, true) => Err(ErrorCode::GROUP_ID_NOT_FOUND),
                _ => Err(ErrorCode::ILLEGAL_GENERATION),
            };
        };
        let membership = match members {
            Members::Classic(membership) => membership,
            Members::Consumer(group) => {
                let partitions =
                    targets.iter().map(|it| (it.topic.id, it.partition.partition_index));
                return group.check_commit(manner, request, partitions);
            }
        };
        if generation < 0 && membership.state == State::Empty {
            return Ok(());
        }
        let instance_id = request.group_instance_id.as_deref();
        if manner.producer.is_some() {
            // Producers from before KIP-447 name no member. The others need no live session.
            if generation < 0 && request.member_id.is_empty() && instance_id.is_none() {
                return Ok(());
            }
            return membership.check_member(&request.member_id, instance_id, generation);
        }
        membership.check_member(&request.member_id, instance_id, generation)?;
        if membership.state == State::CompletingRebalance {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        membership.renew_session(step, &request.member_id);
        self.deadlines.set(&request.group_id, membership.next_deadline());
        Ok(())
    }

    /// Stores all the offsets in one batch, or none.
    fn store_commit(
        &mut self,
        step: &mut Step,
        manner: Manner,
        request: &OffsetCommitRequest,
        targets: &[Target<'_>],
    ) -> Result<(), ErrorCode> {
        let (group_id, now) = (&request.group_id, step.now.wall.0);
        let mut room = step.empty_batch();
        let mut commits = Vec::new();
        for &Target { topic, partition, .. } in targets {
            if !has_room_for_metadata(step, partition) {
                continue;
            }
            let index = PartitionIndex(partition.partition_index);
            let value = OffsetCommitValue {
                offset: partition.committed_offset,
                leader_epoch: partition.committed_leader_epoch,
                metadata: partition.committed_metadata.clone().unwrap_or_default(),
                commit_timestamp: now,
                expire_timestamp: match request.retention_time_ms {
                    -1 => -1,
                    retention => now.saturating_add(retention),
                },
                topic_id: topic.id,
            };
            let record = records::offset(group_id, &topic.name, index, Some(&value));
            if !room.take(records::batched_bytes(&record)) {
                return Err(ErrorCode::UNKNOWN_SERVER_ERROR);
            }
            commits.push((topic, index, value, record));
        }
        for (topic, index, value, record) in commits {
            step.append(record);
            self.apply_commit(manner.producer, group_id, &topic.name, index, value);
        }
        Ok(())
    }
}

fn has_room_for_metadata(step: &Step, partition: &OffsetCommitRequestPartition) -> bool {
    let metadata = partition.committed_metadata.as_deref().unwrap_or("");
    let limit = step.config.offset_metadata_max_bytes;
    metadata.len() <= limit || metadata.encode_utf16().count() <= limit
}

impl Group {
    pub(super) fn delete_offsets(
        &mut self,
        step: &mut Step,
        request: &OffsetDeleteRequest,
        image: &Image,
    ) -> OffsetDeleteResponse {
        if !tells_what_it_consumes(&self.members) {
            let error_code = ErrorCode::NON_EMPTY_GROUP;
            return OffsetDeleteResponse { error_code, ..Default::default() };
        }
        let mut answers = Answers::default();
        let mut targets = Vec::new();
        for (place, named) in request.topics.iter().enumerate() {
            let mention = Mention { place, name: &named.name, id: Uuid::ZERO };
            let topic = image.topic(&named.name);
            if topic.is_none() {
                answers.refuse_topic(mention);
            }
            for index in named.partitions.iter().map(|each| PartitionIndex(each.partition_index)) {
                if topic.is_some_and(|topic| topic.partition(index).is_some()) {
                    targets.push((mention, index));
                } else {
                    answers.refuse(mention, index.0, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
                }
            }
        }
        for (mention @ Mention { name, .. }, index) in targets {
            let mut code = ErrorCode::NONE;
            if self.members.may_consume(name) {
                code = ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC;
            } else if self.offsets.remove(name, index) {
                step.append(records::offset(&request.group_id, name, index, None));
            }
            answers.add(mention, index.0, code);
        }

        let answer = |(partition_index, error_code)| OffsetDeleteResponsePartition {
            partition_index,
            error_code,
        };
        let topics = answers.into_topics().map(|(Mention { name, .. }, answers)| {
            let partitions = answers.into_iter().map(answer).collect();
            OffsetDeleteResponseTopic { name: name.into(), partitions }
        });
        OffsetDeleteResponse { topics: topics.collect(), ..Default::default() }
    }
}

fn tells_what_it_consumes(members: &Members) -> bool {
    match members {
        Members::Classic(classic) => classic.state == State::Empty || classic.is_consumer_group(),
        Members::Consumer(_) => true,
    }
}
