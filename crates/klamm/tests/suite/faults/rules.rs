//! What a `TestCluster`'s rules do to requests.

use std::time::Duration;

use klamm::ErrorCode;
use klamm::testing::Api;
use klamm_protocol::Timestamp;
use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic};
use klamm_protocol::messages::produce::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{FetchRequest, ProduceRequest, ProduceResponse};
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression};
use klamm_protocol::wire::Records;

use crate::harness::{Kafka, soon};
use crate::raw::{Raw, latest_offset};

const REFUSAL: ErrorCode = ErrorCode::NOT_LEADER_OR_FOLLOWER;

fn produce(topic: &str) -> ProduceRequest {
    let mut batch = BatchBuilder::new(BatchHeader::new(Timestamp(1)));
    batch.append(Timestamp(1), None, Some(b"value"));
    let records = Some(Records::Bytes(batch.finish(Compression::None, None)));
    let partition_data = vec![PartitionProduceData { index: 0, records }];
    let topic = TopicProduceData { name: topic.into(), partition_data, ..Default::default() };
    ProduceRequest { acks: -1, timeout_ms: 1000, topic_data: vec![topic], ..Default::default() }
}

/// The offset or the error; none if the connection closed.
fn outcome(response: Option<ProduceResponse>) -> Option<Result<i64, ErrorCode>> {
    let partition = response?.responses.remove(0).partition_responses.remove(0);
    Some(match partition.error_code {
        ErrorCode::NONE => Ok(partition.base_offset),
        code => Err(code),
    })
}

fn next(raw: &mut Raw) -> Option<Result<i64, ErrorCode>> {
    outcome(raw.receive::<ProduceRequest>())
}

fn write(raw: &mut Raw, topic: &str) -> Option<Result<i64, ErrorCode>> {
    raw.send(9, &produce(topic));
    next(raw)
}

fn stored(kafka: &Kafka, topic: &str) -> i64 {
    kafka.raw().call(4, &latest_offset(topic, 0)).topics[0].partitions[0].offset
}

async fn start() -> (Kafka, String, Raw) {
    let kafka = Kafka::local().await;
    let (topic, raw) = (kafka.topic(1).await, kafka.raw());
    (kafka, topic, raw)
}

#[tokio::test]
async fn faults_take_turns_and_replies_keep_their_order() {
    let (kafka, topic, mut raw) = start().await;
    let all = kafka.cluster().on(Api::Produce).watch();
    kafka.cluster().on(Api::Produce).times(1).delay(Duration::from_millis(20));
    let failed = kafka.cluster().on(Api::Produce).times(2).fail(REFUSAL);
    (0..4).for_each(|_| raw.send(9, &produce(&topic)));
    let outcomes = [(); 4].map(|()| next(&mut raw).unwrap());
    assert_eq!(outcomes, [Ok(0), Err(REFUSAL), Err(REFUSAL), Ok(1)]);
    assert_eq!((all.count(), failed.count()), (4, 2));
}

#[tokio::test]
async fn a_rule_meets_only_its_topic_and_client_and_lasts_until_removed() {
    let (kafka, topic, mut other_client) = start().await;
    let (cluster, other_topic) = (kafka.cluster(), kafka.topic(1).await);
    let rule = cluster.on_any().topic(&topic).client_id("chosen").fail(REFUSAL);
    assert_eq!(write(&mut other_client, &topic), Some(Ok(0)));
    cluster.crash(1).await.unwrap();
    cluster.restart(1).await.unwrap();

    let mut chosen = Raw::connect(cluster.bootstrap_servers(), "chosen");
    assert_eq!(write(&mut chosen, &other_topic), Some(Ok(0)));
    assert_eq!(write(&mut chosen, &topic), Some(Err(REFUSAL)));
    let mut by_id = produce("");
    by_id.topic_data[0].topic_id = kafka.raw().metadata(&topic).topics[0].topic_id;
    assert_eq!(outcome(Some(chosen.call(13, &by_id))), Some(Err(REFUSAL)));
    rule.remove();
    assert_eq!(write(&mut chosen, &topic), Some(Ok(1)));
}

#[tokio::test]
async fn a_dropped_request_has_no_effect_and_takes_those_behind_it() {
    let (kafka, topic, mut raw) = start().await;
    let first = kafka.cluster().on(Api::Produce).times(1).hold();
    let dropped = kafka.cluster().on(Api::Produce).times(2).drop_request();
    (0..3).for_each(|_| raw.send(9, &produce(&topic)));
    soon(dropped.until_arrived(1)).await;
    first.release();
    assert_eq!([(); 2].map(|()| next(&mut raw)), [Some(Ok(0)), None]);
    assert_eq!((stored(&kafka, &topic), dropped.count()), (1, 1));
}

#[tokio::test]
async fn a_request_whose_reply_is_dropped_or_held_has_taken_effect() {
    let (kafka, topic, mut raw) = start().await;
    kafka.cluster().on(Api::Produce).times(1).drop_reply();
    assert_eq!((write(&mut raw, &topic), stored(&kafka, &topic)), (None, 1));

    let held = kafka.cluster().on(Api::Produce).hold_reply();
    let (mut released, mut never_released) = (kafka.raw(), kafka.raw());
    released.send(9, &produce(&topic));
    soon(held.until_answered(1)).await;
    held.release();
    assert_eq!(next(&mut released), Some(Ok(1)));
    never_released.send(9, &produce(&topic));
    soon(held.until_answered(2)).await;
    assert_eq!(stored(&kafka, &topic), 3);
    kafka.cluster().crash(1).await.unwrap();
    assert_eq!(next(&mut never_released), None);
}

#[tokio::test]
async fn held_requests_are_counted_as_they_arrive_and_outlive_their_client() {
    let (kafka, topic, mut raw) = start().await;
    let held = kafka.cluster().on(Api::Produce).hold();
    (0..3).for_each(|_| raw.send(9, &produce(&topic)));
    soon(held.until_arrived(3)).await;
    drop(raw);
    soon(kafka.cluster().until_connections(0)).await;
    assert_eq!(stored(&kafka, &topic), 0);
    held.release();
    soon(held.until_answered(3)).await;
    assert_eq!(stored(&kafka, &topic), 3);
}

#[tokio::test]
async fn a_delay_holds_up_only_its_connection_and_ends_with_its_rule() {
    let (kafka, topic, mut raw) = start().await;
    let delayed = kafka.cluster().on(Api::Produce).times(1).delay(Duration::MAX);
    raw.send(9, &produce(&topic));
    soon(delayed.until_arrived(1)).await;
    assert_eq!(write(&mut kafka.raw(), &topic), Some(Ok(0)));
    delayed.remove();
    assert_eq!(next(&mut raw), Some(Ok(1)));
}

#[tokio::test]
async fn without_acks_a_failure_closes_the_connection_and_a_close_loses_nothing() {
    let (kafka, topic, mut raw) = start().await;
    let unacknowledged = ProduceRequest { acks: 0, ..produce(&topic) };
    kafka.cluster().on(Api::Produce).times(1).fail(REFUSAL);
    raw.send(9, &unacknowledged);
    assert_eq!((next(&mut raw), stored(&kafka, &topic)), (None, 0));

    let mut raw = kafka.raw();
    (0..200).for_each(|_| raw.send(9, &unacknowledged));
    drop(raw);
    soon(async {
        while stored(&kafka, &topic) < 200 {
            tokio::task::yield_now().await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_fetch_in_a_session_is_matched_and_failed_by_the_topics_that_it_leaves_unsaid() {
    let (kafka, topic, mut raw) = start().await;
    let topic_id = raw.metadata(&topic).topics[0].topic_id;
    let partitions = vec![FetchPartition { partition_max_bytes: 1000, ..Default::default() }];
    let topics = vec![FetchTopic { topic_id, partitions, ..Default::default() }];
    let full = FetchRequest { session_epoch: 0, topics, ..Default::default() };
    let session_id = raw.call(13, &full).session_id;
    assert_ne!(session_id, 0);

    kafka.cluster().on(Api::Fetch).topic(&topic).fail(REFUSAL);
    let reply = raw.call(13, &FetchRequest { session_id, session_epoch: 1, ..Default::default() });
    assert_eq!((reply.error_code, reply.session_id), (ErrorCode::NONE, 0));
    let failed = &reply.responses[0];
    assert_eq!((failed.topic_id, failed.partitions[0].error_code), (topic_id, REFUSAL));
}
