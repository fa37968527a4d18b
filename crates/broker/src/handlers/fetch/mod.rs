//! Fetch: a long poll over many partitions, answered from their files.

mod read;
mod session;
mod topic;

use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::fetch::{FetchPartition, FetchableTopicResponse, PartitionData};
use klamm_protocol::messages::{FetchRequest, FetchResponse};
use klamm_protocol::wire::Records;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

pub(crate) use session::FetchSessions;

use self::read::{Found, Round};
use self::topic::{Overlong, TopicRef};
use super::{Call, Fault, Outcome};
use crate::server::Reply;

const FIRST_WITH_TOPIC_IDS: i16 = 13;
/// Up to this size, copying records into the reply is cheaper than a system call of their own.
const COPY_SLICE_BYTES: usize = 16 << 10;
/// The most that one reply holds in memory that way.
const COPY_REPLY_BYTES: usize = 1 << 20;

/// One partition that a fetch covers.
#[derive(Clone, Debug)]
struct Wanted {
    topic: TopicRef,
    partition: FetchPartition,
}

pub(super) async fn fetch(call: Call, mut request: FetchRequest) -> Result<Outcome, Fault> {
    let sessions = &call.node.fetch_sessions;
    let slots = call.node.view().settings.max_incremental_fetch_session_cache_slots;
    let (turn, wanted) = match sessions.begin(call.version(), &mut request, slots) {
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

    let session_id = sessions.finish(turn, &mut found);
    Ok(Outcome::Now(reply(&call, session_id, found)))
}

fn reply(call: &Call, session_id: i32, found: Vec<Found>) -> Reply {
    let mut response = FetchResponse { session_id, ..Default::default() };
    let mut slices = Vec::new();
    let mut copied_bytes = 0;
    let mut last_topic = None;
    for Found { topic, mut data, slice } in found {
        if let Some(slice) = slice {
            let len = slice.len();
            let is_small = len <= COPY_SLICE_BYTES && copied_bytes + len <= COPY_REPLY_BYTES;
            data.records = Some(if !is_small {
                slices.push(slice);
                Records::Elsewhere(len)
            } else {
                copied_bytes += len;
                // If the segment has just been deleted or compacted, the next fetch finds out.
                Records::Bytes(slice.read_to_vec().unwrap_or_default().into())
            });
        }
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
    Reply::with_slices(&call.header, &response, slices)
}

/// Clients from before the storage error treat it as fatal, and this one as a reason to try again.
fn for_version(mut data: PartitionData, version: i16) -> PartitionData {
    if data.error_code == ErrorCode::KAFKA_STORAGE_ERROR && version <= 5 {
        data.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
    }
    data
}
