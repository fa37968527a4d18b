//! Writes a new directory to keep.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use klamm_protocol::Timestamp;
use klamm_protocol::messages::delete_records::{DeleteRecordsPartition, DeleteRecordsTopic};
use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, DeleteRecordsRequest};
use klamm_protocol::record::{Compression, Verdict};
use klamm_tests::records::{TIME, batch, compressed, keyed, sequenced};
use klamm_tests::{Client, Member, Transactor, checked, until};

use super::{Node, await_coordinators, folder, heartbeat};

const FOREVER: (&str, &str) = ("retention.ms", "-1");
const SMALL_SEGMENTS: (&str, &str) = ("internal.segment.bytes", "400");

#[tokio::test(flavor = "multi_thread")]
#[ignore = "adds to tests/kept, whose README has the command"]
async fn another_directory() {
    let name = std::env::var("KLAMM_KEEP").expect("KLAMM_KEEP names the new directory");
    assert!(!folder::path(&name).exists(), "{name} is kept already, and is never rewritten");
    let data = tempfile::tempdir().unwrap();

    let node = Node::start(data.path()).await;
    let mut client = node.connect().await;
    metadata(&node, "early", "SCRAM-SHA-256");
    let dense = ("index.interval.bytes", "1");
    client.create("segments", 1, &[FOREVER, SMALL_SEGMENTS, dense]).await.unwrap();
    numbered(&mut client, 0..6).await;
    snapshot(&mut client, data.path()).await;
    // The restart begins another leader epoch.
    node.stop().await;

    let node = Node::start(data.path()).await;
    let mut client = node.connect().await;
    metadata(&node, "late", "SCRAM-SHA-512");
    client.set(None, "message.max.bytes", "500000").await.unwrap();
    numbered(&mut client, 6..12).await;
    let partitions = vec![DeleteRecordsPartition { partition_index: 0, offset: 2 }];
    let topics = vec![DeleteRecordsTopic { name: "segments".into(), partitions }];
    client.call(&DeleteRecordsRequest { topics, timeout_ms: 60_000 }).await.unwrap();
    records(&mut client).await;
    compacted(&mut client).await;
    await_coordinators(&mut client).await;
    transactions(&mut client).await;
    groups(&node, &mut client).await;
    node.stop().await;
    folder::keep(data.path(), &name);
}

/// Much the same goes into the snapshot and into the log after it.
fn metadata(node: &Node, name: &str, mechanism: &str) {
    for line in [
        format!("topics --create --topic {name} --partitions 2 --config retention.bytes=12345"),
        format!("topics --create --topic {name}-deleted"),
        format!("topics --delete --topic {name}-deleted"),
        format!("configs --alter --user {name} --add-config {mechanism}=[password={name}-secret]"),
        format!("configs --alter --client {name} --add-config producer_byte_rate=4096"),
        format!("configs --alter --group {name} --add-config consumer.session.timeout.ms=50000"),
        format!("acls --add --allow-principal User:{name} --topic {name} --operation Describe"),
    ] {
        node.tool(&line);
    }
}

/// Changes a setting until the metadata log is replaced by one that starts from a snapshot.
async fn snapshot(client: &mut Client, data: &Path) {
    let file = || data.join("klamm.metadata/metadata.log").metadata().unwrap().ino();
    let (first, mut broker) = (file(), 0);
    until("there is a snapshot", async || {
        broker += 1;
        let replicas = Vec::from_iter((0..200).map(|partition| format!("{partition}:{broker}")));
        let name = "leader.replication.throttled.replicas";
        client.set(Some("early"), name, &replicas.join(",")).await.unwrap();
        file() != first
    })
    .await;
    client.set(Some("early"), "leader.replication.throttled.replicas", "0:1").await.unwrap();
}

/// Records that are a second apart.
async fn numbered(client: &mut Client, numbers: std::ops::Range<i64>) {
    for n in numbers {
        let time = Timestamp(TIME.0 + n * 1000);
        let batch = keyed(&format!("key {n}"), Some(&format!("value {n}")), time);
        assert_eq!(client.produce("segments", 0, batch).await, Ok(n));
    }
}

async fn records(client: &mut Client) {
    use Compression::{Gzip, Lz4, None, Snappy, Zstd};
    client.create("codecs", 1, &[FOREVER]).await.unwrap();
    for codec in [None, Gzip, Snappy, Lz4, Zstd] {
        let values = ["a", "b"].map(|letter| letter.repeat(40 + codec as usize));
        client.produce("codecs", 0, compressed(&values, codec)).await.unwrap();
    }
    client.create("idempotent", 1, &[FOREVER]).await.unwrap();
    let producer = client.producer_id().await.unwrap();
    client.produce("idempotent", 0, sequenced(producer, 0, &["0", "1"])).await.unwrap();
    client.produce("idempotent", 0, sequenced(producer, 2, &["2"])).await.unwrap();
}

async fn compacted(client: &mut Client) {
    let century = ("delete.retention.ms", "3155760000000");
    let settings = [FOREVER, SMALL_SEGMENTS, century, ("min.cleanable.dirty.ratio", "0")];
    client.create("compacted", 1, &settings).await.unwrap();
    let values = (0..9).map(|n| (format!("k{}", n % 3), Some(n.to_string())));
    let last = [("k0".into(), None), ("active".into(), Some("x".repeat(300)))];
    for (key, value) in values.chain(last) {
        client.produce("compacted", 0, keyed(&key, value.as_deref(), TIME)).await.unwrap();
    }
    client.set(Some("compacted"), "cleanup.policy", "compact").await.unwrap();
    until("it is compacted", async || client.read("compacted", 0).await.unwrap().len() == 4).await;
}

/// Each has a record, and an offset of the group `copier`.
async fn transactions(client: &mut Client) {
    let partition = ("transactions", 0);
    client.create(partition.0, 1, &[FOREVER]).await.unwrap();
    for (id, is_second_version, offset, verdict) in [
        ("committed", true, 3, Some(Verdict::Commit)),
        ("aborted", false, 4, Some(Verdict::Abort)),
        ("open", true, 5, None),
    ] {
        let mut producer = Transactor::init(client, id, 900_000, is_second_version).await.unwrap();
        if !is_second_version {
            producer.add(client, &[partition]).await.unwrap();
            producer.add_group(client, "copier").await.unwrap();
        }
        producer.write(client, partition, ("key", id)).await.unwrap();
        producer.commit_offset(client, "copier", ("segments", 0), offset).await.unwrap();
        let Some(verdict) = verdict else { continue };
        producer.end(client, verdict).await.unwrap();
        until("it has its markers", async || {
            let found = super::read::transaction(client, id).await;
            found.is_ok_and(|it| it.transaction_state.starts_with("Complete"))
        })
        .await;
    }
    client.produce(partition.0, 0, batch(&["behind"])).await.unwrap();
}

/// One of each protocol, with a member that has committed and not left.
async fn groups(node: &Node, client: &mut Client) {
    let member = client.join_alone("classic").await.unwrap();
    client.commit(&member, "segments", 0, 7).await.unwrap();

    node.tool("configs --alter --group modern --add-config consumer.session.timeout.ms=600000");
    let join = ConsumerGroupHeartbeatRequest {
        rebalance_timeout_ms: 600_000,
        subscribed_topic_names: Some(vec!["segments".into()]),
        topic_partitions: Some(Vec::new()),
        ..heartbeat(0)
    };
    let joined = client.call(&join).await.unwrap();
    checked(joined.error_code).unwrap();
    assert_eq!(joined.assignment.unwrap().topic_partitions[0].partitions, [0]);
    let member =
        Member { group: join.group_id, id: join.member_id, generation: joined.member_epoch };
    client.commit(&member, "segments", 0, 9).await.unwrap();
}
