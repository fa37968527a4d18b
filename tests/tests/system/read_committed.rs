//! What a partition shows of transactions: to fetches, to offset look-ups and to DescribeProducers.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_producers::TopicRequest;
use klamm_protocol::messages::fetch::PartitionData;
use klamm_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::*;
use klamm_protocol::record::Verdict;
use klamm_tests::records::{TIME, batch, committed, keyed};
use klamm_tests::{Client, Transactor, requests, until};

use crate::rig::{Rig, waits};

pub(crate) const ONE_PARTITION: (&str, &str) = ("transaction.state.log.num.partitions", "1");

/// Starts a producer at a broker that is its coordinator.
pub(crate) async fn transactor(client: &mut Client, id: &str) -> Transactor {
    let find = FindCoordinatorRequest { key: id.into(), key_type: 1, ..Default::default() };
    let mut started = None;
    until("the coordinator answers", async || {
        client.call(&find).await.unwrap();
        started = Transactor::init(client, id, 600_000, true).await.ok();
        started.is_some()
    })
    .await;
    started.unwrap()
}

pub(crate) async fn write(producer: &Transactor, leader: &mut Client, value: &str) {
    until("it is written", async || producer.write(leader, ("t", 0), ("k", value)).await.is_ok())
        .await;
}

/// The last stable offset, and the values that a consumer takes from a reply.
pub(crate) fn visible(mut reply: FetchResponse) -> (i64, Vec<String>) {
    let PartitionData { last_stable_offset, aborted_transactions, records, .. } =
        reply.responses.remove(0).partitions.remove(0);
    let aborted =
        aborted_transactions.into_iter().flatten().map(|it| (it.producer_id, it.first_offset));
    let records = committed(&records.unwrap().into_bytes(), aborted).0;
    (last_stable_offset, records.into_iter().filter_map(|record| record.value).collect())
}

async fn stable_offset_at(client: &mut Client, timestamp: i64) -> i64 {
    let partitions = vec![ListOffsetsPartition { timestamp, ..Default::default() }];
    let topics = vec![ListOffsetsTopic { name: "t".into(), partitions }];
    let request =
        ListOffsetsRequest { replica_id: -1, topics, timeout_ms: 1000, isolation_level: 1 };
    client.call(&request).await.unwrap().topics[0].partitions[0].offset
}

#[tokio::test(start_paused = true)]
async fn a_waiting_fetch_is_answered_when_the_transaction_before_its_records_ends() {
    let (mut rig, mut client) = Rig::new(&[ONE_PARTITION], &[]).await;
    let mut producer = transactor(&mut client, "a").await;
    write(&producer, &mut client, "aborted").await;
    client.produce("t", 0, batch(&["plain"])).await.unwrap();

    let (mut consumer, fetch) = (rig.connect(), requests::fetch_committed("t", 0, 0));
    consumer.send(&FetchRequest { max_wait_ms: i32::MAX, ..fetch.clone() }).await.unwrap();
    assert!(waits(consumer.receive::<FetchRequest>()).await);
    producer.end(&mut client, Verdict::Abort).await.unwrap();
    assert_eq!(
        visible(consumer.receive::<FetchRequest>().await.unwrap()),
        (3, vec!["plain".into()])
    );

    write(&producer, &mut client, "open").await;
    rig.kill();
    let mut client = rig.start().await.unwrap();
    assert_eq!(visible(client.call(&fetch).await.unwrap()), (3, vec!["plain".into()]));
    let reply = client.call(&requests::fetch("t", [(0, 0)])).await.unwrap();
    assert_eq!(reply.responses[0].partitions[0].aborted_transactions, None);
    assert_eq!(visible(reply), (3, ["aborted", "plain", "open"].map(String::from).into()));
}

#[tokio::test(start_paused = true)]
async fn a_fetch_session_hears_of_a_stable_offset_that_has_moved() {
    let (_rig, mut client) = Rig::new(&[ONE_PARTITION], &[]).await;
    let mut producer = transactor(&mut client, "a").await;
    write(&producer, &mut client, "a").await;
    let first = FetchRequest { session_epoch: 0, ..requests::fetch_committed("t", 0, 0) };
    let session_id = client.call(&first).await.unwrap().session_id;
    let next = |session_epoch, max_wait_ms| FetchRequest {
        session_id,
        session_epoch,
        max_wait_ms,
        topics: Vec::new(),
        ..first.clone()
    };
    assert_eq!(client.call(&next(1, 0)).await.unwrap().responses, []);
    producer.end(&mut client, Verdict::Commit).await.unwrap();
    assert_eq!(visible(client.call(&next(2, i32::MAX)).await.unwrap()), (2, vec!["a".into()]));
}

#[tokio::test(start_paused = true)]
async fn offset_look_ups_stop_at_the_stable_offset() {
    let (_rig, mut client) = Rig::new(&[ONE_PARTITION], &[]).await;
    let later = TIME + std::time::Duration::from_secs(600);
    let mut producer = transactor(&mut client, "a").await;
    client.produce("t", 0, batch(&["plain"])).await.unwrap();
    write(&producer, &mut client, "open").await;
    client.produce("t", 0, keyed("k", None, later)).await.unwrap();
    for (timestamp, offset) in [(-1, 1), (-3, -1), (TIME.0, 0), (later.0, -1)] {
        assert_eq!(stable_offset_at(&mut client, timestamp).await, offset, "at {timestamp}");
    }
    assert_eq!(client.end_offset("t", 0).await, Ok(3));
    producer.end(&mut client, Verdict::Commit).await.unwrap();
    until("all is stable", async || stable_offset_at(&mut client, -1).await == 4).await;
    for timestamp in [-3, later.0] {
        assert_eq!(stable_offset_at(&mut client, timestamp).await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_partition_describes_its_producers_and_their_open_transactions() {
    let (_rig, mut client) = Rig::new(&[ONE_PARTITION], &[]).await;
    let mut producer = transactor(&mut client, "a").await;
    write(&producer, &mut client, "a").await;
    producer.end(&mut client, Verdict::Commit).await.unwrap();
    write(&producer, &mut client, "b").await;
    let topics = vec![TopicRequest { name: "t".into(), partition_indexes: vec![0, 1] }];
    let reply = client.call(&DescribeProducersRequest { topics }).await.unwrap();
    let [found, unknown] = &reply.topics[0].partitions[..] else { panic!("{reply:?}") };
    let expected = describe_producers::ProducerState {
        producer_id: producer.producer_id,
        producer_epoch: 1,
        last_sequence: 0,
        last_timestamp: TIME.0,
        coordinator_epoch: 0,
        current_txn_start_offset: 2,
    };
    assert_eq!(found.active_producers, [expected]);
    assert_eq!(unknown.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}
