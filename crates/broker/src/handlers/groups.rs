//! Requests for the group coordinators.

use std::fmt::Debug;

use klamm_cluster::acl::{Operation, Resource};
use klamm_cluster::group::{self, Caller, GroupRequest, GroupResponse};
use klamm_protocol::messages::*;
use klamm_protocol::wire::Message;

use super::{Call, Fault, Outcome};
use crate::access::Access;

pub(super) async fn join(call: Call, request: JoinGroupRequest) -> Result<Outcome, Fault> {
    wait_for_others::<JoinGroupResponse>(call, GroupRequest::Join(request)).await
}

pub(super) async fn sync(call: Call, request: SyncGroupRequest) -> Result<Outcome, Fault> {
    wait_for_others::<SyncGroupResponse>(call, GroupRequest::Sync(request)).await
}

pub(super) async fn heartbeat(call: Call, request: HeartbeatRequest) -> HeartbeatResponse {
    ask(&call, GroupRequest::Heartbeat(request)).await
}

pub(super) async fn leave(call: Call, request: LeaveGroupRequest) -> LeaveGroupResponse {
    ask(&call, GroupRequest::Leave(request)).await
}

pub(super) async fn consumer_heartbeat(
    call: Call,
    request: ConsumerGroupHeartbeatRequest,
) -> ConsumerGroupHeartbeatResponse {
    let rights = Access::new(&call.node.view(), &call.peer).rights;
    let may_describe = move |topic: &str| rights.allow(Operation::Describe, Resource::Topic(topic));
    let caller = Caller { topics: group::VisibleTopics::only(may_describe), ..caller(&call) };
    let response = call.node.groups.ask(caller, GroupRequest::ConsumerHeartbeat(request)).await;
    response.try_into().expect("an answer matches its request")
}

pub(super) async fn consumer_describe(
    call: Call,
    request: ConsumerGroupDescribeRequest,
) -> ConsumerGroupDescribeResponse {
    let mut answers = group::DescribedConsumerGroups::default();
    for one in group::split_consumer_describe(request.group_ids) {
        answers.add(call.node.groups.ask(caller(&call), one).await);
    }
    answers.merge(request.include_authorized_operations)
}

pub(super) async fn commit(call: Call, request: OffsetCommitRequest) -> OffsetCommitResponse {
    ask(&call, GroupRequest::Commit(request)).await
}

pub(super) async fn delete_offsets(
    call: Call,
    request: OffsetDeleteRequest,
) -> OffsetDeleteResponse {
    ask(&call, GroupRequest::DeleteOffsets(request)).await
}

pub(super) async fn fetch_offsets(call: Call, request: OffsetFetchRequest) -> OffsetFetchResponse {
    let mut answers = group::FetchedOffsets::default();
    for request in group::split_offset_fetch(request, call.version()) {
        answers.add(call.node.groups.ask(caller(&call), request).await);
    }
    group::merge_offset_fetch(answers, call.version())
}

pub(super) async fn describe(call: Call, request: DescribeGroupsRequest) -> DescribeGroupsResponse {
    let with_operations = request.include_authorized_operations;
    let answers = ask_each(&call, group::split_describe_groups(request)).await;
    group::merge_describe_groups(answers, with_operations)
}

pub(super) async fn delete(call: Call, request: DeleteGroupsRequest) -> DeleteGroupsResponse {
    group::merge_delete_groups(ask_each(&call, group::split_delete_groups(request)).await)
}

pub(super) async fn list(call: Call, request: ListGroupsRequest) -> ListGroupsResponse {
    let answers = call.node.groups.ask_all(caller(&call), GroupRequest::List(request)).await;
    group::merge_list_groups(answers)
}

/// A rebalance can take minutes, which a peer that has gone must not hold its connection for.
async fn wait_for_others<R: Message + TryFrom<GroupResponse, Error: Debug>>(
    call: Call,
    request: GroupRequest,
) -> Result<Outcome, Fault> {
    tokio::select! {
        biased;
        response = ask::<R>(&call, request) => Ok(call.reply(&response)),
        () = call.peer.ending() => Err(Fault::Abandoned),
    }
}

async fn ask<R: TryFrom<GroupResponse, Error: Debug>>(call: &Call, request: GroupRequest) -> R {
    let response = call.node.groups.ask(caller(call), request).await;
    R::try_from(response).expect("an answer matches its request")
}

async fn ask_each(call: &Call, requests: Vec<GroupRequest>) -> Vec<GroupResponse> {
    let mut answers = Vec::with_capacity(requests.len());
    for request in requests {
        answers.push(call.node.groups.ask(caller(call), request).await);
    }
    answers
}

pub(super) fn caller(call: &Call) -> Caller {
    Caller {
        version: call.version(),
        client_id: call.header.client_id.clone().unwrap_or_default(),
        client_host: format!("/{}", call.peer.address.ip()),
        topics: call.if_limited(|access| access.visible_topics()).unwrap_or_default(),
    }
}
