//! What `tests/kept/0.1.0` holds. These facts are as permanent as its files, so none of them is
//! taken from the writer.

use klamm_protocol::messages::describe_transactions::TransactionState;
use klamm_protocol::messages::offset_for_leader_epoch::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use klamm_protocol::messages::*;
use klamm_protocol::record::Batches;
use klamm_protocol::{ApiKey, ErrorCode};
use klamm_tests::records::{self, Stored, TIME, batch, keyed, sequenced};
use klamm_tests::{Client, Member, Outcome, Trouble, checked, requests, until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Node, SETTINGS, await_coordinators, folder, heartbeat};
use crate::server::Server;
use crate::tool;

const NAME: &str = "0.1.0";

#[tokio::test(flavor = "multi_thread")]
async fn the_first_release_is_read_whole_and_written_on() {
    let data = folder::restore(NAME);
    let node = Node::start(data.path()).await;
    let mut client = node.connect().await;
    await_coordinators(&mut client).await;
    settings(&node);
    users(&node);
    every_record(&mut client).await;
    groups(&mut client).await;
    producers(&mut client).await;
    transactions(&mut client).await;

    assert_eq!(client.produce("segments", 0, batch(&["new"])).await, Ok(12));
    assert_eq!(client.produce("late", 1, batch(&["first"])).await, Ok(0));
    for key in ["k1", "active"] {
        client.produce("compacted", 0, keyed(key, Some(&"y".repeat(300)), TIME)).await.unwrap();
    }
    until("compaction goes on", async || {
        let left = client.read("compacted", 0).await.unwrap();
        left.iter().map(|record| record.offset).eq(8..13)
    })
    .await;
    client.create("new", 1, &[]).await.unwrap();
    node.stop().await;

    let node = Node::start(data.path()).await;
    let mut client = node.connect().await;
    assert_eq!(client.values("segments", 0).await.unwrap()[9..], ["value 11", "new"]);
    assert_eq!(client.leaders("new").await, Ok(vec![1]));
    node.stop().await;
}

/// By the real clock, the directory is years old.
#[tokio::test]
async fn the_binary_keeps_every_record_and_aborts_what_has_timed_out() {
    let data = folder::restore(NAME);
    let mut server = Server::start(data.path(), &SETTINGS);
    let mut client = server.connect().await;
    until("it is aborted", async || committed(&mut client).await == ["committed", "behind"]).await;
    every_record(&mut client).await;
    assert_eq!(client.produce("segments", 0, batch(&["new"])).await, Ok(12));
    assert!(server.end(Signal::TERM).success());
    // Recovery would warn of whatever it had to cut or rebuild.
    assert!(!server.log().contains("WARN"));
}

fn objects(node: &Node, line: &str) -> Vec<Value> {
    let printed = node.tool(&format!("{line} --json"));
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// What is named `early` is in the snapshot, and what is named `late` in the log after it.
fn settings(node: &Node) {
    assert_eq!(objects(node, "cluster cluster-id")[0]["cluster_id"], "ZK8o-D-1QJ-NnlezL8CKJQ");
    let topics = objects(node, "topics --describe --exclude-internal");
    let topics = topics.into_iter().map(|mut it| {
        let of_all_brokers = it["configs"].as_object_mut().unwrap().remove("max.message.bytes");
        assert_eq!(of_all_brokers.unwrap(), "500000");
        json!([it["topic"], it["partition_count"], it["configs"]])
    });
    let expected = json!([
        ["codecs", 1, {"retention.ms": "-1"}],
        ["compacted", 1, {
            "cleanup.policy": "compact", "delete.retention.ms": "3155760000000",
            "internal.segment.bytes": "400", "min.cleanable.dirty.ratio": "0.0",
            "retention.ms": "-1",
        }],
        ["early", 2, {"leader.replication.throttled.replicas": "0:1", "retention.bytes": "12345"}],
        ["idempotent", 1, {"retention.ms": "-1"}],
        ["late", 2, {"retention.bytes": "12345"}],
        ["segments", 1, {
            "index.interval.bytes": "1", "internal.segment.bytes": "400", "retention.ms": "-1",
        }],
        ["transactions", 1, {"retention.ms": "-1"}],
    ]);
    assert_eq!(Value::from_iter(topics), expected);

    let value = |entity: &str, name: &str| {
        objects(node, &format!("configs --describe {entity}"))[0]["configs"][name]["value"].clone()
    };
    assert_eq!(value("--broker-defaults", "message.max.bytes"), "500000");
    for (group, timeout) in [("early", "50000"), ("late", "50000"), ("modern", "600000")] {
        assert_eq!(value(&format!("--group {group}"), "consumer.session.timeout.ms"), timeout);
    }
    let quota =
        |name| json!({"entity": {"clients": name}, "quotas": {"producer_byte_rate": 4096.0}});
    assert_eq!(
        objects(node, "configs --describe --entity-type clients"),
        ["early", "late"].map(quota)
    );
}

/// Each logs in, and is shown the one topic that its ACL allows.
fn users(node: &Node) {
    let acl = |name| {
        json!({
            "resource_type": "TOPIC", "name": name, "pattern_type": "LITERAL",
            "principal": format!("User:{name}"), "host": "*", "operation": "DESCRIBE",
            "permission": "ALLOW",
        })
    };
    assert_eq!(objects(node, "acls --list"), ["early", "late"].map(acl));
    for (name, bits) in [("early", 256), ("late", 512)] {
        let list = |password: &str| {
            let login = [
                "security.protocol=SASL_PLAINTEXT",
                &format!("sasl.mechanism=SCRAM-SHA-{bits}"),
                &format!("sasl.username={name}"),
                &format!("sasl.password={password}"),
            ];
            tool::run(node.0.listening()[1].address, "topics --list", &login)
        };
        assert_eq!(list(&format!("{name}-secret")), Ok(format!("{name}\n")));
        assert!(list("wrong").is_err());
    }
}

async fn every_record(client: &mut Client) {
    let stored = |offset, key: Option<&str>, value: Option<&str>| Stored {
        offset,
        key: key.map(Into::into),
        value: value.map(Into::into),
    };
    let numbered =
        (2..12).map(|n| stored(n, Some(&format!("key {n}")), Some(&format!("value {n}"))));
    assert_eq!(client.read("segments", 0).await.unwrap(), Vec::from_iter(numbered));
    for n in 2..12 {
        assert_eq!(client.offset_at("segments", 0, TIME.0 + n * 1000).await, Ok(n));
    }
    let partitions = vec![OffsetForLeaderPartition { leader_epoch: 0, ..Default::default() }];
    let topics = vec![OffsetForLeaderTopic { topic: "segments".into(), partitions }];
    let ends = client.call(&OffsetForLeaderEpochRequest { topics, replica_id: -1 }).await.unwrap();
    assert_eq!(ends.topics[0].partitions[0].end_offset, 6);

    client.send(&requests::fetch("codecs", [(0, 0)])).await.unwrap();
    let bytes = client.fetched().await.unwrap();
    let codecs =
        Batches(&bytes).map(|it| it.unwrap().header.attributes.compression().unwrap() as u8);
    assert_eq!(Vec::from_iter(codecs), [0, 1, 2, 3, 4]);
    let values = (40..45).flat_map(|length| ["a", "b"].map(|letter| letter.repeat(length)));
    assert_eq!(client.values("codecs", 0).await.unwrap(), Vec::from_iter(values));

    let compacted = [
        stored(7, Some("k1"), Some("7")),
        stored(8, Some("k2"), Some("8")),
        stored(9, Some("k0"), None),
        stored(10, Some("active"), Some(&"x".repeat(300))),
    ];
    assert_eq!(client.read("compacted", 0).await.unwrap(), compacted);
    assert_eq!(client.values("idempotent", 0).await.unwrap(), ["0", "1", "2"]);
    let all = client.read("transactions", 0).await.unwrap();
    let expected = [
        stored(0, Some("key"), Some("committed")),
        stored(2, Some("key"), Some("aborted")),
        stored(4, Some("key"), Some("open")),
        stored(5, None, Some("behind")),
    ];
    assert_eq!([0, 2, 4, 5].map(|offset| all[offset].clone()), expected);
    for (topic, partition) in [("early", 0), ("early", 1), ("late", 0), ("late", 1)] {
        assert_eq!(client.end_offset(topic, partition).await, Ok(0));
    }
}

/// Their members carry on in the generation that they had.
async fn groups(client: &mut Client) {
    let request = DescribeGroupsRequest { groups: vec!["classic".into()], ..Default::default() };
    let described = client.call(&request).await.unwrap().groups.remove(0).members.remove(0);
    assert_eq!(described.member_assignment, "all");
    let classic = Member { group: "classic".into(), id: described.member_id, generation: 1 };

    let group_ids = vec!["modern".into()];
    let request = ConsumerGroupDescribeRequest { group_ids, ..Default::default() };
    let described = client.call(&request).await.unwrap().groups.remove(0).members.remove(0);
    let share = &described.assignment.topic_partitions[0];
    assert_eq!((&*share.topic_name, &share.partitions[..]), ("segments", &[0][..]));
    let modern = Member { group: "modern".into(), id: "only".into(), generation: 2 };
    checked(client.call(&heartbeat(modern.generation)).await.unwrap().error_code).unwrap();

    for (member, offset) in [(classic, 7), (modern, 9)] {
        assert_eq!(client.committed(&member.group, "segments", 0).await, Ok(offset));
        client.commit(&member, "segments", 0, 12).await.unwrap();
    }
}

async fn producers(client: &mut Client) {
    let mut send = async |sequence, values: &[&str]| {
        client.produce("idempotent", 0, sequenced(0, sequence, values)).await
    };
    assert_eq!(send(0, &["0", "1"]).await, Ok(0));
    assert_eq!(send(2, &["2"]).await, Ok(2));
    assert_eq!(
        send(4, &["4"]).await,
        Err(Trouble::Refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER))
    );
    assert_eq!(send(3, &["3"]).await, Ok(3));
    let last = transaction(client, "open").await.unwrap().producer_id;
    assert!(client.producer_id().await.unwrap() > last, "an id was given twice");
}

async fn transactions(client: &mut Client) {
    for (id, state) in
        [("committed", "CompleteCommit"), ("aborted", "CompleteAbort"), ("open", "Ongoing")]
    {
        assert_eq!(transaction(client, id).await.unwrap().transaction_state, state);
    }
    assert_eq!(committed(client).await, ["committed"]);
    assert_eq!(client.committed("copier", "segments", 0).await, Ok(3));
    let unstable = Err(Trouble::Refused(ErrorCode::UNSTABLE_OFFSET_COMMIT));
    assert_eq!(client.stable_offset("copier", "segments", 0).await, unstable);

    let TransactionState { transactional_id, producer_id, producer_epoch, .. } =
        transaction(client, "open").await.unwrap();
    let commit = EndTxnRequest { transactional_id, producer_id, producer_epoch, committed: true };
    checked(client.speaking(ApiKey::EndTxn, 5).call(&commit).await.unwrap().error_code).unwrap();
    until("its record is committed", async || {
        committed(client).await == ["committed", "open", "behind"]
    })
    .await;
    until("so is its offset", async || {
        client.stable_offset("copier", "segments", 0).await == Ok(5)
    })
    .await;
}

pub(super) async fn transaction(client: &mut Client, id: &str) -> Outcome<TransactionState> {
    let request = DescribeTransactionsRequest { transactional_ids: vec![id.into()] };
    let found = client.call(&request).await?.transaction_states.remove(0);
    checked(found.error_code).map(|()| found)
}

/// What a `read_committed` consumer gets of the topic `transactions`.
async fn committed(client: &mut Client) -> Vec<String> {
    let (mut values, mut offset) = (Vec::new(), 0);
    loop {
        let request = requests::fetch_committed("transactions", 0, offset);
        let data = client.call(&request).await.unwrap().responses.remove(0).partitions.remove(0);
        checked(data.error_code).unwrap();
        let aborted = data.aborted_transactions.iter().flatten();
        let aborted = aborted.map(|it| (it.producer_id, it.first_offset));
        let (read, Some(next)) = records::committed(&data.records.unwrap().into_bytes(), aborted)
        else {
            return values;
        };
        values.extend(read.into_iter().filter_map(|record| record.value));
        offset = next;
    }
}
