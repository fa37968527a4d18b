//! Timers, each with a name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

/// At most one deadline for each name, on the monotonic clock.
#[derive(Debug, Default)]
pub(crate) struct Deadlines {
    by_name: BTreeMap<Arc<str>, Duration>,
    by_time: BTreeSet<(Duration, Arc<str>)>,
}

impl Deadlines {
    /// Sets, moves or cancels a timer.
    pub(crate) fn set(&mut self, name: &str, deadline: Option<Duration>) {
        if self.by_name.get(name).copied() == deadline {
            return;
        }
        let known = self.by_name.remove_entry(name).map(|(name, earlier)| {
            self.by_time.remove(&(earlier, name.clone()));
            name
        });
        if let Some(deadline) = deadline {
            let name = known.unwrap_or_else(|| name.into());
            self.by_time.insert((deadline, name.clone()));
            self.by_name.insert(name, deadline);
        }
    }

    pub(crate) fn is_set(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(crate) fn first(&self) -> Option<Duration> {
        self.by_time.first().map(|(deadline, _)| *deadline)
    }

    /// Takes the earliest timer, if its time has come.
    pub(crate) fn pop_due(&mut self, now: Duration) -> Option<Arc<str>> {
        if self.first()? > now {
            return None;
        }
        let (_, name) = self.by_time.pop_first()?;
        self.by_name.remove(&name);
        Some(name)
    }
}
