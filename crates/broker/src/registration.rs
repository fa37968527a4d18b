//! A broker's standing with the controller: registering, staying alive, and taking leave.

use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::{Heartbeat, RegisterBroker, StopBroker};
use klamm_cluster::metadata::{FEATURE_LEVEL, Image, PartitionState};
use klamm_cluster::settings::Configs;
use klamm_node::LogThrottle;
use klamm_protocol::{ErrorCode, NodeId, Refusal};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::node::Node;
use crate::partition::Key;
use crate::reconcile::Found;
use crate::{Listening, StartError};

const RETRY: Duration = Duration::from_millis(100);
/// A broker whose id is taken waits this many sessions for the holder to be found dead.
const SESSIONS_FOR_A_TWIN: u32 = 3;

/// Registers the broker, fenced, and gives its epoch with an image that has it.
pub(crate) async fn register(
    node: &Node,
    listening: &[Listening],
    found: &Found,
) -> Result<(i64, Arc<Image>), StartError> {
    let settings = node.view().settings.clone();
    let (started, incarnation) = (Instant::now(), node.host.random_uuid());
    let (patience, mut twin_since) = (settings.broker_session_timeout, None);
    loop {
        let attempt = async {
            // The local image may be old. Any answer of the controller says how far the latest goes.
            let probe = Heartbeat { node_id: node.id, epoch: -1, is_ready: false };
            let (_, image) = node.decide(probe, patience).await?;
            let command =
                RegisterBroker { incarnation, ..registration(node, listening, found, &image) };
            let (epoch, image) = node.decide(command, patience).await?;
            Ok::<_, Refusal>((epoch?, image))
        };
        let refusal = match attempt.await {
            Ok(registered) => return Ok(registered),
            Err(refusal) => refusal,
        };
        let may_pass = match refusal.code {
            ErrorCode::DUPLICATE_BROKER_REGISTRATION => {
                twin_since.get_or_insert_with(Instant::now).elapsed()
                    < patience * SESSIONS_FOR_A_TWIN
            }
            ErrorCode::REQUEST_TIMED_OUT
            | ErrorCode::NOT_CONTROLLER
            | ErrorCode::STALE_BROKER_EPOCH => {
                // Without a controller that works, the holder's session does not run out.
                twin_since = None;
                started.elapsed() < settings.initial_broker_registration_timeout
            }
            _ => false,
        };
        if !may_pass {
            return Err(refusal.into());
        }
        tracing::debug!("not registered yet: {refusal}");
        sleep(RETRY).await;
    }
}

/// What the broker says of itself, given what the metadata expects it to hold.
fn registration(
    node: &Node,
    listening: &[Listening],
    found: &Found,
    image: &Image,
) -> RegisterBroker {
    let data = || node.directories.iter().map(|directory| &directory.data);
    let identities = data().chain([&node.metadata_directory]).filter_map(|data| data.identity());
    let mut directories: Vec<_> = identities.map(|identity| identity.directory_id).collect();
    directories.sort_unstable();
    directories.dedup();

    let before = image.broker(node.id);
    let known = before.into_iter().flat_map(|broker| &broker.directories);
    let is_any_absent = known.into_iter().any(|id| !directories.contains(id));
    let missing = without_folder(image, node.id, found);
    // A disk that was not mounted looks like a new one. What has no other replica to be copied from
    // must not start again from nothing, so it stays offline until the disk is back.
    let is_lost = |state: &PartitionState| {
        state.replicas.len() == 1 && (is_any_absent || state.offline.contains(&node.id))
    };
    let offline: Vec<_> =
        missing.iter().filter(|(_, it)| is_lost(it)).map(|&(key, _)| key).collect();
    if !offline.is_empty() {
        tracing::error!(
            "{} partitions are offline, because a data directory is missing and they have no other \
             replica; bring it back and restart, or delete their topics",
            offline.len()
        );
    }

    let counts_as_complete = |state: &PartitionState| {
        state.in_sync.iter().chain(&state.eligible).any(|&it| it == node.id)
    };
    let clean_epoch = node.directories[0].data.clean_epoch().filter(|&epoch| {
        data().all(|data| data.clean_epoch() == Some(epoch))
            && !missing.iter().any(|(_, state)| counts_as_complete(state))
    });
    let none = Configs::new();
    let at_start = node.static_settings.resolve(&none, &none);
    RegisterBroker {
        node_id: node.id,
        incarnation: Default::default(),
        endpoints: listening.iter().map(|it| (it.name.clone(), it.advertised.clone())).collect(),
        rack: at_start.broker_rack.clone(),
        directories,
        clean_epoch,
        previous_epoch: before.map(|broker| broker.epoch),
        max_feature_level: FEATURE_LEVEL,
        min_in_sync: i32::try_from(at_start.topic(&none).min_insync_replicas).unwrap_or(i32::MAX),
        offline,
    }
}

fn without_folder<'a>(
    image: &'a Image,
    node: NodeId,
    found: &Found,
) -> Vec<(Key, &'a PartitionState)> {
    let all = image.topics().flat_map(|topic| {
        topic.indexed_partitions().map(|(index, state)| ((topic.id, index), state))
    });
    all.filter(|(key, state)| state.replicas.contains(&node) && !found.contains_key(key)).collect()
}

/// Sends heartbeats for as long as the node runs. Each waits until the metadata here is as new as
/// its answer, so a broker that would not hear of an election is fenced instead of elected.
pub(crate) async fn keep_alive(node: Arc<Node>, mut is_ready: watch::Receiver<bool>) {
    let interval = node.view().settings.broker_heartbeat_interval;
    loop {
        let (sent, is_ready_now) = (Instant::now(), *is_ready.borrow_and_update());
        let heartbeat = Heartbeat { node_id: node.id, epoch: node.epoch(), is_ready: is_ready_now };
        let pause = match node.quorum.submit(heartbeat, 2 * interval).await {
            Ok((_, offset)) => {
                let _ = node.quorum.images().wait_for(|image| image.offset() >= offset).await;
                interval
            }
            Err(refusal) => {
                static UNHEARD: LogThrottle = LogThrottle::new();
                UNHEARD.warn(format_args!("a heartbeat has not reached the controller: {refusal}"));
                RETRY.min(interval)
            }
        };
        tokio::select! {
            biased;
            () = sleep_until(sent + pause) => {}
            Ok(()) = is_ready.changed() => {}
        }
    }
}

/// Why the node must stop, if `image` no longer has its registration.
pub(crate) fn displacement(node: &Node, image: &Image) -> Option<String> {
    match image.broker(node.id) {
        Some(broker) if broker.epoch == node.epoch() => None,
        Some(_) => Some(format!("another process has registered as broker {}", node.id)),
        None => Some(format!("broker {} has been unregistered from the cluster", node.id)),
    }
}

/// Has the controller move this broker's leaderships to others, if there are any.
pub(crate) async fn take_leave(node: &Node) {
    let view = node.view();
    let has_peers = view.image.brokers().any(|broker| broker.id != node.id && !broker.fenced);
    if view.settings.is_broker && view.settings.controlled_shutdown_enable && has_peers {
        let command = StopBroker { node_id: node.id, epoch: node.epoch() };
        let left = node.command_within(command, view.settings.broker_session_timeout).await;
        if let Err(refusal) = left.flatten() {
            tracing::warn!("stopping without having handed over its partitions: {refusal}");
        }
    }
}
