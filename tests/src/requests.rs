//! Requests with the usual values, for a test to send or to vary.

use bytes::Bytes;
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{FetchRequest, JoinGroupRequest, ProduceRequest, join_group};
use klamm_protocol::wire::Records;

/// A batch for each partition, with acks=all.
pub fn produce(topic: &str, batches: impl IntoIterator<Item = (i32, Bytes)>) -> ProduceRequest {
    let data =
        |(index, batch)| PartitionProduceData { index, records: Some(Records::Bytes(batch)) };
    let partition_data = batches.into_iter().map(data).collect();
    let topic = TopicProduceData { name: topic.into(), partition_data, ..Default::default() };
    ProduceRequest { acks: -1, timeout_ms: 60_000, topic_data: vec![topic], ..Default::default() }
}

/// An offset for each partition, with no wait and no session.
pub fn fetch(topic: &str, offsets: impl IntoIterator<Item = (i32, i64)>) -> FetchRequest {
    let wanted = |(partition, fetch_offset)| FetchPartition {
        partition,
        fetch_offset,
        partition_max_bytes: 1 << 20,
        ..Default::default()
    };
    let partitions = offsets.into_iter().map(wanted).collect();
    let topic = FetchTopic { topic: topic.into(), partitions, ..Default::default() };
    FetchRequest { min_bytes: 1, topics: vec![topic], ..Default::default() }
}

/// A fetch of one partition's committed records.
pub fn fetch_committed(topic: &str, partition: i32, offset: i64) -> FetchRequest {
    FetchRequest { isolation_level: 1, ..fetch(topic, [(partition, offset)]) }
}

/// A fetch that waits for records for as long as it can.
pub fn long_poll(topic: &str, offset: i64) -> FetchRequest {
    FetchRequest { max_wait_ms: i32::MAX, ..fetch(topic, [(0, offset)]) }
}

/// A join whose protocol type is not Kafka's consumer's, so that any bytes will do.
pub fn join(group: &str, member_id: &str, timeout_ms: i32) -> JoinGroupRequest {
    let protocol =
        join_group::JoinGroupRequestProtocol { name: "any".into(), metadata: Bytes::new() };
    JoinGroupRequest {
        group_id: group.into(),
        member_id: member_id.into(),
        session_timeout_ms: timeout_ms,
        rebalance_timeout_ms: timeout_ms,
        protocol_type: "test".into(),
        protocols: vec![protocol],
        ..Default::default()
    }
}
