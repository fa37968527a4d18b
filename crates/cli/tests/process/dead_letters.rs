//! `klamm dead-letters`, on letters with the headers that Spring Kafka gives them.

use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use klamm::admin::NewTopic;
use klamm::config::Compression;
use klamm::consumer::ConsumerRecord;
use klamm::listener::header_names::*;
use klamm::producer::Record;
use klamm::testing::{Api, TestCluster};
use klamm::{Blocking, Client, ErrorCode, Headers};
use serde_json::{Value, json};

use crate::PATIENT;

struct Post {
    cluster: TestCluster,
    client: Client,
}

impl Post {
    fn start() -> Post {
        let cluster = TestCluster::start().wait().unwrap();
        let client = cluster.client().wait().unwrap();
        let topics =
            ["orders", "orders-dlt", "other"].map(|name| NewTopic::new(name).partitions(2));
        client.admin().create_topics(topics).wait().all().unwrap();
        Post { cluster, client }
    }

    fn write(&self, value: &[u8], headers: Headers) {
        let producer = self.client.producer::<String, Bytes>().max_request_size(16 << 20);
        let producer = producer.compression(Compression::Lz4).build().unwrap();
        let record = Record::to("orders-dlt").partition(0).key("k").value(value).headers(headers);
        producer.send(record).wait().unwrap();
    }

    fn bury(&self, value: &[u8], message: &str) {
        let mut headers = Headers::new();
        headers.push("own", "kept");
        headers.push(DLT_ORIGINAL_TOPIC, "orders");
        headers.push(DLT_ORIGINAL_PARTITION, 1_i32.to_be_bytes());
        headers.push(DLT_ORIGINAL_OFFSET, 17_i64.to_be_bytes());
        headers.push(DLT_ORIGINAL_CONSUMER_GROUP, "billing");
        headers.push(DLT_EXCEPTION_FQCN, "Boom");
        headers.push(DLT_EXCEPTION_MESSAGE, message);
        self.write(value, headers);
    }

    fn try_run(&self, args: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
        command.args(["dead-letters", "--bootstrap-server", self.cluster.bootstrap_servers()]);
        let output = command.args(PATIENT).args(args.split(' ')).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    fn json(&self, args: &str) -> Vec<Value> {
        let lines = self.try_run(&format!("{args} --json")).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn replay(&self, flags: &str) -> Value {
        self.json(&format!("--replay --topic orders-dlt{flags}"))[0]["replayed"].clone()
    }

    fn stored(&self, topic: &str, partition: i32) -> Vec<ConsumerRecord> {
        let mut consumer = self.client.consumer_builder().assign([(topic, partition)]).unwrap();
        consumer.seek((topic, partition), 0).unwrap();
        let end = consumer.watermarks((topic, partition)).wait().unwrap().high;
        let mut next = || consumer.recv().wait_timeout(Duration::from_secs(60)).unwrap();
        (0..end).map(|_| next().unwrap().unwrap()).collect()
    }
}

#[test]
fn letters_are_listed_with_their_causes_as_text_that_stays_on_its_line() {
    let post = Post::start();
    post.bury(b"\xff\n", "bad\n\x1b[2Jinput");
    post.bury(b"fine", "timed out");
    let text = post.try_run("--list --topic orders-dlt --cause input").unwrap();
    let expected = [
        "  from:  orders partition 1 offset 17, group billing",
        r"  cause: Boom: bad\n\u{1b}[2Jinput",
        "  key:   k",
        r"  value: \xff\n",
    ];
    assert_eq!(text.lines().skip(1).collect::<Vec<_>>(), expected);
    assert!(text.starts_with("orders-dlt-0 offset 0, 20"), "{text}");

    let letters = post.json("--list --topic orders-dlt");
    assert_eq!(letters[0]["value"], json!({ "base64": "/wo=" }));
    let second = ["value", "message", "original_offset"].map(|field| letters[1][field].clone());
    assert_eq!(second, [json!("fine"), json!("timed out"), json!(17)]);
    assert_eq!(post.json("--list"), [json!({ "topic": "orders-dlt", "stored": 2, "waiting": 2 })]);
}

#[test]
fn a_replay_restores_each_record_once() {
    let post = Post::start();
    post.bury(b"\xff\x00", "first");
    assert_eq!(post.replay(""), 1);
    post.bury(b"", "second");
    assert_eq!(post.json("--list"), [json!({ "topic": "orders-dlt", "stored": 2, "waiting": 1 })]);
    assert_eq!((post.replay(""), post.replay("")), (json!(1), json!(0)));

    let records = post.stored("orders", 1);
    let values: Vec<&[u8]> = records.iter().map(|record| &record.value().unwrap()[..]).collect();
    assert_eq!(values, [&b"\xff\x00"[..], b""]);
    assert_eq!(format!("{:?}", records[0].headers()), r#"["own": "kept"]"#);
    assert_eq!(post.json("--list --topic orders-dlt").len(), 0);
    assert_eq!(post.json("--list --topic orders-dlt --all").len(), 2);
}

#[test]
fn picking_letters_leaves_the_others_waiting() {
    let post = Post::start();
    ["a", "b", "c"].iter().for_each(|text| post.bury(text.as_bytes(), text));
    assert_eq!(post.replay(" --partition 0 --offset 1"), 1);
    assert_eq!(post.replay(" --cause c"), 1);
    let values = post.stored("orders", 1).into_iter().map(|record| record.value().unwrap()[0]);
    assert_eq!(values.collect::<Vec<_>>(), b"bc");
    assert_eq!(post.json("--list")[0]["waiting"], 3);
}

#[test]
fn a_letter_from_retry_topics_goes_to_the_first_topic_with_new_tries() {
    let post = Post::start();
    let mut headers = Headers::new();
    headers.push(ORIGINAL_TOPIC, "orders");
    headers.push(ORIGINAL_PARTITION, 0_i32.to_be_bytes());
    for attempt in [2_i32, 3] {
        headers.push(RETRY_ATTEMPTS, attempt.to_be_bytes());
    }
    post.write(b"again", headers);
    assert_eq!(post.replay(""), 1);
    assert!(post.stored("orders", 0)[0].headers().is_empty());
}

#[test]
fn a_letter_that_cannot_be_replayed_stays_waiting() {
    let post = Post::start();
    post.bury(b"a", "first");
    post.write(b"stray", Headers::new());
    let refusal = post.cluster.on(Api::Produce).fail(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    let error = post.try_run("--replay --topic orders-dlt").unwrap_err();
    assert!(error.contains("offset 0") && error.contains("TOPIC_AUTHORIZATION_FAILED"), "{error}");
    assert_eq!(post.json("--list")[0]["waiting"], 2);
    refusal.remove();

    let error = post.try_run("--replay --topic orders-dlt").unwrap_err();
    assert!(error.contains("after 1 dead letter:") && error.contains("--to"), "{error}");
    let error = post.try_run("--replay --topic orders-dlt --to nowhere").unwrap_err();
    assert!(error.contains("\"nowhere\""), "{error}");
    assert_eq!(post.replay(" --to other"), 1);
    assert_eq!(post.stored("other", 0).len() + post.stored("other", 1).len(), 1);
}

#[test]
fn mistakes_are_named() {
    let post = Post::start();
    for (args, cause) in [
        ("--list --topic missing-dlt", "\"missing-dlt\""),
        ("--list --topic orders-dlt --partition 2", "no partition 2"),
        ("--replay --topic orders-dlt --partition 0 --offset 0", "no letter at offset 0"),
        ("--replay", "--topic"),
        ("--topic orders-dlt", "--list"),
    ] {
        let error = post.try_run(args).unwrap_err();
        assert!(error.contains(cause), "{args}: {error}");
    }
}

#[test]
fn the_group_of_an_applications_settings_is_left_alone() {
    let (post, file) = (Post::start(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, "group.id=billing").unwrap();
    post.bury(b"a", "first");
    assert_eq!(post.replay(&format!(" --command-config {}", file.path().display())), 1);
    let admin = post.client.admin();
    let offsets = admin.list_group_offsets(["billing", "klamm-dead-letters"]);
    assert_eq!(Vec::from_iter(offsets.wait().all().unwrap().iter().map(|all| all.len())), [0, 1]);
}

#[test]
fn a_letter_that_fits_its_topic_only_when_compressed_is_replayed() {
    let post = Post::start();
    post.bury(&vec![b'x'; 2 << 20], "large");
    assert_eq!(post.replay(""), 1);
    assert_eq!(post.stored("orders", 1)[0].value().unwrap().len(), 2 << 20);
}
