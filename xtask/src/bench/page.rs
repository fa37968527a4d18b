//! `docs/performance.md`, and the table that every run prints.

use std::path::Path;

use anyhow::Result;

use super::figures::{Outcome, Series, number};
use super::load::{CONNECTIONS, IN_FLIGHT};
use super::stage::{KAFKA_JVM, Side};
use super::{ROUNDS, chart};

pub(super) const FILE: &str = "performance.md";
const CHARTS: &str = "charts";

/// One line for each row and peer.
pub(super) fn table(outcomes: &[Outcome]) -> String {
    let mut table = "| Measure | Klamm | Peer | Peer's figure | Klamm ÷ peer | Target | Result |\n\
                     |---|---|---|---|---|---|---|\n"
        .to_owned();
    for outcome in outcomes {
        let row = outcome.row;
        let cell = |series: Option<&Series>| {
            let Some(series) = series else { return "not run".to_owned() };
            let rate = series.rate().zip(row.rate_unit);
            let rate = rate.map(|(rate, unit)| format!(" at {}", rate.text(unit)));
            series.cost().text(row.unit) + &rate.unwrap_or_default()
        };
        for &(peer, target) in row.targets {
            let (ours, theirs) = (outcome.of(Side::Klamm), outcome.of(peer));
            let gain = ours.zip(theirs).map(|(a, b)| b.cost().median / a.cost().median);
            let (ratio, result) = match gain {
                None => ("–".to_owned(), "–"),
                Some(gain) if gain < 1.0 => (number(1.0 / gain), "missed: the peer wins"),
                Some(gain) => {
                    (format!("1/{}", number(gain)), if gain >= target { "met" } else { "missed" })
                }
            };
            let (title, ours, theirs) = (row.title, cell(ours), cell(theirs));
            table += &format!(
                "| {title} | {ours} | {peer} | {theirs} | {ratio} | 1/{target} | {result} |\n"
            );
        }
    }
    table
}

/// Writes the page and its charts into `docs`.
pub(super) fn write(docs: &Path, outcomes: &[Outcome], machine: &[(&str, String)]) -> Result<()> {
    std::fs::create_dir_all(docs.join(CHARTS))?;
    let (table, jvm) = (table(outcomes), KAFKA_JVM.join(" "));
    let mut sections = String::new();
    for outcome in outcomes {
        let (id, title, method) = (outcome.row.id, outcome.row.title, outcome.row.method);
        let chart = format!("{CHARTS}/{id}.svg");
        std::fs::write(docs.join(&chart), chart::draw(outcome))?;
        sections += &format!("## {title}\n\n![{title}]({chart})\n\n{method} Row name: `{id}`.\n\n");
    }
    let machine: String = machine.iter().map(|(k, v)| format!("| {k} | {v} |\n")).collect();
    let page = format!(
        "\
<!-- Written by `cargo xtask bench`. Do not edit. -->
# Performance

All figures come from one run of `cargo xtask bench` on the [machine below](#machine). Each is the
median of {ROUNDS} rounds, with the least and the most in brackets, and as a line in the charts. Less is
better. Expect the ratios to carry over to other machines better than the figures.

{table}
{sections}\
## Method

- Each side is one node on loopback, and the sides take turns to go first.
- Klamm is a release build with its default settings. Kafka is broker and controller in one process,
  logs only warnings, and runs with `{jvm}`.
  For the CPU rows it is told to remove deleted files promptly. Neither syncs records to disk.
- CPU is the broker process's own time, user and system, over all its threads. What the kernel does
  in its own threads, such as writing pages back, is not counted for either. A GB is 10⁹ bytes of batches.
- The load is ready-made requests, replayed over plain sockets, so that no client library is measured.
  It shares the cores with the broker, so a rate is what the two reach together.
- The CPU rows use {CONNECTIONS} connections, each with a partition of its own and {IN_FLIGHT} produce requests in
  flight. Producers are idempotent and use `acks=all`. A record is a 100-byte value without a key, and
  nothing is compressed.
- Before the CPU rows each broker serves over 300,000 produce and fetch requests, so that the JVM has
  compiled its code. Each of those rows then starts with a round that is not counted.
- Every round checks each acknowledgement, reads every record back and compares it with what was
  sent. Its data is deleted before the next round starts.

## Machine

| Part | This run |
|---|---|
{machine}
## Running it

It needs Linux, a JDK and Maven, a few minutes, and a machine that is doing nothing else.

```sh
cargo xtask bench                 # everything; rewrites this page and its charts
cargo xtask bench --only fetch    # one row
cargo xtask bench --quick         # one round of each row
cargo xtask bench --side klamm    # without the peers
```

A run with any of these flags prints its table and writes nothing.
"
    );
    Ok(std::fs::write(docs.join(FILE), page)?)
}
