//! The client's one cache of metadata, and the task that keeps it fresh.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::{ApiKey, ErrorCode};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::lookup::request_metadata;
use super::{Cluster, TopicMetadata};
use crate::net::Links;
use crate::remedy::{Remedy, remedy};
use crate::{Error, ErrorKind, FOREVER};

/// Covers the topics that somebody holds an [`Interest`] in. Usable from any thread.
#[derive(Debug)]
pub(crate) struct Metadata {
    cluster: watch::Sender<Arc<Cluster>>,
    wants: Mutex<Wants>,
    /// Why the last refresh failed, if it did.
    trouble: Mutex<Option<Error>>,
    /// Changes each time that a refresh fails for want of authentication.
    refusal: watch::Sender<Option<Error>>,
    wake: Notify,
}

#[derive(Debug, Default)]
struct Wants {
    topics: BTreeMap<Arc<str>, Holders>,
    all_topics: usize,
    /// Somebody waits for a topic that has not been asked about, which needs no pause.
    is_new: bool,
    is_stale: bool,
}

#[derive(Debug, Default)]
struct Holders {
    count: usize,
    may_create: usize,
}

/// Keeps a topic, or all topics, in the cache for as long as it lives.
#[derive(Debug)]
pub(crate) struct Interest {
    metadata: Arc<Metadata>,
    topic: Option<Arc<str>>,
    may_create: bool,
}

impl Metadata {
    pub(crate) fn new() -> Arc<Metadata> {
        Arc::new(Metadata {
            cluster: watch::Sender::default(),
            wants: Mutex::default(),
            trouble: Mutex::default(),
            refusal: watch::Sender::default(),
            wake: Notify::new(),
        })
    }

    /// Empty until the first refresh. A topic that has not changed keeps its `Arc`.
    pub(crate) fn current(&self) -> Arc<Cluster> {
        self.cluster.borrow().clone()
    }

    /// Changes after every successful refresh.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Arc<Cluster>> {
        self.cluster.subscribe()
    }

    /// Changes each time that a refresh fails for want of authentication.
    pub(crate) fn refusals(&self) -> watch::Receiver<Option<Error>> {
        self.refusal.subscribe()
    }

    /// Why the last refresh failed, if it did: the cause to name when a wait times out.
    pub(crate) fn trouble(&self) -> Option<Error> {
        self.trouble.lock().clone()
    }

    /// Asks for a refresh, which comes no sooner than `retry.backoff.ms` after the last.
    pub(crate) fn request_refresh(&self) {
        self.wants.lock().is_stale = true;
        self.wake.notify_one();
    }

    /// While the topic is missing or a partition has no leader, it is asked about again and again.
    pub(crate) fn watch_topic(self: &Arc<Self>, topic: Arc<str>, may_create: bool) -> Interest {
        let mut wants = self.wants.lock();
        let holders = wants.topics.entry(topic.clone()).or_default();
        holders.count += 1;
        holders.may_create += usize::from(may_create);
        wants.is_new |= holders.count == 1 || (may_create && holders.may_create == 1);
        self.wake.notify_one();
        Interest { metadata: self.clone(), topic: Some(topic), may_create }
    }

    pub(crate) fn watch_all_topics(self: &Arc<Self>) -> Interest {
        let mut wants = self.wants.lock();
        wants.all_topics += 1;
        wants.is_new = true;
        self.wake.notify_one();
        Interest { metadata: self.clone(), topic: None, may_create: false }
    }

    /// Waits until a topic that the caller holds an interest in exists, or is refused for good.
    /// Safe to cancel.
    pub(crate) async fn topic(&self, name: &str) -> Result<Arc<TopicMetadata>, Error> {
        let (mut updates, mut refusals) = (self.subscribe(), self.refusals());
        loop {
            match updates.borrow_and_update().answer(name) {
                Some(Ok(topic)) => return Ok(topic.clone()),
                Some(Err(code)) if remedy(ApiKey::Metadata, code) == Remedy::Fatal => {
                    return Err(refusal(name, code));
                }
                _ => {}
            }
            tokio::select! {
                biased;
                changed = updates.changed() => changed.expect("the sender is in self"),
                _ = refusals.changed() => refusals.borrow().clone().map_or(Ok(()), Err)?,
            }
        }
    }

    /// Why [`topic`](Self::topic) is still waiting.
    pub(crate) fn trouble_with(&self, name: &str) -> Option<Error> {
        self.trouble().or_else(|| Some(refusal(name, self.current().answer(name)?.err()?)))
    }

    /// Takes in the brokers from a first look at the cluster.
    pub(crate) fn seed(&self, cluster: Cluster) {
        self.cluster.send_if_modified(|current| {
            let is_empty = current.brokers().next().is_none();
            is_empty.then(|| *current = Arc::new(cluster)).is_some()
        });
    }

    /// Refreshes on request, and at `metadata.max.age.ms` while any topic is wanted.
    pub(crate) async fn keep_fresh(self: Arc<Self>, links: Links) {
        let (mut last, mut failures) = (Instant::now(), 0u32);
        let mut pause = links.retry_backoff(1);
        loop {
            let due = match &*self.wants.lock() {
                Wants { is_new: true, .. } if self.trouble().is_none() => last,
                Wants { is_new: true, .. } | Wants { is_stale: true, .. } => last + pause,
                Wants { topics, all_topics: 0, .. } if topics.is_empty() => last + FOREVER,
                _ if failures > 0 => last + pause,
                _ => last + links.config().metadata_max_age.max(pause).min(FOREVER),
            };
            if due > Instant::now() {
                tokio::select! {
                    biased;
                    () = self.wake.notified() => continue,
                    () = sleep_until(due) => {}
                }
            }
            let refreshed = self.refresh(&links).await;
            failures = if matches!(refreshed, Ok(true)) { 0 } else { failures.saturating_add(1) };
            if refreshed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Authentication) {
                self.refusal.send_replace(refreshed.clone().err());
            }
            *self.trouble.lock() = refreshed.err();
            (last, pause) = (Instant::now(), links.retry_backoff(failures));
        }
    }

    /// Returns whether every wanted topic is there and led.
    async fn refresh(&self, links: &Links) -> Result<bool, Error> {
        let (names, creatable, all): (Vec<_>, Vec<_>, _) = {
            let mut wants = self.wants.lock();
            (wants.is_new, wants.is_stale) = (false, false);
            let creatable = wants.topics.iter().filter(|(_, holders)| holders.may_create > 0);
            let creatable = creatable.map(|(name, _)| name.clone()).collect();
            (wants.topics.keys().cloned().collect(), creatable, wants.all_topics > 0)
        };
        let old = self.current();
        let connection = links.connect_any(old.addresses()).await?;
        // One flag covers a whole request, so the topics that may be created get their own.
        let is_uniform = !all && creatable.len() == names.len();
        let asked = (!all).then_some(&names[..]);
        let mut cluster = match request_metadata(links, &connection, asked, is_uniform).await {
            Err(error) if error.code() == Some(ErrorCode::REBOOTSTRAP_REQUIRED) => {
                if links.config().rebootstrap {
                    self.cluster.send_modify(|cluster| Arc::make_mut(cluster).forget_brokers());
                    links.disconnect(connection.address());
                }
                return Err(error);
            }
            result => result?,
        };
        let missing: Vec<_> =
            creatable.into_iter().filter(|n| cluster.topic(n).is_none()).collect();
        if !is_uniform && !missing.is_empty() {
            cluster
                .add_topics_of(request_metadata(links, &connection, Some(&missing), true).await?);
        }
        names.iter().for_each(|name| cluster.mark_missing(name));
        cluster.keep_newer_leaders(&old);
        let is_settled = !names.iter().any(|name| cluster.is_settling(name));
        *self.trouble.lock() = None;
        self.cluster.send_replace(Arc::new(cluster));
        Ok(is_settled)
    }
}

fn refusal(topic: &str, code: ErrorCode) -> Error {
    Error::refused(format_args!("looking up topic {topic:?}"), code, None)
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut wants = self.metadata.wants.lock();
        let Some(topic) = &self.topic else { return wants.all_topics -= 1 };
        let holders = wants.topics.get_mut(topic).expect("this interest is counted");
        holders.count -= 1;
        holders.may_create -= usize::from(self.may_create);
        if holders.count == 0 {
            wants.topics.remove(topic);
        }
    }
}
