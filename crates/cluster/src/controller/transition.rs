//! The one place that decides a partition's next state.
//!
//! A command says what has happened to the partition, and [`Transition::finish`] draws the
//! consequences. These hold after every transition:
//!
//! - The replicas in `in_sync` and `eligible` hold every committed record, unless one has lost
//!   data and not yet registered again.
//! - With `last_known` they are at least as many as the minimum under which the latest record was
//!   committed. So after losses on fewer than that, the longest of their logs is complete.

use klamm_protocol::{LeaderEpoch, NodeId};

use super::longest_log;
use crate::metadata::{Image, PartitionState};
use crate::settings::ElectionPolicy;

/// A partition on its way from one state to the next.
pub(super) struct Transition<'a> {
    old: &'a PartitionState,
    pub(super) next: PartitionState,
    /// Has the brokers as they will be.
    image: &'a Image,
    policy: ElectionPolicy,
}

impl<'a> Transition<'a> {
    pub(super) fn new(
        old: &'a PartitionState,
        image: &'a Image,
        policy: ElectionPolicy,
    ) -> Transition<'a> {
        Transition { old, next: old.clone(), image, policy }
    }

    pub(super) fn may_lose_records(&self) -> bool {
        self.policy.unclean_leader_election_enable
    }

    /// Whether the replica could lead or follow now.
    pub(super) fn is_running(&self, id: NodeId) -> bool {
        self.image.is_live(id) && !self.next.offline.contains(&id)
    }

    pub(super) fn broker_epoch(&self, id: NodeId) -> Option<i64> {
        self.image.broker(id).map(|broker| broker.epoch)
    }

    /// Whoever leaves is eligible, which lasts only if the set is then below the minimum.
    pub(super) fn set_in_sync(&mut self, in_sync: Vec<NodeId>) {
        let next = &mut self.next;
        next.eligible.append(&mut next.in_sync);
        next.eligible.retain(|id| !in_sync.contains(id));
        next.last_known.retain(|id| !in_sync.contains(id));
        next.leader = next.leader.filter(|leader| in_sync.contains(leader));
        next.in_sync = in_sync;
    }

    /// The replica may have lost records.
    pub(super) fn doubt(&mut self, id: NodeId) {
        if self.next.in_sync.contains(&id) || self.next.eligible.contains(&id) {
            self.next.last_known.push(id);
        }
        self.next.in_sync.retain(|&it| it != id);
        self.next.eligible.retain(|&it| it != id);
        self.next.log_ends.retain(|it| it.node != id);
        self.next.leader = self.next.leader.filter(|&leader| leader != id);
    }

    /// The brokers hold the partition no longer.
    pub(super) fn remove(&mut self, gone: &[NodeId]) {
        let PartitionState { replicas, in_sync, eligible, last_known, offline, .. } =
            &mut self.next;
        for list in [replicas, in_sync, eligible, last_known, offline] {
            list.retain(|id| !gone.contains(id));
        }
        self.next.adding.retain(|id| !gone.contains(id));
        self.next.removing.retain(|id| !gone.contains(id));
        self.next.log_ends.retain(|it| !gone.contains(&it.node));
        self.next.leader = self.next.leader.filter(|leader| !gone.contains(leader));
    }

    /// Gives the lead to the first replica if that is in sync, and says whether it is.
    pub(super) fn elect_preferred(&mut self) -> bool {
        let first = self.next.replicas.first().copied();
        let preferred = first.filter(|&id| self.next.in_sync.contains(&id) && self.is_running(id));
        self.next.leader = preferred.or(self.next.leader);
        preferred.is_some()
    }

    /// Finds a leader at any cost in records, and says whether there is one.
    pub(super) fn elect_any(&mut self) -> bool {
        self.elect_complete();
        if self.next.leader.is_none() {
            let running = self.next.log_ends.iter().filter(|it| self.is_running(it.node));
            let longest = longest_log::longest(running).map(|it| it.node);
            if let Some(leader) = longest.or_else(|| self.first_running(&self.next.replicas)) {
                // What the others hold may now be truncated away.
                self.next.eligible.clear();
                self.next.last_known.clear();
                self.lead_alone(leader);
            }
        }
        self.next.leader.is_some()
    }

    /// The next state, unless it is the same as the old.
    pub(super) fn finish(mut self) -> Option<PartitionState> {
        if !self.next.in_sync.iter().all(|&id| self.is_running(id)) {
            let running = self.next.in_sync.iter().copied().filter(|&id| self.is_running(id));
            self.set_in_sync(running.collect());
        }
        self.elect_complete();
        if self.next.leader.is_none() && self.may_lose_records() && !self.expects_a_report() {
            self.elect_any();
        }
        self.complete_reassignment();

        let Transition { old, mut next, policy, .. } = self;
        next.min_in_sync = minimum(&next, policy);
        if next.in_sync.len() >= next.min_in_sync {
            // The watermark moves again, and leaves these behind.
            next.eligible.clear();
            next.last_known.clear();
        }
        if !next.awaits_log_ends() {
            next.log_ends.clear();
        }
        if next.leader != old.leader || !old.replicas.iter().all(|id| next.replicas.contains(id)) {
            next.leader_epoch = next.leader_epoch.max(LeaderEpoch(old.leader_epoch.0 + 1));
        }
        let partition_epoch = next.partition_epoch.max(old.partition_epoch + 1);
        (next != *old).then_some(PartitionState { partition_epoch, ..next })
    }

    /// If there is no leader, looks for one that holds every committed record.
    fn elect_complete(&mut self) {
        if self.next.leader.is_none() {
            self.next.leader = self.first_running(&self.next.in_sync);
        }
        if self.next.leader.is_none() {
            let leader = match self.next.replicas.as_slice() {
                only @ [_] => self.first_running(only),
                _ if self.next.awaits_log_ends() => longest_log::elect(&self.next, self.image),
                _ => self.first_running(&self.next.eligible),
            };
            leader.into_iter().for_each(|leader| self.lead_alone(leader));
        }
    }

    /// The other lists stay: the leader may be dead already, and come back with less.
    fn lead_alone(&mut self, leader: NodeId) {
        self.set_in_sync(vec![leader]);
        self.next.leader = Some(leader);
    }

    fn first_running(&self, among: &[NodeId]) -> Option<NodeId> {
        self.next.replicas.iter().copied().find(|id| among.contains(id) && self.is_running(*id))
    }

    /// A running replica reports at once, so even an unclean election waits for that.
    fn expects_a_report(&self) -> bool {
        let is_silent = |id: NodeId| self.next.log_ends.iter().all(|it| it.node != id);
        self.next.awaits_log_ends()
            && self.next.replicas.iter().any(|&id| self.is_running(id) && is_silent(id))
    }

    /// The old replicas go once the new ones are in sync, and those that stay make the minimum.
    fn complete_reassignment(&mut self) {
        let PartitionState { replicas, in_sync, adding, removing, .. } = &self.next;
        let staying = in_sync.iter().filter(|id| !removing.contains(id)).count();
        let needed = self.policy.min_insync_replicas.min(replicas.len() - removing.len());
        if self.next.is_reassigning()
            && staying >= needed
            && adding.iter().all(|id| in_sync.contains(id) || removing.contains(id))
        {
            self.remove(&removing.clone());
            self.next.adding.clear();
            self.elect_complete();
        }
    }
}

/// Replicas that are still being added must not stop the writes that went on without them.
pub(super) fn minimum(state: &PartitionState, policy: ElectionPolicy) -> usize {
    policy.min_insync_replicas.min(state.replicas.len() - state.adding.len())
}
