//! What becomes of records that will not be tried again in place.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_client::Error;
use klamm_client::consumer::ConsumerRecord;

use super::job::Job;
use super::lane::Draining;
use super::transactions::{Turn, lost_a_race};
use super::{Lane, Outgoing};
use crate::listener::dead_letter::{DIRECT, RETRIED};
use crate::listener::options::LastResort;
use crate::listener::retry_topics::{self, Stage};
use crate::listener::{Backoff, EventKind, Failure};

/// Where a record goes.
enum Fate {
    Retry(Outgoing),
    DeadLetter(Outgoing),
    Skip,
}

impl Fate {
    fn letter(&self) -> Option<&Outgoing> {
        match self {
            Fate::Retry(letter) | Fate::DeadLetter(letter) => Some(letter),
            Fate::Skip => None,
        }
    }
}

/// Settles the job's records, or stops the partition and gives false once it has been resumed.
pub(super) async fn give_up(
    lane: &Arc<Lane>,
    job: &Job,
    failure: &Failure,
    may_retry: bool,
) -> Result<bool, Draining> {
    let fates = job.records.iter().map(|record| fate(lane, record, failure, may_retry));
    let Some(fates) = fates.collect::<Option<Vec<Fate>>>() else {
        return stop(lane, job.records[0].offset(), failure).await.map(|()| false);
    };
    if let Some(transactions) = &lane.member.transactions {
        let (letters, mut writes) =
            (Vec::from_iter(fates.iter().filter_map(Fate::letter)), Writes(0));
        loop {
            let moved = move_all(*transactions.turn_of(lane).await?, lane, job, &letters).await;
            if writes.is_done(lane, moved, &letters).await? {
                break;
            }
        }
    }
    let (container, partition) = (&lane.member.container, &lane.partition);
    let (listener, message) = (&*lane.plan().id, &failure.to_string());
    let each = fates.iter().zip(&job.records).enumerate().map(|(index, (fate, record))| async move {
        if lane.member.transactions.is_none() {
            if let Some(letter) = fate.letter() {
                let mut writes = Writes(0);
                while !writes.is_done(lane, write(lane, letter).await, &[letter]).await? {}
            }
            lane.settle(job.first.plus(index), 1);
        }
        let offset = record.offset();
        match fate {
            Fate::Retry(Outgoing { topic, .. }) => {
                tracing::warn!(listener, %partition, offset, failure = message, "moved to {topic}");
            }
            Fate::DeadLetter(Outgoing { topic, .. }) => {
                tracing::error!(listener, %partition, offset, failure = message, "moved to {topic}");
                let (partition, failure) = (partition.clone(), failure.clone());
                container.emit(EventKind::DeadLettered { partition, offset, failure });
            }
            Fate::Skip => {
                tracing::error!(listener, %partition, offset, failure = message, "skipped");
                let (partition, failure) = (partition.clone(), failure.clone());
                container.emit(EventKind::Skipped { partition, offset, failure });
            }
        }
        Ok(())
    });
    join_all(each).await.into_iter().collect::<Result<(), Draining>>().map(|()| true)
}

/// The error handler settles these records with no reply, which would leave no trace of them.
pub(super) fn tell_excused(lane: &Lane, job: &Job, failure: &Failure) {
    let (listener, message) = (&*lane.plan().id, &failure.to_string());
    for offset in job.records.iter().map(ConsumerRecord::offset) {
        let (partition, failure) = (lane.partition.clone(), failure.clone());
        tracing::warn!(listener, %partition, offset, failure = message, "skipped by on_error");
        lane.member.container.emit(EventKind::Skipped { partition, offset, failure });
    }
}

/// None if it has nowhere to go.
fn fate(lane: &Lane, record: &ConsumerRecord, failure: &Failure, may_retry: bool) -> Option<Fate> {
    let (plan, stage) = (lane.plan(), lane.member.stage.as_ref());
    let source = lane.member.source_topic(record.topic());
    let failures = stage.map_or(1, |_| Stage::attempt(record));
    let letter = |topic: String, wait: Duration| {
        let names = if plan.retry_topics.is_some() { &RETRIED } else { &DIRECT };
        let mut headers = names.headers(record, stage.is_some(), &plan.group, failure);
        if plan.retry_topics.is_some() {
            retry_topics::stamp(&mut headers, record, failures, wait);
        }
        let (key, value) = (record.key().cloned(), record.value().cloned());
        Outgoing { topic, partition: Some(record.partition()), key, value, headers }
    };
    let next = plan.retry_topics.as_ref().and_then(|topics| topics.after(failures));
    Some(match next.filter(|_| may_retry) {
        Some(next) => Fate::Retry(letter(format!("{source}{}", next.suffix), next.wait)),
        None if plan.last_resort == LastResort::Skip => Fate::Skip,
        None => Fate::DeadLetter(letter(plan.dead_letter_topic(source)?, Duration::ZERO)),
    })
}

async fn write(lane: &Lane, letter: &Outgoing) -> Result<(), Error> {
    let source = lane.member.source_topic(lane.partition.topic());
    lane.member.outbox.enqueue_letter(lane.plan(), source, letter, None).await?.await?;
    Ok(())
}

/// Writes the letters, and commits and settles their records, all or nothing.
async fn move_all(
    turn: Turn,
    lane: &Arc<Lane>,
    job: &Job,
    letters: &[&Outgoing],
) -> Result<(), Error> {
    let (outbox, source) = (&lane.member.outbox, lane.member.source_topic(lane.partition.topic()));
    for letter in letters {
        outbox.enqueue_letter(lane.plan(), source, letter, Some(&turn.transaction)).await?;
    }
    turn.conclude(lane, job).await
}

/// How often writing has failed. It is tried for ever, since the records may not be committed
/// until their letters are stored.
struct Writes(u32);

impl Writes {
    /// Tells of a failure, and waits until it is time for another try.
    async fn is_done(
        &mut self,
        lane: &Lane,
        result: Result<(), Error>,
        letters: &[&Outgoing],
    ) -> Result<bool, Draining> {
        let Err(error) = result else {
            if self.0 > 0 {
                lane.lock().write_error = None;
            }
            return Ok(true);
        };
        if !lost_a_race(&error) {
            letters.iter().for_each(|letter| lane.member.outbox.doubt(letter));
            let error = error.prefaced(format_args!("a failed record holds up {}", lane.partition));
            lane.lock().write_error = Some(error.clone());
            lane.member.container.report(error);
        }
        self.0 = self.0.saturating_add(1);
        lane.rest(Backoff::default().wait(self.0)).await.map(|()| false)
    }
}

async fn stop(lane: &Lane, offset: i64, failure: &Failure) -> Result<(), Draining> {
    lane.update(|state| _ = state.stopped_by.get_or_insert_with(|| failure.clone()));
    lane.member.commits.end_batch();
    let (listener, partition) = (&*lane.plan().id, &lane.partition);
    tracing::error!(
        listener,
        %partition,
        offset,
        failure = failure.to_string(),
        "the partition has stopped: a record ran out of tries, and there is no dead-letter topic"
    );
    let (partition, failure) = (partition.clone(), failure.clone());
    lane.member.container.emit(EventKind::PartitionStopped { partition, offset, failure });
    lane.until(|state| state.may_start().then_some(())).await
}
