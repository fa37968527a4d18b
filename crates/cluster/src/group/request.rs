//! What a coordinator is asked, and what it answers.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::consumer_group_describe::DescribedGroup as DescribedConsumerGroup;
use klamm_protocol::messages::delete_groups::DeletableGroupResult;
use klamm_protocol::messages::describe_groups::DescribedGroup;
use klamm_protocol::messages::offset_fetch::{OffsetFetchRequestGroup, OffsetFetchResponseGroup};
use klamm_protocol::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, HeartbeatRequest,
    HeartbeatResponse, JoinGroupRequest, JoinGroupResponse, LeaveGroupRequest, LeaveGroupResponse,
    ListGroupsRequest, ListGroupsResponse, OffsetCommitRequest, OffsetCommitResponse,
    OffsetDeleteRequest, OffsetDeleteResponse, SyncGroupRequest, SyncGroupResponse,
    TxnOffsetCommitRequest, TxnOffsetCommitResponse,
};

use super::{commit, consumer, fetch, join, session, transactional};

/// A request about one group, or for the list of a coordinator's groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupRequest {
    Join(JoinGroupRequest),
    Sync(SyncGroupRequest),
    Heartbeat(HeartbeatRequest),
    Leave(LeaveGroupRequest),
    ConsumerHeartbeat(ConsumerGroupHeartbeatRequest),
    ConsumerDescribe(String),
    Commit(OffsetCommitRequest),
    /// All the records of its outcome belong in one batch of the producer's transaction.
    CommitInTransaction(TxnOffsetCommitRequest),
    DeleteOffsets(OffsetDeleteRequest),
    FetchOffsets {
        group: OffsetFetchRequestGroup,
        /// The request's `require_stable`.
        stable: bool,
    },
    Describe(String),
    Delete(String),
    List(ListGroupsRequest),
}

macro_rules! responses {
    ($($variant:ident($response:ident),)*) => {
        /// The answer to the [`GroupRequest`] of the same name.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum GroupResponse {
            $($variant($response),)*
        }

        $(
            impl From<$response> for GroupResponse {
                fn from(response: $response) -> GroupResponse {
                    GroupResponse::$variant(response)
                }
            }

            impl TryFrom<GroupResponse> for $response {
                type Error = GroupResponse;

                fn try_from(response: GroupResponse) -> Result<$response, GroupResponse> {
                    match response {
                        GroupResponse::$variant(response) => Ok(response),
                        other => Err(other),
                    }
                }
            }
        )*
    };
}

responses! {
    Join(JoinGroupResponse),
    Sync(SyncGroupResponse),
    Heartbeat(HeartbeatResponse),
    Leave(LeaveGroupResponse),
    ConsumerHeartbeat(ConsumerGroupHeartbeatResponse),
    ConsumerDescribe(DescribedConsumerGroup),
    Commit(OffsetCommitResponse),
    CommitInTransaction(TxnOffsetCommitResponse),
    DeleteOffsets(OffsetDeleteResponse),
    FetchOffsets(OffsetFetchResponseGroup),
    Describe(DescribedGroup),
    Delete(DeletableGroupResult),
    List(ListGroupsResponse),
}

impl GroupRequest {
    /// `None` for [`GroupRequest::List`], which every coordinator answers.
    pub fn group_id(&self) -> Option<&str> {
        Some(match self {
            GroupRequest::Join(request) => &request.group_id,
            GroupRequest::Sync(request) => &request.group_id,
            GroupRequest::Heartbeat(request) => &request.group_id,
            GroupRequest::Leave(request) => &request.group_id,
            GroupRequest::Commit(request) => &request.group_id,
            GroupRequest::DeleteOffsets(request) => &request.group_id,
            GroupRequest::CommitInTransaction(request) => &request.group_id,
            GroupRequest::FetchOffsets { group, .. } => &group.group_id,
            GroupRequest::ConsumerHeartbeat(request) => &request.group_id,
            GroupRequest::ConsumerDescribe(group_id)
            | GroupRequest::Describe(group_id)
            | GroupRequest::Delete(group_id) => group_id,
            GroupRequest::List(_) => return None,
        })
    }

    /// The answer that says only `code`, for a request that no coordinator can take.
    ///
    /// Clients do not expect COORDINATOR_LOAD_IN_PROGRESS everywhere. In its place a heartbeat
    /// succeeds, and a sync is told to join again. Older ones give up on an OffsetFetch that gets
    /// COORDINATOR_NOT_AVAILABLE, so it gets NOT_COORDINATOR.
    pub fn refuse(&self, version: i16, code: ErrorCode) -> GroupResponse {
        let loading = code == ErrorCode::COORDINATOR_LOAD_IN_PROGRESS;
        let error_code = self.malformed(version).unwrap_or(match self {
            GroupRequest::Heartbeat(_) if loading => ErrorCode::NONE,
            GroupRequest::Sync(_) if loading => ErrorCode::REBALANCE_IN_PROGRESS,
            GroupRequest::FetchOffsets { .. } if code == ErrorCode::COORDINATOR_NOT_AVAILABLE => {
                ErrorCode::NOT_COORDINATOR
            }
            _ => code,
        });
        match self {
            GroupRequest::Join(request) => join::refusal(&request.member_id, error_code).into(),
            GroupRequest::Sync(_) => session::sync_refusal(error_code).into(),
            GroupRequest::Heartbeat(_) => {
                HeartbeatResponse { error_code, ..Default::default() }.into()
            }
            GroupRequest::Leave(_) => {
                LeaveGroupResponse { error_code, ..Default::default() }.into()
            }
            GroupRequest::ConsumerHeartbeat(_) => {
                consumer::heartbeat_refusal(error_code, None).into()
            }
            GroupRequest::ConsumerDescribe(id) => {
                consumer::describe_refusal(id, error_code, None).into()
            }
            GroupRequest::Commit(request) => commit::refusal(request, error_code).into(),
            GroupRequest::DeleteOffsets(_) => {
                OffsetDeleteResponse { error_code, ..Default::default() }.into()
            }
            GroupRequest::CommitInTransaction(request) => {
                transactional::refusal(request, version, error_code).into()
            }
            GroupRequest::FetchOffsets { group, .. } => {
                fetch::refusal(group, version, error_code).into()
            }
            GroupRequest::Describe(id) => {
                DescribedGroup { group_id: id.clone(), error_code, ..Default::default() }.into()
            }
            GroupRequest::Delete(id) => {
                DeletableGroupResult { group_id: id.clone(), error_code, error_message: None }
                    .into()
            }
            GroupRequest::List(_) => ListGroupsResponse { error_code, ..Default::default() }.into(),
        }
    }

    /// The error that the request gets from any node, whether or not it is the coordinator.
    pub(super) fn malformed(&self, version: i16) -> Option<ErrorCode> {
        match self {
            GroupRequest::Sync(sync)
                if version >= 5
                    && (sync.protocol_type.is_none() || sync.protocol_name.is_none()) =>
            {
                Some(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)
            }
            // A group without a name may have offsets, but no members.
            GroupRequest::Join(_)
            | GroupRequest::Sync(_)
            | GroupRequest::Heartbeat(_)
            | GroupRequest::Leave(_)
            | GroupRequest::CommitInTransaction(_)
            | GroupRequest::ConsumerDescribe(_)
            | GroupRequest::DeleteOffsets(_)
                if self.group_id() == Some("") =>
            {
                Some(ErrorCode::INVALID_GROUP_ID)
            }
            _ => None,
        }
    }
}
