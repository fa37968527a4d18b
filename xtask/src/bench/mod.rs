//! `cargo xtask bench`: measures Klamm beside its peers, and writes `docs/performance.md`.
//!
//! To add a comparison, add a [`Row`] to its group's `ROWS`. To add a peer, add a [`Side`].

mod bare;
mod broker_rows;
mod chart;
mod client_rows;
mod clients;
mod cluster_rows;
mod failover_rows;
mod figures;
mod growth;
mod growth_rows;
mod lanes;
mod limits;
mod line_rows;
mod listener_rows;
mod load;
mod machine;
mod pace;
mod page;
mod partition_rows;
mod passes;
mod programs;
mod results;
mod rows;
pub(crate) mod soak;
mod stage;
mod stream;
mod streams_rows;
mod system_rows;
mod tables;
#[cfg(test)]
mod tests;
mod tool_rows;
mod transaction_rows;
mod values;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::peers::connection;
use figures::{Outcome, Sample, Series, Subject};
use programs::Programs;
use results::{Results, Run};
use rows::{Group, Row};
use stage::{Side, Stage};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Measure only this group of rows, and keep the other figures. May be repeated.
    #[arg(long)]
    group: Vec<Group>,
    /// Measure only this row, and keep the other figures. May be repeated.
    #[arg(long, value_name = "ROW")]
    #[arg(value_parser = PossibleValuesParser::new(rows::all().map(|(_, row)| row.id)))]
    only: Vec<String>,
    /// Measure only this side, and write no docs.
    #[arg(long)]
    side: Option<Side>,
    /// Measure one round without practice, and write no docs.
    #[arg(long)]
    quick: bool,
    /// Do not delete the folders of 10,000 partitions at the end, which can take minutes.
    #[arg(long)]
    leave_files: bool,
    /// Measure nothing, and write the page again from docs/performance.json.
    #[arg(long, exclusive = true)]
    page: bool,
    #[command(flatten)]
    programs: Programs,
}

impl Options {
    /// The rows that are to be measured, each with its sides.
    fn select(&self) -> Vec<(Group, &'static Row, Vec<Side>)> {
        // A ratio to a base case comes from one run, so those rows go together.
        let is_named = |id: &str| {
            self.only.iter().any(|only| growth_rows::base(only) == growth_rows::base(id))
        };
        let is_wanted = |side: &Side| self.side.is_none_or(|only| only == *side);
        let takes_all = self.group.is_empty() && self.only.is_empty();
        rows::all()
            .filter(|(group, row)| takes_all || self.group.contains(group) || is_named(row.id))
            .map(|(group, row)| (group, row, row.sides().filter(is_wanted).collect::<Vec<_>>()))
            .filter(|(_, _, sides)| !sides.is_empty())
            .collect()
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let docs = crate::root().join("docs");
    // A file that cannot be added to is refused before anything is measured.
    let results = Results::read(&docs)?;
    if options.page {
        return page::write(&docs, &results);
    }
    ensure!(cfg!(target_os = "linux"), "the benchmark needs Linux: it reads /proc");
    let selected = options.select();
    ensure!(!selected.is_empty(), "no row matches all these flags");
    // All building and fetching comes first, so that none of it runs beside a measurement.
    let mut wanted = Vec::new();
    for (group, _, sides) in &selected {
        wanted.extend(sides.iter().map(|&side| (*group, side)));
    }
    let mut stage = Stage::prepare(&wanted, options.programs.clone())?;
    let with_go = wanted.iter().any(|(_, side)| *side == Side::FranzGo);
    let writes = options.side.is_none() && !options.quick;
    let run = writes.then(|| Run::now(with_go)).transpose()?;

    let (mut outcomes, mut failed, mut last_group) = (Vec::new(), Vec::new(), None);
    for (group, row, sides) in selected {
        if last_group.replace(group).is_some_and(|last| last != group && !group.shares_with(last)) {
            stage.rest();
        }
        let rounds = if options.quick { (0, 1) } else { (row.practice_rounds, group.rounds()) };
        let started = Instant::now();
        match measure(&mut stage, row, &sides, rounds) {
            Ok(outcome) => {
                // At once, so that nothing that happens later can lose it.
                if let Some(run) = &run {
                    page::update(&docs, |results| results.keep(run, outcome.clone()))?;
                }
                outcomes.push(outcome);
            }
            Err(error) => {
                eprintln!("error: {error:#}");
                failed.push(row.id);
                stage.rest();
            }
        }
        eprintln!("{} took {:.0?}", row.id, started.elapsed());
    }

    println!("{}", tables::all(&outcomes));
    if writes && !outcomes.is_empty() {
        eprintln!("wrote {}", docs.join(page::FILE).display());
    }
    stage.close(options.leave_files);
    ensure!(failed.is_empty(), "these rows failed, and keep their old figures: {failed:?}");
    Ok(())
}

/// Measures a row on these sides and, with Klamm, the machine's limit.
fn measure(
    stage: &mut Stage,
    row: &'static Row,
    sides: &[Side],
    rounds: (usize, usize),
) -> Result<Outcome> {
    let limit = limits::of(row).filter(|_| sides.contains(&Side::Klamm));
    let mut subjects = Vec::from_iter(sides.iter().copied().map(Subject::Side));
    subjects.extend(limit.is_some().then_some(Subject::Limit));
    compare(row, &subjects, rounds, |subject| match subject {
        Subject::Side(side) => (row.measure)(stage, side),
        Subject::Limit => (limit.as_ref().context("the row has no limit")?.measure)(stage),
    })
}

/// Runs a row's rounds. The subjects take turns to go first, as the page cache favours one place.
fn compare(
    row: &'static Row,
    subjects: &[Subject],
    (practice_rounds, rounds): (usize, usize),
    mut measure: impl FnMut(Subject) -> Result<Sample>,
) -> Result<Outcome> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for round in 0..practice_rounds + rounds {
        let counts = round >= practice_rounds;
        for at in (0..subjects.len()).map(|turn| (round + turn) % subjects.len()) {
            let (id, unit, subject) = (row.id, row.unit, subjects[at]);
            let sample = measure(subject).with_context(|| format!("{id} on {subject}"))?;
            let note = if counts { "" } else { " (practice)" };
            eprintln!("{id}, {subject}: {} {unit}{note}", figures::number(sample.figure));
            samples[at].extend(counts.then_some(sample));
        }
    }
    let series = subjects.iter().zip(samples).filter_map(|(of, samples)| Series::of(*of, &samples));
    Ok(Outcome { row, series: series.collect() })
}
