use klamm::ErrorCode;
use klamm::testing::Api;
use serde_json::json;

use super::Bench;

#[test]
fn a_topic_is_created_described_grown_and_deleted() {
    let bench = Bench::start();
    let create = "topics --create --topic a --replica-assignment 1,1 --config segment.ms=70000";
    assert_eq!(bench.run(create).ok(), "Created topic a.\n");
    bench.run(create).fails("Error while executing topic command : Topic ");
    let again = bench.run(&format!("{create} --if-not-exists --json"));
    assert_eq!(again.json(), [json!({ "topic": "a", "created": false })]);

    bench.until("topics --list --exclude-internal", |listed| listed == "a\n");
    let grow = "topics --alter --topic a --partitions 3 --replica-assignment 1,1,1";
    assert_eq!(bench.run(grow).ok(), "");
    let describe = "topics --describe --topic a --partition-size-limit-per-response 2";
    let last = "\tTopic: a\tPartition: 2\tLeader: 1\tReplicas: 1\tIsr: 1\tElr: \tLastKnownElr: \n";
    let text = bench.until(describe, |text| text.ends_with(last)).stdout;
    assert!(
        text.contains("\tPartitionCount: 3\tReplicationFactor: 1\tConfigs: segment.ms=70000\n")
    );
    let topic = bench.run(&format!("{describe} --json")).json().remove(0);
    assert_eq!(topic["configs"], json!({ "segment.ms": "70000" }));
    assert_eq!(topic["partitions"][2]["isr"], json!([1]));
    let by_id = format!("topics --describe --topic-id {}", topic["topic_id"].as_str().unwrap());
    assert_eq!(bench.run(&by_id).ok(), text);

    assert_eq!(bench.run("topics --delete --topic a").ok(), "");
    bench.until("topics --list --exclude-internal --json", str::is_empty);
    bench.run("topics --delete --topic a").fails("Topic 'a' does not exist as expected");
    assert_eq!(bench.run("topics --delete --topic a --if-exists").ok(), "");
}

#[test]
fn a_pattern_matches_whole_names_and_reports_pick_partitions() {
    let bench = Bench::start();
    for topic in ["a", "ab --config min.insync.replicas=2", "b"] {
        bench.run(&format!("topics --create --topic {topic}")).ok();
    }
    bench.until("topics --describe --topic a.*,b", |text| text.matches("Leader: 1").count() == 3);
    assert_eq!(bench.run("topics --list --topic a").ok(), "a\n");
    assert_eq!(bench.run("topics --list --topic 'a,b'").ok(), "a\nb\n");
    bench.run("topics --delete --topic x)|(.*").fails("is an invalid regex");
    bench.run("topics --delete --topic ").fails("does not exist");

    let picked = |flag: &str| {
        let topics = bench.run(&format!("topics --describe --topic a.*,b --json {flag}")).json();
        topics.iter().map(|topic| topic["topic"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(picked("--under-min-isr-partitions"), "ab");
    assert_eq!(picked("--at-min-isr-partitions"), "a b");
    assert_eq!(picked("--topics-with-overrides"), "ab");
    assert_eq!(picked("--under-replicated-partitions --unavailable-partitions"), "");
}

#[test]
fn a_refused_deletion_is_a_failure_in_json_too() {
    let bench = Bench::with_records();
    bench.cluster.on(Api::DeleteTopics).fail(ErrorCode::TOPIC_DELETION_DISABLED);
    let row =
        bench.run("topics --delete --topic t --json").fails("deleting topic").json().remove(0);
    assert_eq!(row["deleted"], false);
    assert_eq!(row["error"]["code"], "TOPIC_DELETION_DISABLED");
}
