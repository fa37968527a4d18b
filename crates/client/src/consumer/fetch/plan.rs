//! Deciding what to ask the brokers next.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::{LeaderEpoch, Uuid};
use tokio::time::Instant;

use super::partition::{Partition, Place};
use super::session::{Session, Want};
use super::{Fetcher, Position, Ticket};
use crate::cluster::{Cluster, OffsetQuery};
use crate::config::OffsetReset;
use crate::net::Address;
use crate::{Error, ErrorKind, FOREVER, TopicPartition};

/// One chunk to read and one in hand keep the reader busy. More would only grow cold in memory.
const CHUNKS_AHEAD: usize = 2;
/// The longest wait of a fetch that other partitions are about to join.
const BRIEF_WAIT: Duration = Duration::from_millis(10);
/// How often a partition that has no position says so.
pub(super) const REMINDER: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Plan {
    pub(super) fetches: Vec<Fetch>,
    pub(super) lookups: Vec<Lookup>,
    pub(super) needs_metadata: bool,
    /// When to plan again, if nothing happens before.
    pub(super) wake_at: Option<Instant>,
}

#[derive(Debug)]
pub(super) struct Fetch {
    pub(super) broker: i32,
    pub(super) address: Address,
    pub(super) session: Session,
    pub(super) wants: Vec<Want>,
    pub(super) max_bytes: usize,
    pub(super) max_wait: Duration,
}

#[derive(Debug)]
pub(super) enum Lookup {
    Committed(Vec<Ticket>),
    /// Of partitions that have one leader.
    Offsets(Vec<(Ticket, OffsetQuery)>),
    Check(Address, Vec<Doubt>),
}

/// A position that may no longer be in the log.
#[derive(Clone, Debug)]
pub(super) struct Doubt {
    pub(super) ticket: Ticket,
    pub(super) position: Position,
    pub(super) topic_id: Option<Uuid>,
    pub(super) leader_epoch: Option<LeaderEpoch>,
    pub(super) is_out_of_range: bool,
}

/// What one broker is to be asked.
#[derive(Default)]
struct Errands {
    wants: Vec<(u64, Want)>,
    queries: Vec<(Ticket, OffsetQuery)>,
    doubts: Vec<Doubt>,
    /// Leaving a partition out instead would keep it waiting behind the others' long poll.
    is_ahead: bool,
    expects_more: bool,
}

impl Fetcher {
    pub(super) fn plan(&mut self, cluster: &Cluster, now: Instant) -> Plan {
        self.notice_recreated_topics(cluster);
        // The other half is for the responses that are on their way.
        let half = self.config.fetch_buffer_bytes / 2;
        // Only for one that has nothing to read: what is evicted has to be fetched again.
        let is_starving = |state: &Partition| !state.is_paused && state.chunks == 0;
        if self.buffered_bytes() > half && self.partitions.values().any(is_starving) {
            self.evict_parked();
        }
        let mut plan = Plan::default();
        let errands = self.gather(cluster, now, &mut plan);
        let max_bytes = (half / errands.len().max(1)).min(self.config.fetch_max_bytes).max(1);
        let has_room = self.buffered_bytes() <= half;
        for (broker, mut errands) in errands {
            let address = &cluster.broker(broker).expect("only live brokers get errands").address;
            if !errands.queries.is_empty() {
                plan.lookups.push(Lookup::Offsets(errands.queries));
            }
            if !errands.doubts.is_empty() {
                plan.lookups.push(Lookup::Check(address.clone(), errands.doubts));
            }
            if errands.wants.is_empty() || self.has_ended {
                continue;
            }
            if errands.is_ahead || !has_room {
                self.buffer.is_full = true;
                continue;
            }
            let slot = self.sessions.entry(broker).or_insert_with(|| Some(Session::default()));
            let Some(session) = slot.take() else { continue };
            errands.wants.sort_by_key(|(last_served, _)| *last_served);
            let longest = if errands.expects_more { BRIEF_WAIT } else { Duration::MAX };
            plan.fetches.push(Fetch {
                broker,
                address: address.clone(),
                session,
                wants: errands.wants.into_iter().map(|(_, want)| want).collect(),
                max_bytes,
                max_wait: self.config.fetch_max_wait.min(longest),
            });
        }
        plan
    }

    fn gather(
        &mut self,
        cluster: &Cluster,
        now: Instant,
        plan: &mut Plan,
    ) -> BTreeMap<i32, Errands> {
        let (mut errands, mut unloaded) = (BTreeMap::<i32, Errands>::new(), Vec::new());
        for (name, state) in &mut self.partitions {
            let ticket = Ticket { partition: name.clone(), version: state.version };
            state.retry_at.take_if(|at| *at <= now);
            if let (Place::Stuck(error), None) = (&state.place, state.retry_at) {
                self.troubles.report_for(ticket.clone(), error.clone());
                state.retry_at = Some(now + REMINDER);
            }
            // Asked at once, the leader would only name the same replica again.
            if state.replica.take_if(|(id, _)| cluster.broker(*id).is_none()).is_some() {
                plan.needs_metadata = true;
                state.retry_at.get_or_insert(now + self.config.client.retry_backoff.min(FOREVER));
            }
            if let Some(at) = state.retry_at {
                plan.wake_at = Some(plan.wake_at.map_or(at, |earliest| earliest.min(at)));
                continue;
            }
            if matches!(state.place, Place::Committed) && !state.is_looking_up && !self.has_store {
                state.is_looking_up = true;
                unloaded.push(ticket.clone());
            }
            let Ok(leader) = cluster.leader(name) else {
                plan.needs_metadata = true;
                continue;
            };
            let leader_epoch = cluster.partition(name).and_then(|known| known.leader_epoch);
            let of_leader = errands.entry(leader.id()).or_default();
            match state.place {
                _ if state.is_looking_up => {}
                Place::Committed | Place::Stuck(_) => {}
                Place::Sought(query) => {
                    state.is_looking_up = true;
                    of_leader.queries.push((ticket, query));
                }
                // What has been fetched is delivered first.
                Place::OutOfRange if state.chunks > 0 => self.buffer.is_full = true,
                Place::Known if state.is_paused => {}
                Place::Known if !state.needs_check(leader_epoch) => {
                    state.replica.take_if(|(_, until)| *until <= now);
                    let source = state.replica.map_or(leader.id(), |(id, _)| id);
                    let (topic_id, offset) = (state.topic_id, state.next_fetch.offset);
                    let of_source = errands.entry(source).or_default();
                    of_source.is_ahead |= state.chunks >= CHUNKS_AHEAD;
                    let want =
                        Want { ticket, tenure: state.tenure, topic_id, leader_epoch, offset };
                    of_source.wants.push((state.last_served, want));
                    continue;
                }
                Place::Known | Place::OutOfRange => {
                    (state.is_looking_up, state.replica) = (true, None);
                    of_leader.doubts.push(Doubt {
                        ticket,
                        position: state.next_fetch,
                        topic_id: state.topic_id,
                        leader_epoch,
                        is_out_of_range: matches!(state.place, Place::OutOfRange),
                    });
                }
            }
            of_leader.expects_more |= state.is_looking_up && state.failures == 0;
        }
        if !unloaded.is_empty() {
            plan.lookups.push(Lookup::Committed(unloaded));
        }
        errands
    }

    /// All of a new topic of the same name is unread, so it is read from its start.
    fn notice_recreated_topics(&mut self, cluster: &Cluster) {
        let mut recreated: Vec<TopicPartition> = Vec::new();
        for (name, state) in &mut self.partitions {
            let id = cluster.topic(name.topic()).and_then(|topic| topic.id);
            if id.is_some() && id != state.topic_id && id != state.former_topic_id {
                state.former_topic_id = std::mem::replace(&mut state.topic_id, id);
                if state.former_topic_id.is_some() && state.is_placed() {
                    recreated.push(name.clone());
                }
            }
        }
        for name in recreated {
            let message = format!("the topic of {name} has been deleted and created again");
            tracing::warn!("{message}");
            let place = match self.config.auto_offset_reset {
                OffsetReset::None => Place::Stuck(Error::new(ErrorKind::Position, message)),
                _ => Place::Sought(OffsetQuery::Earliest),
            };
            let state = self.restart(&name, place);
            (state.finished, state.committed, state.end, state.replica) = (None, None, None, None);
        }
    }
}

impl Partition {
    /// A new leader may lack records that the last one served (KIP-320).
    fn needs_check(&self, leader_epoch: Option<LeaderEpoch>) -> bool {
        self.next_fetch.epoch.is_some() && leader_epoch.is_some() && self.checked_in != leader_epoch
    }
}
