//! Requests about groups and their members.

use klamm_cluster::acl::Operation::{ClusterAction, Delete, Describe, Read};
use klamm_cluster::acl::Resource::{Cluster, Group, Topic, TransactionalId};
use klamm_cluster::acl::Rights;
use klamm_cluster::group::VisibleTopics;
use klamm_protocol::messages::delete_groups::DeletableGroupResult;
use klamm_protocol::messages::find_coordinator::Coordinator;
use klamm_protocol::messages::*;
use klamm_protocol::{ErrorCode, Refusal};

use super::verdict::Place;
use super::{Access, Gate, Screen, Verdict};

const GROUP_KEY: i8 = 0;
const TRANSACTION_KEY: i8 = 1;
const SHARE_KEY: i8 = 2;
const FIRST_WITH_MANY_KEYS: i16 = 4;
const FIRST_WITH_SHARE_KEYS: i16 = 6;

/// Requests of a member, which take Read on its group.
macro_rules! of_a_member {
    ($($request:ident, $response:ident;)*) => {$(
        impl Gate for $request {
            fn refusal(&self, access: &Access<'_>, _: i16) -> Option<$response> {
                let error_code = access.require(Read, Group(&self.group_id)).err()?;
                Some($response { error_code, ..Default::default() })
            }
        }
    )*};
}

of_a_member! {
    JoinGroupRequest, JoinGroupResponse;
    SyncGroupRequest, SyncGroupResponse;
    HeartbeatRequest, HeartbeatResponse;
    LeaveGroupRequest, LeaveGroupResponse;
}

impl Access<'_> {
    /// For the coordinator, which alone knows what a member's regular expression matches.
    pub(crate) fn visible_topics(&self) -> VisibleTopics {
        let rights = self.rights.clone();
        VisibleTopics::only(move |topic| rights.allow(Describe, Topic(topic)))
    }
}

impl Gate for ConsumerGroupHeartbeatRequest {
    fn refusal(&self, access: &Access<'_>, _: i16) -> Option<ConsumerGroupHeartbeatResponse> {
        let allowed = access.explain(Read, Group(&self.group_id)).and_then(|()| {
            self.subscribed_topic_names.iter().flatten().try_for_each(|topic| {
                let why = || format!("The ACLs do not allow Describe on the topic {topic:.249}.");
                access.require(Describe, Topic(topic)).map_err(|code| code.because(why()))
            })
        });
        let Refusal { code: error_code, message } = allowed.err()?;
        let error_message = Some(message);
        Some(ConsumerGroupHeartbeatResponse { error_code, error_message, ..Default::default() })
    }
}

impl Screen for FindCoordinatorRequest {
    fn screen(&mut self, access: &Access<'_>, version: i16) -> Verdict<FindCoordinatorResponse> {
        let key_type = self.key_type;
        let refuse = |key: &String| {
            let allowed = match key_type {
                GROUP_KEY => access.explain(Describe, Group(key)),
                TRANSACTION_KEY => access.explain(Describe, TransactionalId(key)),
                SHARE_KEY if version >= FIRST_WITH_SHARE_KEYS => {
                    access.explain(ClusterAction, Cluster)
                }
                _ => Err(ErrorCode::INVALID_REQUEST.because("There is no such type of key.")),
            };
            let Refusal { code: error_code, message } = allowed.err()?;
            let (key, error_message) = (key.clone(), Some(message));
            Some(Coordinator {
                key,
                node_id: -1,
                port: -1,
                error_code,
                error_message,
                ..Default::default()
            })
        };
        if version >= FIRST_WITH_MANY_KEYS {
            let keys = &mut self.coordinator_keys;
            if keys.is_empty() {
                // The handler would create the coordinators' topic for it.
                return Verdict::Refused(Default::default());
            }
            return Verdict::each(keys, refuse, (Place::AsAsked, |it| &mut it.coordinators));
        }
        refuse(&self.key).map_or(Verdict::Allowed, |refused| {
            let Coordinator { node_id, port, error_code, error_message, .. } = refused;
            let rest = Default::default();
            Verdict::Refused(FindCoordinatorResponse {
                node_id,
                port,
                error_code,
                error_message,
                ..rest
            })
        })
    }
}

impl Screen for ListGroupsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<ListGroupsResponse> {
        if access.rights.allow(Describe, Cluster) {
            return Verdict::Allowed;
        }
        let rights = access.rights.clone();
        Verdict::amended(move |response: &mut ListGroupsResponse| {
            response.groups.retain(|group| rights.allow(Describe, Group(&group.group_id)));
        })
    }
}

impl Screen for DeleteGroupsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<DeleteGroupsResponse> {
        let refuse = |id: &String| {
            let error_code = access.require(Delete, Group(id)).err()?;
            Some(DeletableGroupResult { group_id: id.clone(), error_code, error_message: None })
        };
        Verdict::each(&mut self.groups_names, refuse, (Place::Last, |it| &mut it.results))
    }
}

impl Screen for DescribeGroupsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<DescribeGroupsResponse> {
        use describe_groups::DescribedGroup;
        let refuse = |id: &String| {
            let error_code = access.require(Describe, Group(id)).err()?;
            Some(DescribedGroup { group_id: id.clone(), error_code, ..Default::default() })
        };
        let verdict: Verdict<DescribeGroupsResponse> =
            Verdict::each(&mut self.groups, refuse, (Place::First, |it| &mut it.groups));
        let rights = access.rights.clone();
        verdict.and(move |response| {
            for group in &mut response.groups {
                narrow(&mut group.authorized_operations, &rights, &group.group_id);
            }
        })
    }
}

impl Screen for ConsumerGroupDescribeRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<ConsumerGroupDescribeResponse> {
        use consumer_group_describe::DescribedGroup;
        let refuse = |id: &String| {
            let error_code = access.require(Describe, Group(id)).err()?;
            Some(DescribedGroup { group_id: id.clone(), error_code, ..Default::default() })
        };
        let verdict: Verdict<ConsumerGroupDescribeResponse> =
            Verdict::each(&mut self.group_ids, refuse, (Place::First, |it| &mut it.groups));
        let rights = access.rights.clone();
        verdict.and(move |response| {
            for group in &mut response.groups {
                narrow(&mut group.authorized_operations, &rights, &group.group_id);
                let may_see = (group.members.iter())
                    .flat_map(|member| [&member.assignment, &member.target_assignment])
                    .flat_map(|assignment| &assignment.topic_partitions)
                    .all(|it| rights.allow(Describe, Topic(&it.topic_name)));
                if !may_see {
                    let why = "The ACLs do not allow Describe on every topic that the group reads.";
                    *group = DescribedGroup {
                        group_id: std::mem::take(&mut group.group_id),
                        error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                        error_message: Some(why.into()),
                        ..Default::default()
                    };
                }
            }
        })
    }
}

/// A coordinator gives every operation, if it gives any.
fn narrow(operations: &mut i32, rights: &Rights, group: &str) {
    if *operations != i32::MIN {
        *operations = rights.operations(Group(group));
    }
}
