//! Describing groups, of the classic protocol and of the consumer protocol.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::consumer_group_describe::{self, Assignment};
use klamm_protocol::messages::describe_groups::DescribedGroup;
use klamm_protocol::messages::{ConsumerGroupDescribeRequest, DescribeGroupsRequest};

use super::operation::{Answers, Fault, Operation, Response, Route, accepted, fits};
use super::{Admin, GroupDescription, GroupState, MemberDescription, Results, owned};
use crate::consumer::assignor::wire::{PROTOCOL_TYPE, decode_assignment};
use crate::{BrokerMetadata, Error, TopicPartition};

impl Admin {
    /// Each group's state, members and assignments. One that does not exist, or is a share or
    /// streams group, is refused with `GROUP_ID_NOT_FOUND`.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn describe_groups(
        &self,
        groups: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Results<String, GroupDescription> {
        // To each of the two requests, a group of the other's type does not exist.
        let is_missing = |error: &Error| error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND);
        self.perform_either((Classic, ConsumerProtocol), is_missing, owned(groups)).await
    }
}

struct Classic;

impl Operation for Classic {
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
        Ok(groups.map(|group| (group.group_id.clone(), classic(group))).collect())
    }

    fn name_broker(group: &mut GroupDescription, broker: &BrokerMetadata) {
        group.coordinator = Some(broker.clone());
    }
}

fn classic(group: DescribedGroup) -> Result<GroupDescription, Fault> {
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
            target_assignment: None,
            epoch: None,
            is_upgraded: None,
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
        epochs: None,
    })
}

struct ConsumerProtocol;

impl Operation for ConsumerProtocol {
    type Item = String;
    type Key = String;
    type Output = GroupDescription;
    type Request = ConsumerGroupDescribeRequest;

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

    fn request(&self, groups: &[&String], _: i32) -> ConsumerGroupDescribeRequest {
        ConsumerGroupDescribeRequest {
            group_ids: owned(groups),
            include_authorized_operations: false,
        }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, _: &[&String], response: Response<Self>) -> Answers<Self> {
        let groups = response.groups.into_iter();
        Ok(groups.map(|group| (group.group_id.clone(), modern(group))).collect())
    }

    fn name_broker(group: &mut GroupDescription, broker: &BrokerMetadata) {
        group.coordinator = Some(broker.clone());
    }
}

fn modern(group: consumer_group_describe::DescribedGroup) -> Result<GroupDescription, Fault> {
    accepted(group.error_code, group.error_message)?;
    let members = group.members.into_iter().map(|member| MemberDescription {
        id: member.member_id,
        instance_id: member.instance_id,
        client_id: member.client_id,
        host: member.client_host,
        assignment: Some(partitions(member.assignment)),
        target_assignment: Some(partitions(member.target_assignment)),
        epoch: Some(member.member_epoch),
        is_upgraded: (member.member_type >= 0).then_some(member.member_type == 1),
    });
    let mut members = Vec::from_iter(members);
    members.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(GroupDescription {
        id: group.group_id,
        state: GroupState::from_wire(&group.group_state),
        protocol_type: PROTOCOL_TYPE.to_owned(),
        assignor: group.assignor_name,
        coordinator: None,
        members,
        epochs: Some((group.group_epoch, group.assignment_epoch)),
    })
}

fn partitions(assignment: Assignment) -> Vec<TopicPartition> {
    let mut partitions = Vec::new();
    for topic in assignment.topic_partitions {
        let name = std::sync::Arc::<str>::from(topic.topic_name);
        partitions.extend(topic.partitions.iter().map(|&p| TopicPartition::new(name.clone(), p)));
    }
    partitions.sort();
    partitions
}
