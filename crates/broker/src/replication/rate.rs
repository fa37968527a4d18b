use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// No pause is longer, so that a raised limit soon acts.
const MAX_PAUSE: Duration = Duration::from_millis(500);

/// Holds the throttled replicas of a node, together, to a number of bytes a second. A transfer is
/// paid for afterwards, and the next one waits until that debt has run down.
#[derive(Debug, Default)]
pub(super) struct RateLimit(Mutex<Option<(f64, Instant)>>);

impl RateLimit {
    /// Adds `bytes` to the debt, and says how long to wait before asking again if there is any.
    pub(super) fn charge(&self, bytes: usize, bytes_per_second: u64) -> Option<Duration> {
        let (mut debt, now, rate) = (self.0.lock(), Instant::now(), bytes_per_second as f64);
        let left = debt.map_or(0.0, |(owed, at)| owed - (now - at).as_secs_f64() * rate);
        let owed = left.max(0.0) + bytes as f64;
        *debt = Some((owed, now));
        let pause = Duration::try_from_secs_f64(owed / rate).unwrap_or(MAX_PAUSE);
        (owed >= 1.0 || rate == 0.0).then_some(pause.clamp(Duration::from_millis(1), MAX_PAUSE))
    }
}
