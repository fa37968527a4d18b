//! Requests that move leaders, replicas and nodes. The controller and the quorum decide.

use klamm_cluster::controller::{
    AlterReassignments, ElectLeaders, ListReassignments, UnregisterBroker,
};
use klamm_protocol::messages::{
    AddRaftVoterRequest, AddRaftVoterResponse, AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse, DescribeQuorumRequest, DescribeQuorumResponse,
    ElectLeadersRequest, ElectLeadersResponse, ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsResponse, RemoveRaftVoterRequest, RemoveRaftVoterResponse,
    UnregisterBrokerRequest, UnregisterBrokerResponse,
};

use super::Call;

pub(super) async fn elect_leaders(
    call: Call,
    request: ElectLeadersRequest,
) -> ElectLeadersResponse {
    let command = ElectLeaders { request: request.clone(), version: call.version() };
    let decided = call.node.command(command).await;
    decided.unwrap_or_else(|refusal| ElectLeaders::refuse(&request, &refusal))
}

pub(super) async fn alter_reassignments(
    call: Call,
    request: AlterPartitionReassignmentsRequest,
) -> AlterPartitionReassignmentsResponse {
    let decided = call.node.command(AlterReassignments { request, version: call.version() }).await;
    decided.unwrap_or_else(|refusal| AlterPartitionReassignmentsResponse {
        error_code: refusal.code,
        error_message: Some(refusal.message),
        ..Default::default()
    })
}

/// The controller answers, so that a tool sees what it has just begun through another broker. But
/// describing a topic asks this too, and must go on working while the quorum is down.
pub(super) async fn list_reassignments(
    call: Call,
    request: ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    let command = ListReassignments(request);
    let patience = call.node.view().settings.quorum_request_timeout;
    let listed = call.node.command_within(command.clone(), patience).await;
    listed.unwrap_or_else(|_| command.answer(&call.node.view().image))
}

pub(super) async fn unregister_broker(
    call: Call,
    request: UnregisterBrokerRequest,
) -> UnregisterBrokerResponse {
    let decided = call.node.command(UnregisterBroker(request)).await;
    decided.unwrap_or_else(|refusal| UnregisterBrokerResponse {
        error_code: refusal.code,
        error_message: Some(refusal.message),
        ..Default::default()
    })
}

pub(super) async fn describe_quorum(
    call: Call,
    request: DescribeQuorumRequest,
) -> DescribeQuorumResponse {
    call.node.quorum.describe(request).await
}

pub(super) async fn add_voter(call: Call, request: AddRaftVoterRequest) -> AddRaftVoterResponse {
    call.node.quorum.add_voter(request).await
}

pub(super) async fn remove_voter(
    call: Call,
    request: RemoveRaftVoterRequest,
) -> RemoveRaftVoterResponse {
    call.node.quorum.remove_voter(request).await
}
