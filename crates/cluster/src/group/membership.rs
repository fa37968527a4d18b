//! The states of a group in the classic protocol, and what moves it between them.
//!
//! | State | Waits for | Then |
//! |---|---|---|
//! | Empty | a join | PreparingRebalance |
//! | PreparingRebalance | every member's join, or the rebalance timeout | CompletingRebalance in the next generation, or Empty |
//! | CompletingRebalance | the leader's assignment | Stable, or back if the members change |
//! | Stable | a change of members or of their protocols | PreparingRebalance |
//!
//! Only Empty and Stable are written to the log. A group that is loaded in the middle of a
//! rebalance is back in its last generation, and its members join again.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use klamm_protocol::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_protocol::messages::group_records::GroupMetadataValue;
use klamm_protocol::wire::{Message, Reader, Wire};
use klamm_protocol::{ErrorCode, Timestamp};

use super::limits::MAX_MEMBERS;
use super::member::Member;
use super::records::{self, Encoded};
use super::roster::Roster;
use super::step::Step;
use super::{GroupConfig, Ticket, join, session};
use crate::deadlines::Deadlines;

/// The protocol type whose metadata names topics.
pub(super) const CONSUMER_PROTOCOL_TYPE: &str = "consumer";

/// Keeps a rebalance timeout of 0 from spinning while only absent static members are left.
const MIN_ABSENCE_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
}

impl State {
    pub(super) fn name(self) -> &'static str {
        match self {
            State::Empty => "Empty",
            State::PreparingRebalance => "PreparingRebalance",
            State::CompletingRebalance => "CompletingRebalance",
            State::Stable => "Stable",
        }
    }
}

/// The wait of a group that was empty, so that members which start together share one rebalance.
#[derive(Clone, Copy, Debug)]
pub(super) struct InitialDelay {
    /// Somebody joined during this wait, so another follows.
    pub(super) extend: bool,
    /// What the rebalance timeout leaves for further waits.
    left: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Membership {
    pub(super) group_id: String,
    pub(super) state: State,
    pub(super) state_since: Option<Timestamp>,
    pub(super) generation: i32,
    /// Empty if the group has never had a member.
    pub(super) protocol_type: String,
    pub(super) protocol: Option<String>,
    pub(super) leader: Option<String>,
    pub(super) roster: Roster,
    /// The joins that wait for the next generation.
    pub(super) joins: BTreeMap<String, Ticket>,
    /// The syncs that wait for the leader's.
    pub(super) syncs: BTreeMap<String, Ticket>,
    /// The members that have not sent a sync in this generation.
    pub(super) unsynced: BTreeSet<String>,
    /// When each member or pending id expires.
    pub(super) sessions: Deadlines,
    /// When the wait for joins, or for syncs, ends.
    pub(super) rebalance_deadline: Option<Duration>,
    pub(super) initial_delay: Option<InitialDelay>,
    /// The topics that this generation consumes, if its metadata can be read.
    subscription: Option<BTreeSet<String>>,
}

impl Membership {
    pub(super) fn new(group_id: &str, since: Option<Timestamp>) -> Membership {
        Membership { group_id: group_id.into(), state_since: since, ..Membership::default() }
    }

    pub(super) fn from_record(group_id: &str, record: GroupMetadataValue) -> Membership {
        let mut roster = Roster::default();
        for member in record.members {
            let (id, member) =
                Member::from_record(member, record.protocol.as_deref().unwrap_or(""));
            roster.insert(&id, member);
        }
        Membership {
            state: if roster.is_empty() { State::Empty } else { State::Stable },
            generation: record.generation,
            protocol_type: record.protocol_type,
            protocol: record.protocol,
            leader: record.leader,
            roster,
            ..Membership::new(group_id, Timestamp::from_wire(record.current_state_timestamp))
        }
    }

    pub(super) fn to_record(&self) -> GroupMetadataValue {
        let protocol = self.protocol.as_deref();
        GroupMetadataValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            current_state_timestamp: Timestamp::to_wire(self.state_since),
            members: self.roster.iter().map(|(id, each)| each.to_record(id, protocol)).collect(),
        }
    }

    pub(super) fn encode(&self) -> Encoded {
        records::group(&self.group_id, Some(&self.to_record()))
    }

    /// Gives every member of a loaded group a whole session in which to find its coordinator.
    pub(super) fn resume(&mut self, step: &mut Step) {
        self.refresh_subscription();
        self.ids().iter().for_each(|id| self.renew_session(step, id));
        // A group that has come back from the consumer protocol has no leader yet.
        let needs_leader = self.leader.is_none() && !self.roster.is_empty();
        if needs_leader || self.roster.len() > max_size(&step.config) {
            self.rebalance(step);
        }
    }

    pub(super) fn is_consumer_group(&self) -> bool {
        self.protocol_type == CONSUMER_PROTOCOL_TYPE
    }

    /// Whether members may be reading a topic. If their metadata does not tell, they may.
    pub(super) fn may_consume(&self, topic: &str) -> bool {
        self.state != State::Empty
            && self.subscription.as_ref().is_none_or(|topics| topics.contains(topic))
    }

    pub(super) fn is_leader(&self, id: &str) -> bool {
        self.leader.as_deref() == Some(id)
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        self.sessions.first().into_iter().chain(self.rebalance_deadline).min()
    }

    /// Acts on the earliest deadline, which has passed.
    pub(super) fn expire_next(&mut self, step: &mut Step) {
        if self.rebalance_deadline == self.next_deadline() {
            self.rebalance_deadline = None;
            self.end_wait(step);
        } else if let Some(id) = self.sessions.pop_due(step.now.monotonic) {
            // A member cannot send heartbeats while it waits. Its reply renews the session.
            let waits = self.joins.contains_key(&*id) || self.syncs.contains_key(&*id);
            match self.roster.get(&id) {
                Some(member) if waits && !member.is_new => {}
                Some(_) => {
                    self.remove(step, &id);
                    self.rebalance(step);
                }
                None => {
                    self.remove(step, &id);
                    self.complete_join_if_all_joined(step);
                }
            }
        }
    }

    pub(super) fn renew_session(&mut self, step: &Step, id: &str) {
        if let Some(member) = self.roster.get(id).filter(|member| !member.is_new) {
            self.sessions.set(id, Some(step.after(member.profile.session_timeout)));
        }
    }

    /// Removes a member or a pending id, and answers whatever it was waiting for.
    pub(super) fn remove(&mut self, step: &mut Step, id: &str) {
        self.dismiss(step, id, ErrorCode::UNKNOWN_MEMBER_ID);
        self.roster.remove(id);
        if self.is_leader(id) {
            self.leader = None;
        }
    }

    /// Answers the requests of a member id that is no more, and stops its timers.
    pub(super) fn dismiss(&mut self, step: &mut Step, id: &str, code: ErrorCode) {
        if let Some(ticket) = self.joins.remove(id) {
            let id = if code == ErrorCode::UNKNOWN_MEMBER_ID { "" } else { id };
            step.reply(ticket, join::refusal(id, code));
        }
        if let Some(ticket) = self.syncs.remove(id) {
            step.reply(ticket, session::sync_refusal(code));
        }
        self.unsynced.remove(id);
        self.sessions.set(id, None);
    }

    /// Starts a rebalance unless one is running, and ends it if nobody is missing.
    pub(super) fn rebalance(&mut self, step: &mut Step) {
        if self.state != State::PreparingRebalance {
            if self.state == State::CompletingRebalance {
                self.roster.assign(BTreeMap::new());
                self.refuse_syncs(step, ErrorCode::REBALANCE_IN_PROGRESS);
            }
            self.unsynced.clear();
            let mut wait = self.roster.rebalance_timeout();
            if self.state == State::Empty {
                let delay = step.config.initial_rebalance_delay;
                let left = mem::replace(&mut wait, delay).saturating_sub(delay);
                self.initial_delay = Some(InitialDelay { extend: false, left });
            }
            self.rebalance_deadline = Some(step.after(wait));
            self.enter(step, State::PreparingRebalance);
        }
        self.complete_join_if_all_joined(step);
    }

    pub(super) fn refuse_syncs(&mut self, step: &mut Step, code: ErrorCode) {
        for (id, ticket) in mem::take(&mut self.syncs) {
            step.reply(ticket, session::sync_refusal(code));
            self.renew_session(step, &id);
        }
    }

    pub(super) fn enter(&mut self, step: &Step, state: State) {
        (self.state, self.state_since) = (state, Some(step.now.wall));
    }

    pub(super) fn complete_join_if_all_joined(&mut self, step: &mut Step) {
        if self.state == State::PreparingRebalance
            && self.initial_delay.is_none()
            && self.joins.len() == self.roster.len()
            && self.roster.pending_len() == 0
        {
            self.complete_join(step);
        }
    }

    fn end_wait(&mut self, step: &mut Step) {
        match self.initial_delay.take() {
            Some(InitialDelay { extend: true, left }) if !left.is_zero() => {
                let wait = left.min(step.config.initial_rebalance_delay);
                self.initial_delay = Some(InitialDelay { extend: false, left: left - wait });
                self.rebalance_deadline = Some(step.after(wait));
            }
            _ if self.state == State::PreparingRebalance => self.complete_join(step),
            _ => {
                mem::take(&mut self.unsynced).iter().for_each(|id| self.remove(step, id));
                self.rebalance(step);
            }
        }
    }

    /// Starts the next generation with the members that have joined, and the static ones.
    fn complete_join(&mut self, step: &mut Step) {
        for id in self.ids() {
            let dynamic = self.roster.get(&id).is_some_and(|it| it.profile.instance_id.is_none());
            if dynamic && !self.joins.contains_key(&id) {
                self.remove(step, &id);
            }
        }
        let timeout = self.roster.rebalance_timeout();
        if self.joins.is_empty() && !self.roster.is_empty() {
            // Nobody is here to lead. The static members come back, or their sessions end.
            self.rebalance_deadline = Some(step.after(timeout.max(MIN_ABSENCE_WAIT)));
            return;
        }

        let leader = self.leader.take().filter(|leader| self.joins.contains_key(leader));
        self.leader = leader.or_else(|| self.joins.keys().next().cloned());
        self.protocol = self.leader.as_ref().and_then(|leader| self.roster.elect_protocol(leader));
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.refresh_subscription();
        if self.roster.is_empty() {
            self.rebalance_deadline = None;
            self.enter(step, State::Empty);
            return step.append(self.encode());
        }

        self.enter(step, State::CompletingRebalance);
        self.rebalance_deadline = Some(step.after(timeout));
        self.roster.settle();
        for (id, ticket) in mem::take(&mut self.joins) {
            step.reply(ticket, self.joined(&id));
        }
        for id in self.ids() {
            self.renew_session(step, &id);
            self.unsynced.insert(id);
        }
    }

    fn ids(&self) -> Vec<String> {
        self.roster.iter().map(|(id, _)| id.clone()).collect()
    }

    pub(super) fn refresh_subscription(&mut self) {
        self.subscription = self.read_subscription();
    }

    fn read_subscription(&self) -> Option<BTreeSet<String>> {
        if !self.is_consumer_group() {
            return None;
        }
        let mut topics = BTreeSet::new();
        for (_, member) in self.roster.iter() {
            let metadata = member.profile.metadata(self.protocol.as_deref());
            let mut reader = Reader::new(&metadata);
            // Every version starts as version 0 does.
            let _version = i16::read(&mut reader).ok()?;
            topics.extend(ConsumerProtocolSubscription::decode_from(&mut reader, 0).ok()?.topics);
        }
        Some(topics)
    }
}

pub(super) fn max_size(config: &GroupConfig) -> usize {
    config.max_size.min(MAX_MEMBERS)
}
