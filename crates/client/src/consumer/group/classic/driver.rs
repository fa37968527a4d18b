//! Sends a member's joins, syncs and heartbeats from the I/O thread.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::ApiKey;
use klamm_protocol::messages::join_group::{JoinGroupRequestProtocol, JoinGroupResponseMember};
use klamm_protocol::messages::leave_group::MemberIdentity;
use klamm_protocol::messages::sync_group::SyncGroupRequestAssignment;
use klamm_protocol::messages::{
    HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest,
};
use tokio::time::{Instant, sleep};

use super::{Classic, Identity, Named, Phase};
use crate::Error;
use crate::cluster::fetch_metadata;
use crate::consumer::assignor::wire;
use crate::consumer::group::coordinator::{call, check};
use crate::consumer::shared::{Shared, State, millis};
use crate::consumer::troubles::Source;
use crate::net::Links;
use crate::remedy::{Remedy, remedy_for, retry};

/// How much longer than the rebalance itself its answer may take.
const JOIN_GRACE: Duration = Duration::from_secs(5);

pub(crate) async fn keep_membership(shared: &Shared) {
    tokio::join!(keep_joining(shared), keep_heartbeating(shared));
}

async fn keep_joining(shared: &Shared) {
    let mut failures = 0u32;
    // Its own, since the coordinator holds a join until the whole group has come.
    let mut links = shared.core.links(&shared.config.client);
    loop {
        let due = |state: &mut State| {
            let Classic { phase, step, seat, .. } = state.classic();
            matches!(phase, Phase::Joining(_) | Phase::Counting { .. } | Phase::Syncing(_))
                .then(|| (phase.clone(), *step, seat.identity.clone()))
        };
        let (phase, step, sender) = shared.until(due).await;
        let attempt = async {
            match phase {
                Phase::Joining(protocols) => {
                    (ApiKey::JoinGroup, join(shared, &links, step, &sender, protocols).await)
                }
                Phase::Counting { members, .. } => {
                    (ApiKey::Metadata, count(shared, step, &members).await)
                }
                Phase::Syncing(shares) => {
                    (ApiKey::SyncGroup, sync(shared, &links, step, &sender, shares).await)
                }
                _ => unreachable!("no other phase is due"),
            }
        };
        let overtaken = shared.until(|state| (state.classic().step != step).then_some(()));
        let outcome = tokio::select! {
            biased;
            outcome = attempt => Some(outcome),
            () = overtaken => None,
        };
        match outcome {
            None => links = shared.core.links(&shared.config.client),
            Some((_, Ok(()))) => failures = 0,
            Some((key, Err(error))) => {
                let remedy = remedy_for(key, &error);
                shared.update(|state| {
                    note_failure(state, key, &sender, &error);
                    let starts_over = key == ApiKey::SyncGroup || remedy == Remedy::Fatal;
                    if starts_over && state.classic().step == step {
                        state.classic().enter(Phase::Preparing);
                    }
                });
                failures = failures.saturating_add(1);
                if remedy != Remedy::Rejoin || failures > 1 {
                    sleep(links.retry_backoff(failures)).await;
                }
            }
        }
    }
}

fn note_failure(state: &mut State, key: ApiKey, sender: &Identity, error: &Error) {
    state.classic().on_refusal(sender, error);
    let troubles = &mut state.fetcher.troubles;
    match remedy_for(key, error) {
        Remedy::Rejoin => tracing::info!("will join again: {error}"),
        _ => troubles.note_failure(Source::Coordinator, key, error, Instant::now()),
    }
}

/// Changes the membership, unless it has moved on since `step`.
fn advance<T>(shared: &Shared, step: u64, change: impl FnOnce(&mut Classic) -> T) -> Option<T> {
    shared.update(|state| (state.classic().step == step).then(|| change(state.classic())))
}

fn rebalance_timeout(shared: &Shared) -> Duration {
    shared.config.client.request_timeout.max(shared.config.max_poll_interval + JOIN_GRACE)
}

async fn join(
    shared: &Shared,
    links: &Links,
    step: u64,
    sender: &Identity,
    protocols: Named,
) -> Result<(), Error> {
    let protocols = protocols.into_iter();
    let request = JoinGroupRequest {
        group_id: shared.group_id()?.to_owned(),
        session_timeout_ms: millis(shared.config.session_timeout),
        rebalance_timeout_ms: millis(shared.config.max_poll_interval),
        member_id: sender.member_id.clone(),
        group_instance_id: shared.config.group_instance_id.clone(),
        protocol_type: wire::PROTOCOL_TYPE.to_owned(),
        protocols: protocols
            .map(|(name, metadata)| JoinGroupRequestProtocol { name, metadata })
            .collect(),
        reason: None,
    };
    let response = call(shared, links, &request, rebalance_timeout(shared)).await?;
    if let Some(Err(code)) = advance(shared, step, |member| member.on_joined(response)) {
        return check(shared, ApiKey::JoinGroup, "joining", code);
    }
    shared.lock().fetcher.troubles.note_success(Source::Coordinator);
    Ok(())
}

async fn count(
    shared: &Shared,
    step: u64,
    members: &[JoinGroupResponseMember],
) -> Result<(), Error> {
    let mut topics = BTreeSet::<Arc<str>>::new();
    for member in members {
        let said = wire::decode_subscription(&member.member_id, None, &member.metadata)?;
        topics.extend(said.topics().iter().map(|topic| topic.as_str().into()));
    }
    let topics = Vec::from_iter(topics);
    let cluster = fetch_metadata(&shared.links, &shared.core.metadata, Some(&topics)).await?;
    let count = |name: Arc<str>| {
        let count = cluster.topic(&name).map_or(0, |topic| topic.partitions().len());
        (name, i32::try_from(count).unwrap_or(i32::MAX))
    };
    advance(shared, step, |member| member.on_counted(topics.into_iter().map(count).collect()));
    // A change that the cache has seen in the meantime would otherwise go unnoticed.
    shared.core.metadata.request_refresh();
    Ok(())
}

async fn sync(
    shared: &Shared,
    links: &Links,
    step: u64,
    sender: &Identity,
    shares: Named,
) -> Result<(), Error> {
    let share = |(member_id, assignment)| SyncGroupRequestAssignment { member_id, assignment };
    let request = SyncGroupRequest {
        group_id: shared.group_id()?.to_owned(),
        generation_id: sender.generation.unwrap_or(-1),
        member_id: sender.member_id.clone(),
        group_instance_id: shared.config.group_instance_id.clone(),
        protocol_type: Some(wire::PROTOCOL_TYPE.to_owned()),
        protocol_name: Some(shared.lock().classic().protocol.clone()),
        assignments: shares.into_iter().map(share).collect(),
    };
    let response = call(shared, links, &request, rebalance_timeout(shared)).await?;
    check(shared, ApiKey::SyncGroup, "getting an assignment from", response.error_code)?;
    advance(shared, step, |member| member.enter(Phase::Applying(response.assignment)));
    Ok(())
}

async fn keep_heartbeating(shared: &Shared) {
    let config = &shared.config;
    let mut failures = 0u32;
    loop {
        let pause =
            if failures == 0 { Duration::MAX } else { shared.links.retry_backoff(failures) };
        sleep(pause.min(config.heartbeat_interval)).await;
        let due = |state: &mut State| {
            state.classic().is_heartbeating().then(|| state.classic().seat.identity.clone())
        };
        let sender = shared.until(due).await;
        let request = HeartbeatRequest {
            group_id: config.group_id.clone().unwrap_or_default(),
            generation_id: sender.generation.unwrap_or(-1),
            member_id: sender.member_id.clone(),
            group_instance_id: config.group_instance_id.clone(),
        };
        // Soon enough to find another coordinator within the session.
        let timeout = config.client.request_timeout.min(config.session_timeout / 2);
        let answered = call(shared, &shared.links, &request, timeout).await.and_then(|response| {
            check(shared, ApiKey::Heartbeat, "a heartbeat to", response.error_code)
        });
        let is_heard = |error: &Error| remedy_for(ApiKey::Heartbeat, error) == Remedy::Rejoin;
        if answered.as_ref().err().is_none_or(is_heard) {
            failures = 0;
            shared.lock().fetcher.troubles.note_success(Source::Coordinator);
        } else {
            failures = failures.saturating_add(1);
        }
        if let Err(error) = answered {
            shared.update(|state| {
                // A join that has been sent since may have begun the next generation.
                if !state.classic().is_joining() {
                    note_failure(state, ApiKey::Heartbeat, &sender, &error);
                }
            });
        }
    }
}

/// Stops being a member. A static one says nothing, so that it keeps its place for a session.
pub(crate) async fn leave(shared: &Shared, reason: &str) -> Result<(), Error> {
    let member_id = shared.update(|state| state.classic().resign());
    if member_id.is_empty() || shared.config.group_instance_id.is_some() {
        return Ok(());
    }
    let reason = Some(reason.to_owned());
    let request = LeaveGroupRequest {
        group_id: shared.group_id()?.to_owned(),
        member_id: member_id.clone(),
        members: vec![MemberIdentity { member_id, group_instance_id: None, reason }],
    };
    let timeout = shared.config.client.request_timeout;
    let attempt = || async {
        let response = call(shared, &shared.links, &request, timeout).await?;
        check(shared, ApiKey::LeaveGroup, "leaving", response.error_code)
    };
    retry(&shared.links, ApiKey::LeaveGroup, "leaving the group", timeout, attempt).await
}
