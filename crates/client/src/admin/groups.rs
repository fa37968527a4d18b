//! Deleting groups, and removing their members.

use klamm_protocol::messages::{DeleteGroupsRequest, LeaveGroupRequest, leave_group};

use super::operation::{Answers, Operation, Response, Route, accepted, fits};
use super::{Admin, Results, owned};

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
