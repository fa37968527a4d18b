use bytes::Bytes;
use klamm_client::Blocking;
use klamm_client::producer::Record;
use serde_json::{Value, json};

use crate::bench::{Bench, values};

/// The numbers on every page from `start` on, and the most records that one page searched.
fn walk(bench: &Bench, start: Value, filter: &str) -> (Vec<usize>, u64) {
    let onward = if start == "newest" { "before" } else { "after" };
    let (mut start, mut all, mut most) = (start, Vec::new(), 0);
    loop {
        let question = json!({ "topic": "t", "start": start, "filter": filter });
        let page = bench.call("records", question).ok();
        let numbers =
            values(&page).into_iter().map(|it| it.split('-').next()?.parse::<usize>().ok());
        all.extend(numbers.map(Option::unwrap));
        most = most.max(page["scanned"].as_u64().unwrap());
        if page["more"] == false {
            return (all, most);
        }
        start = json!({ onward: page["cursor"] });
    }
}

/// A scan that runs out of time may merge partitions in another order, so each is compared alone.
#[track_caller]
fn assert_same(found: Vec<usize>, expected: impl Iterator<Item = usize>) {
    let [mut found, mut expected] = [found, expected.collect()];
    found.sort_by_key(|n| n % 3);
    expected.sort_by_key(|n| n % 3);
    assert_eq!(found, expected);
}

#[test]
fn pages_hold_each_record_once_in_either_direction() {
    let bench = Bench::start();
    bench.fill("t", 3, (0..400).map(|n| format!("{n}-{}", if n % 7 == 0 { "Rare" } else { "" })));
    assert_same(walk(&bench, json!("oldest"), "").0, 0..400);
    assert_same(walk(&bench, json!("newest"), "").0, (0..400).rev());
    assert_same(walk(&bench, json!("oldest"), "rARE").0, (0..400).step_by(7));
    assert_same(walk(&bench, json!("newest"), "rare").0, (0..400).step_by(7).rev());
    assert_same(walk(&bench, json!({ "time": "331" }), "").0, 331..400);
    assert_same(walk(&bench, json!({ "offset": "120" }), "").0, 360..400);
    assert_same(walk(&bench, json!({ "time": "400" }), "").0, std::iter::empty());

    let since = json!({ "since": { "0": "133", "1": "132", "2": "132" } });
    let page = bench.call("records", json!({ "topic": "t", "start": since })).ok();
    assert_eq!(values(&page), ["399-Rare", "398-", "397-"]);
    assert_eq!(page["ends"], json!({ "0": "134", "1": "133", "2": "133" }));
}

#[test]
fn a_search_stops_at_its_budget_and_the_next_page_goes_on() {
    let bench = Bench::start();
    bench.fill("t", 1, (0..110_000).map(|n| format!("{n}-{}", if n == 3 { "needle" } else { "" })));
    let (found, most) = walk(&bench, json!("newest"), "needle");
    assert_eq!(found, [3]);
    assert!(most < 105_000, "{most}");
}

#[test]
fn aborted_records_and_markers_are_passed_over() {
    let bench = Bench::start();
    bench.create("t", 1);
    let producer = bench.client.producer::<String, String>().transactional("tx");
    let producer = producer.wait().unwrap();
    for n in 0..4 {
        let transaction = producer.begin().wait().unwrap();
        transaction.send(Record::to("t").value(&format!("{n}-"))).wait().unwrap();
        if n % 2 == 0 {
            transaction.commit().wait().unwrap();
        } else {
            transaction.abort().wait().unwrap();
        }
    }
    assert_eq!(walk(&bench, json!("newest"), "").0, [2, 0]);
    let aborted = json!({ "topic": "t", "partition": 0, "offset": "2" });
    bench.call("record", aborted).fails(404, "no record at offset 2");
}

#[test]
fn a_large_record_is_cut_and_binary_is_hex() {
    let cluster = klamm_testing::TestCluster::builder().set("message.max.bytes", 4 << 20);
    let bench = Bench::with(cluster, Default::default());
    bench.create("t", 1);
    let producer = bench.client.producer::<Bytes, Bytes>().max_request_size(4 << 20);
    let (key, value) = (vec![0xff, 0], vec![b'x'; 2 << 20]);
    let record = Record::to("t").key(&key).value(&value);
    producer.build().unwrap().send(record).wait().unwrap();
    assert_eq!(bench.values("t"), ["x".repeat(300)]);
    let whole = bench.call("record", json!({ "topic": "t", "partition": 0, "offset": "0" })).ok();
    assert_eq!(whole["key"], json!({ "hex": "ff00", "size": 2, "cut": false }));
    assert!(whole["value"] == json!({ "text": "x".repeat(1 << 20), "size": 2 << 20, "cut": true }));
}
