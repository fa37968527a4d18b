//! Samples, their medians and spreads, and how numbers are written.

use std::fmt;

use super::rows::Row;
use super::stage::Side;

/// What one round measured on one side, in its row's units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) figure: f64,
    pub(super) rate: Option<f64>,
}

impl Sample {
    pub(super) fn of(figure: f64) -> Sample {
        Sample { figure, rate: None }
    }
}

/// What a round is run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Side(Side),
    /// The bare program that shows what the machine can do.
    Limit,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Side(side) => side.fmt(f),
            Subject::Limit => f.write_str("The machine's limit"),
        }
    }
}

/// One subject's rounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Series {
    pub(super) subject: Subject,
    pub(super) figure: Spread,
    pub(super) rate: Option<Spread>,
}

impl Series {
    /// None if there is no sample.
    pub(super) fn of(subject: Subject, samples: &[Sample]) -> Option<Series> {
        let figure = Spread::of(samples.iter().map(|sample| sample.figure))?;
        let rate = Spread::of(samples.iter().filter_map(|sample| sample.rate));
        Some(Series { subject, figure, rate })
    }
}

/// A row, measured.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) row: &'static Row,
    pub(super) series: Vec<Series>,
}

impl Outcome {
    pub(super) fn of(&self, subject: Subject) -> Option<&Series> {
        self.series.iter().find(|series| series.subject == subject)
    }

    pub(super) fn ours(&self) -> Option<&Series> {
        self.of(Subject::Side(Side::Klamm))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Spread {
    pub(super) least: f64,
    pub(super) median: f64,
    pub(super) most: f64,
}

impl Spread {
    pub(super) fn of(values: impl Iterator<Item = f64>) -> Option<Spread> {
        let mut values: Vec<f64> = values.collect();
        values.sort_by(f64::total_cmp);
        let (least, most) = (*values.first()?, *values.last()?);
        let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        Some(Spread { least, median, most })
    }

    pub(super) fn text(self, unit: &str) -> String {
        format!("{} {unit} ({}–{})", number(self.median), number(self.least), number(self.most))
    }
}

/// Three significant digits, with commas between thousands.
pub(super) fn number(value: f64) -> String {
    if !value.is_finite() {
        return "∞".to_owned();
    }
    let magnitude = if value > 0.0 { value.log10().floor() as i32 } else { 2 };
    if magnitude < 2 {
        return format!("{value:.*}", (2 - magnitude) as usize);
    }
    let step = 10f64.powi(magnitude - 2);
    let mut text = format!("{:.0}", (value / step).round() * step);
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}
