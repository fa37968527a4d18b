//! `docs/performance.md`, and the table that every run prints.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;

use super::chart;
use super::figures::{Outcome, Series, number};
use super::rows::{Better, Group};
use super::stage::Side;

pub(super) const FILE: &str = "performance.md";
const CHARTS: &str = "charts";

const OPENING: &str = "\
<!-- Written by `cargo xtask bench`. Do not edit. -->
# Performance

Each figure is the median of its rounds, with the least and the most in brackets, and as a line in
the charts. Expect the ratios to carry over to other machines better than the figures.

";

const CLOSING: &str = "\
## Running it

It needs Linux, a JDK and Maven, a few minutes for each group, and a machine that is doing nothing
else. The client's rows also need Go, and a C compiler and `make` to build librdkafka once.

```sh
cargo xtask bench                 # everything; rewrites this page and its charts
cargo xtask bench --group client  # or broker, cluster, listener, streams, tools; rewrites that part alone
cargo xtask bench --only fetch    # one row
cargo xtask bench --quick         # one round of each row
cargo xtask bench --side klamm    # without the peers
```

A run with any of the last three flags prints its table and writes nothing.
";

/// One line for each row and peer, and for each bound.
pub(super) fn table(outcomes: &[Outcome]) -> String {
    let mut table = "| Measure | Klamm | Peer | Peer's figure | Klamm ÷ peer | Target | Result |\n\
                     |---|---|---|---|---|---|---|\n"
        .to_owned();
    for outcome in outcomes {
        let (row, ours) = (outcome.row, outcome.of(Side::Klamm));
        let cell = |series: Option<&Series>| {
            let Some(series) = series else { return "not run".to_owned() };
            let rate = series.rate().zip(row.rate_unit);
            let rate = rate.map(|(rate, unit)| format!(" at {}", rate.text(unit)));
            series.figure().text(row.unit) + &rate.unwrap_or_default()
        };
        let start = format!("| {} | {}", row.title, cell(ours));
        for &(peer, target) in row.targets {
            let theirs = outcome.of(peer);
            let ratio = ours.zip(theirs).map(|(a, b)| a.figure().median / b.figure().median);
            let (theirs, verdict) = (cell(theirs), verdict(row.better, ratio, target));
            table += &format!("{start} | {peer} | {theirs} | {verdict} |\n");
        }
        if let (Some((name, bound)), Some(ours)) = (row.bound, ours) {
            let is_met = match row.better {
                Better::Less => ours.figure().most <= bound,
                Better::More => ours.figure().least >= bound,
            };
            let result = if is_met { "met" } else { "missed" };
            table += &format!("{start} | – | – | – | {bound} {}: {name} | {result} |\n", row.unit);
        }
    }
    table
}

/// The last three cells of a line, given Klamm's figure divided by the peer's.
fn verdict(better: Better, ratio: Option<f64>, target: f64) -> String {
    let over = if better == Better::Less { "1/" } else { "" };
    let Some(ratio) = ratio else { return format!("– | {over}{target} | –") };
    let gain = if better == Better::Less { 1.0 / ratio } else { ratio };
    if gain < 1.0 {
        return format!("{} | {over}{target} | missed: the peer wins", number(ratio));
    }
    let result = if gain >= target { "met" } else { "missed" };
    format!("{over}{} | {over}{target} | {result}", number(gain))
}

/// Writes one group's part of the page, and its charts, into `docs`. Other parts stay as they are.
pub(super) fn write(
    docs: &Path,
    group: Group,
    outcomes: &[Outcome],
    machine: &[(&str, String)],
) -> Result<()> {
    std::fs::create_dir_all(docs.join(CHARTS))?;
    for outcome in outcomes {
        std::fs::write(docs.join(chart_path(outcome)), chart::draw(outcome))?;
    }
    let old = match std::fs::read_to_string(docs.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        old => old?,
    };
    let new = part(group, outcomes, machine);
    let mut page = OPENING.to_owned();
    for each in Group::ALL {
        let [begin, end] = ["begin", "end"].map(|edge| format!("<!-- {edge} {} -->", each.name()));
        let kept = || Some(old.split_once(&begin)?.1.split_once(&end)?.0);
        if let Some(text) = if each == group { Some(new.as_str()) } else { kept() } {
            page += &format!("{begin}{text}{end}\n\n");
        }
    }
    Ok(std::fs::write(docs.join(FILE), page + CLOSING)?)
}

fn chart_path(outcome: &Outcome) -> String {
    format!("{CHARTS}/{}.svg", outcome.row.id)
}

fn part(group: Group, outcomes: &[Outcome], machine: &[(&str, String)]) -> String {
    let (name, rounds, table) = (group.name(), group.rounds(), table(outcomes));
    let mut sections = String::new();
    for outcome in outcomes {
        let (id, title, method) = (outcome.row.id, outcome.row.title, outcome.row.method);
        let chart = chart_path(outcome);
        sections +=
            &format!("### {title}\n\n![{title}]({chart})\n\n{method} Row name: `{id}`.\n\n");
    }
    let (method, is) = (group.method(), if name.ends_with('s') { "are" } else { "is" });
    let machine: String = machine.iter().map(|(k, v)| format!("| {k} | {v} |\n")).collect();
    format!(
        "
## The {name}

These figures come from one run of `cargo xtask bench --group {name}`, with {rounds} rounds.

{table}
{sections}\
### How the {name} {is} measured

{method}
| Machine | This run |
|---|---|
{machine}
"
    )
}
