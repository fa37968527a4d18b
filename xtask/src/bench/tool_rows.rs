//! The command-line tools beside Kafka's own, and beside kcat.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::figures::Sample;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use super::{line_rows, load};
use crate::peers;

/// The heap and collector that Kafka's scripts give a tool.
const TOOL_JVM: &[&str] = &["-Xmx256M", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"];

pub(super) fn method() -> String {
    let jvm = TOOL_JVM.join(" ");
    format!(
        "\
- Every tool works on the same Klamm, on loopback, and the sides take turns to go first.
- A time is that of the whole process, from its launch to its end, as a script would see it.
- Klamm is a release build. Kafka's tools run with `{jvm}`.
- Each row starts with a round that is not counted, so that the programs are in the page cache.
"
    )
}

pub(super) const ROWS: &[Row] = &[TOPICS_LIST, line_rows::PRODUCE, line_rows::CONSUME];

const TOPICS_LIST: Row = Row {
    id: "topics-list",
    title: "Time to list topics",
    unit: "ms",
    better: Better::Less,
    rate_unit: None,
    targets: &[(Side::Kafka, 20.0)],
    bound: None,
    method: "`klamm topics --list` beside the Java tool's `--list`, on a broker with a new topic. \
             The round checks that the topic is listed.",
    practice_rounds: 1,
    measure: topics_list,
};

fn topics_list(stage: &mut Stage, side: Side) -> Result<Sample> {
    let mut tool: Command;
    if side == Side::Klamm {
        tool = stage.klamm()?.command();
        tool.arg("topics");
    } else {
        tool = stage.jars()?.java(TOOL_JVM);
        tool.arg("org.apache.kafka.tools.TopicCommand");
    }
    let (_, broker) = stage.clients()?;
    tool.args(["--list", "--bootstrap-server", &broker.address().to_string()]);
    load::with_topic(broker, |topic, _| {
        let launched = Instant::now();
        let listed = peers::run(&mut tool)?;
        let figure = launched.elapsed().as_secs_f64() * 1000.0;
        ensure!(listed.lines().any(|line| line == topic), "{topic} is not in {listed:?}");
        Ok(Sample { figure, rate: None })
    })
}
