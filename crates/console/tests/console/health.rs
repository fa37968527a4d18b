use klamm_client::admin::NewTopic;
use klamm_client::{Blocking, ErrorCode};
use klamm_console::Options;
use klamm_testing::{Api, TestCluster};
use serde_json::{Value, json};

use crate::bench::{Bench, column, eventually};

#[test]
fn a_stopped_broker_shows_in_the_health_and_hides_no_other_topic() {
    let bench = Bench::with(TestCluster::builder().brokers(2), Options::default());
    let topics = [("both", vec![1, 2]), ("one", vec![1]), ("two", vec![2])];
    let topics = topics.map(|(name, brokers)| NewTopic::new(name).assignments([brokers]));
    bench.client.admin().create_topics(topics).wait().all().unwrap();
    let overview = || bench.call("overview", json!({ "sort": "health" })).ok();
    let health = |it: &Value| json!([it["brokers_down"], it["offline"], it["under_replicated"]]);
    eventually(|| {
        let overview = overview();
        overview["topics"] == 3 && health(&overview) == json!([[], 0, 0])
    });

    bench.cluster.stop(2).wait().unwrap();
    eventually(|| {
        let overview = overview();
        health(&overview) == json!([[2], 1, 1])
            && column(&overview, "name") == json!(["two", "both", "one"])
            && column(&overview, "records") == json!([null, "0", "0"])
    });
    let brokers = bench.call("brokers", json!({})).ok();
    assert_eq!(column(&brokers, "leaders"), json!([2, 0]));
    assert!(brokers["rows"][0]["address"].is_string() && brokers["rows"][1]["address"].is_null());
    let replicas = bench.call("replicas", json!({ "broker": 2 })).ok();
    assert_eq!(column(&replicas, "topic"), json!(["both", "two"]));
    let records = bench.call("records", json!({ "topic": "two", "start": "newest" })).ok();
    assert_eq!(records["offline"], 1);
}

#[test]
fn a_group_whose_offsets_cannot_be_read_is_counted_among_a_topics_possible_readers() {
    let bench = Bench::start();
    bench.prepare_changes();
    let readers = || {
        let found = bench.call("groups", json!({ "topic": "orders" })).ok();
        json!([column(&found, "id"), found["unread"]])
    };
    eventually(|| readers() == json!([["billing"], 0]));
    let _rule = bench.cluster.on(Api::OffsetFetch).fail(ErrorCode::UNKNOWN_SERVER_ERROR);
    assert_eq!(readers(), json!([[], 1]));
}
