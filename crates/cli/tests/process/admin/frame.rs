//! What all the tools share.

use std::net::TcpListener;
use std::process::Command;

use klamm::Blocking;
use klamm::admin::NewTopic;

use super::{Bench, KLAMM, Ran};
use crate::PATIENT;

#[test]
fn a_link_with_the_name_of_a_script_is_that_tool() {
    let bench = Bench::with_records();
    let call = |name: &str, args: &[&str]| {
        let link = bench.folder.path().join(name);
        std::os::unix::fs::symlink(KLAMM, &link).unwrap();
        Ran::of(Command::new(link).args(args).args(PATIENT)).ok()
    };
    let server = bench.cluster.bootstrap_servers();
    let list = ["-list", "--list", "-topic=t", "-bootstrap-server", server];
    assert_eq!(call("kafka-topics.sh", &list), "t\n");
    let starts = ["--broker-list", server, "--topic", "t", "--time", "-2"];
    assert_eq!(call("kafka-get-offsets", &starts), "t:0:0\nt:1:0\n");
    for (name, command) in [
        ("kafka-topics", "topics"),
        ("kafka-consumer-groups.sh", "groups"),
        ("kafka-configs.sh", "configs"),
        ("kafka-delete-records.sh", "delete-records"),
        ("kafka-cluster.sh", "cluster"),
        ("kafka-metadata-quorum.sh", "cluster"),
        ("kafka-reassign-partitions.sh", "reassign"),
        ("kafka-leader-election.sh", "elect"),
        ("kafka-transactions.sh", "transactions"),
        ("kafka-dump-log.sh", "dump-log"),
        ("kafka-console-producer.sh", "produce"),
        ("kafka-console-consumer.sh", "consume"),
        ("kafka-producer-perf-test.sh", "perf produce"),
        ("kafka-consumer-perf-test.sh", "perf consume"),
        ("kafka-e2e-latency.sh", "perf latency"),
    ] {
        let help = call(name, &["--help"]);
        assert!(help.contains(&format!("Usage: klamm {command} ")), "{help}");
        assert!(help.contains("Example"), "{help}");
    }
}

#[test]
fn a_value_that_looks_like_a_flag_is_left_alone() {
    let bench = Bench::start();
    assert_eq!(bench.run("topics -create -topic -list").ok(), "Created topic -list.\n");
}

#[test]
fn a_closed_pipe_is_quiet_and_hides_no_failure() {
    let bench = Bench::with_records();
    let closed = |line: &str| {
        // With its own end shut, it stays closed even while another test's child holds the reader.
        let (writer, _reader) = std::os::unix::net::UnixStream::pair().unwrap();
        writer.shutdown(std::net::Shutdown::Write).unwrap();
        let ran = Ran::of(bench.command(line).stdout(std::os::fd::OwnedFd::from(writer)));
        (ran.code, ran.stderr)
    };
    assert_eq!(closed("topics --describe"), (Some(0), String::new()));
    assert_eq!(closed("groups --delete --group missing"), (Some(1), String::new()));

    // A warning for each partition is more than the output's buffer holds.
    let (admin, wide) = (bench.client.admin(), "w".repeat(249));
    admin.create_topics([NewTopic::new(&wide).partitions(210)]).wait().all().unwrap();
    bench.until(&format!("offsets --topic {wide}"), |ends| ends.lines().count() == 210);
    let reset =
        format!("groups --reset-offsets --group g --topic {wide} --by-duration P1D --execute");
    assert_eq!(closed(&reset), (Some(0), String::new()));
    assert_eq!(admin.list_group_offsets(["g"]).wait().all().unwrap()[0].len(), 210);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let ran = Ran::of(Bench::start().command("topics --list").stdout(full));
    ran.fails("cannot write to standard output");
}

#[test]
fn a_broker_that_never_answers_is_named() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let ran =
        Ran::of(Command::new(KLAMM).args(["topics", "--list", "--bootstrap-server", &address]));
    assert_eq!(ran.fails(&address).stdout, "");
}

#[test]
fn settings_come_from_the_file_and_then_from_the_flags() {
    let bench = Bench::with_records();
    let server = bench.cluster.bootstrap_servers();
    bench.write("c", format!("\u{feff}bootstrap.servers = {server}\r\nclient.id=filed\r\n"));
    let seen = ["filed", "flagged"].map(|id| bench.cluster.on_any().client_id(id).watch());
    let mut list = Command::new(KLAMM);
    list.current_dir(bench.folder.path())
        .args("topics --list --topic t --command-config c".split(' '))
        .args(PATIENT);
    assert_eq!(Ran::of(list.args(["--command-property", "client.id=flagged"])).ok(), "t\n");
    assert!(seen[0].count() == 0 && seen[1].count() > 0);
    bench.run("topics --list --command-config absent").fails("absent");
}

#[test]
fn a_flag_that_cannot_work_is_refused_by_name() {
    let bench = Bench::start();
    for (line, saying) in [
        ("topics --list --zookeeper z", "--zookeeper cannot work"),
        ("topics --list --delete", "cannot be used with"),
        ("topics --alter --topic t", "--partitions"),
        ("topics --alter --topic t --partitions 2 --config a=b", "klamm configs"),
        ("topics --delete --topic t --unavailable-partitions", "--unavailable-partitions"),
        ("topics --delete --topic a --topic b", "--topic"),
        ("groups --delete --group g --dry-run", "--dry-run"),
        ("groups --delete --group g --topic t", "--topic"),
        ("groups --delete --group g --to-earliest", "--to-earliest"),
        ("groups --list --state asleep", "the states are"),
        ("groups --describe", "--group"),
        ("groups --reset-offsets --group g --all-topics", "--to-earliest"),
        ("groups --reset-offsets --group g --to-latest", "--all-topics"),
        ("groups --reset-offsets --group g --topic t --to-latest --shift-by 1", "--shift-by"),
        ("configs --describe --broker 1 --bootstrap-controller c", "--bootstrap-controller"),
        ("configs --describe --broker one", "not a broker's id"),
        ("configs --alter --entity-type topics --add-config a=b", "--entity-name"),
        ("configs --alter --broker= --add-config log.retention.ms=1", "cannot be empty"),
        ("configs --describe --entity-type brokers --entity-name=", "cannot be empty"),
        ("offsets --time -7", "--time"),
    ] {
        assert_eq!(bench.run(line).fails(saying).stdout, "", "{line}");
    }
}

#[test]
fn each_shell_has_completions() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Ran::of(Command::new(KLAMM).args(["completions", shell])).ok();
        assert!(script.contains("reset-offsets"), "{shell}");
    }
}
