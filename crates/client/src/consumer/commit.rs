//! Commits. Those to Kafka go out from one queue, one at a time, so a retry overtakes nothing.

use std::collections::BTreeMap;
use std::pin::pin;

use klamm_protocol::{ApiKey, ErrorCode};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Offset;
use super::fetch::Finding;
use super::group::{Identity, TopicIds, assign_if_due, send_commit};
use super::shared::{Offsets, Shared, State, closed};
use crate::remedy::{Remedy, remedy_for};
use crate::{Error, ErrorKind, FOREVER, TopicPartition};

/// Further commits wait for room.
pub(super) const MAX_QUEUED_COMMITS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) offset: Offset,
    /// The ownership under which it was made. None if the partition was not assigned.
    pub(crate) tenure: Option<u64>,
    /// What was finished by then, which no automatic commit need repeat.
    pub(crate) covers: Option<Offset>,
}

type Entries = BTreeMap<TopicPartition, Entry>;

#[derive(Debug)]
pub(super) struct Commit {
    entries: Entries,
    deadline: Instant,
    reply: oneshot::Sender<Result<(), Error>>,
}

/// Commits what is finished and new, if commits are automatic.
pub(super) async fn commit_automatically(shared: &Shared) -> Result<(), Error> {
    match shared.config.enable_auto_commit {
        true => commit(shared, |state| state.fetcher.finished(true)).await,
        false => Ok(()),
    }
}

/// Runs on the application's thread.
pub(super) async fn commit(
    shared: &Shared,
    choose: impl FnOnce(&State) -> Entries,
) -> Result<(), Error> {
    if let Some(store) = &shared.store {
        let started = Instant::now();
        let (saving, entries, disowned) = {
            let state = shared.lock();
            if state.is_closed {
                return Err(closed());
            }
            let mut entries = choose(&state);
            let disowned = state.keep_owned(&mut entries);
            // Under the lock, so that saves have the order in which the offsets were chosen.
            ((!entries.is_empty()).then(|| store.save(offsets_of(&entries))), entries, disowned)
        };
        if let Some(saving) = saving {
            saving.await?;
            shared.update(|state| {
                state.meters.note_commit(started, Instant::now());
                entries.iter().for_each(|(name, entry)| state.note_committed(name, entry));
            });
        }
        return disowned;
    }
    shared.group_id()?;
    let deadline = Instant::now() + shared.config.client.default_api_timeout;
    let room = shared.commits.reserve().await.map_err(|_| closed())?;
    let (reply, replied) = oneshot::channel();
    {
        // Under the lock, so that the queue has the order in which the offsets were chosen.
        let state = shared.lock();
        let entries = choose(&state);
        if state.is_closed {
            return Err(closed());
        } else if entries.is_empty() {
            return Ok(());
        }
        room.send(Commit { entries, deadline, reply });
    }
    let mut replied = pin!(replied);
    loop {
        let changed = shared.changed.notified();
        assign_if_due(shared);
        tokio::select! {
            biased;
            result = &mut replied => return result.unwrap_or_else(|_| Err(closed())),
            () = changed => {}
        }
    }
}

/// Gives the partitions that wait for it their offsets from the store, if there is one.
pub(super) async fn load_from_store(shared: &Shared) -> Result<(), Error> {
    let Some(store) = &shared.store else { return Ok(()) };
    let tickets = shared.lock().fetcher.unloaded();
    if tickets.is_empty() {
        return Ok(());
    }
    let partitions: Vec<_> = tickets.iter().map(|ticket| ticket.partition.clone()).collect();
    let mut saved = store.load(partitions).await?;
    shared.update(|state| {
        for ticket in tickets {
            let finding = Finding::Committed(saved.remove(&ticket.partition));
            state.fetcher.on_finding(&ticket, ApiKey::OffsetFetch, Ok(finding), shared.now());
        }
    });
    Ok(())
}

/// Sends the queue's commits, and the automatic ones. Runs on the I/O thread.
pub(super) async fn keep_committing(shared: &Shared, queue: &mut mpsc::Receiver<Commit>) {
    let interval = match shared.config.enable_auto_commit {
        true => shared.config.auto_commit_interval.max(std::time::Duration::from_millis(1)),
        false => FOREVER,
    };
    let mut due = Instant::now() + interval;
    loop {
        tokio::select! {
            biased;
            Some(commit) = queue.recv() => serve(shared, commit).await,
            () = sleep_until(due) => {
                if shared.store.is_some() {
                    shared.lock().is_save_due = true;
                    shared.alert_reader();
                } else if let Err(error) = attempt_automatically(shared, queue).await {
                    tracing::warn!("an automatic commit failed: {error}");
                }
                due = Instant::now() + interval;
            }
        }
    }
}

/// One attempt, since the next one will have later offsets anyway.
async fn attempt_automatically(
    shared: &Shared,
    queue: &mpsc::Receiver<Commit>,
) -> Result<(), Error> {
    let mut entries = {
        let state = shared.lock();
        if queue.is_empty() { state.fetcher.finished(true) } else { Entries::new() }
    };
    let mut refused = Ok(());
    if let Some(error) = attempt(shared, &mut entries, &mut refused).await {
        tracing::debug!("will commit later: {error}");
    }
    refused
}

/// The last commits of a consumer that is gone: those in the queue, and an automatic one.
pub(super) async fn commit_the_rest(shared: &Shared, queue: &mut mpsc::Receiver<Commit>) {
    while let Ok(commit) = queue.try_recv() {
        serve(shared, commit).await;
    }
    if shared.config.enable_auto_commit && shared.store.is_none() {
        let mut entries = shared.lock().fetcher.finished(true);
        let deadline = Instant::now() + shared.config.client.request_timeout;
        if let Err(error) = persist(shared, &mut entries, deadline).await {
            tracing::warn!("the last commit of a consumer failed: {error}");
        }
    }
}

async fn serve(shared: &Shared, mut commit: Commit) {
    let result = persist(shared, &mut commit.entries, commit.deadline).await;
    drop(commit.reply.send(result));
}

async fn persist(shared: &Shared, entries: &mut Entries, deadline: Instant) -> Result<(), Error> {
    let (mut refused, mut last) = (Ok(()), None);
    let attempts = async {
        let mut failures = 0u32;
        while let Some(error) = attempt(shared, entries, &mut refused).await {
            (last, failures) = (Some(error), failures.saturating_add(1));
            sleep(shared.links.retry_backoff(failures)).await;
        }
    };
    match timeout_at(deadline, attempts).await {
        Ok(()) => refused,
        Err(_) => Err(Error::timeout("committing", last.as_ref())),
    }
}

/// Takes out the entries that are settled, and notes in `refused` if one is for the worse. Gives
/// the reason why any others are left.
async fn attempt(
    shared: &Shared,
    entries: &mut Entries,
    refused: &mut Result<(), Error>,
) -> Option<Error> {
    let (sender, ids) = {
        let state = shared.lock();
        *refused = refused.clone().and(state.keep_owned(entries));
        match &state.membership {
            Some(member) => (member.seat().identity.clone(), member.topic_ids()),
            None => (Identity::default(), TopicIds::new()),
        }
    };
    if entries.is_empty() {
        return None;
    }
    let started = Instant::now();
    let outcomes = send_commit(shared, &sender, &offsets_of(entries), &ids).await;
    let mut outcomes = outcomes.unwrap_or_else(|error| vec![Err(error); entries.len()]).into_iter();
    let mut obstacle = None;
    shared.update(|state| {
        entries.retain(|name, entry| match outcomes.next().expect("each entry has an outcome") {
            Ok(()) => {
                state.note_committed(name, entry);
                false
            }
            Err(error) if state.may_retry(&sender, &error) => {
                obstacle = Some(error);
                true
            }
            Err(error) => {
                *refused = refused.clone().and(Err(error));
                false
            }
        });
        if obstacle.is_none() && refused.is_ok() {
            state.meters.note_commit(started, Instant::now());
        }
    });
    obstacle
}

fn offsets_of(entries: &Entries) -> Offsets {
    entries.iter().map(|(name, entry)| (name.clone(), entry.offset.clone())).collect()
}

impl State {
    /// A member must not overwrite the offset of a partition that has been another's since.
    fn keep_owned(&self, entries: &mut Entries) -> Result<(), Error> {
        let Some(member) = &self.membership else { return Ok(()) };
        let mut result = Ok(());
        entries.retain(|name, entry| {
            let is_owned = entry.tenure.is_some()
                && entry.tenure == self.fetcher.tenure(name)
                && !member.is_lost();
            if !is_owned {
                let message = format!("cannot commit {name}: it is not, or no longer, assigned");
                result = Err(Error::new(ErrorKind::NotAssigned, message));
            }
            is_owned
        });
        result
    }

    /// A commit that only raced a rebalance is sent again in the new generation, and costs nothing.
    fn may_retry(&mut self, sender: &Identity, error: &Error) -> bool {
        let remedy = remedy_for(ApiKey::OffsetCommit, error);
        // One that has been dropped reaches no new generation, and the group is waiting for it. It
        // does still hear of a new epoch.
        let goes_on = !self.is_closed || error.code() == Some(ErrorCode::STALE_MEMBER_EPOCH);
        let Some(member) = self.membership.as_mut().filter(|_| goes_on) else {
            return !matches!(remedy, Remedy::Fatal | Remedy::Rejoin);
        };
        member.on_commit_refusal(sender, error);
        remedy != Remedy::Fatal
    }

    fn note_committed(&mut self, name: &TopicPartition, entry: &Entry) {
        self.fetcher.note_committed(name, entry);
        self.committed.insert(name.clone(), entry.offset.clone());
    }
}
