//! A consumer's task on the I/O thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::ApiKey;
use tokio::sync::mpsc;
use tokio::time::{Instant, interval, timeout};

use super::commit::{Commit, commit_the_rest, keep_committing};
use super::fetch::{end_sessions, keep_fetching};
use super::group::{Subscription, keep_epoch, keep_membership, leave};
use super::shared::{Shared, State};
use super::troubles::Source;
use crate::Error;
use crate::cluster::{Cluster, Interest};
use crate::remedy::{Remedy, remedy};

/// Ends soon after the consumer has been closed or dropped.
pub(super) async fn drive(shared: Arc<Shared>, mut commits: mpsc::Receiver<Commit>) {
    let shared = &*shared;
    let work = async {
        tokio::join!(
            watch_topics(shared),
            keep_fetching(shared),
            keep_membership(shared),
            keep_committing(shared, &mut commits),
        )
    };
    tokio::select! {
        biased;
        () = shared.until(|state| state.is_closed.then_some(())) => {}
        _ = work => {}
    }
    // All of this has been done already if `close` succeeded.
    commits.close();
    let patience = shared.config.client.request_timeout;
    tokio::select! {
        biased;
        _ = timeout(patience, commit_the_rest(shared, &mut commits)) => {}
        () = keep_epoch(shared) => {}
    }
    if let Err(error) = leave(shared, "the consumer was dropped").await {
        tracing::debug!("{error}");
    }
    end_sessions(shared).await;
    shared.update(|state| {
        let all: Vec<_> = state.fetcher.assigned().cloned().collect();
        state.fetcher.remove(&all);
    });
}

/// Keeps the topics that matter in the client's metadata, and tells the membership of changes.
async fn watch_topics(shared: &Shared) {
    let (metadata, config) = (&shared.core.metadata, &shared.config);
    let mut clusters = metadata.subscribe();
    let mut interests = BTreeMap::<(Arc<str>, bool), Interest>::new();
    let mut all_topics = None;
    let mut ticks = interval(std::time::Duration::from_millis(500));
    loop {
        let changed = shared.changed.notified();
        let (wanted, has_pattern) = wanted_topics(&shared.lock(), config.allow_auto_create_topics);
        interests.retain(|(topic, may_create), _| wanted.get(topic) == Some(may_create));
        for (topic, may_create) in wanted {
            let entry = interests.entry((topic.clone(), may_create));
            entry.or_insert_with(|| metadata.watch_topic(topic, may_create));
        }
        all_topics = has_pattern.then(|| all_topics.unwrap_or_else(|| metadata.watch_all_topics()));
        tokio::select! {
            biased;
            _ = clusters.changed() => {
                let cluster = clusters.borrow_and_update().clone();
                shared.update(|state| on_metadata(state, &cluster, config.exclude_internal_topics));
            }
            () = changed => {}
            _ = ticks.tick(), if !interests.is_empty() || has_pattern => {
                if let Some(error) = metadata.trouble() {
                    let now = Instant::now();
                    shared.update(|s| s.fetcher.troubles.note_outage(Source::Metadata, &error, now));
                }
            }
        }
    }
}

/// Each topic with whether it may be created, and whether all others are wanted too.
fn wanted_topics(state: &State, may_create: bool) -> (BTreeMap<Arc<str>, bool>, bool) {
    let is_named = may_create && state.membership.is_none();
    let mut wanted: BTreeMap<Arc<str>, bool> =
        state.fetcher.assigned().map(|name| (name.topic.clone(), is_named)).collect();
    let Some(member) = &state.membership else { return (wanted, false) };
    wanted.extend(member.topics_of_others().into_iter().map(|topic| (topic, false)));
    let Subscription::Names(names) = &member.seat().subscription else { return (wanted, true) };
    wanted.extend(names.iter().map(|topic| (topic.as_str().into(), may_create)));
    (wanted, false)
}

fn on_metadata(state: &mut State, cluster: &Cluster, exclude_internal: bool) {
    state.fetcher.troubles.note_success(Source::Metadata);
    if let Some(member) = &mut state.membership {
        member.on_metadata(cluster, exclude_internal);
    }
    // Those that it may create are those that the application has named.
    for (topic, _) in wanted_topics(state, true).0.into_iter().filter(|&(_, is_named)| is_named) {
        if let Some(Err(code)) = cluster.answer(&topic)
            && remedy(ApiKey::Metadata, code) == Remedy::Fatal
        {
            let error = Error::refused(format_args!("looking up topic {topic:?}"), code, None);
            state.fetcher.troubles.report(error);
        }
    }
}
