//! Changing a group's protocol while its members go on reading.
//!
//! The classic record decides which form counts after a crash. So it is removed last when a group
//! becomes a consumer group, and written first when the group goes back.

use klamm_protocol::messages::consumer_assignment::ConsumerProtocolAssignment;
use klamm_protocol::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_protocol::{ErrorCode, Refusal};

use super::classic::{adapt, encode_assignment, read_embedded, with_ids};
use super::member::{Member, Partitions, Standing};
use super::target::hash_topics;
use super::{ConsumerGroup, FIRST_EPOCH, stored};
use crate::group::coordinator::Coordinator;
use crate::group::member::{Member as ClassicMember, Profile as ClassicProfile};
use crate::group::members::Members;
use crate::group::membership::{CONSUMER_PROTOCOL_TYPE, Membership, State, max_size};
use crate::group::step::Step;
use crate::group::{join, records};
use crate::metadata::Image;

impl Coordinator {
    /// The consumer group that a classic one would become, or a new one. Nothing changes yet.
    pub(super) fn draft_consumer_group(
        &self,
        step: &Step,
        image: &Image,
        group_id: &str,
    ) -> Result<ConsumerGroup, Refusal> {
        match self.groups.get(group_id).map(|group| &group.members) {
            Some(Members::Classic(classic)) if classic.state != State::Empty => {
                return upgrade(step, image, classic).map_err(|cause| {
                    let cause = format!("The group has classic members, and {cause}.");
                    ErrorCode::GROUP_ID_NOT_FOUND.because(cause)
                });
            }
            Some(_) => {}
            None => self
                .check_room_for_a_group()
                .map_err(|code| code.because("This coordinator has as many groups as it may."))?,
        }
        Ok(ConsumerGroup::new(group_id, step.now.wall))
    }

    pub(super) fn install_consumer_group(
        &mut self,
        step: &mut Step,
        image: &Image,
        mut group: ConsumerGroup,
    ) {
        let group_id = group.group_id.clone();
        step.outcome.records.extend(group.records());
        group.resume(step, image);
        let old = self.set_members(&group_id, Members::Consumer(Box::new(group)));
        if let Some(Members::Classic(mut classic)) = old {
            classic.refuse_syncs(step, ErrorCode::REBALANCE_IN_PROGRESS);
            for (id, ticket) in classic.joins {
                step.reply(ticket, join::refusal(&id, ErrorCode::REBALANCE_IN_PROGRESS));
            }
            step.append(records::group(&group_id, None));
        }
    }
}

/// Each member keeps its id and partitions, and its generation becomes its epoch.
fn upgrade(
    step: &Step,
    image: &Image,
    classic: &Membership,
) -> Result<ConsumerGroup, &'static str> {
    if !step.config.consumer.migration.upgrade {
        return Err("group.consumer.migration.policy allows no upgrade");
    }
    if !classic.is_consumer_group() {
        return Err("they are not consumers");
    }
    if classic.roster.len() > ConsumerGroup::max_size(step) {
        return Err("they are more than group.consumer.max.size");
    }
    let mut group = ConsumerGroup::new(&classic.group_id, step.now.wall);
    let epoch = classic.generation;
    for (id, member) in classic.roster.iter() {
        let offered = &member.profile.protocols;
        let chosen = offered.iter().find(|it| Some(&it.name) == classic.protocol.as_ref());
        let subscription: ConsumerProtocolSubscription = (chosen.or(offered.first()))
            .and_then(|protocol| read_embedded(&protocol.metadata))
            .ok_or("a subscription cannot be read")?;
        let mut target = assigned(member, image)?;
        if classic.state != State::Stable {
            // Between generations a member may still read what no assignment shows.
            let owned = subscription.owned_partitions.iter().map(|it| (&it.topic, &it.partitions));
            target.extend(with_ids(owned, image));
        }
        let profile = adapt(member.profile.clone(), &subscription);
        if !step.fits(&stored::profile_record(&group.group_id, id, &profile))
            || !stored::has_room(step, &group.group_id, id, &target)
        {
            return Err("one of them does not fit in a record of __consumer_offsets");
        }
        let assigned = target.iter().map(|&partition| (partition, epoch)).collect();
        let standing = Standing { epoch, previous_epoch: epoch, assigned, ..Default::default() };
        group.roster.insert(id, Member { profile, standing, target });
    }
    group.target_epoch = epoch.max(FIRST_EPOCH);
    // An unfinished rebalance still calls for a new target.
    group.epoch = group.target_epoch.saturating_add((classic.state != State::Stable).into());
    group.topics_hash = hash_topics(group.topics(image));
    Ok(group)
}

fn assigned(member: &ClassicMember, image: &Image) -> Result<Partitions, &'static str> {
    if member.assignment.is_empty() {
        return Ok(Partitions::new());
    }
    let assignment: ConsumerProtocolAssignment =
        read_embedded(&member.assignment).ok_or("an assignment cannot be read")?;
    if assignment.user_data.is_some_and(|data| !data.is_empty()) {
        return Err("their assignor has data of its own, which would be lost");
    }
    let topics = assignment.assigned_partitions.iter().map(|it| (&it.topic, &it.partitions));
    Ok(with_ids(topics, image).collect())
}

impl ConsumerGroup {
    /// The classic group that takes over, once only classic members are left and all are in one
    /// epoch. That becomes the generation, so that none of them loses a commit. They join again.
    pub(in crate::group) fn downgrade(&self, step: &mut Step, image: &Image) -> Option<Membership> {
        let (first_id, first) = self.roster.iter().next()?;
        let generation = first.standing.epoch;
        if !self.roster.is_all_classic()
            || !step.config.consumer.migration.downgrade
            || self.roster.len() > max_size(&step.config)
            || self.roster.iter().any(|(_, member)| member.standing.epoch != generation)
        {
            return None;
        }
        let mut group = Membership::new(&self.group_id, None);
        for (id, member) in self.roster.iter() {
            let (profile, classic) = (&member.profile, member.profile.classic.as_ref()?);
            let profile = ClassicProfile {
                instance_id: profile.instance_id.clone(),
                client_id: profile.client_id.clone(),
                client_host: profile.client_host.clone(),
                session_timeout: classic.session_timeout,
                rebalance_timeout: profile.rebalance_timeout,
                protocols: classic.protocols.clone(),
            };
            let assignment = encode_assignment(member, classic, image);
            group.roster.insert(id, ClassicMember { profile, assignment, is_new: false });
        }
        group.generation = generation;
        group.protocol_type = CONSUMER_PROTOCOL_TYPE.into();
        group.protocol = Some(group.roster.elect_protocol(first_id)?);
        group.enter(step, State::Stable);
        let record = Some(group.encode()).filter(|record| step.fits(record))?;
        step.append(record);
        self.erase(step);
        // It has no leader, and so rebalances, after a reload too.
        group.resume(step);
        Some(group)
    }
}
