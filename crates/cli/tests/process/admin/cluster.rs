//! The tools for a cluster, as far as one node shows them. `cargo xtask interop cluster` has more.

use std::process::Command;

use serde_json::json;

use super::{Bench, KLAMM, Ran, utf16};

#[test]
fn a_cluster_is_described_with_the_flags_before_or_after_the_command() {
    let bench = Bench::start();
    let id = bench.run("cluster cluster-id --json").json()[0]["cluster_id"].clone();
    let status = &bench.run("cluster --json describe --status").json()[0];
    assert_eq!((&status["cluster_id"], &status["leader"]), (&id, &json!(1)));
    assert_eq!(bench.run("cluster describe --replication --json").json()[0]["status"], "Leader");
    assert_eq!(bench.run("cluster list-endpoints --json").json()[0]["fenced"], false);

    bench.run("cluster unregister --id 7").fails("BROKER_ID_NOT_REGISTERED");
    bench.run("cluster remove-controller -i 7").fails("node 7 is not a voter");
    bench.run("cluster add-controller").fails("it has no node.id");
    bench.run("cluster describe").fails("--status");
    bench.run("cluster cluster-id -C a:1").fails("--bootstrap-controller cannot work");
}

#[test]
fn recovery_makes_nothing_where_no_node_has_been() {
    let folder = tempfile::tempdir().unwrap();
    let mistyped = folder.path().join("data");
    let mut recover = Command::new(KLAMM);
    Ran::of(recover.args(["cluster", "recover", "--force", "--data-dir"]).arg(&mistyped))
        .fails("no node has been started");
    assert!(!mistyped.exists());
}

#[test]
fn a_generated_plan_can_be_carried_out_however_it_was_saved() {
    let bench = Bench::with_records();
    bench.write("topics.json", utf16("{\"topics\":\n [{\"topic\": \"t\"}]}\n"));
    let generate = "reassign --generate --topics-to-move-json-file topics.json --broker-list";
    bench.write("plan.json", utf16(&bench.run(&format!("{generate} 1 --json")).ok()));
    let started = bench.run("reassign --execute --reassignment-json-file plan.json --throttle 9");
    assert!(started.ok().ends_with("reassignments for t-0,t-1\n"));
    let throttled = |text: &str| text.contains("leader.replication.throttled.replicas=0:1,1:1");
    bench.until("topics --describe --topic t", throttled);

    let verified = bench.run("reassign --verify --reassignment-json-file plan.json --json").json();
    assert_eq!(
        (&verified[0]["status"], &verified[1]["status"]),
        (&json!("completed"), &json!("completed"))
    );
    bench.until("topics --describe --topic t", |text| !text.contains("throttled"));

    bench.run(&format!("{generate} 1,2")).fails("2, which is no running broker");
    bench.run(&format!("{generate} 1 --replication-factor 2")).fails("needs 2 brokers");
}

#[test]
fn a_plan_with_a_mistake_is_refused_whole() {
    let bench = Bench::with_records();
    let good = r#"{"topic": "t", "partition": 0, "replicas": [1]}"#;
    for (bad, cause) in [
        (good, "twice"),
        (r#"{"topic": "t", "partition": 1, "replicas": []}"#, "no replica"),
        (r#"{"topic": "t", "partition": 1, "replicas": [1, 1]}"#, "the same broker twice"),
        (r#"{"topic": "t", "partition": 1, "replicas": [2]}"#, "Unknown broker id 2"),
        (r#"{"topic": "t", "partition": 2, "replicas": [1]}"#, "Unable to find partition: t-2"),
        (r#"{"topic": "t", "partition": 1}"#, "replicas"),
    ] {
        bench.write("plan.json", format!(r#"{{"partitions": [{good}, {bad}]}}"#));
        bench
            .run("reassign --execute --throttle 9 --reassignment-json-file plan.json")
            .fails(cause);
    }
    assert!(!bench.run("topics --describe --topic t").ok().contains("throttled"));
    bench.run("reassign --execute").fails("--reassignment-json-file");
    bench.run("reassign --list --throttle 9").fails("--throttle");
}

#[test]
fn the_last_broker_cannot_be_emptied() {
    let bench = Bench::with_records();
    bench
        .run("reassign --execute --empty-broker 1 --allow-fewer-replicas")
        .fails("no other broker");
    bench.run("reassign --verify --empty-broker 1").fails("replicas, 0 being moved.");
    assert_eq!(
        bench.run("reassign --execute --empty-broker 2").ok(),
        "Broker 2 holds no replicas.\n"
    );
}

#[test]
fn each_election_is_reported_by_itself() {
    let bench = Bench::with_records();
    let partitions = [0, 7].map(|partition| json!({ "topic": "t", "partition": partition }));
    bench.write("some.json", utf16(&json!({ "partitions": partitions }).to_string()));
    let line = "elect --election-type PREFERRED --path-to-json-file some.json --json";
    let results = bench.run(line).fails("1 replica(s) could not be elected").json();
    assert_eq!((&results[0]["elected"], &results[0]["error"]), (&json!(false), &json!(null)));
    assert_eq!(results[1]["error"]["code"], "UNKNOWN_TOPIC_OR_PARTITION");
    bench.run("elect --election-type unclean --topic t").fails("--partition");
}
