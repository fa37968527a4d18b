//! `klamm offsets` and `klamm delete-records`.

use serde_json::json;

use super::{Bench, utf16};

#[test]
fn offsets_are_found_by_rule_and_by_time() {
    let bench = Bench::with_records();
    for (args, expected) in [
        ("--topic t", "t:0:5\nt:1:5\n"),
        ("--topic t --partitions 1,7 --time earliest", "t:1:0\n"),
        ("--topic-partitions t:0 --time 2500", "t:0:2\n"),
        ("--topic-partitions t:-1 --time max-timestamp", "t:0:4\n"),
        ("--topic-partitions other,:1- --exclude-internal-topics --time -4", "t:1:0\n"),
        ("--topic t --time 5001", ""),
    ] {
        assert_eq!(bench.run(&format!("offsets {args}")).ok(), expected, "{args}");
    }
    let found = bench.run("offsets --topic-partitions t:1 --time 2500 --json").json();
    assert_eq!(found, [json!({ "topic": "t", "partition": 1, "offset": 2, "timestamp": 3000 })]);
    bench.run("offsets --topic other").fails("Could not match");
    bench.run("offsets --topic-partitions t:x").fails("Invalid rule specification: t:x");
}

fn file(cuts: &[(i32, i64)]) -> String {
    let cuts = cuts.iter().map(|(p, o)| json!({ "topic": "t", "partition": p, "offset": o }));
    format!("{:#}\n", json!({ "version": 1, "partitions": Vec::from_iter(cuts) }))
}

#[test]
fn records_are_deleted_and_each_failure_is_told() {
    let bench = Bench::with_records();
    bench.write("f", utf16(&file(&[(0, 2), (1, 99)])));
    let ran = bench.run("delete-records --offset-json-file f").fails("t-1\terror: ");
    assert!(ran.stdout.contains("partition: t-0\tlow_watermark: 2\n"), "{ran:?}");
    bench.write("f", file(&[(1, -1)]));
    assert_eq!(
        bench.run("delete-records --offset-json-file f --json").json()[0]["low_watermark"],
        5
    );
    assert_eq!(bench.run("offsets --topic t --time -2").ok(), "t:0:2\nt:1:5\n");
}

#[test]
fn a_faulty_file_deletes_nothing() {
    let bench = Bench::with_records();
    for (text, saying) in [
        (file(&[(0, 2), (0, 3)]), "t-0 twice"),
        (file(&[(0, 2), (1, -2)]), "the least is -1"),
        (file(&[(0, 2)]).replace("\"version\": 1", "\"version\": 2"), "version 2"),
        (file(&[(0, 2)]).replace("offset", "ofset"), "missing field `offset`"),
        (file(&[(0, 2)]) + "]", "line"),
    ] {
        bench.write("f", text);
        bench.run("delete-records --offset-json-file f").fails(saying);
    }
    assert_eq!(bench.run("offsets --topic t --time -2").ok(), "t:0:0\nt:1:0\n");
}
