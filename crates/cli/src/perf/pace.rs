//! Sending at a fixed rate.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// Records each second, or None for as many as possible.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rate(pub(super) Option<f64>);

pub(super) fn rate(text: &str) -> Result<Rate> {
    let rate = text.parse().ok().filter(|rate: &f64| *rate < 0.0 || (0.001..=1e12).contains(rate));
    let rate =
        rate.context("it must be from 0.001 to 1e12 records a second, or -1 for no limit")?;
    Ok(Rate((rate > 0.0).then_some(rate)))
}

/// A timetable that does not slip, so a stall counts against every record that it held up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    pub(super) rate: Rate,
    pub(super) start: Instant,
}

impl Pace {
    /// Waits for the turn of the record with this number. Gives the time that its latency counts
    /// from: when it was due, or now if there is no timetable.
    #[inline]
    pub(super) fn turn(&self, number: u64) -> Instant {
        let now = Instant::now();
        let Some(rate) = self.rate.0 else { return now };
        let due = self.start + Duration::from_secs_f64(number as f64 / rate);
        if due > now {
            std::thread::sleep(due - now);
        }
        due
    }
}
