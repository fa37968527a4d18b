//! Sends a member's heartbeats from the I/O thread. They are also how it joins and leaves.

use std::time::Duration;

use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use klamm_protocol::{ApiKey, ErrorCode};
use tokio::time::{Instant, sleep, timeout};

use crate::consumer::group::coordinator::{call_with, check_said};
use crate::consumer::shared::{Shared, State};
use crate::consumer::troubles::Source;
use crate::remedy::retry;
use crate::{Error, ErrorKind};

const KEY: ApiKey = ApiKey::ConsumerGroupHeartbeat;
const LEAVING_EPOCH: i32 = -1;
/// With this, a static member keeps its partitions for a session.
const RETURNING_EPOCH: i32 = -2;
/// Only the broker knows the session's length. This leaves time to find another coordinator within
/// Kafka's shortest by default, of 45 s.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

pub(crate) async fn keep_membership(shared: &Shared) {
    tokio::join!(keep_heartbeating(shared), keep_naming(shared));
}

pub(crate) async fn keep_heartbeating(shared: &Shared) {
    let mut failures = 0u32;
    loop {
        let begins = |state: &mut State| {
            let member = state.incremental();
            member.has_news = true;
            member.is_inside().then_some(member.life)
        };
        let life = shared.until(begins).await;
        // First, so that no heartbeat follows the one that leaves.
        tokio::select! {
            biased;
            () = until_over(shared, life) => {}
            () = live(shared, life, &mut failures) => {}
        }
        if failures > 1 {
            sleep(shared.links.retry_backoff(failures)).await;
        }
    }
}

async fn until_over(shared: &Shared, life: u64) {
    shared.until(|state| (state.incremental().life != life).then_some(())).await;
}

/// Sends the heartbeats of one life: at the coordinator's interval, and at once if there is news.
async fn live(shared: &Shared, life: u64, failures: &mut u32) {
    loop {
        let answer = send(shared, "a heartbeat to", || {
            shared.lock().incremental().heartbeat(&shared.config)
        })
        .await;
        let interval = answer.as_ref().ok().map(|response| response.heartbeat_interval_ms);
        *failures = if answer.is_ok() { 0 } else { failures.saturating_add(1) };
        let goes_on = shared.update(|state| {
            if state.incremental().life == life {
                take_in(shared, state, answer);
            }
            state.incremental().life == life
        });
        match interval {
            _ if !goes_on => return,
            Some(ms) => {
                let news = shared.until(|state| state.incremental().has_news.then_some(()));
                _ = timeout(Duration::from_millis(ms.max(1).unsigned_abs().into()), news).await;
            }
            None => sleep(shared.links.retry_backoff(*failures)).await,
        }
    }
}

fn take_in(
    shared: &Shared,
    state: &mut State,
    answer: Result<ConsumerGroupHeartbeatResponse, Error>,
) {
    match answer {
        Ok(response) => {
            state.incremental().on_heard(response, &shared.core.metadata.current());
            state.fetcher.troubles.note_success(Source::Coordinator);
        }
        Err(error) if state.incremental().on_failure(&error) => {
            tracing::info!("will join again: {error}");
        }
        Err(mut error) => {
            // The coordinator does not say which topic it means.
            if error.code() == Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED) {
                let topics = state.incremental().seat.topics.as_deref().unwrap_or_default();
                error = error.prefaced(format_args!("subscribing to {topics:?}"));
            }
            state.fetcher.troubles.note_failure(Source::Coordinator, KEY, &error, Instant::now());
        }
    }
}

async fn send(
    shared: &Shared,
    what: &str,
    request: impl FnOnce() -> ConsumerGroupHeartbeatRequest,
) -> Result<ConsumerGroupHeartbeatResponse, Error> {
    let wait = shared.config.client.request_timeout.min(LONGEST_WAIT);
    let answer = call_with::<ConsumerGroupHeartbeatRequest, _>(
        shared,
        &shared.links,
        i16::MAX,
        wait,
        request,
    )
    .await;
    let checked = answer.and_then(|response| {
        check_said(shared, KEY, what, response.error_code, response.error_message.as_deref())?;
        Ok(response)
    });
    checked.map_err(|error| match (error.kind(), error.code()) {
        (ErrorKind::Unsupported, _) | (_, Some(ErrorCode::UNSUPPORTED_VERSION)) => {
            let message = format!(
                "the cluster does not serve group.protocol=consumer, so use classic: {error}"
            );
            Error::new(ErrorKind::Unsupported, message)
        }
        _ => error,
    })
}

/// Asks for metadata while the target has a topic whose id is new to the client.
async fn keep_naming(shared: &Shared) {
    loop {
        shared.until(|state| state.incremental().lacks_names().then_some(())).await;
        let mut tries = 0u32;
        while shared.lock().incremental().lacks_names() {
            shared.core.metadata.request_refresh();
            tries = tries.saturating_add(1);
            sleep(shared.links.retry_backoff(tries)).await;
        }
    }
}

pub(crate) async fn leave(shared: &Shared) -> Result<(), Error> {
    let resigned =
        shared.update(|state| Some((state.incremental().resign()?, state.incremental().life)));
    let Some((member_id, life)) = resigned else { return Ok(()) };
    let instance_id = shared.config.group_instance_id.clone();
    let request = ConsumerGroupHeartbeatRequest {
        group_id: shared.group_id()?.to_owned(),
        member_id,
        member_epoch: if instance_id.is_some() { RETURNING_EPOCH } else { LEAVING_EPOCH },
        instance_id,
        ..Default::default()
    };
    let attempt = || async {
        send(shared, "leaving", || request.clone()).await.map(drop).or_else(|error| {
            use ErrorCode as Code;
            match error.code() {
                Some(
                    Code::UNKNOWN_MEMBER_ID | Code::GROUP_ID_NOT_FOUND | Code::FENCED_INSTANCE_ID,
                ) => Ok(()),
                _ => Err(error),
            }
        })
    };
    let patience = shared.config.client.request_timeout;
    // Once it joins again, under the same id, a late attempt would end the new life.
    let is_back = |state: &mut State| {
        let member = state.incremental();
        (member.life != life && member.is_inside()).then_some(())
    };
    tokio::select! {
        biased;
        () = shared.until(is_back) => Ok(()),
        left = retry(&shared.links, KEY, "leaving the group", patience, attempt) => left,
    }
}
