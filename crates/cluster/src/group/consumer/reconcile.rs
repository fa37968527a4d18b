//! Moving one member towards the target. No partition is given before its last holder has let go.
//!
//! A member first gives up what it is to lose, and stays in its epoch until it says that it has.
//! It then enters the target's epoch, and gets each new partition as soon as nobody else holds it.

use super::ConsumerGroup;
use super::member::{Held, Member, Partition, Partitions, Phase, Standing};
use crate::group::step::Step;
use crate::metadata::Image;

/// What a member's request tells about it.
pub(super) struct Report {
    /// What it reads now. `None` if that has not changed.
    pub(super) owned: Option<Partitions>,
    /// It is still in its previous epoch, since it missed a reply. It may miss the next one too.
    pub(super) is_behind: bool,
}

impl Report {
    fn may_own_any(&self, partitions: &Held) -> bool {
        let owns = |owned: &Partitions| partitions.keys().any(|it| owned.contains(it));
        !partitions.is_empty() && self.owned.as_ref().is_none_or(owns)
    }
}

impl ConsumerGroup {
    /// Says whether the member's assignment has changed.
    pub(super) fn reconcile(
        &mut self,
        step: &mut Step,
        image: &Image,
        id: &str,
        report: &Report,
        has_resubscribed: bool,
    ) -> bool {
        let member = &self.roster[id];
        let old = &member.standing;
        let is_revoking = old.phase == Phase::Revoking && report.may_own_any(&old.revoking);
        if !has_resubscribed && (is_revoking || old.has_reached(self.target_epoch)) {
            return false;
        }
        let mut next = match is_revoking {
            true => self.without_unsubscribed(image, member),
            false => self.advance(image, member, report),
        };
        next.previous_epoch = old.previous_epoch;
        if next == *old {
            return false;
        }
        if !report.is_behind {
            next.previous_epoch = old.epoch;
        }
        let has_changed = next.assigned != old.assigned;
        self.roster.set_standing(id, next);
        step.append(self.standing_record(id));
        self.time_revocation(step, id);
        has_changed
    }

    /// A classic member is timed by its joins and syncs instead.
    pub(super) fn time_revocation(&mut self, step: &Step, id: &str) {
        let Member { profile, standing, .. } = &self.roster[id];
        if profile.classic.is_none() {
            let deadline = step.after(profile.rebalance_timeout);
            self.rebalances.set(id, (!standing.revoking.is_empty()).then_some(deadline));
        }
    }

    /// Whether a member lacks part of its target because another still holds it.
    pub(super) fn is_held_up(&self, member: &Member) -> bool {
        let standing = &member.standing;
        let mut missing = member.target.iter().filter(|it| !standing.assigned.contains_key(it));
        missing.any(|&partition| self.roster.others_hold(partition, standing))
    }

    /// The target may be older than the subscription, or than a topic's deletion.
    fn wants(&self, image: &Image, member: &Member, (topic_id, _): Partition) -> bool {
        let topic = image.topic_by_id(topic_id);
        topic.is_some_and(|topic| self.includes(&member.profile.subscription, &topic.name))
    }

    fn without_unsubscribed(&self, image: &Image, member: &Member) -> Standing {
        let mut next = member.standing.clone();
        next.revoking.extend(next.assigned.extract_if(.., |&it, _| !self.wants(image, member, it)));
        next
    }

    fn advance(&self, image: &Image, member: &Member, report: &Report) -> Standing {
        let old = &member.standing;
        let target = member.target.iter().copied().filter(|&it| self.wants(image, member, it));
        let target: Partitions = target.collect();
        let (mut assigned, revoking): (Held, Held) =
            old.assigned.iter().partition(|(partition, _)| target.contains(partition));
        if report.may_own_any(&revoking) {
            let phase = Phase::Revoking;
            return Standing { epoch: old.epoch, phase, assigned, revoking, ..Default::default() };
        }
        let mut phase = Phase::Stable;
        for partition in target {
            if assigned.contains_key(&partition) {
                continue;
            }
            if self.roster.others_hold(partition, old) {
                phase = Phase::Waiting;
            } else {
                assigned.insert(partition, self.target_epoch);
            }
        }
        Standing { epoch: self.target_epoch, phase, assigned, ..Default::default() }
    }
}
