use klamm_client::Blocking;
use serde_json::json;

use crate::bench::{Bench, column, eventually};

#[test]
fn a_topic_is_created_and_a_record_sent() {
    let bench = Bench::start();
    let topic =
        json!({ "topic": " t ", "partitions": 2, "settings": [["retention.ms", " 60000"]] });
    bench.call("create-topic", topic.clone()).ok();
    bench.call("create-topic", topic).fails(400, "TOPIC_ALREADY_EXISTS");
    bench.call("create-topic", json!({ "topic": "<b>" })).fails(400, "INVALID_TOPIC");
    eventually(|| bench.cluster.leader("t", 1).wait().is_ok());
    let settings = bench.call("settings", json!({ "topic": "t" })).ok();
    let own =
        json!({ "name": "retention.ms", "value": "60000", "secret": false, "source": "Topic" });
    assert!(settings["rows"].as_array().unwrap().contains(&own), "{settings}");

    let record = |partition: i32, hex: &str| json!({ "topic": "t", "partition": partition, "key": { "hex": hex }, "headers": [["a", "b"]] });
    bench.call("send", record(2, "00")).fails(400, "no partition 2");
    bench.call("send", record(1, "0g")).fails(400, "hex");
    let sent = bench.call("send", record(1, "00 FF")).ok();
    assert_eq!(sent, json!({ "topic": "t", "partition": 1, "offset": "0" }));
    let mut reader = bench.client.consumer_builder().assign([("t", 1)]).unwrap();
    reader.seek(("t", 1), 0).unwrap();
    let read = reader.recv().wait().unwrap().unwrap();
    assert_eq!((&read.key().unwrap()[..], read.value()), (&[0, 255][..], None));
    assert_eq!(read.headers().last("a").unwrap().value(), Some(&b"b"[..]));
}

#[test]
fn a_preview_changes_nothing_and_an_active_group_is_not_reset() {
    let bench = Bench::start();
    bench.prepare_changes();
    let preview = |to| bench.call("preview-reset", json!({ "group": "billing", "to": to }));
    let step = json!({
        "topic": "orders", "partition": 0, "current": "1", "offset": "0", "end": "1",
        "caveat": "There is no offset -4",
    });
    assert_eq!(preview(json!({ "shift": "-5" })).ok()["rows"], json!([step]));
    bench.assert_unchanged();

    let reset =
        || bench.call("reset", json!({ "group": "billing", "offsets": [["orders", 0, "0"]] }));
    reset().ok();
    eventually(|| column(&bench.call("groups", json!({})).ok(), "lag") == json!(["1"]));
    let mut member = bench.client.consumer("billing").subscribe(["orders"]).unwrap();
    assert_eq!(member.recv().wait().unwrap().unwrap().offset(), 0);
    preview(json!("latest")).fails(400, "stop its members");
    reset().fails(400, "stop its members");
    let group = bench.call("group", json!({ "group": "billing" })).ok();
    assert_eq!(group["members"][0]["partitions"], 1);
}

#[test]
fn a_dead_letter_shows_its_cause_and_goes_back_without_it() {
    let bench = Bench::start();
    bench.prepare_changes();
    let at =
        |topic: &str, offset: &str| json!({ "topic": topic, "partition": 0, "offset": offset });
    let letter = bench.call("record", at("orders-dlt", "0")).ok()["letter"].take();
    assert_eq!([&letter["message"], &letter["offset"]], ["no stock", "9223372036854775806"]);
    bench.call("replay", at("orders-dlt", "1")).fails(404, "no record at offset 1");
    bench.call("replay", at("orders", "0")).fails(400, "no original topic");
    let replayed = bench.call("record", bench.call("replay", at("orders-dlt", "0")).ok()).ok();
    assert_eq!(column(&json!({ "rows": replayed["headers"] }), "name"), json!(["own"]));
    assert_eq!(bench.values("orders"), ["first", "dead"]);
}
