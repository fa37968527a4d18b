//! Describing and deleting groups, and removing their members.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::describe_groups::DescribedGroup;
use klamm_protocol::messages::{
    DeleteGroupsRequest, DescribeGroupsRequest, LeaveGroupRequest, leave_group,
};

use super::operation::{Answers, Fault, Operation, Response, Route, accepted, fits};
use super::{Admin, GroupState, Results, non_empty, owned};
use crate::consumer::assignor::wire::{PROTOCOL_TYPE, decode_assignment};
use crate::{BrokerMetadata, TopicPartition};

/// A group and its members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupDescription {
    id: String,
    state: GroupState,
    protocol_type: String,
    assignor: String,
    coordinator: Option<BrokerMetadata>,
    members: Vec<MemberDescription>,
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
    id: String,
    instance_id: Option<String>,
    client_id: String,
    host: String,
    assignment: Option<Vec<TopicPartition>>,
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
}

/// Names a member to remove from its group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum MemberIdentity {
    /// By the id that the coordinator gave it.
    Id(String),
    /// By its `group.instance.id`.
    InstanceId(String),
}

impl Admin {
    /// Each group's state, members and assignments. One that does not exist, or does not use the
    /// classic protocol, is refused with `GROUP_ID_NOT_FOUND`.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_groups(
        &self,
        groups: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, GroupDescription> {
        self.perform(Describe, owned(groups)).await
    }

    /// Deletes groups, with their offsets. One with members is refused with `NON_EMPTY_GROUP`.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the groups may still be deleted.
    pub async fn delete_groups(
        &self,
        groups: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, ()> {
        self.perform(Delete, owned(groups)).await
    }

    /// Removes members from a group without waiting for their sessions to end. One that still runs
    /// joins again.
    ///
    /// # Cancel safety
    ///
    /// Cancelling stops further attempts, but any of the members may still be removed.
    pub async fn remove_members(
        &self,
        group: impl AsRef<str>,
        members: impl IntoIterator<Item = MemberIdentity>,
    ) -> Results<MemberIdentity, ()> {
        self.perform(Remove(group.as_ref().to_owned()), Vec::from_iter(members)).await
    }
}

struct Describe;

impl Operation for Describe {
    type Item = String;
    type Key = String;
    type Output = GroupDescription;
    type Request = DescribeGroupsRequest;

    const NAMES_BROKER: bool = true;

    fn key(group: &String) -> String {
        group.clone()
    }

    fn what(&self, group: &String) -> String {
        format!("describing group {group:?}")
    }

    fn check(&self, group: &String) -> Result<(), &'static str> {
        fits(group)
    }

    fn route<'a>(&self, group: &'a String) -> Route<'a> {
        Route::Coordinator(group)
    }

    fn request(&self, groups: &[&String], _: i32) -> DescribeGroupsRequest {
        DescribeGroupsRequest { groups: owned(groups), include_authorized_operations: false }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&String], response: Response<Self>) -> Answers<Self> {
        let groups = response.groups.into_iter();
        Ok(groups.map(|group| (group.group_id.clone(), description(group))).collect())
    }

    fn name_broker(group: &mut GroupDescription, broker: &BrokerMetadata) {
        group.coordinator = Some(broker.clone());
    }
}

fn description(group: DescribedGroup) -> Result<GroupDescription, Fault> {
    accepted(group.error_code, group.error_message)?;
    let state = GroupState::from_wire(&group.group_state);
    if state == GroupState::Dead {
        // Before version 6, this was how a broker said that it has no such group.
        return Err(Fault::Refused(ErrorCode::GROUP_ID_NOT_FOUND, None));
    }
    let is_consumer = group.protocol_type == PROTOCOL_TYPE;
    let members = group.members.into_iter().map(|member| {
        let assignment = is_consumer.then(|| decode_assignment(&member.member_assignment).ok());
        MemberDescription {
            id: member.member_id,
            instance_id: member.group_instance_id,
            client_id: member.client_id,
            host: member.client_host,
            assignment: assignment.flatten().map(|assigned| assigned.partitions().to_vec()),
        }
    });
    let mut members = Vec::from_iter(members);
    members.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(GroupDescription {
        id: group.group_id,
        state,
        protocol_type: group.protocol_type,
        assignor: group.protocol_data,
        coordinator: None,
        members,
    })
}

struct Delete;

impl Operation for Delete {
    type Item = String;
    type Key = String;
    type Output = ();
    type Request = DeleteGroupsRequest;

    fn key(group: &String) -> String {
        group.clone()
    }

    fn what(&self, group: &String) -> String {
        format!("deleting group {group:?}")
    }

    fn check(&self, group: &String) -> Result<(), &'static str> {
        fits(group)
    }

    fn route<'a>(&self, group: &'a String) -> Route<'a> {
        Route::Coordinator(group)
    }

    fn request(&self, groups: &[&String], _: i32) -> DeleteGroupsRequest {
        DeleteGroupsRequest { groups_names: owned(groups) }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&String], response: Response<Self>) -> Answers<Self> {
        let groups = response.results.into_iter();
        Ok(groups.map(|g| (g.group_id, accepted(g.error_code, g.error_message))).collect())
    }
}

struct Remove(String);

impl Operation for Remove {
    type Item = MemberIdentity;
    type Key = MemberIdentity;
    type Output = ();
    type Request = LeaveGroupRequest;

    fn key(member: &MemberIdentity) -> MemberIdentity {
        member.clone()
    }

    fn what(&self, member: &MemberIdentity) -> String {
        let (MemberIdentity::Id(id) | MemberIdentity::InstanceId(id)) = member;
        format!("removing member {id:?} from group {:?}", self.0)
    }

    fn check(&self, member: &MemberIdentity) -> Result<(), &'static str> {
        let (MemberIdentity::Id(id) | MemberIdentity::InstanceId(id)) = member;
        fits(&self.0).and(fits(id))
    }

    fn route(&self, _: &MemberIdentity) -> Route<'_> {
        Route::Coordinator(&self.0)
    }

    fn request(&self, members: &[&MemberIdentity], _: i32) -> LeaveGroupRequest {
        let members = members.iter().map(|member| {
            let (member_id, group_instance_id) = match member {
                MemberIdentity::Id(id) => (id.clone(), None),
                MemberIdentity::InstanceId(id) => (String::new(), Some(id.clone())),
            };
            let reason = Some("an admin client removed it".to_owned());
            leave_group::MemberIdentity { member_id, group_instance_id, reason }
        });
        let group_id = self.0.clone();
        LeaveGroupRequest { group_id, member_id: String::new(), members: members.collect() }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&MemberIdentity], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, None)?;
        let answers = response.members.into_iter().map(|member| {
            let identity = match member.group_instance_id {
                Some(id) => MemberIdentity::InstanceId(id),
                None => MemberIdentity::Id(member.member_id),
            };
            (identity, accepted(member.error_code, None))
        });
        Ok(answers.collect())
    }
}
