//! `cargo xtask bench`: measures Klamm beside its peers, and writes `docs/performance.md`.
//!
//! To add a comparison, add a [`Row`] to its group's `ROWS`. To add a peer, add a [`Side`].

mod broker_rows;
mod chart;
mod client_rows;
mod clients;
mod cluster_rows;
mod figures;
mod line_rows;
mod listener_rows;
mod load;
mod machine;
mod page;
mod rows;
mod stage;
mod stream;
mod streams_rows;
#[cfg(test)]
mod tests;
mod tool_rows;
mod transaction_rows;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::peers::connection;
use figures::{Outcome, Sample, Series};
use rows::{Group, Row};
use stage::{Side, Stage};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Measure only this group of rows, and rewrite only its part of the page.
    #[arg(long)]
    group: Option<Group>,
    /// Measure only this row, and write no docs. May be repeated.
    #[arg(long, value_name = "ROW")]
    #[arg(value_parser = PossibleValuesParser::new(row_ids()))]
    only: Vec<String>,
    /// Measure only this side, and write no docs.
    #[arg(long)]
    side: Option<Side>,
    /// Measure one round, and write no docs.
    #[arg(long)]
    quick: bool,
}

fn row_ids() -> impl Iterator<Item = &'static str> {
    Group::ALL.into_iter().flat_map(Group::rows).map(|row| row.id)
}

impl Options {
    /// The rows of `group` that are to be measured, each with its sides.
    fn select(&self, group: Group) -> Vec<(&'static Row, Vec<Side>)> {
        let rows = group.rows().iter().filter(|row| {
            self.group.is_none_or(|only| only == group)
                && (self.only.is_empty() || self.only.iter().any(|id| id == row.id))
        });
        let is_wanted = |side: &Side| self.side.is_none_or(|only| only == *side);
        let rows = rows.map(|row| (row, row.sides().filter(is_wanted).collect::<Vec<_>>()));
        rows.filter(|(_, sides)| !sides.is_empty()).collect()
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark needs Linux: it reads /proc");
    let mut groups = Vec::from(Group::ALL.map(|group| (group, options.select(group))));
    groups.retain(|(_, rows)| !rows.is_empty());
    ensure!(!groups.is_empty(), "no row matches all these flags");
    // All building and fetching comes first, so that none of it runs beside a measurement.
    let mut wanted = Vec::new();
    for (group, rows) in &groups {
        wanted.extend(rows.iter().flat_map(|(_, sides)| sides).map(|&side| (*group, side)));
    }
    let mut stage = Stage::prepare(&wanted)?;

    for (group, rows) in groups {
        let rounds = if options.quick { 1 } else { group.rounds() };
        let mut outcomes = Vec::new();
        for (row, sides) in rows {
            outcomes.push(compare(row, &sides, rounds, |side| (row.measure)(&mut stage, side))?);
        }
        stage.rest();

        println!("{}", page::table(&outcomes));
        if options.only.is_empty() && options.side.is_none() && !options.quick {
            let docs = crate::root().join("docs");
            page::write(&docs, group, &outcomes, &machine::describe(group)?)?;
            eprintln!("wrote the {}'s part of {}", group.name(), docs.join(page::FILE).display());
        }
    }
    Ok(())
}

/// Runs a row's rounds. The sides take turns to go first, because the page cache favours one place.
fn compare(
    row: &'static Row,
    sides: &[Side],
    rounds: usize,
    mut measure: impl FnMut(Side) -> Result<Sample>,
) -> Result<Outcome> {
    let mut series: Vec<Series> =
        sides.iter().map(|&side| Series { side, samples: Vec::new() }).collect();
    for round in 0..row.practice_rounds + rounds {
        let counts = round >= row.practice_rounds;
        for turn in 0..sides.len() {
            let Series { side, samples } = &mut series[(round + turn) % sides.len()];
            let sample = measure(*side).with_context(|| format!("{} on {side}", row.id))?;
            let note = if counts { "" } else { " (practice)" };
            eprintln!("{}, {side}: {} {}{note}", row.id, figures::number(sample.figure), row.unit);
            samples.extend(counts.then_some(sample));
        }
    }
    Ok(Outcome { row, series })
}
