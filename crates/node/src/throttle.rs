use std::fmt;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const WINDOW: Duration = Duration::from_secs(10);
const LINES_PER_WINDOW: u32 = 10;

/// Keeps a warning that peers or a full disk can cause at will from flooding the log.
#[derive(Debug)]
pub struct LogThrottle(Mutex<Option<(Instant, u32)>>);

impl LogThrottle {
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> LogThrottle {
        LogThrottle(Mutex::new(None))
    }

    pub fn warn(&self, message: fmt::Arguments<'_>) {
        let count = {
            let mut window = self.0.lock();
            window.take_if(|(start, _)| start.elapsed() > WINDOW);
            let (_, count) = window.get_or_insert_with(|| (Instant::now(), 0));
            *count = count.saturating_add(1);
            *count
        };
        if count < LINES_PER_WINDOW {
            tracing::warn!("{message}");
        } else if count == LINES_PER_WINDOW {
            tracing::warn!("{message} (more of this kind are left out for {WINDOW:?})");
        }
    }
}
