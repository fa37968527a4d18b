//! What operators ask of a coordinator: DescribeGroups, ListGroups and DeleteGroups.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::delete_groups::DeletableGroupResult;
use klamm_protocol::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use klamm_protocol::messages::list_groups::ListedGroup;
use klamm_protocol::messages::{ListGroupsRequest, ListGroupsResponse};

use super::coordinator::{Coordinator, Group};
use super::membership::State;
use super::records;
use super::step::Step;

/// Before this version a group that does not exist is described as dead, without an error.
const GROUP_NOT_FOUND_FROM: i16 = 6;

const CLASSIC_GROUP_TYPE: &str = "classic";

impl Coordinator {
    pub(super) fn describe(&self, group_id: String, version: i16) -> DescribedGroup {
        let Some(Group { membership, .. }) = self.groups.get(&group_id) else {
            let mut dead = DescribedGroup { group_state: "Dead".into(), ..Default::default() };
            if version >= GROUP_NOT_FOUND_FROM {
                dead.error_code = ErrorCode::GROUP_ID_NOT_FOUND;
                dead.error_message = Some(format!("There is no group {group_id:?}."));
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
        let classic_wanted =
            types.is_empty() || types.iter().any(|it| it.eq_ignore_ascii_case(CLASSIC_GROUP_TYPE));
        let mut wanted = if classic_wanted { State::ALL.to_vec() } else { Vec::new() };
        if !states.is_empty() {
            wanted
                .retain(|it| states.iter().any(|name| name.trim().eq_ignore_ascii_case(it.name())));
        }
        let groups = self
            .groups
            .values()
            .map(|group| &group.membership)
            .filter(|membership| wanted.contains(&membership.state))
            .map(|membership| ListedGroup {
                group_id: membership.group_id.clone(),
                protocol_type: membership.protocol_type.clone(),
                group_state: membership.state.name().into(),
                group_type: CLASSIC_GROUP_TYPE.into(),
            });
        ListGroupsResponse { groups: groups.collect(), ..Default::default() }
    }

    pub(super) fn delete(&mut self, step: &mut Step, group_id: String) -> DeletableGroupResult {
        let error_code = match self.groups.get_mut(&group_id) {
            None => ErrorCode::GROUP_ID_NOT_FOUND,
            Some(group) if group.membership.state != State::Empty => ErrorCode::NON_EMPTY_GROUP,
            Some(group) => {
                // The group goes last, so a crash between two batches leaves one to delete again.
                group.offsets.remove_where(&group_id, &mut step.outcome.records, |_, _| true);
                step.append(records::group(&group_id, None));
                self.groups.remove(&group_id);
                self.deadlines.set(&group_id, None);
                ErrorCode::NONE
            }
        };
        DeletableGroupResult { group_id, error_code, error_message: None }
    }
}
