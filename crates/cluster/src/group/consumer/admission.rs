//! What a heartbeat and a classic join share: checking what a member says, and taking it in.

use klamm_protocol::{ErrorCode, Refusal};

use super::member::{Member, Profile};
use super::pattern::Resolved;
use super::reconcile::Report;
use super::{ConsumerGroup, stored};
use crate::group::limits::{MAX_GROUP_BYTES, MAX_MEMBERS};
use crate::group::step::Step;
use crate::metadata::Image;

/// A request that has passed every check, so that nothing is changed for one that is refused.
pub(in crate::group) struct Admitted {
    pub(super) id: String,
    /// The static member whose place it takes. It may have the same id.
    pub(super) predecessor: Option<String>,
    pub(super) profile: Profile,
    /// The topics of its regular expression, if they were looked up.
    pub(super) resolved: Option<Resolved>,
    pub(super) report: Report,
}

impl ConsumerGroup {
    pub(super) fn max_size(step: &Step) -> usize {
        step.config.consumer.max_size.min(MAX_MEMBERS)
    }

    /// Checks the limits, for a member that was `old`, perhaps under another id.
    pub(super) fn check_room(
        &self,
        step: &Step,
        id: &str,
        old: Option<&Member>,
        profile: &Profile,
    ) -> Result<(), Refusal> {
        let full = |cause: String| Err(ErrorCode::GROUP_MAX_SIZE_REACHED.because(cause));
        let max_size = ConsumerGroup::max_size(step);
        if old.is_none() && self.roster.len() >= max_size {
            return full(format!("The group has reached its limit of {max_size} members."));
        }
        if old.is_some_and(|old| old.profile == *profile) && self.roster.get(id).is_some() {
            return Ok(());
        }
        let mut bytes = self.roster.size_bytes() + id.len() + profile.size_bytes();
        if !self.roster.has_subscription(&profile.subscription) {
            bytes += profile.subscription.size_bytes();
        }
        if bytes - old.map_or(0, |old| old.profile.size_bytes()) > MAX_GROUP_BYTES {
            return full(format!("The members' subscriptions may take {MAX_GROUP_BYTES} bytes."));
        }
        let mut partitions = old.map(|old| old.target.clone()).unwrap_or_default();
        partitions.extend(old.iter().flat_map(|old| old.standing.held()));
        if !step.fits(&stored::profile_record(&self.group_id, id, profile))
            || !stored::has_room(step, &self.group_id, id, &partitions)
        {
            return Err(ErrorCode::UNKNOWN_SERVER_ERROR.because(
                "The member's ids and subscription do not fit in a record of __consumer_offsets.",
            ));
        }
        Ok(())
    }

    /// Says whether the member's assignment has changed.
    ///
    /// If no target can be stored, the member whose change called for one is told so. It is in the
    /// group nonetheless, and the others keep what they have.
    pub(super) fn take_in(
        &mut self,
        step: &mut Step,
        image: &Image,
        admitted: Admitted,
    ) -> Result<bool, Refusal> {
        let Admitted { id, predecessor, profile, resolved, report } = admitted;
        let (start, assignor) = (step.outcome.records.len(), self.assignor(step));
        let old = self.roster.get(predecessor.as_ref().unwrap_or(&id)).map(|it| &it.profile);
        let has_resubscribed = match old {
            Some(old) => old.subscription != profile.subscription,
            None => profile.subscription != Default::default(),
        };
        let regex = profile.subscription.regex.clone();
        match (old, predecessor) {
            (_, Some(predecessor)) => self.replace(step, &predecessor, &id, profile),
            (Some(old), None) if *old == profile => {}
            (Some(_), None) => {
                step.append(stored::profile_record(&self.group_id, &id, &profile));
                self.roster.set_profile(&id, profile);
            }
            (None, None) => {
                step.append(stored::profile_record(&self.group_id, &id, &profile));
                self.roster.insert(&id, Member { profile, ..Default::default() });
            }
        }
        if has_resubscribed {
            self.drop_unused_patterns(step);
        }
        let matches_differ =
            regex.zip(resolved).is_some_and(|(regex, it)| self.store_pattern(step, regex, it));
        if has_resubscribed || matches_differ || assignor != self.assignor(step) {
            self.raise_epoch(step, image, start);
        }
        self.follow_topics(step, image);
        self.renew_session(step, image, &id);
        match self.update_target(step, image) {
            Err(refusal) if has_resubscribed => Err(refusal),
            _ => Ok(self.reconcile(step, image, &id, &report, has_resubscribed)),
        }
    }

    /// Hands a static member's partitions to its new process, without a rebalance.
    fn replace(&mut self, step: &mut Step, old_id: &str, id: &str, profile: Profile) {
        let mut member = self.roster.remove(old_id).expect("an instance id names a member");
        member.profile = profile;
        (member.standing.epoch, member.standing.previous_epoch) = (0, 0);
        self.roster.insert(id, member);
        step.outcome.records.extend(self.member_records(id));
        if old_id != id {
            self.forget(step, old_id);
        }
    }
}
