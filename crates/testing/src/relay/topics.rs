//! Which topics a request names.

use std::collections::BTreeMap;

use klamm_protocol::config_resource::TOPIC;
use klamm_protocol::{ApiKey, Uuid, messages as m};
use parking_lot::Mutex;

use super::request::Request;

/// The names of the topic ids that clients have been told in Metadata replies.
#[derive(Debug, Default)]
pub(super) struct TopicIds(Mutex<BTreeMap<Uuid, String>>);

impl TopicIds {
    pub(super) fn learn(&self, metadata: &m::MetadataResponse) {
        let known = metadata.topics.iter().filter(|topic| topic.topic_id != Uuid::default());
        self.0.lock().extend(known.filter_map(|topic| Some((topic.topic_id, topic.name.clone()?))));
    }
}

pub(super) fn names(request: &Request, topic: &str, ids: &TopicIds) -> bool {
    let ids = ids.0.lock();
    let is = |name: &str, id: Uuid| name == topic || ids.get(&id).is_some_and(|name| name == topic);
    let is_maybe = |name: &Option<String>, id: Uuid| is(name.as_deref().unwrap_or_default(), id);
    let is_resource = |kind: i8, name: &str| kind == TOPIC && name == topic;

    macro_rules! by_api {
        ($($key:ident($name:ident: $request:ident) => $names:expr,)*) => {
            match request.header.key {
                ApiKey::Fetch => request.fetched.iter().any(|(name, id, _)| is(name, *id)),
                $(ApiKey::$key => request.decode().is_some_and(|$name: m::$request| $names),)*
                _ => false,
            }
        };
    }
    by_api! {
        Produce(r: ProduceRequest) => r.topic_data.iter().any(|t| is(&t.name, t.topic_id)),
        ListOffsets(r: ListOffsetsRequest) => r.topics.iter().any(|t| t.name == topic),
        Metadata(r: MetadataRequest) =>
            r.topics.iter().flatten().any(|t| is_maybe(&t.name, t.topic_id)),
        OffsetCommit(r: OffsetCommitRequest) => r.topics.iter().any(|t| is(&t.name, t.topic_id)),
        OffsetFetch(r: OffsetFetchRequest) => {
            let mut in_groups = r.groups.iter().flat_map(|group| group.topics.iter().flatten());
            in_groups.any(|t| is(&t.name, t.topic_id))
                || r.topics.iter().flatten().any(|t| t.name == topic)
        },
        OffsetDelete(r: OffsetDeleteRequest) => r.topics.iter().any(|t| t.name == topic),
        OffsetForLeaderEpoch(r: OffsetForLeaderEpochRequest) =>
            r.topics.iter().any(|t| t.topic == topic),
        AddPartitionsToTxn(r: AddPartitionsToTxnRequest) =>
            r.v3_and_below_topics.iter().any(|t| t.name == topic),
        TxnOffsetCommit(r: TxnOffsetCommitRequest) =>
            r.topics.iter().any(|t| is(&t.name, t.topic_id)),
        WriteTxnMarkers(r: WriteTxnMarkersRequest) =>
            r.markers.iter().flat_map(|marker| &marker.topics).any(|t| t.name == topic),
        DescribeProducers(r: DescribeProducersRequest) => r.topics.iter().any(|t| t.name == topic),
        CreateTopics(r: CreateTopicsRequest) => r.topics.iter().any(|t| t.name == topic),
        CreatePartitions(r: CreatePartitionsRequest) => r.topics.iter().any(|t| t.name == topic),
        DeleteTopics(r: DeleteTopicsRequest) =>
            r.topics.iter().any(|t| is_maybe(&t.name, t.topic_id))
                || r.topic_names.iter().any(|name| name == topic),
        DeleteRecords(r: DeleteRecordsRequest) => r.topics.iter().any(|t| t.name == topic),
        DescribeConfigs(r: DescribeConfigsRequest) =>
            r.resources.iter().any(|r| is_resource(r.resource_type, &r.resource_name)),
        AlterConfigs(r: AlterConfigsRequest) =>
            r.resources.iter().any(|r| is_resource(r.resource_type, &r.resource_name)),
        IncrementalAlterConfigs(r: IncrementalAlterConfigsRequest) =>
            r.resources.iter().any(|r| is_resource(r.resource_type, &r.resource_name)),
        DescribeLogDirs(r: DescribeLogDirsRequest) =>
            r.topics.iter().flatten().any(|t| t.topic == topic),
        ListPartitionReassignments(r: ListPartitionReassignmentsRequest) =>
            r.topics.iter().flatten().any(|t| t.name == topic),
        DescribeTopicPartitions(r: DescribeTopicPartitionsRequest) =>
            r.topics.iter().any(|t| t.name == topic),
    }
}
