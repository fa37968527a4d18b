//! Samples, their medians and spreads, and how numbers are written.

use super::rows::Row;
use super::stage::Side;

/// What one round measured on one side, in its row's units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    pub(super) figure: f64,
    pub(super) rate: Option<f64>,
}

/// One side's rounds, of which there is at least one.
pub(super) struct Series {
    pub(super) side: Side,
    pub(super) samples: Vec<Sample>,
}

impl Series {
    pub(super) fn figure(&self) -> Spread {
        Spread::of(self.samples.iter().map(|sample| sample.figure)).expect("a series has a round")
    }

    pub(super) fn rate(&self) -> Option<Spread> {
        Spread::of(self.samples.iter().filter_map(|sample| sample.rate))
    }
}

/// A row, measured.
pub(super) struct Outcome {
    pub(super) row: &'static Row,
    pub(super) series: Vec<Series>,
}

impl Outcome {
    pub(super) fn of(&self, side: Side) -> Option<&Series> {
        self.series.iter().find(|series| series.side == side)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    pub(super) least: f64,
    pub(super) median: f64,
    pub(super) most: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Option<Spread> {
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
