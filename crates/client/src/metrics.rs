//! Snapshots of what a client is doing.

use std::time::Duration;

use tokio::time::Instant;

/// A client's connections and requests, those of its producers and consumers included.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientMetrics {
    /// The connections that are open now.
    pub connections: usize,
    /// The connections made since the client started.
    pub connections_made: u64,
    /// The requests that await a response now.
    pub requests_in_flight: usize,
    /// The size of each request.
    pub request_bytes: Summary,
    /// The size of each response.
    pub response_bytes: Summary,
    /// The time from each request to its response. A fetch's includes its wait for records.
    pub request_latency_ms: Summary,
}

/// A quantity that is measured again and again, such as the size of each batch.
///
/// "Recent" covers the last one to two `metrics.sample.window.ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How many measurements there have been since the start.
    pub count: u64,
    /// The sum of all of them.
    pub sum: f64,
    /// Recent measurements per second.
    pub count_per_second: f64,
    /// The sum of the recent ones, per second.
    pub sum_per_second: f64,
    /// The mean of the recent ones; 0 if there are none.
    pub mean: f64,
    /// The largest of the recent ones; 0 if there are none.
    pub max: f64,
}

/// Collects a [`Summary`] in constant memory.
#[derive(Clone, Debug)]
pub(crate) struct Meter {
    span: Duration,
    total: Window,
    previous: Option<Window>,
    current: Window,
    current_start: Instant,
}

#[derive(Clone, Copy, Debug, Default)]
struct Window {
    count: u64,
    sum: f64,
    max: f64,
}

impl Window {
    fn plus(self, other: Window) -> Window {
        Window {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            max: self.max.max(other.max),
        }
    }
}

impl Meter {
    pub(crate) fn new(span: Duration) -> Meter {
        let span = span.clamp(Duration::from_millis(1), crate::FOREVER);
        let (total, current) = Default::default();
        Meter { span, total, previous: None, current, current_start: Instant::now() }
    }

    pub(crate) fn record(&mut self, value: f64, now: Instant) {
        self.roll(now);
        let one = Window { count: 1, sum: value, max: value };
        (self.total, self.current) = (self.total.plus(one), self.current.plus(one));
    }

    pub(crate) fn summary(&self, now: Instant) -> Summary {
        let mut this = self.clone();
        this.roll(now);
        let recent = this.current.plus(this.previous.unwrap_or_default());
        let covered =
            this.previous.map_or(Duration::ZERO, |_| this.span) + (now - this.current_start);
        let seconds = covered.as_secs_f64().max(0.001);
        Summary {
            count: this.total.count,
            sum: this.total.sum,
            count_per_second: recent.count as f64 / seconds,
            sum_per_second: recent.sum / seconds,
            mean: recent.sum / recent.count.max(1) as f64,
            max: recent.max,
        }
    }

    fn roll(&mut self, now: Instant) {
        let age = now - self.current_start;
        if age >= 2 * self.span {
            (self.previous, self.current) = (Some(Window::default()), Window::default());
            self.current_start = now;
        } else if age >= self.span {
            self.previous = Some(std::mem::take(&mut self.current));
            self.current_start += self.span;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_measurements_leave_the_rates_but_not_the_totals() {
        let mut meter = Meter::new(Duration::from_secs(10));
        let at = |seconds, start: Instant| start + Duration::from_secs(seconds);
        let start = meter.current_start;
        meter.record(30.0, at(1, start));
        meter.record(15.0, at(12, start));
        let both = meter.summary(at(15, start));
        assert_eq!((both.sum_per_second, both.mean, both.max), (3.0, 22.5, 30.0));
        let later = meter.summary(at(25, start));
        assert_eq!((later.count, later.sum, later.sum_per_second, later.max), (2, 45.0, 1.0, 15.0));
    }
}
