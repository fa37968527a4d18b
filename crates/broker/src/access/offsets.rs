//! Requests about the offsets that groups have committed.

use klamm_cluster::acl::Operation::{Delete, Describe, Read, Write};
use klamm_cluster::acl::Resource::{Group, Topic, TransactionalId};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::offset_commit::{
    OffsetCommitRequestTopic, OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_protocol::messages::offset_delete::{
    OffsetDeleteRequestTopic, OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use klamm_protocol::messages::offset_fetch::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use klamm_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequestTopic, TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use klamm_protocol::messages::*;

use super::verdict::{Place, Withheld};
use super::{Access, Screen, Verdict};

const FIRST_FETCH_WITH_GROUP_ERROR: i16 = 2;
const FIRST_FETCH_WITH_MANY_GROUPS: i16 = 8;
const FIRST_WITH_TOPIC_IDS: i16 = 10;
const FIRST_IN_TRANSACTION_WITH_TOPIC_IDS: i16 = 6;

impl Screen for OffsetCommitRequest {
    fn screen(&mut self, access: &Access<'_>, version: i16) -> Verdict<OffsetCommitResponse> {
        let whole = access.require(Read, Group(&self.group_id));
        if whole.is_err() && self.topics.is_empty() {
            return Verdict::Refused(Default::default());
        }
        let refuse = |topic: &OffsetCommitRequestTopic| {
            let (name, topic_id) = (&topic.name, topic.topic_id);
            let id = (version >= FIRST_WITH_TOPIC_IDS).then_some(topic_id);
            let error_code = whole.and_then(|()| access.require_of_topic(Read, name, id)).err()?;
            let partitions = topic.partitions.iter().map(|it| OffsetCommitResponsePartition {
                partition_index: it.partition_index,
                error_code,
            });
            let (name, partitions) = (name.clone(), partitions.collect());
            Some(OffsetCommitResponseTopic { name, topic_id, partitions })
        };
        Verdict::each(&mut self.topics, refuse, (Place::First, |it| &mut it.topics))
    }
}

impl Screen for TxnOffsetCommitRequest {
    fn screen(&mut self, access: &Access<'_>, version: i16) -> Verdict<TxnOffsetCommitResponse> {
        let whole = (access.require(Write, TransactionalId(&self.transactional_id)))
            .and_then(|()| access.require(Read, Group(&self.group_id)));
        if whole.is_err() && self.topics.is_empty() {
            return Verdict::Refused(Default::default());
        }
        let refuse = |topic: &TxnOffsetCommitRequestTopic| {
            let (name, topic_id) = (&topic.name, topic.topic_id);
            let id = (version >= FIRST_IN_TRANSACTION_WITH_TOPIC_IDS).then_some(topic_id);
            let error_code = whole.and_then(|()| access.require_of_topic(Read, name, id)).err()?;
            let partitions = topic.partitions.iter().map(|it| TxnOffsetCommitResponsePartition {
                partition_index: it.partition_index,
                error_code,
            });
            let (name, partitions) = (name.clone(), partitions.collect());
            Some(TxnOffsetCommitResponseTopic { name, topic_id, partitions })
        };
        Verdict::each(&mut self.topics, refuse, (Place::First, |it| &mut it.topics))
    }
}

impl Screen for OffsetDeleteRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<OffsetDeleteResponse> {
        if let Err(error_code) = access.require(Delete, Group(&self.group_id)) {
            return Verdict::Refused(OffsetDeleteResponse { error_code, ..Default::default() });
        }
        let refused = Withheld::take(&mut self.topics, |topic: &OffsetDeleteRequestTopic| {
            let error_code = access.require(Read, Topic(&topic.name)).err()?;
            let partitions = topic.partitions.iter().map(|it| OffsetDeleteResponsePartition {
                partition_index: it.partition_index,
                error_code,
            });
            let (name, partitions) = (topic.name.clone(), partitions.collect());
            Some(OffsetDeleteResponseTopic { name, partitions })
        });
        // The group is asked even about no topics, and its error stands alone.
        Verdict::amended(|response: &mut OffsetDeleteResponse| {
            if !response.error_code.is_error() {
                refused.put(Place::First, &mut response.topics);
            }
        })
    }
}

impl Screen for OffsetFetchRequest {
    fn screen(&mut self, access: &Access<'_>, version: i16) -> Verdict<OffsetFetchResponse> {
        match version {
            FIRST_FETCH_WITH_MANY_GROUPS.. => fetch_of_many(&mut self.groups, access, version),
            _ => fetch_of_one(self, access, version),
        }
    }
}

fn fetch_of_one(
    request: &mut OffsetFetchRequest,
    access: &Access<'_>,
    version: i16,
) -> Verdict<OffsetFetchResponse> {
    let refused = |topic: &OffsetFetchRequestTopic, error_code| {
        let partitions = topic.partition_indexes.iter().map(|&it| OffsetFetchResponsePartition {
            partition_index: it,
            committed_offset: -1,
            metadata: Some(String::new()),
            error_code,
            ..Default::default()
        });
        OffsetFetchResponseTopic { name: topic.name.clone(), partitions: partitions.collect() }
    };
    if let Err(error_code) = access.require(Describe, Group(&request.group_id)) {
        let topics = request.topics.iter().flatten();
        let topics = topics.filter(|_| version < FIRST_FETCH_WITH_GROUP_ERROR);
        let topics = topics.map(|topic| refused(topic, error_code)).collect();
        return Verdict::Refused(OffsetFetchResponse { error_code, topics, ..Default::default() });
    }
    let withheld = request.topics.as_mut().map(|topics| {
        Withheld::take(topics, |it| {
            Some(refused(it, access.require(Describe, Topic(&it.name)).err()?))
        })
    });
    let rights = access.rights.clone();
    Verdict::amended(move |response: &mut OffsetFetchResponse| match withheld {
        None => response.topics.retain(|topic| rights.allow(Describe, Topic(&topic.name))),
        Some(_) if response.error_code.is_error() && version >= FIRST_FETCH_WITH_GROUP_ERROR => {}
        Some(withheld) => withheld.put(Place::Last, &mut response.topics),
    })
}

fn fetch_of_many(
    groups: &mut Vec<OffsetFetchRequestGroup>,
    access: &Access<'_>,
    version: i16,
) -> Verdict<OffsetFetchResponse> {
    let refuse = |group: &OffsetFetchRequestGroup| {
        let error_code = access.require(Describe, Group(&group.group_id)).err()?;
        let group_id = group.group_id.clone();
        Some(OffsetFetchResponseGroup { group_id, error_code, topics: Vec::new() })
    };
    let verdict: Verdict<OffsetFetchResponse> =
        Verdict::each(groups, refuse, (Place::AsAsked, |it| &mut it.groups));

    let refuse = |topic: &OffsetFetchRequestTopics| {
        let id = (version >= FIRST_WITH_TOPIC_IDS).then_some(topic.topic_id);
        Some(unfetched(topic, access.require_of_topic(Describe, &topic.name, id).err()?))
    };
    let withheld = groups.iter_mut().map(|group| {
        (group.group_id.clone(), group.topics.as_mut().map(|topics| Withheld::take(topics, refuse)))
    });
    let (mut withheld, rights) = (Vec::from_iter(withheld).into_iter(), access.rights.clone());
    verdict.and(move |response| {
        for group in &mut response.groups {
            // The handler keeps the order, but passes over a group that is named too often.
            match withheld.find(|(id, _)| *id == group.group_id).and_then(|(_, topics)| topics) {
                None => group.topics.retain(|topic| rights.allow(Describe, Topic(&topic.name))),
                Some(_) if group.error_code.is_error() => {}
                Some(topics) => topics.put(Place::Last, &mut group.topics),
            }
        }
    })
}

fn unfetched(topic: &OffsetFetchRequestTopics, error_code: ErrorCode) -> OffsetFetchResponseTopics {
    let partitions = topic.partition_indexes.iter().map(|&it| OffsetFetchResponsePartitions {
        partition_index: it,
        committed_offset: -1,
        metadata: Some(String::new()),
        error_code,
        ..Default::default()
    });
    let (name, topic_id) = (topic.name.clone(), topic.topic_id);
    OffsetFetchResponseTopics { name, topic_id, partitions: partitions.collect() }
}
