use serde_json::json;

use super::{Bench, utf16};

#[test]
fn a_topics_configs_are_added_and_deleted() {
    let bench = Bench::with_records();
    let add = "configs --alter --entity-type topics --entity-name t --delete-config retention.ms \
               --add-config cleanup.policy=[compact,delete],segment.ms=70000";
    assert_eq!(bench.run(add).ok(), "Completed updating config for topic t.\n");
    let expected = "Dynamic configs for topic t are:\n  cleanup.policy=compact,delete \
        sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, \
        DEFAULT_CONFIG:log.cleanup.policy=delete}\n  segment.ms=70000 sensitive=false \
        synonyms={DYNAMIC_TOPIC_CONFIG:segment.ms=70000}\n";
    bench.until("configs --describe --topic t", |text| text == expected);

    bench.write("f", utf16("# a comment\nsegment.ms = 80000 \n"));
    let changed = bench.run("configs --alter --topic t --add-config-file f --json").json();
    assert_eq!(changed[0]["set"], json!(["segment.ms"]));
    let all = bench.until("configs --describe --topic t --all --json", |t| t.contains("\"80000\""));
    assert_eq!(all.json()[0]["configs"]["retention.ms"]["source"], "DEFAULT_CONFIG");
}

#[test]
fn the_brokers_default_is_an_entity() {
    let bench = Bench::start();
    let done = bench.run("configs --alter --broker-defaults --add-config log.retention.ms=5000");
    assert_eq!(done.ok(), "Completed updating default config for brokers in the cluster.\n");
    let start = "Dynamic configs for broker 1 are:\n\
                 Default configs for brokers in the cluster are:\n  log.retention.ms=5000 ";
    bench.until("configs --describe --entity-type brokers", |text| text.starts_with(start));
    assert_eq!(bench.run("configs --describe --broker 7 --json").json()[0]["exists"], false);
}

#[test]
fn a_faulty_change_is_refused_without_showing_its_values() {
    let bench = Bench::with_records();
    for (args, saying) in [
        ("--add-config a=hunter2,b", "KEY=[VALUE,VALUE]"),
        ("--add-config a=[hunter2", "not closed"),
        ("--add-config a=hunter2 --delete-config a", "both added and deleted"),
        ("--add-config a=hunter2", "INVALID_CONFIG"),
        ("--add-config-file absent", "absent"),
        ("--json", "--add-config"),
    ] {
        let ran = bench.run(&format!("configs --alter --topic t {args}")).fails(saying);
        assert!(!ran.stderr.contains("hunter2") && ran.stdout.is_empty(), "{ran:?}");
    }
}

#[test]
fn a_users_password_is_set_from_a_file_and_never_repeated() {
    let bench = Bench::start();
    let file = "\u{feff}SCRAM-SHA-256=iterations=5000,password=hunter2,]\r\n";
    std::fs::write(bench.folder.path().join("ann"), file).unwrap();
    bench.run("configs --alter --user ann --add-config-file ann").ok();
    let line =
        "SCRAM credential configs for user-principal 'ann' are SCRAM-SHA-256=iterations=5000\n";
    bench.until("configs --describe --entity-type users", |said| said == line);
    assert_eq!(bench.run("configs --describe --user bob").ok(), "");
    for (flags, words) in [
        ("--user ann --add-config SCRAM-SHA-256=[hunter2]", "takes [password="),
        ("--user ann --add-config SCRAM-SHA-256=password=a,hunter2=b", "only SCRAM-SHA-256"),
        (
            "--user ann --add-config SCRAM-SHA-256=[password=hunter2,iterations=1]",
            "must come before",
        ),
        ("--user-defaults --add-config SCRAM-SHA-256=[password=hunter2]", "must be named"),
        ("--user ann --delete-config SCRAM-SHA-512", "RESOURCE_NOT_FOUND"),
    ] {
        let ran = bench.run(&format!("configs --alter {flags}")).fails(words);
        assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
    }
}
