//! Calling the handler, until a job is settled or is somebody else's to settle.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use klamm_client::consumer::ConsumerRecord;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::Span;

use super::ending::{Ending, send};
use super::job::{Job, Setback};
use super::lane::Draining;
use super::transactions::{Turn, lost_a_race};
use super::{Lane, caught, recovery};
use crate::ambient::TRANSACTION;
use crate::listener::handler::{Call, Caller, Progress, Unready, Verdict};
use crate::listener::plan::Plan;
use crate::listener::retry_topics::Stage;
use crate::listener::{AckMode, Failure, Reply, trace};
use crate::tracker::Ticket;

/// Before a call is repeated whose transaction has lost a race with a rebalance.
const WAIT_FOR_GROUP: Duration = Duration::from_millis(100);

pub(super) struct Worker {
    lane: Arc<Lane>,
    handler: Box<dyn Caller>,
    on_error: Option<Box<dyn Caller>>,
    /// Each waits for the ack or the replies of a job whose handler has returned. Their records are
    /// pending, so the lane's cap bounds them.
    tails: JoinSet<()>,
}

/// A call that has not been seen to its end.
pub(super) struct Underway {
    span: Span,
    progress: Progress,
    verdict: Option<oneshot::Receiver<Verdict>>,
}

/// What a handler that succeeded has left to do.
pub(super) struct Returned {
    replies: Vec<Reply>,
    verdict: Option<oneshot::Receiver<Verdict>>,
    turn: Option<Box<Turn>>,
}

type Tried = Result<Returned, Setback>;

impl Returned {
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.replies.is_empty() && self.verdict.is_none() && self.turn.is_none()
    }
}

impl Worker {
    pub(super) fn new(lane: Arc<Lane>) -> Worker {
        let handler = (lane.plan().handler)();
        let on_error = lane.plan().on_error.as_ref().map(|factory| factory());
        Worker { lane, handler, on_error, tails: JoinSet::new() }
    }

    pub(super) async fn drain(mut self) {
        while self.tails.join_next().await.is_some() {}
    }

    /// The transaction for the next call, if the listener has any.
    async fn turn(&mut self) -> Result<Option<Box<Turn>>, Draining> {
        let Some(transactions) = &self.lane.member.transactions else { return Ok(None) };
        Box::pin(transactions.turn_of(&self.lane)).await.map(Some)
    }

    /// Makes the first call for a record, outside any transaction, as far as that goes at once.
    /// Gives nothing if it has simply succeeded, and otherwise what to [`go_on`](Self::go_on) from.
    #[inline(always)]
    pub(super) fn start(
        &mut self,
        cx: &mut Context<'_>,
        record: &ConsumerRecord,
        first: Ticket,
    ) -> Option<Result<Underway, Setback>> {
        let (lane, records) = (&self.lane, std::slice::from_ref(record));
        let span = match span(lane.plan(), records, 1) {
            Ok(span) => span,
            Err(setback) => return Some(Err(setback)),
        };
        let (failure, transaction, verdict) = (None, None, None);
        let mut call = Call { lane, records, first, attempt: 1, failure, transaction, verdict };
        let progress = span.in_scope(|| self.handler.start(&mut call, cx))?;
        Some(Ok(Underway { span, progress, verdict: call.verdict }))
    }

    /// Calls the handler once, or the error handler if there is a `failure`. If that fails, the
    /// transaction is aborted.
    async fn call(
        &mut self,
        records: &[ConsumerRecord],
        first: Ticket,
        attempt: u32,
        failure: Option<&Failure>,
        turn: Option<Box<Turn>>,
    ) -> Tried {
        let span = span(self.lane.plan(), records, attempt)?;
        let underway = Underway { span, progress: Progress::Unbegun, verdict: None };
        self.go_on(underway, records, first, attempt, failure, turn).await
    }

    /// Takes a call to its end.
    #[inline]
    pub(super) async fn go_on(
        &mut self,
        Underway { span, mut progress, verdict }: Underway,
        records: &[ConsumerRecord],
        first: Ticket,
        attempt: u32,
        failure: Option<&Failure>,
        turn: Option<Box<Turn>>,
    ) -> Tried {
        let caller = self.on_error.as_mut().filter(|_| failure.is_some());
        let (lane, caller) = (&self.lane, caller.unwrap_or(&mut self.handler));
        let transaction = turn.as_ref().map(|turn| &*turn.transaction);
        let mut call = Call { lane, records, first, attempt, failure, transaction, verdict };
        let mut preparations = 0;
        let replies = loop {
            progress = match progress {
                Progress::Unbegun => match span.in_scope(|| caller.begin_caught(&mut call)) {
                    Ok(()) => Progress::Running,
                    Err(unready) => Progress::Unready(unready),
                },
                // Each key and each value may ask once.
                Progress::Unready(Unready::Prepare(_)) if preparations > 2 * records.len() => {
                    let why = "a deserializer asks to be prepared again and again";
                    return Err(Setback::Undecoded(Failure::new(why)));
                }
                Progress::Unready(Unready::Prepare(preparation)) => {
                    preparations += 1;
                    let prepared = AssertUnwindSafe(preparation).catch_unwind().await;
                    prepared.map_err(Failure::panicked).flatten().map_err(Setback::Undecoded)?;
                    Progress::Unbegun
                }
                Progress::Unready(Unready::Failed(why)) => return Err(Setback::Undecoded(why)),
                Progress::Waiting => {
                    let mut polls = [Poll::Pending, Poll::Ready(Progress::Running)].into_iter();
                    poll_fn(|_| polls.next().expect("it ends with the second")).await
                }
                Progress::Running => {
                    let mut poll = |cx: &mut Context<'_>| match transaction {
                        None => caller.poll_caught(cx),
                        Some(open) => {
                            TRANSACTION.sync_scope(open.clone(), || caller.poll_caught(cx))
                        }
                    };
                    Progress::Ended(poll_fn(|cx| span.in_scope(|| poll(cx))).await)
                }
                Progress::Ended(replies) => break replies.map_err(Setback::Failed)?,
            };
        };
        Ok(Returned { replies, verdict: call.verdict, turn })
    }

    /// Sees a job through. `tried` is the outcome of its first call, if that has been made.
    pub(super) async fn finish(
        &mut self,
        mut job: Job,
        mut tried: Option<Tried>,
    ) -> Result<(), Draining> {
        let lane = self.lane.clone();
        if let Some(stage) = &lane.member.stage
            && let Some(wait) = job.records.iter().map(|record| stage.remaining(record)).max()
            && !wait.is_zero()
        {
            lane.rest(wait).await?;
        }
        loop {
            let outcome = match (job.setback.take(), tried.take()) {
                (Some(setback), _) => Err(setback),
                (None, Some(tried)) => tried,
                (None, None) => {
                    let turn = self.turn().await?;
                    self.call(&job.records, job.first, self.attempt(&job), None, turn).await
                }
            };
            let again = match outcome {
                Ok(returned) => self.conclude(job, returned).await,
                // Boxed, so that a job which succeeds does not pay for the room.
                Err(setback) => Box::pin(self.deal_with(job, setback)).await?,
            };
            let Some(again) = again else { return Ok(()) };
            job = again;
        }
    }

    fn attempt(&self, job: &Job) -> u32 {
        let stage = self.lane.member.stage.as_ref();
        stage.map_or(1, |_| Stage::attempt(&job.records[0])).saturating_add(job.failures)
    }

    /// Sends the replies and hears the ack. Gives the job back if one of them goes wrong at once.
    async fn conclude(&mut self, mut job: Job, returned: Returned) -> Option<Job> {
        let (lane, attempt) = (self.lane.clone(), self.attempt(&job));
        let (mode, is_manual) = (lane.plan().ack_mode, returned.verdict.is_some());
        if returned.is_plain() {
            lane.settle(job.first, job.records.len());
        } else {
            let transaction = returned.turn.as_ref().map(|turn| &*turn.transaction);
            let sending =
                Box::pin(send(&lane, &job.records, attempt, returned.replies, transaction));
            let deliveries = match AssertUnwindSafe(sending).catch_unwind().await {
                Ok(Ok(deliveries)) => deliveries,
                Ok(Err(failure)) => return Some(job.set_back(Setback::Undone(failure))),
                Err(panic) => return Some(job.set_back(Setback::Undone(Failure::panicked(panic)))),
            };
            if let Some(turn) = returned.turn {
                let setback = match Box::pin(turn.conclude(&lane, &job)).await.err()? {
                    error if lost_a_race(&error) || lane.member.container.has_failed() => {
                        Setback::Nacked(0, WAIT_FOR_GROUP)
                    }
                    error => Setback::Undone(Failure::new(error)),
                };
                return Some(job.set_back(setback));
            }
            let ending = Ending::new(deliveries, returned.verdict);
            if !ending.may_trail() || mode == AckMode::Record {
                if let Some(again) = ending.wait(&lane, job).await {
                    return Some(again);
                }
            } else {
                // The next record need not wait: the producer keeps the replies in order.
                while self.tails.try_join_next().is_some() {}
                if is_manual {
                    job.records.iter_mut().for_each(|record| *record = record.detach());
                }
                self.tails.spawn(async move {
                    ending.wait(&lane, job).await.into_iter().for_each(|job| lane.put_back(job));
                });
                return None;
            }
        }
        self.commit_if_due().await;
        None
    }

    async fn commit_if_due(&mut self) {
        if matches!(self.lane.plan().ack_mode, AckMode::Record | AckMode::ManualImmediate) {
            Box::pin(self.lane.member.commit_or_report()).await;
        }
    }

    /// Gives what is to be tried next, once it is time to.
    async fn deal_with(&mut self, mut job: Job, setback: Setback) -> Result<Option<Job>, Draining> {
        let lane = self.lane.clone();
        let count = job.records.len();
        let named = |failure: &Failure| failure.index().filter(|&index| index < count);
        // What follows the record to blame, if one is. It has not been handled.
        let mut rest = Job::new(Vec::new(), job.first);
        let failure = match setback {
            Setback::Nacked(index, delay) => {
                let job = Job { failures: job.failures, ..job.split_off(index) };
                return lane.rest(delay).await.map(|()| Some(job));
            }
            // Those before the record to blame get their call first.
            Setback::Undecoded(failure) if let Some(index @ 1..) = named(&failure) => {
                lane.put_back(job.split_off(index));
                return Ok(Some(job));
            }
            // Their replies were lost with the call that failed.
            Setback::Failed(failure)
                if lane.plan().may_reply
                    && let Some(index @ 1..) = named(&failure) =>
            {
                lane.put_back(job.split_off(index).set_back(Setback::Failed(failure.at(0))));
                return Ok(Some(job));
            }
            Setback::Undecoded(mut failure) | Setback::Failed(mut failure) => {
                if let Some(index) = named(&failure) {
                    if index > 0 {
                        lane.settle(job.first, index);
                        job = job.split_off(index);
                    }
                    rest = job.split_off(1);
                }
                if self.on_error.is_some() {
                    let (attempt, turn) = (self.attempt(&job), self.turn().await?);
                    match self.call(&job.records, job.first, attempt, Some(&failure), turn).await {
                        Ok(returned) => {
                            if returned.replies.is_empty() {
                                recovery::tell_excused(&lane, &job, &failure);
                            }
                            lane.put_back(rest);
                            return Ok(self.conclude(job, returned).await);
                        }
                        Err(Setback::Failed(its_own)) => failure = its_own,
                        // It cannot read the record either.
                        Err(_) => {}
                    }
                }
                failure
            }
            Setback::Undone(failure) => failure,
        };

        let plan = lane.plan();
        let retry_if = plan.retry_if.as_ref();
        let may_retry = !failure.is_permanent()
            && retry_if.is_none_or(|test| caught(|| test(&failure)).unwrap_or(true));
        job.failures = job.failures.saturating_add(1);
        if let Some(wait) = plan.retry.after(job.failures).filter(|_| may_retry) {
            let (partition, offset) = (&lane.partition, job.records[0].offset());
            let (listener, failure) = (&*plan.id, failure.to_string());
            tracing::warn!(listener, %partition, offset, failure, "will try again in {wait:?}");
            lane.rest(wait).await?;
        } else if recovery::give_up(&lane, &job, &failure, may_retry).await? {
            lane.put_back(rest);
            self.commit_if_due().await;
            return Ok(None);
        } else {
            job.failures = 0;
        }
        job.records.append(&mut rest.records);
        Ok(Some(job))
    }
}

#[inline(always)]
fn span(plan: &Plan, records: &[ConsumerRecord], attempt: u32) -> Result<Span, Setback> {
    match &plan.span {
        Some(make) => caught(|| make(&records[0])).map_err(Setback::Undone),
        None => Ok(trace::span(&plan.id, records, attempt)),
    }
}
