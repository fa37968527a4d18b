//! `docs/performance.md` and its charts.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::results::Results;
use super::rows::{self, Group};
use super::tables::Table;
use super::{chart, limits};

pub(super) const FILE: &str = "performance.md";
const CHARTS: &str = "charts";

const OPENING: &str = "\
<!-- Written by `cargo xtask bench` from performance.json. Do not edit. -->
# Performance

A row's sides are measured in one run, on one machine, and take turns to go first. Each figure is the
median of three rounds (five for the tools), with the least and the most in brackets. Expect the
ratios to carry over to other machines better than the figures.

Where a row has several peers, the table shows the hardest, and its chart shows them all. The limit is
what a bare program reaches in the same run: `1.50 × 2.00 s` means that it took 2 s, and Klamm one and
a half times as long.

Everything runs on loopback, with the system's congestion control. If that is BBR, its timers add to
every side's cost in the rows that move many bytes.

";

const RUNNING: &str = "\
## Running it

It needs Linux, a JDK and Maven, a few minutes for each group, and a machine that is doing nothing
else. The client's rows also need Go, and a C compiler and `make` to build the other Rust clients once.

```sh
cargo xtask bench                 # everything
cargo xtask bench --group client  # one group; the other figures stay
cargo xtask bench --only fetch    # one row; the other figures stay
cargo xtask bench --quick         # one round of each row; writes nothing
cargo xtask bench --side klamm    # without the peers; writes nothing
cargo xtask bench --page          # measures nothing, and writes this page again
cargo xtask soak --minutes 30     # under ten minutes it writes nothing
```

Each row goes into [performance.json](performance.json) as soon as it is measured, as its median, least
and most. A row that fails keeps its old figures, and the run goes on to the next.
";

/// Changes the stored figures, and writes the page from them.
pub(super) fn update(docs: &Path, change: impl FnOnce(&mut Results)) -> Result<()> {
    let mut results = Results::read(docs)?;
    change(&mut results);
    results.write(docs)?;
    write(docs, &results)
}

pub(super) fn write(docs: &Path, results: &Results) -> Result<()> {
    let (outcomes, charts) = (results.outcomes(), docs.join(CHARTS));
    std::fs::create_dir_all(&charts)?;
    let mut page = OPENING.to_owned();
    let headings = [
        (Table::Summary, ""),
        (Table::Others, "## More comparisons\n\n"),
        (Table::Growth, "## How cost grows\n\n"),
    ];
    for (table, heading) in headings {
        page.extend(table.text(&outcomes).map(|text| format!("{heading}{text}\n")));
    }
    if let Some((_, soak)) = &results.soak {
        std::fs::write(charts.join("soak.svg"), soak.chart())?;
        let (table, method) = (soak.table(), soak.method());
        page += &format!("## The soak\n\n{table}\n![The soak]({CHARTS}/soak.svg)\n\n{method}\n");
    }
    page += &machines(results);

    page += "## Charts and methods\n\nA line across a bar runs from the least to the most.\n\n";
    for group in Group::ALL {
        let own = Vec::from_iter(group.rows().iter().filter_map(|row| results.rows.get(row.id)));
        if own.is_empty() {
            continue;
        }
        page += &format!("### {}\n\n{}\n", group.heading(), group.method());
        for (_, outcome) in own {
            let (id, title, method) = (outcome.row.id, outcome.row.title, outcome.row.method);
            let limit = limits::of(outcome.row).map(|it| format!(" The limit is {}.", it.work));
            if group == Group::Growth {
                page.extend(limit.map(|limit| format!("`{id}`:{limit}\n\n")));
                continue;
            }
            std::fs::write(charts.join(format!("{id}.svg")), chart::draw(outcome))?;
            let limit = limit.unwrap_or_default();
            page += &format!("![{title}]({CHARTS}/{id}.svg)\n\n`{id}`: {method}{limit}\n\n");
        }
    }
    Ok(std::fs::write(docs.join(FILE), page + RUNNING)?)
}

/// Each part of the machine stands once, or with its runs where they differ.
fn machines(results: &Results) -> String {
    let mut text = "## The machine\n\n| Part | Value |\n|---|---|\n".to_owned();
    let runs = Vec::from_iter((1..).zip(&results.machines));
    let parts = || runs.iter().flat_map(|(run, (_, parts))| parts.iter().map(move |it| (run, it)));
    let mut seen = BTreeSet::new();
    for (_, part @ (name, value)) in parts().filter(|(_, part)| seen.insert(*part)) {
        let differs = parts().any(|(_, other)| other.0 == *name && other.1 != *value);
        let own = parts().filter(|(_, other)| *other == part).map(|(run, _)| run.to_string());
        let note = if differs {
            format!(" (run {})", Vec::from_iter(own).join(", "))
        } else {
            String::new()
        };
        text += &format!("| {name} | {value}{note} |\n");
    }
    text +=
        "\nThe figures come from these runs. What stands on one line was measured together.\n\n";
    for (number, (id, _)) in &runs {
        text += &format!("{number}. {}\n", contents(results, **id).join(", "));
    }
    let missing = rows::all().filter(|(_, row)| !results.rows.contains_key(row.id));
    let missing = Vec::from_iter(missing.map(|(_, row)| format!("`{}`", row.id)));
    if !missing.is_empty() {
        text += &format!("\nNot measured: {}.\n", missing.join(", "));
    }
    text + "\n"
}

/// The whole groups and the single rows whose figures come from a run.
fn contents(results: &Results, run: u64) -> Vec<String> {
    let mut names = Vec::new();
    for group in Group::ALL {
        let ids = group.rows().iter().map(|row| row.id);
        let own =
            Vec::from_iter(ids.filter(|id| results.rows.get(id).is_some_and(|it| it.0 == run)));
        if own.len() == group.rows().len() {
            names.push(format!("group `{}`", group.name()));
        } else {
            names.extend(own.iter().map(|id| format!("`{id}`")));
        }
    }
    names.extend(results.soak.iter().filter(|(of, _)| *of == run).map(|_| "the soak".to_owned()));
    names
}
