//! The tables of the page, which every run also prints.

use super::figures::{Outcome, Series, Subject, number};
use super::rows::{self, Better, Group, Row};
use super::{growth_rows, limits};

/// Rows of the groups in the summary that stand in the second table.
const SECONDARY: &[&str] = &[
    "client-memory",
    "listener-memory",
    "listener-parallel",
    "streams-words-memory",
    "streams-windows-memory",
    "streams-state",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Table {
    Summary,
    Others,
    Growth,
}

fn group(row: &Row) -> Option<Group> {
    rows::all().find(|(_, each)| each.id == row.id).map(|(group, _)| group)
}

impl Table {
    fn of(row: &Row) -> Table {
        match group(row) {
            Some(Group::Growth) => Table::Growth,
            Some(Group::Transactions | Group::Failover | Group::Tools) => Table::Others,
            _ if SECONDARY.contains(&row.id) => Table::Others,
            _ => Table::Summary,
        }
    }

    /// One line for each of the outcomes that belong in it, or None if none does.
    pub(super) fn text(self, outcomes: &[Outcome]) -> Option<String> {
        let own = outcomes.iter().filter(|outcome| Table::of(outcome.row) == self);
        let (head, lines): (&[&str], String) = match self {
            Table::Growth => (
                &["Case", "Klamm", "÷ its base", "÷ the limit"],
                own.map(|outcome| case(outcome, outcomes)).collect(),
            ),
            _ => (
                &["Measure", "Klamm", "Peer", "÷ peer", "Target", "Result", "÷ the limit"],
                own.map(comparison).collect(),
            ),
        };
        let (names, rule) = (head.join(" | "), "---|".repeat(head.len()));
        (!lines.is_empty()).then(|| format!("| {names} |\n|{rule}\n{lines}"))
    }
}

pub(super) fn all(outcomes: &[Outcome]) -> String {
    let tables = [Table::Summary, Table::Others, Table::Growth];
    Vec::from_iter(tables.into_iter().filter_map(|table| table.text(outcomes))).join("\n")
}

fn cell(row: &Row, series: Option<&Series>) -> String {
    let Some(series) = series else { return "not run".to_owned() };
    let rate = series.rate.zip(row.rate_unit);
    let rate = rate.map(|(rate, unit)| format!(" at {} {unit}", number(rate.median)));
    series.figure.text(row.unit) + &rate.unwrap_or_default()
}

/// Klamm's figure divided by another's.
fn ratio(outcome: &Outcome, other: Subject) -> Option<f64> {
    Some(outcome.ours()?.figure.median / outcome.of(other)?.figure.median)
}

/// How many times better Klamm is, given its figure divided by another's.
fn gain(better: Better, ratio: f64) -> f64 {
    if better == Better::Less { 1.0 / ratio } else { ratio }
}

/// Of several peers, it shows the one against which Klamm does worst for its target.
fn comparison(outcome: &Outcome) -> String {
    let row = outcome.row;
    let peers = row.targets.iter().map(|&(peer, target)| (Subject::Side(peer), target));
    let limit = limits::of(row).and_then(|limit| Some((Subject::Limit, limit.target?)));
    let margin = |&(peer, target): &(Subject, f64)| {
        ratio(outcome, peer).map_or(f64::INFINITY, |ratio| gain(row.better, ratio) / target)
    };
    let hardest = peers.chain(limit).min_by(|a, b| margin(a).total_cmp(&margin(b)));
    let against = match (hardest, row.bound.zip(outcome.ours())) {
        (Some((peer, target)), _) => {
            let verdict = verdict(row.better, ratio(outcome, peer), target);
            format!("{peer}: {} | {verdict}", cell(row, outcome.of(peer)))
        }
        (None, Some(((name, bound), ours))) => {
            let is_met = match row.better {
                Better::Less => ours.figure.most <= bound,
                Better::More => ours.figure.least >= bound,
            };
            format!("– | – | {bound} {}: {name} | {}", row.unit, result(is_met))
        }
        (None, None) => "– | – | – | –".to_owned(),
    };
    let distance = if limit.is_some() { "it is the peer".to_owned() } else { distance(outcome) };
    format!("| {} | {} | {against} | {distance} |\n", row.title, cell(row, outcome.ours()))
}

fn result(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

/// The ratio, the target and the result.
fn verdict(better: Better, ratio: Option<f64>, target: f64) -> String {
    let over = if better == Better::Less { "1/" } else { "" };
    let Some(ratio) = ratio else { return format!("– | {over}{target} | –") };
    let gain = gain(better, ratio);
    if gain < 1.0 && target >= 1.0 {
        return format!("{} | {over}{target} | **missed**: the peer wins", number(ratio));
    }
    format!("{over}{} | {over}{target} | {}", number(gain), result(gain >= target))
}

fn distance(outcome: &Outcome) -> String {
    let row = outcome.row;
    match ratio(outcome, Subject::Limit).zip(outcome.of(Subject::Limit)) {
        Some((ratio, limit)) => {
            format!("{} × {} {}", number(ratio), number(limit.figure.median), row.unit)
        }
        None if limits::of(row).is_some() => "not run".to_owned(),
        None => format!("– {}", group(row).map_or("", limits::why_none)).trim_end().to_owned(),
    }
}

fn case(outcome: &Outcome, all: &[Outcome]) -> String {
    let (row, base_id) = (outcome.row, growth_rows::base(outcome.row.id));
    let base = all.iter().find(|each| each.row.id == base_id).and_then(Outcome::ours);
    let ratio = outcome.ours().zip(base).map(|(a, b)| number(a.figure.median / b.figure.median));
    let (indent, ratio) = match ratio {
        _ if base_id == row.id => ("", "base".to_owned()),
        ratio => ("… ", ratio.unwrap_or_else(|| "–".to_owned())),
    };
    let (figure, distance) = (cell(row, outcome.ours()), distance(outcome));
    format!("| {indent}{} | {figure} | {ratio} | {distance} |\n", row.title)
}
