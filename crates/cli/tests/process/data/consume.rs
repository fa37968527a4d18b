use klamm::Blocking;
use klamm::admin::NewTopic;
use klamm::testing::Api;
use rustix::process::Signal;

use super::{Bench, numbers};

#[test]
fn a_group_resumes_after_the_last_record_that_was_printed() {
    let bench = Bench::start(1);
    bench.run("produce --topic t", numbers(0..10)).ok();
    let first = bench.run("consume --topic t --group g --from-beginning --max-messages 3", "");
    assert_eq!(first.stderr, "Processed a total of 3 messages\n");
    assert_eq!(first.ok(), numbers(0..3));
    assert_eq!(bench.read("t", "--group g"), numbers(3..10));
    assert_eq!(bench.read("t", "--group g"), "");
}

#[test]
fn a_group_that_found_nothing_misses_nothing_later() {
    let bench = Bench::start(1);
    bench.run("produce --topic t", "old").ok();
    assert_eq!(bench.run("consume --topic t --group g --until-end", "").ok(), "");
    bench.run("produce --topic t", "new").ok();
    assert_eq!(bench.run("consume --topic t --group g --until-end", "").ok(), "new\n");
}

#[test]
fn until_end_leaves_out_what_is_written_meanwhile() {
    let bench = Bench::start(1);
    bench.run("produce --topic t", "a\nb").ok();
    // The end is known before the first record is printed, and the rest cannot pass the pipe.
    bench.run("produce --topic t", numbers(0..40_000)).ok();
    let flags = "--command-property fetch.buffer.bytes=100000";
    let args = format!("consume --topic t --group g --from-beginning --until-end {flags}");
    let mut consumer = bench.spawn(&args);
    assert_eq!(consumer.line(), "a");
    bench.run("produce --topic t", "late").ok();
    assert!(consumer.wait().ok() == format!("b\n{}", numbers(0..40_000)));
    assert_eq!(bench.read("t", "--group g"), "late\n");
}

#[test]
fn partitions_offsets_and_patterns_choose_what_is_read() {
    let bench = Bench::start(2);
    bench.create(NewTopic::new("u"));
    let lines = [(0, "a"), (1, "b"), (1, "c")];
    let lines = lines.map(|(at, value)| format!(r#"{{"partition":{at},"value":"{value}"}}"#));
    bench.run("produce --topic t --json --keep-partition", lines.join("\n")).ok();
    bench.run("produce --topic u", "d").ok();
    let read = |flags: &str| {
        let printed = bench.run(&format!("consume {flags}"), "").ok();
        let mut lines: Vec<&str> = printed.lines().collect();
        lines.sort_unstable();
        lines.concat()
    };
    assert_eq!(read("--topic t --partition 1 --offset 1 --until-end"), "c");
    assert_eq!(read("--topic t --partition 1 --offset earliest --until-end"), "bc");
    assert_eq!(read("--topic t --partition 0 --timeout-ms 50"), "");
    assert_eq!(read("--whitelist [tu] --from-beginning --until-end"), "abcd");
}

#[test]
fn it_waits_for_records_shows_each_at_once_and_commits_on_a_signal() {
    let bench = Bench::start(1);
    for (signal, group, next) in [(Signal::INT, "int", 1), (Signal::TERM, "term", 2)] {
        let fetches = bench.cluster.on(Api::Fetch).client_id(group).watch();
        let flags = format!("--group {group} --command-property client.id={group}");
        let mut consumer = bench.spawn(&format!("consume --topic t {flags}"));
        // The first fetch has come back empty, so it has been idle for a while.
        fetches.until_arrived(2).wait();
        bench.run("produce --topic t", group).ok();
        assert_eq!(consumer.line(), group);
        assert_eq!(consumer.signal(signal).ok(), "");
        assert_eq!(bench.committed(group), Some(next));
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_what_was_not_written_is_not_committed() {
    let bench = Bench::start(1);
    bench.run("produce --topic t", numbers(0..50_000)).ok();
    let mut consumer = bench.spawn("consume --topic t --group g --from-beginning");
    (0..5000).for_each(|_| drop(consumer.line()));
    consumer.stdout = None;
    let ended = consumer.wait();
    assert_eq!((ended.code, &*ended.stderr), (Some(0), ""));
    // A block has about 1,100 of these lines, and a pipe holds at most 1 MiB of them.
    let committed = bench.committed("g").unwrap();
    assert!((3000..25_000).contains(&committed), "{committed}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_pipe_is_noticed_while_no_record_comes() {
    let bench = Bench::start(1);
    bench.run("produce --topic t", "a").ok();
    let mut consumer = bench.spawn("consume --topic t --from-beginning");
    assert_eq!(consumer.line(), "a");
    consumer.stdout = None;
    let ended = consumer.wait();
    assert_eq!((ended.code, &*ended.stderr), (Some(0), ""));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure_and_commits_no_record() {
    let bench = Bench::start(1);
    bench.run("produce --topic t", "a\nb").ok();
    let mut command = bench.command("consume --topic t --group g --from-beginning --until-end");
    command.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap());
    super::run(command, b"").fails_with(&["cannot write to standard output"]);
    assert_eq!(bench.read("t", "--group g"), "a\nb\n");
}

#[test]
fn a_record_that_cannot_be_formatted_stops_it_unless_it_may_be_skipped() {
    let bench = Bench::start(1);
    bench.run("produce --topic t", "\0\x01\nodd\n\0\x03").ok();
    let args = "consume --topic t --group g --from-beginning --until-end --value-deserializer \
                ShortDeserializer --formatter-property print.offset=true";
    let printed = bench.run(args, "").fails_with(&["t-0 at offset 1", "3 bytes, and needs 2"]);
    assert_eq!((&*printed, bench.committed("g")), ("Offset:0\t1\n", Some(1)));
    assert_eq!(bench.run(&format!("{args} --skip-message-on-error"), "").ok(), "Offset:2\t3\n");
    assert_eq!(bench.committed("g"), Some(3));
}

#[test]
fn a_rebalance_repeats_no_record() {
    let bench = Bench::start(1);
    let lines = numbers(0..30_000);
    bench.run("produce --topic t", &lines).ok();
    let args = "consume --topic t --group g --from-beginning --until-end \
                --command-property heartbeat.interval.ms=10";
    let mut first = bench.spawn(args);
    let start = first.line() + "\n";
    // The first is held up by its pipe, with records in its block, until the second has asked.
    let joins = bench.cluster.on(Api::JoinGroup).watch();
    let mut second = bench.spawn(args);
    joins.until_arrived(2).wait();
    let (rest, other) = std::thread::scope(|scope| {
        let other = scope.spawn(|| second.wait().ok());
        (first.wait().ok(), other.join().unwrap())
    });
    assert!(start + &rest + &other == lines);
}
