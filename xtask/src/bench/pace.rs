//! Latency at a fixed rate.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Microseconds, in rising order.
pub(super) struct Latencies(Vec<f64>);

impl Latencies {
    /// Runs `step` `rate` times a second while `goes_on`, which is given the count so far. Each is
    /// timed from when it was due, so that a stall counts against all the steps that it delays.
    pub(super) fn of(
        rate: f64,
        goes_on: impl Fn(usize) -> bool,
        mut step: impl FnMut() -> Result<()>,
    ) -> Result<Latencies> {
        let (started, mut micros) = (Instant::now(), Vec::new());
        while goes_on(micros.len()) {
            let due = started + Duration::from_secs_f64(micros.len() as f64 / rate);
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            step()?;
            micros.push(due.elapsed().as_secs_f64() * 1e6);
        }
        ensure!(!micros.is_empty(), "the round ended before its first step");
        micros.sort_by(f64::total_cmp);
        Ok(Latencies(micros))
    }

    /// The least latency that `share` of the steps did not exceed.
    pub(super) fn quantile(&self, share: f64) -> f64 {
        self.0[(share * self.0.len() as f64).ceil() as usize - 1]
    }
}
