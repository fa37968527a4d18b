//! `docs/performance.json`: the figures that the page is written from.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::{Map, Value, json};

use super::figures::{Outcome, Series, Spread, Subject};
use super::soak::Soak;
use super::stage::Side;
use super::{machine, rows};
use crate::peers::now_ms;

pub(super) const FILE: &str = "performance.json";
const VERSION: u64 = 1;

/// The parts of a machine, as names and values.
pub(super) type Machine = Vec<(String, String)>;

/// One use of the command.
pub(super) struct Run {
    /// A later run has a higher one.
    pub(super) id: u64,
    pub(super) machine: Machine,
}

impl Run {
    pub(super) fn now(with_go: bool) -> Result<Run> {
        Ok(Run { id: now_ms(), machine: machine::describe(with_go)? })
    }
}

#[derive(Default)]
pub(super) struct Results {
    pub(super) machines: BTreeMap<u64, Machine>,
    /// By their ids, each with its run.
    pub(super) rows: BTreeMap<&'static str, (u64, Outcome)>,
    pub(super) soak: Option<(u64, Soak)>,
}

impl Results {
    pub(super) fn keep(&mut self, run: &Run, outcome: Outcome) {
        self.rows.insert(outcome.row.id, (run.id, outcome));
        self.note(run);
    }

    pub(super) fn keep_soak(&mut self, run: &Run, soak: Soak) {
        self.soak = Some((run.id, soak));
        self.note(run);
    }

    /// Adds a run, and forgets those that have no figure left.
    fn note(&mut self, run: &Run) {
        self.machines.insert(run.id, run.machine.clone());
        let (rows, soak) = (&self.rows, self.soak.as_ref().map(|(run, _)| *run));
        self.machines.retain(|id, _| soak == Some(*id) || rows.values().any(|(run, _)| run == id));
    }

    /// In the order of the rows.
    pub(super) fn outcomes(&self) -> Vec<Outcome> {
        rows::all().filter_map(|(_, row)| Some(self.rows.get(row.id)?.1.clone())).collect()
    }

    pub(super) fn read(docs: &Path) -> Result<Results> {
        let path = docs.join(FILE);
        let text = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Results::default()),
            text => text?,
        };
        let parse = || {
            let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
            let version = &file["version"];
            ensure!(version == VERSION, "it has version {version}, and only {VERSION} is known");
            Results::from_json(&file).context("an entry lacks a field")
        };
        parse().with_context(|| format!("reading {}", path.display()))
    }

    /// Leaves out the figures of rows that have gone or changed their unit, and of former peers.
    fn from_json(file: &Value) -> Option<Results> {
        let mut results = Results::default();
        for (id, machine) in file["runs"].as_object()? {
            results
                .machines
                .insert(id.parse().ok()?, serde_json::from_value(machine.clone()).ok()?);
        }
        for (_, row) in rows::all() {
            let entry = &file["rows"][row.id];
            if entry["unit"] != row.unit {
                continue;
            }
            let mut series = Vec::new();
            for subject in row.sides().map(Subject::Side).chain([Subject::Limit]) {
                if let Some(figures) = entry.get(key(subject)) {
                    let (figure, rate) = (spread(&figures["figure"])?, spread(&figures["rate"]));
                    series.push(Series { subject, figure, rate });
                }
            }
            results.rows.insert(row.id, (entry["run"].as_u64()?, Outcome { row, series }));
        }
        if let Some(soak) = file.get("soak") {
            let (minutes, records) = (soak["minutes"].as_u64()?, soak["records"].as_u64()?);
            let points = serde_json::from_value(soak["points"].clone()).ok()?;
            results.soak = Some((soak["run"].as_u64()?, Soak { minutes, records, points }));
        }
        Some(results)
    }

    /// One line for each run and row, so that a diff shows which were measured again.
    pub(super) fn write(&self, docs: &Path) -> Result<()> {
        let runs =
            self.machines.iter().map(|(id, parts)| format!("    \"{id}\": {}", json!(parts)));
        let rows = self.rows.iter().map(|(id, (run, outcome))| {
            let mut entry = Map::new();
            entry.insert("run".into(), json!(run));
            entry.insert("unit".into(), json!(outcome.row.unit));
            for series in &outcome.series {
                let mut figures = json!({ "figure": numbers(series.figure) });
                if let Some(rate) = series.rate {
                    figures["rate"] = numbers(rate);
                }
                entry.insert(key(series.subject), figures);
            }
            format!("    \"{id}\": {}", Value::Object(entry))
        });
        let soak = self.soak.as_ref().map(|(run, Soak { minutes, records, points })| {
            let soak =
                json!({"run": run, "minutes": minutes, "records": records, "points": points});
            format!(",\n  \"soak\": {soak}")
        });
        let [runs, rows] = [Vec::from_iter(runs), Vec::from_iter(rows)].map(|it| it.join(",\n"));
        let text = format!(
            "{{\n  \"version\": {VERSION},\n  \"runs\": {{\n{runs}\n  }},\n  \"rows\": {{\n{rows}\n  }}{}\n}}\n",
            soak.unwrap_or_default()
        );
        // A run that is interrupted must not leave half a file.
        let draft = docs.join(format!("{FILE}.new"));
        std::fs::write(&draft, text)?;
        Ok(std::fs::rename(draft, docs.join(FILE))?)
    }
}

fn key(subject: Subject) -> String {
    let name = |side: Side| side.to_possible_value().expect("no side is skipped");
    match subject {
        Subject::Side(side) => name(side).get_name().to_owned(),
        Subject::Limit => "limit".to_owned(),
    }
}

/// To five significant digits.
pub(super) fn rounded(value: f64) -> f64 {
    format!("{value:.4e}").parse().unwrap_or(value)
}

fn numbers(Spread { median, least, most }: Spread) -> Value {
    json!([median, least, most].map(rounded))
}

fn spread(numbers: &Value) -> Option<Spread> {
    let [median, least, most] = serde_json::from_value(numbers.clone()).ok()?;
    Some(Spread { median, least, most })
}
