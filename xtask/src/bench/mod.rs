//! `cargo xtask bench`: measures Klamm beside its peers, and writes `docs/performance.md`.
//!
//! To add a comparison, add a [`Row`] to `rows::ROWS`. To add a peer, add a [`Side`].

mod chart;
mod connection;
mod figures;
mod load;
mod machine;
mod page;
mod rows;
mod stage;
mod stream;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use figures::{Outcome, Sample, Series};
use rows::{ROWS, Row};
use stage::{Side, Stage};

const ROUNDS: usize = 5;

/// Any of these makes a partial run, which prints its table and writes nothing.
#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Measure only this row, and write no docs. May be repeated.
    #[arg(long, value_name = "ROW")]
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.id)))]
    only: Vec<String>,
    /// Measure only this side, and write no docs.
    #[arg(long)]
    side: Option<Side>,
    /// Measure one round, and write no docs.
    #[arg(long)]
    quick: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark needs Linux: it reads /proc");
    let is_wanted =
        |row: &&Row| options.only.is_empty() || options.only.iter().any(|id| id == row.id);
    let rows: Vec<&Row> = ROWS.iter().filter(is_wanted).collect();
    let sides = |row: &Row| -> Vec<Side> {
        row.sides().filter(|side| options.side.is_none_or(|only| only == *side)).collect()
    };
    // All building and fetching comes first, so that none of it runs beside a measurement.
    let mut stage = Stage::prepare(rows.iter().flat_map(|row| sides(row)))?;
    let rounds = if options.quick { 1 } else { ROUNDS };
    let mut outcomes = Vec::new();
    for row in rows {
        outcomes.push(compare(row, &sides(row), rounds, |side| (row.measure)(&mut stage, side))?);
    }
    drop(stage);

    println!("{}", page::table(&outcomes));
    if options.only.is_empty() && options.side.is_none() && !options.quick {
        let docs = crate::root().join("docs");
        page::write(&docs, &outcomes, &machine::describe()?)?;
        eprintln!("wrote {}", docs.join(page::FILE).display());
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
            eprintln!("{}, {side}: {} {}{note}", row.id, figures::number(sample.cost), row.unit);
            samples.extend(counts.then_some(sample));
        }
    }
    Ok(Outcome { row, series })
}
