//! What the active controller remembers beside the image. Its successor starts afresh.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::NodeId;

use crate::settings::{BrokerSettings, Configs, Settings};

/// A controller that has not looked at its sessions for this long was stalled itself, and
/// heartbeats may be waiting for it.
const STALL: Duration = Duration::from_secs(1);

/// When each broker was last heard, and what upkeep is due. All times are on the clock of
/// [`Context::now`](super::Context::now).
#[derive(Debug)]
pub struct Sessions {
    /// No session is reckoned from before this, except the predecessor's.
    since: Duration,
    predecessor: Option<(NodeId, Duration)>,
    heard: BTreeMap<NodeId, Duration>,
    last_check: Duration,
    pub(super) last_rebalance: Duration,
    /// Whether the partitions have been found to agree with this controller's static settings.
    pub(super) follows_settings: bool,
    static_settings: Option<Arc<BrokerSettings>>,
}

impl Sessions {
    /// For a controller that has become active at `now`. `predecessor` is the former one's node,
    /// and the time at which it was last heard: its silence is likely why there was an election.
    pub fn new(now: Duration, predecessor: Option<(NodeId, Duration)>) -> Sessions {
        Sessions {
            since: now,
            predecessor,
            heard: BTreeMap::new(),
            last_check: now,
            last_rebalance: now,
            follows_settings: false,
            static_settings: None,
        }
    }

    pub(super) fn renew(&mut self, id: NodeId, now: Duration) {
        self.heard.insert(id, now);
    }

    pub(super) fn has_heard(&self, id: NodeId) -> bool {
        self.heard.contains_key(&id)
    }

    /// Whether the broker shows signs of life now, and not merely a session that has yet to run out.
    pub(super) fn is_beating(&self, id: NodeId, now: Duration, settings: &BrokerSettings) -> bool {
        let limit = 2 * settings.broker_heartbeat_interval;
        self.heard.get(&id).is_some_and(|&heard| now.saturating_sub(heard) <= limit)
    }

    /// To be called before sessions are judged.
    pub(super) fn allow_for_stall(&mut self, now: Duration) {
        if now.saturating_sub(self.last_check) > STALL {
            (self.since, self.predecessor) = (now, None);
        }
        self.last_check = now;
    }

    pub(super) fn has_expired(&self, id: NodeId, now: Duration, settings: &BrokerSettings) -> bool {
        let timeout = settings.broker_session_timeout;
        now > match (self.heard.get(&id), self.predecessor) {
            (Some(&heard), _) => heard.max(self.since) + timeout,
            (None, Some((former, heard))) if former == id => {
                (heard + timeout).max(self.since + 2 * settings.broker_heartbeat_interval)
            }
            (None, _) => self.since + timeout,
        }
    }

    /// Resolved once, so that upkeep with nothing to do costs next to nothing.
    pub(super) fn static_settings(&mut self, settings: &Settings) -> Arc<BrokerSettings> {
        let resolve = || Arc::new(settings.resolve(&Configs::new(), &Configs::new()));
        self.static_settings.get_or_insert_with(resolve).clone()
    }
}
