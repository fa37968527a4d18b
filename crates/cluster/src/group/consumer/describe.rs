//! ConsumerGroupDescribe.

use klamm_protocol::messages::consumer_group_describe::{
    Assignment, DescribedGroup, Member as DescribedMember, TopicPartitions,
};
use klamm_protocol::{ErrorCode, Refusal};

use super::ConsumerGroup;
use super::member::{Member, Partitions, by_topic};
use crate::group::coordinator::Coordinator;
use crate::group::limits::{MAX_REPLY_BYTES, Room};
use crate::group::members::Members;
use crate::group::step::Step;
use crate::metadata::Image;

const CLASSIC_MEMBER: i8 = 0;
const CONSUMER_MEMBER: i8 = 1;

pub(in crate::group) fn refusal(
    group_id: &str,
    error_code: ErrorCode,
    error_message: Option<String>,
) -> DescribedGroup {
    DescribedGroup { group_id: group_id.into(), error_code, error_message, ..Default::default() }
}

impl Coordinator {
    pub(in crate::group) fn describe_consumer_group(
        &self,
        step: &Step,
        group_id: &str,
        image: &Image,
    ) -> DescribedGroup {
        let described = step.config.consumer.check_enabled().and_then(|()| {
            match self.groups.get(group_id).map(|group| &group.members) {
                Some(Members::Consumer(group)) => group.describe(step, image),
                other => Err(Members::no_consumer_group(other)),
            }
        });
        described.unwrap_or_else(|it| refusal(group_id, it.code, Some(it.message)))
    }
}

impl ConsumerGroup {
    fn describe(&self, step: &Step, image: &Image) -> Result<DescribedGroup, Refusal> {
        // Members share a subscription here, but each has its own copy in the reply.
        let mut room = Room(MAX_REPLY_BYTES);
        if !self.roster.iter().all(|(_, it)| room.take(it.profile.subscription.size_bytes())) {
            return Err(ErrorCode::MESSAGE_TOO_LARGE.because("The group is too large to describe."));
        }
        let members = self.roster.iter().map(|(id, member)| describe_member(id, member, image));
        Ok(DescribedGroup {
            group_id: self.group_id.clone(),
            group_state: self.state().into(),
            group_epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            assignor_name: self.assignor(step).name().into(),
            members: members.collect(),
            ..Default::default()
        })
    }
}

fn describe_member(id: &str, member: &Member, image: &Image) -> DescribedMember {
    let Member { profile, standing, target } = member;
    DescribedMember {
        member_id: id.into(),
        instance_id: profile.instance_id.clone(),
        rack_id: profile.rack_id.clone(),
        member_epoch: standing.epoch,
        client_id: profile.client_id.clone(),
        client_host: profile.client_host.clone(),
        subscribed_topic_names: profile.subscription.names.iter().cloned().collect(),
        subscribed_topic_regex: Some(profile.subscription.regex.clone().unwrap_or_default()),
        assignment: with_names(&standing.held().collect(), image),
        target_assignment: with_names(target, image),
        member_type: if profile.classic.is_some() { CLASSIC_MEMBER } else { CONSUMER_MEMBER },
    }
}

/// Leaves out topics that have been deleted.
fn with_names(partitions: &Partitions, image: &Image) -> Assignment {
    let topics = by_topic(partitions.iter().copied()).into_iter();
    let topics = topics.filter_map(|(topic_id, partitions)| {
        let topic_name = image.topic_by_id(topic_id)?.name.clone();
        Some(TopicPartitions { topic_id, topic_name, partitions })
    });
    Assignment { topic_partitions: topics.collect() }
}
