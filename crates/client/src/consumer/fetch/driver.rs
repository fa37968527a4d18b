//! Carries out the fetcher's plans on the I/O thread.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use klamm_protocol::messages::{FetchRequest, FetchResponse};
use tokio::time::{Instant, sleep_until, timeout};

use super::locate::look_up;
use super::plan::Fetch;
use super::session::Session;
use crate::consumer::shared::{Shared, millis};
use crate::net::Links;
use crate::{Error, FOREVER};

const LAST_FETCH_BY_NAME: i16 = 12;
/// A broker evicts an unused session in the end, so ending one is not worth a long wait.
const ENDING_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) async fn keep_fetching(shared: &Shared) {
    // Its own, since a long poll holds up whatever comes behind it.
    let links = shared.core.links(&shared.config.client);
    let mut clusters = shared.core.metadata.subscribe();
    let (mut fetches, mut lookups) = (FuturesUnordered::new(), FuturesUnordered::new());
    loop {
        let cluster = clusters.borrow_and_update().clone();
        let plan = {
            let fetcher = &mut shared.lock().fetcher;
            let plan = fetcher.plan(&cluster, Instant::now());
            if std::mem::take(&mut fetcher.is_disturbed) || fetcher.troubles.is_pending() {
                shared.alert_reader();
            }
            plan
        };
        if plan.needs_metadata {
            shared.core.metadata.request_refresh();
        }
        fetches.extend(plan.fetches.into_iter().map(|job| fetch(shared, &links, job)));
        lookups.extend(plan.lookups.into_iter().map(|job| look_up(shared, job)));
        let wake_at = plan.wake_at.unwrap_or_else(|| Instant::now() + FOREVER);
        tokio::select! {
            biased;
            Some(()) = lookups.next() => {}
            Some(()) = fetches.next() => {}
            () = shared.replan.notified() => {}
            _ = clusters.changed() => {}
            () = sleep_until(wake_at), if plan.wake_at.is_some() => {}
        }
    }
}

/// Stops fetching for good, and makes one attempt to free each session's slot at its broker.
pub(crate) async fn end_sessions(shared: &Shared) {
    let (ids, cluster) = (shared.lock().fetcher.end(), shared.core.metadata.current());
    let endings = ids.into_iter().filter_map(|(broker, id)| {
        // Not on the fetches' connection, where it would wait behind a long poll.
        Some(shared.links.call(&cluster.broker(broker)?.address, move |_| Ok(Session::ending(id))))
    });
    let outcomes = timeout(ENDING_PATIENCE, join_all(Vec::from_iter(endings))).await;
    if !outcomes.is_ok_and(|outcomes| outcomes.iter().all(Result::is_ok)) {
        tracing::debug!("a fetch session is left for its broker to evict");
    }
}

async fn fetch(shared: &Shared, links: &Links, mut job: Fetch) {
    let started = Instant::now();
    let result = send(shared, links, &mut job).await;
    let now = Instant::now();
    let haul = {
        let mut state = shared.lock();
        let haul = state.fetcher.on_fetched(job.broker, job.session, result, now);
        state.meters.note_fetch(haul.bytes, haul.records, started, now);
        haul
    };
    if haul.bytes > 0 {
        shared.reader.wake();
    }
    if haul.needs_metadata {
        shared.core.metadata.request_refresh();
    }
}

async fn send(shared: &Shared, links: &Links, job: &mut Fetch) -> Result<FetchResponse, Error> {
    let config = &shared.config;
    let has_ids = job.wants.iter().all(|want| want.topic_id.is_some());
    let newest = if has_ids { i16::MAX } else { LAST_FETCH_BY_NAME };
    let connected = links
        .connect(&job.address)
        .await
        .and_then(|connection| Ok((connection.version_up_to::<FetchRequest>(newest)?, connection)));
    let uses_ids = connected.as_ref().is_ok_and(|(version, _)| *version > LAST_FETCH_BY_NAME);
    let size = |bytes: usize| i32::try_from(bytes).unwrap_or(i32::MAX);
    let wants = std::mem::take(&mut job.wants);
    // Even without a connection, so that the session knows which partitions have failed.
    let partitions = job.session.request(wants, uses_ids, size(config.max_partition_fetch_bytes));
    let (version, connection) = connected?;
    let request = FetchRequest {
        max_wait_ms: millis(job.max_wait),
        min_bytes: size(config.fetch_min_bytes.min(job.max_bytes)),
        max_bytes: size(job.max_bytes),
        isolation_level: config.isolation_level.to_wire(),
        rack_id: config.client_rack.clone().unwrap_or_default(),
        ..partitions
    };
    let timeout = config.client.request_timeout + job.max_wait;
    let response = connection.send(&request, version, timeout).await?;
    connection.throttle(response.throttle_time_ms);
    Ok(response)
}
