use klamm_client::Blocking;
use klamm_client::admin::NewTopic;
use klamm_console::Options;
use klamm_testing::TestCluster;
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
