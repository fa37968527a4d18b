//! What is told of a group and its members.

use super::{GroupState, non_empty};
use crate::{BrokerMetadata, TopicPartition};

/// A group and its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupDescription {
    pub(super) id: String,
    pub(super) state: GroupState,
    pub(super) protocol_type: String,
    pub(super) assignor: String,
    pub(super) coordinator: Option<BrokerMetadata>,
    pub(super) members: Vec<MemberDescription>,
    /// Its own and its target assignment's. Only the consumer protocol has them.
    pub(super) epochs: Option<(i32, i32)>,
}

impl GroupDescription {
    /// Its `group.id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it is doing.
    pub fn state(&self) -> GroupState {
        self.state
    }

    /// How it is coordinated: `classic` or `consumer`.
    pub fn group_type(&self) -> &str {
        if self.epochs.is_some() { "consumer" } else { "classic" }
    }

    /// Rises when its members or their subscriptions change. A classic group has none.
    pub fn epoch(&self) -> Option<i32> {
        self.epochs.map(|(epoch, _)| epoch)
    }

    /// The [epoch](Self::epoch) that its target assignment was made for.
    pub fn target_assignment_epoch(&self) -> Option<i32> {
        self.epochs.map(|(_, epoch)| epoch)
    }

    /// What its members are, such as `consumer` or `connect`. None if it only ever held offsets.
    pub fn protocol_type(&self) -> Option<&str> {
        non_empty(&self.protocol_type)
    }

    /// The assignor that its members agreed on, while it is stable.
    pub fn assignor(&self) -> Option<&str> {
        non_empty(&self.assignor)
    }

    /// The broker that coordinates it, unless the cluster's metadata does not list that one yet.
    pub fn coordinator(&self) -> Option<&BrokerMetadata> {
        self.coordinator.as_ref()
    }

    /// Its members, in the order of their ids.
    pub fn members(&self) -> &[MemberDescription] {
        &self.members
    }
}

/// A member of a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberDescription {
    pub(super) id: String,
    pub(super) instance_id: Option<String>,
    pub(super) client_id: String,
    pub(super) host: String,
    pub(super) assignment: Option<Vec<TopicPartition>>,
    pub(super) target_assignment: Option<Vec<TopicPartition>>,
    pub(super) epoch: Option<i32>,
    pub(super) is_upgraded: Option<bool>,
}

impl MemberDescription {
    /// The id that the coordinator gave it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its `group.instance.id`, if it is a static member.
    pub fn instance_id(&self) -> Option<&str> {
        self.instance_id.as_deref()
    }

    /// Its `client.id`.
    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    /// Where it connected from, as the broker writes it: `/10.0.0.7`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Its partitions in order, which are none during a rebalance. `None` if it is no consumer, or
    /// if its leader sent an assignment that cannot be read.
    pub fn assignment(&self) -> Option<&[TopicPartition]> {
        self.assignment.as_deref()
    }

    /// The partitions that it is moving to, in order. A classic group has no such target.
    pub fn target_assignment(&self) -> Option<&[TopicPartition]> {
        self.target_assignment.as_deref()
    }

    /// The group's [epoch](GroupDescription::epoch) that it has reached.
    pub fn epoch(&self) -> Option<i32> {
        self.epoch
    }

    /// Whether it speaks the consumer protocol itself, in a group of that type. A classic member
    /// may join such a group too. Brokers before Kafka 4.0 do not tell.
    pub fn is_upgraded(&self) -> Option<bool> {
        self.is_upgraded
    }
}
