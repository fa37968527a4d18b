//! Klamm's commands for topics, groups, configs and offsets print what Kafka's tools print.

use anyhow::{Context, Result};

use super::{Case, case};
use crate::interop::client::Client;
use crate::interop::member::{EAGER, Member, Membership};
use crate::interop::process::{Process, eventually};
use crate::interop::record::Record;
use crate::interop::stage::Stage;
use crate::interop::tools;
use crate::interop::twins::{Order, Twins};

/// The cases that hold on Klamm and on Apache Kafka.
pub(super) fn on_both() -> [Case; 7] {
    [
        case("commands/topics", topics),
        case("commands/configs", configs),
        case("commands/quotas", super::quotas::commands),
        case("commands/offsets", offsets),
        case("commands/groups", groups),
        case("commands/group-members", members),
        case("commands/consumer-protocol", modern),
    ]
}

/// The cases that need what Klamm's broker does not serve.
pub(super) fn on_kafka() -> [Case; 1] {
    [case("commands/more-configs", more_configs)]
}

fn topics(stage: &Stage, name: &str) -> Result<()> {
    let twins = Twins::new(stage, "topics", name);
    let create =
        "--create --topic @_.a --partitions 3 --config segment.ms=70000 --config flush.ms=9";
    twins.change(&[create], "Created topic")?;
    twins.change(&[create], "already exists")?;
    twins.change(&["--create --topic @_.a --if-not-exists"], "WARNING")?;
    twins.change(&["--create --topic @-b --replica-assignment 1,1"], "Created topic")?;
    let refused = [
        "--create --topic @-c --replication-factor 3",
        "--create --topic @?",
        "--delete --topic @-c",
    ];
    twins.change(&refused, "Error while executing topic command")?;
    twins.read(&["--list --topic @-b,@_.a"], Order::Same, "-b\n")?;
    twins.change(&["--alter --topic @-b --partitions 1"], "Error while executing")?;
    twins.change(&["--alter --topic @-b --partitions 4 --replica-assignment 1,1,1,1"], "")?;
    let paged = "--describe --topic @-b --partition-size-limit-per-response 3";
    twins.read(
        &[paged, "--describe --topic @-b --at-min-isr-partitions"],
        Order::Same,
        "tion: 3",
    )?;
    let both = ["--describe --topic #.*", "--describe --topic #.* --topics-with-overrides"];
    twins.read(&both, Order::Any, "segment.ms=70000")?;
    let rest = [
        "--list",
        "--list --exclude-internal",
        "--describe --topic #.* --under-replicated-partitions --unavailable-partitions",
        "--describe --topic #.* --under-min-isr-partitions",
        "--describe --topic @-c --if-exists",
        "--describe --topic-id zMVHtJ3sQyGAZ3bYWmVWPg",
    ];
    twins.read(&rest, Order::Same, "")?;
    twins.change(&["--delete --topic @.*"], "")?;
    twins.read(&["--describe --topic #.*"], Order::Same, "does not exist")
}

fn configs(stage: &Stage, name: &str) -> Result<()> {
    let twins = Twins::new(stage, "configs", name);
    twins.names().iter().try_for_each(|topic| stage.create_topic(topic, 1, &["flush.ms=9"]))?;
    let alter = "--alter --entity-type topics --entity-name @ --delete-config flush.ms \
                 --add-config segment.ms=70000,cleanup.policy=[compact,delete]";
    twins.change(&[alter], "Completed updating config for topic")?;
    twins.change(&["--alter --topic @ --add-config segment.ms=soon"], "")?;
    twins.read(
        &["--describe --topic @", "--describe --all --topic @"],
        Order::Same,
        "compact,d",
    )?;
    twins.read(
        &["--describe --topic @-none", "--describe --broker 77"],
        Order::Same,
        "n't exist",
    )?;
    let brokers = ["--describe --broker-defaults", "--describe --entity-type brokers"];
    twins.read(&brokers, Order::Same, "Default configs for brokers")?;
    twins.read(&["--describe --all --broker 1"], Order::Same, " num.partitions=1 ")?;
    twins.read(&["--describe --entity-type topics"], Order::Any, name)
}

fn more_configs(stage: &Stage, name: &str) -> Result<()> {
    let twins = Twins::new(stage, "configs", name);
    let changes = [
        "--alter --group @ --add-config consumer.session.timeout.ms=50000",
        "--alter --client-metrics @ --add-config interval.ms=50000,metrics=[a.,b.]",
    ];
    twins.change(&changes, "Completed updating config")?;
    let named = ["--describe --group @", "--describe --all --client-metrics @"];
    twins.read(&named, Order::Same, "=50000 ")?;
    let all = ["--describe --entity-type groups", "--describe --entity-type client-metrics"];
    twins.read(&all, Order::Any, "=50000 ")?;
    twins.read(&["--describe --broker-logger 1"], Order::Same, "configs for broker-logger 1")?;
    twins.change(&["--alter --broker-logger 1 --add-config no.such.logger=INFO"], "")
}

/// A topic of 11 partitions, so that their numbers sort otherwise as text, with some records.
fn fill(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, 11, &[])?;
    // Which record is the newest must not depend on when the clock ticks.
    let start = Record::at(0, 0).timestamp;
    let records = [0, 2, 10].into_iter().flat_map(|partition| {
        [0, 10, 20, 50, 30].into_iter().enumerate().map(move |(offset, ms)| Record {
            timestamp: start + ms,
            ..Record::at(partition, offset)
        })
    });
    Client::FranzGo.produce(stage, topic, &Vec::from_iter(records))
}

fn offsets(stage: &Stage, name: &str) -> Result<()> {
    let twins = Twins::new(stage, "offsets", name);
    twins.names().iter().try_for_each(|topic| fill(stage, topic))?;
    let cuts = r#"{"partitions": [{"topic": "@", "partition": 0, "offset": 2},
        {"topic": "@", "partition": 2, "offset": -1}, {"topic": "@", "partition": 10, "offset": 9}]}"#;
    let deleter = Twins::new(stage, "delete-records", name).with_file(cuts);
    deleter.change(&["--offset-json-file FILE"], "low_watermark: 2")?;
    let earliest = ["--topic @ --time -2", "--topic #.* --partitions 0,7 --time earliest-local"];
    twins.read(&earliest, Order::Same, ":0:2\n")?;
    let others = [
        "--topic @",
        "--topic @ --time 1",
        "--topic-partitions @:9-,#-java:0,#.*:1-3,none --exclude-internal-topics",
    ];
    twins.read(&others, Order::Same, ":10:")?;
    twins.read(&["--topic @ --time max-timestamp"], Order::Same, ":10:3\n")?;
    twins.read(&["--topic @ --time -5", "--topic @-none"], Order::Same, "")
}

fn groups(stage: &Stage, name: &str) -> Result<()> {
    fill(stage, name)?;
    let twins = Twins::new(stage, "groups", name).with_file(&format!("{name},0,4\n{name},2,9\n"));
    for how in [
        "--topic # --to-current",
        "--all-topics --to-earliest",
        "--topic #:0,10 --to-offset 3",
        "--topic # --shift-by -1",
        "--topic #:0,1 --to-datetime 2001-01-01T00:00:00.000",
        "--topic #:2 --by-duration P15000D",
        "--from-file FILE",
        "--topic #:1 --to-latest --export",
    ] {
        twins.change(&[&format!("--reset-offsets --group @ --execute {how}")], name)?;
        twins.read(&["--describe --group @"], Order::Same, "LOG-END-OFFSET")?;
    }
    let views = ["--verbose", "--members", "--members --verbose", "--state", "--state --verbose"];
    for view in views {
        twins.read(&[&format!("--describe --group @ {view}")], Order::Same, "GROUP")?;
    }
    let several = [
        "--list",
        "--list --type classic --state empty",
        "--describe --group #-java --group #-ours",
        "--reset-offsets --group @ --group a,\"b --topic #:0 --to-latest --export --dry-run",
    ];
    twins.read(&several, Order::Any, name)?;
    twins.read(&["--validate-regex a.*"], Order::Same, "is valid")?;
    let refused = [
        "--reset-offsets --group @ --topic #:50 --to-latest --execute",
        "--describe --group @-none",
        "--delete-offsets --group @ --topic #:0,77",
        "--delete-offsets --group @-none --topic #:0",
        "--delete --group @-none",
    ];
    twins.change(&refused, "Error: ")?;
    twins.change(&["--delete-offsets --group @ --topic #"], "Successful")?;
    twins.change(&["--delete --group @"], "was successful")
}

const VIEWS: [&str; 4] = [
    "--describe --group # --verbose",
    "--describe --group # --members",
    "--describe --group # --members --verbose",
    "--describe --group # --state --verbose",
];

fn members(stage: &Stage, name: &str) -> Result<()> {
    fill(stage, name)?;
    let how = Membership { topic: name, group: name, assignor: EAGER, is_static: true };
    let mut member = Member::join(stage, Client::FranzGo, how)?;
    stage.await_commits(name, name, &[5])?;
    let twins = Twins::new(stage, "groups", name);
    twins.read(&VIEWS, Order::Same, name)?;
    twins.read(&["--list --state stable"], Order::Any, name)?;
    let refused = [
        "--delete --group #",
        "--delete-offsets --group # --topic #:0",
        "--reset-offsets --group # --all-topics --to-earliest --execute",
    ];
    twins.read(&refused, Order::Same, "Error: ")?;
    member.leave()
}

/// A group of the consumer protocol, which a classic member then joins.
fn modern(stage: &Stage, name: &str) -> Result<()> {
    fill(stage, name)?;
    let mut console = tools::lone(&stage.java, "consumer.ConsoleConsumer");
    console.args(["--bootstrap-server", &stage.address, "--topic", name, "--group", name]);
    console.args(["--from-beginning", "--command-property", "group.protocol=consumer"]);
    let console = Process::spawn("the console consumer", &mut console)?;
    eventually(|| console.stdout().first().map(drop).with_context(|| console.last_words()))?;
    let twins = Twins::new(stage, "groups", name);
    twins.read(&VIEWS, Order::Same, name)?;
    twins.read(&["--list --type consumer"], Order::Same, "Consumer")?;

    let how = Membership { topic: name, group: name, assignor: EAGER, is_static: false };
    let classic = Member::join(stage, Client::Klamm, how)?;
    twins.read(&VIEWS[2..3], Order::Any, "UPGRADED").with_context(|| classic.describe())
}
