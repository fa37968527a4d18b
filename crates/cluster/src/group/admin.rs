//! What operators ask of a coordinator: DescribeGroups, ListGroups and DeleteGroups.

use std::collections::BTreeSet;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::delete_groups::DeletableGroupResult;
use klamm_protocol::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use klamm_protocol::messages::list_groups::ListedGroup;
use klamm_protocol::messages::{ListGroupsRequest, ListGroupsResponse};

use super::coordinator::Coordinator;
use super::members::Members;
use super::membership::{CONSUMER_PROTOCOL_TYPE, State};
use super::step::Step;

/// Before this version a group that does not exist is described as dead, without an error.
const GROUP_NOT_FOUND_FROM: i16 = 6;

const CLASSIC_GROUP_TYPE: &str = "classic";
const CONSUMER_GROUP_TYPE: &str = "consumer";

impl Coordinator {
    pub(super) fn describe(&self, group_id: String, version: i16) -> DescribedGroup {
        let found = self.groups.get(&group_id).map(|group| &group.members);
        let Some(Members::Classic(membership)) = found else {
            let mut dead = DescribedGroup { group_state: "Dead".into(), ..Default::default() };
            if version >= GROUP_NOT_FOUND_FROM {
                dead.error_code = ErrorCode::GROUP_ID_NOT_FOUND;
                dead.error_message = Some(match found {
                    Some(_) => {
                        format!("{group_id:?} is not a classic group: use ConsumerGroupDescribe.")
                    }
                    None => format!("There is no group {group_id:?}."),
                });
            }
            return DescribedGroup { group_id, ..dead };
        };
        let protocol = membership.protocol.as_deref().filter(|_| membership.state == State::Stable);
        let members = membership.roster.iter().map(|(id, member)| DescribedGroupMember {
            member_id: id.clone(),
            group_instance_id: member.profile.instance_id.clone(),
            client_id: member.profile.client_id.clone(),
            client_host: member.profile.client_host.clone(),
            member_metadata: member.profile.metadata(protocol),
            member_assignment: member.assignment.clone(),
        });
        DescribedGroup {
            group_id,
            group_state: membership.state.name().into(),
            protocol_type: membership.protocol_type.clone(),
            protocol_data: protocol.unwrap_or_default().into(),
            members: members.collect(),
            ..Default::default()
        }
    }

    /// An empty filter lets everything pass. Filters ignore case, and spaces around a state.
    pub(super) fn list(&self, request: &ListGroupsRequest) -> ListGroupsResponse {
        let ListGroupsRequest { states_filter: states, types_filter: types } = request;
        let states: BTreeSet<_> = states.iter().map(|it| it.trim().to_ascii_lowercase()).collect();
        let types: BTreeSet<_> = types.iter().map(|it| it.to_ascii_lowercase()).collect();
        let passes = |filter: &BTreeSet<String>, name: &str| {
            filter.is_empty() || filter.contains(&name.to_ascii_lowercase())
        };
        let groups = self.groups.iter().filter_map(|(id, group)| {
            let (group_type, protocol_type) = match &group.members {
                Members::Classic(classic) => (CLASSIC_GROUP_TYPE, &*classic.protocol_type),
                Members::Consumer(_) => (CONSUMER_GROUP_TYPE, CONSUMER_PROTOCOL_TYPE),
            };
            let state = group.members.state();
            (passes(&types, group_type) && passes(&states, state)).then(|| ListedGroup {
                group_id: id.clone(),
                protocol_type: protocol_type.into(),
                group_state: state.into(),
                group_type: group_type.into(),
            })
        });
        ListGroupsResponse { groups: groups.collect(), ..Default::default() }
    }

    pub(super) fn delete(&mut self, step: &mut Step, group_id: String) -> DeletableGroupResult {
        let error_code = match self.groups.get_mut(&group_id) {
            None => ErrorCode::GROUP_ID_NOT_FOUND,
            Some(group) if !group.members.is_empty() => ErrorCode::NON_EMPTY_GROUP,
            Some(group) => {
                // The group goes last, so a crash between two batches leaves one to delete again.
                group.offsets.remove_where(&group_id, &mut step.outcome.records, |_, _| true);
                group.members.erase(step);
                self.groups.remove(&group_id);
                self.deadlines.set(&group_id, None);
                ErrorCode::NONE
            }
        };
        DeletableGroupResult { group_id, error_code, error_message: None }
    }
}
