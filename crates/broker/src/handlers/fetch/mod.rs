//! Fetch: a long poll over many partitions, answered from their files.

mod read;
mod session;
mod topic;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::metadata::quota::Flow;
use klamm_protocol::messages::fetch::{
    FetchPartition, FetchableTopicResponse, NodeEndpoint, PartitionData,
};
use klamm_protocol::messages::{FetchRequest, FetchResponse};
use klamm_protocol::{ErrorCode, NodeId};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

pub(crate) use session::FetchSessions;

use self::read::{Found, Round};
use self::topic::{Overlong, TopicRef};
use super::cluster::leader_endpoints;
use super::{Call, Fault, Outcome};
use crate::server::{Reply, Splices};
use crate::view::View;

const FIRST_WITH_TOPIC_IDS: i16 = 13;

/// One partition that a fetch covers.
#[derive(Clone, Debug)]
struct Wanted {
    topic: TopicRef,
    partition: FetchPartition,
}

pub(super) async fn fetch(call: Call, mut request: FetchRequest) -> Result<Outcome, Fault> {
    let sessions = &call.node.fetch_sessions;
    let (slots, allowance) = {
        let view = call.node.view();
        (
            view.settings.max_incremental_fetch_session_cache_slots,
            call.allowance(&view, Flow::Fetch),
        )
    };
    if let Some(allowance) = &allowance {
        // More could never be sent.
        request.max_bytes =
            request.max_bytes.min(allowance.burst_bytes().try_into().unwrap_or(i32::MAX));
    }
    let begun = sessions.begin(call.peer.principal(), call.version(), &mut request, slots);
    let (turn, wanted) = match begun {
        Ok(begun) => begun,
        Err(error_code) => {
            return Ok(call.reply(&FetchResponse { error_code, ..Default::default() }));
        }
    };

    let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
    let mut may_wait = request.max_wait_ms > 0 && !wanted.is_empty();
    let mut found = loop {
        let round = Round::read(&call, &request, &wanted).await;
        if !may_wait || round.is_enough(&request) {
            break round.found;
        }
        let watcher = Arc::new(Notify::new());
        round.watch(&watcher);
        tokio::select! {
            biased;
            () = watcher.notified() => may_wait = Instant::now() < deadline,
            () = sleep_until(deadline) => break round.found,
            () = call.peer.ending() => break round.found,
        }
    };

    if let Some(allowance) = &allowance
        && let throttle_time_ms @ 1.. = call.charge(allowance, found.iter().map(Found::len).sum())
    {
        let session_id = sessions.withhold(turn);
        return Ok(call.reply(&FetchResponse {
            throttle_time_ms,
            session_id,
            ..Default::default()
        }));
    }
    if call.node.meters.is_some() {
        count_traffic(&call.node.view(), &found);
    }
    let session_id = sessions.finish(turn, &mut found);
    Ok(Outcome::Now(reply(&call, session_id, found)))
}

fn count_traffic(view: &View, found: &[Found]) {
    for found in found.iter().filter(|found| found.slice.is_some()) {
        let traffic = found.topic.find(view).ok().and_then(|topic| topic.traffic.as_ref());
        traffic.iter().for_each(|traffic| traffic.fetched(found.len()));
    }
}

fn reply(call: &Call, session_id: i32, found: Vec<Found>) -> Reply {
    let mut response = FetchResponse { session_id, ..Default::default() };
    let (mut splices, mut leaders) = (Splices::new(&call.node.unsent), BTreeSet::new());
    let mut last_topic = None;
    for Found { topic, mut data, slice } in found {
        if let Some(slice) = slice {
            data.records = Some(splices.add(slice));
        }
        leaders.extend(NodeId::from_wire(data.current_leader.leader_id));
        if last_topic.as_ref() != Some(&topic) {
            response.responses.push(match &topic {
                TopicRef::Name(name) | TopicRef::Overlong(Overlong(name)) => {
                    FetchableTopicResponse { topic: name.to_string(), ..Default::default() }
                }
                &TopicRef::Id(topic_id) => {
                    FetchableTopicResponse { topic_id, ..Default::default() }
                }
            });
            last_topic = Some(topic);
        }
        let topic = response.responses.last_mut().expect("a topic was added");
        topic.partitions.push(for_version(data, call.version()));
    }
    response.node_endpoints = leader_endpoints(call, &leaders, |node_id, host, port, rack| {
        NodeEndpoint { node_id, host, port, rack }
    });
    Reply::with_splices(&call.header, &response, splices)
}

/// Clients from before the storage error treat it as fatal, and this one as a reason to try again.
fn for_version(mut data: PartitionData, version: i16) -> PartitionData {
    if data.error_code == ErrorCode::KAFKA_STORAGE_ERROR && version <= 5 {
        data.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    }
    data
}
