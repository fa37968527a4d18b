use klamm::config::OffsetReset;
use klamm::testing::Api;
use klamm::{Blocking, ErrorCode};
use serde_json::json;

use super::{Bench, utf16};

impl Bench {
    fn commit(&self, group: &str, offsets: [i64; 2]) {
        let offsets = [("t", 0), ("t", 1)].into_iter().zip(offsets);
        self.client.admin().alter_group_offsets(group, offsets).wait().all().unwrap();
    }

    fn committed(&self, group: &str) -> Vec<i64> {
        let offsets = self.client.admin().list_group_offsets([group]).wait().all().unwrap();
        offsets[0].values().map(|offset| offset.offset()).collect()
    }
}

#[test]
fn offsets_are_reset_in_every_way_and_only_with_execute() {
    let bench = Bench::with_records();
    bench.write("f", utf16("t,0,4\nt,1,99\n"));
    for (how, expected) in [
        ("--all-topics --to-earliest", [0, 0]),
        ("--topic t --to-latest", [5, 5]),
        ("--topic t --to-current", [1, 3]),
        ("--topic t:1 --to-offset 2", [1, 2]),
        ("--topic t:0 --topic t:1 --to-offset -9", [0, 0]),
        ("--topic t --shift-by -2", [0, 1]),
        ("--topic t --shift-by 9223372036854775807", [5, 5]),
        ("--topic t --to-datetime 1970-01-01T01:00:02.500+01:00", [2, 2]),
        ("--topic t --by-duration P365000D", [0, 0]),
        ("--topic t --by-duration PT1H", [5, 5]),
        ("--from-file f", [4, 5]),
    ] {
        bench.commit("g", [1, 3]);
        let reset = format!("groups --reset-offsets --group g {how}");
        let planned = bench.run(&reset).ok();
        assert_eq!(bench.committed("g"), [1, 3], "{how}");
        assert_eq!(bench.run(&format!("{reset} --execute")).ok(), planned, "{how}");
        assert_eq!(bench.committed("g"), expected, "{how}");
    }
}

#[test]
fn an_export_restores_every_group() {
    let bench = Bench::with_records();
    bench.commit("g", [1, 2]);
    bench.commit("a, \"b\"", [3, 4]);
    let reset = |how: &str| bench.run(&format!("groups --reset-offsets --all-groups {how}")).ok();
    bench.write("f", reset("--all-topics --to-current --export"));
    // The warnings about the time stay out of the CSV.
    let ends = reset("--all-topics --by-duration PT1S --export --execute");
    assert!(
        ends.starts_with("\"a, \"\"b\"\"\",t,0,5\n") && ends.ends_with("g,t,1,5\n\n"),
        "{ends}"
    );
    reset("--from-file f --execute");
    assert_eq!([bench.committed("g"), bench.committed("a, \"b\"")], [[1, 2], [3, 4]]);
}

#[test]
fn a_reset_that_cannot_be_planned_or_committed_fails_and_claims_nothing() {
    let bench = Bench::with_records();
    bench.commit("g", [1, 3]);
    let reset = |how: &str| bench.run(&format!("groups --reset-offsets --group g --execute {how}"));
    reset("--topic t:0,9 --to-latest").fails("The partitions \"t-9\" do not exist");
    reset("--topic t --topic other --to-latest").fails("(topic \"other\")");
    reset("--group new --topic t --shift-by 1").fails("no current committed offset");
    bench.cluster.on(Api::OffsetCommit).fail(ErrorCode::GROUP_AUTHORIZATION_FAILED);
    assert_eq!(reset("--topic t --to-latest --json").fails("GroupAuthorization").stdout, "");
    assert_eq!(bench.committed("g"), [1, 3]);
}

#[test]
fn a_group_with_a_member_is_described_and_left_alone() {
    let bench = Bench::with_records();
    bench.commit("g", [1, 3]);
    let member = bench.client.consumer("g").auto_offset_reset(OffsetReset::Earliest);
    let mut member = member.set("enable.auto.commit", false).subscribe(["t"]).unwrap();
    member.recv().wait().unwrap();

    let view = |view: &str| bench.run(&format!("groups --describe --group g --json {view}")).json();
    let members = view("--members");
    assert_eq!(members[0]["current_assignment"][1], json!({ "topic": "t", "partition": 1 }));
    let row = view("--offsets").remove(1);
    assert_eq!((&row["lag"], &row["consumer_id"]), (&json!(2), &members[0]["consumer_id"]));
    assert_eq!(view("--state")[0]["state"], "Stable");
    assert!(bench.run("groups --list --state stable").ok().contains("\ng "));
    assert_eq!(bench.run("groups --list --state empty --json").ok(), "");

    bench.run("groups --delete --group g").fails("GroupNotEmptyException");
    bench.run("groups --delete-offsets --group g --topic t").fails("GroupSubscribedToTopic");
    bench
        .run("groups --reset-offsets --group g --topic t --to-latest --execute")
        .fails("is Stable");
    assert_eq!(bench.committed("g"), [1, 3]);
}

#[test]
fn lag_is_shown_and_offsets_and_groups_are_deleted() {
    let bench = Bench::with_records();
    bench.commit("g", [1, 3]);
    assert_eq!(bench.run("groups --delete-offsets --group g --topic t:1 --json").json().len(), 1);
    let ran = bench.run("groups --describe --all-groups");
    assert_eq!(ran.stderr, "\nConsumer group 'g' has no active members.\n");
    let table = "
GROUP           TOPIC           PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG             CONSUMER-ID     HOST            CLIENT-ID
g               t               0          1               5               4               -               -               -
";
    assert_eq!(ran.ok(), table);
    bench.run("groups --delete --group g --group other").fails("deleted successfully: 'g'");
    bench.run("groups --describe --group g").fails("GroupIdNotFoundException");
}

#[test]
fn a_groups_id_cannot_forge_a_line() {
    let bench = Bench::with_records();
    bench.commit("a\nb\u{1b}", [0, 0]);
    assert_eq!(bench.run("groups --list").ok(), "a\\nb\\u{1b}\n");
    assert_eq!(bench.run("groups --list --json").json()[0]["group"], "a\nb\u{1b}");
}
