//! A transactional listener's commits: each call's records and offsets together, one at a time.
//!
//! Every commit of such a consumer goes this way, and is settled before the next is chosen. So none
//! can take an offset back behind records whose results are committed.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use klamm_client::consumer::Offset;
use klamm_client::producer::{Recovery, Transaction, TransactionalProducer};
use klamm_client::{Error, ErrorCode, ErrorKind};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::Lane;
use super::commits::moved;
use super::job::Job;
use super::lane::Draining;
use super::member::Member;
use crate::CLOSE_TIMEOUT;
use crate::ambient::Joined;
use crate::tracker::Ticket;

pub(super) struct Transactions {
    producer: TransactionalProducer<Bytes, Bytes>,
    /// Held for the whole of a turn. It outlasts a task that is cancelled while it commits.
    last: Arc<Mutex<Option<Unsettled>>>,
    /// How often the consumer has lost its partitions.
    losses: AtomicU64,
}

/// A commit whose outcome has not been acted on.
struct Unsettled {
    transaction: Joined,
    steps: Vec<Step>,
}

/// What a commit does for one lane.
struct Step {
    lane: Weak<Lane>,
    to: i64,
    settles: Option<(Ticket, usize)>,
}

/// An open transaction, and the right to commit next. Dropping it aborts.
pub(super) struct Turn {
    pub(super) transaction: Transaction<Bytes, Bytes>,
    last: OwnedMutexGuard<Option<Unsettled>>,
    losses: u64,
}

impl Transactions {
    pub(super) fn new(producer: TransactionalProducer<Bytes, Bytes>) -> Transactions {
        Transactions { producer, last: Arc::default(), losses: AtomicU64::new(0) }
    }

    /// A handler that cannot be cancelled may return after the consumer has joined again. The group
    /// would then take its offsets, so it must be kept from sending them.
    pub(super) fn note_loss(&self) {
        self.losses.fetch_add(1, SeqCst);
    }

    /// Waits until a lane may start a handler, and has a transaction for it.
    pub(super) async fn turn_of(&self, lane: &Lane) -> Result<Box<Turn>, Draining> {
        loop {
            lane.until(|state| (!state.is_paused).then_some(())).await?;
            let turn = tokio::select! {
                biased;
                Err(draining) = lane.until(|_| None::<()>) => return Err(draining),
                turn = self.turn(&lane.member) => turn,
            };
            // The listener has failed, and is stopping.
            let Ok(turn) = turn else { return lane.until(|_| None).await };
            let state = lane.lock();
            if !state.is_paused && !state.is_draining {
                return Ok(Box::new(turn));
            }
        }
    }

    /// Safe to cancel.
    async fn turn(&self, member: &Member) -> Result<Turn, Error> {
        let mut last = self.last.clone().lock_owned().await;
        // Whoever cared to know has been cancelled.
        _ = settle(&mut last, member).await;
        loop {
            match self.producer.begin().await {
                Ok(transaction) => {
                    return Ok(Turn { transaction, last, losses: self.losses.load(SeqCst) });
                }
                Err(error) if error.recovery() == Recovery::Retry => {
                    member.container.report(error.into());
                }
                Err(error) => {
                    member.container.fail(error.clone().into());
                    return Err(error.into());
                }
            }
        }
    }

    /// Commits the lanes whose commit point has moved without a handler: past records that were
    /// filtered out, past markers, or by a seek.
    pub(super) async fn catch_up(
        &self,
        member: &Member,
        lanes: impl FnOnce() -> Vec<Arc<Lane>>,
    ) -> Result<(), Error> {
        let turn = self.turn(member).await?;
        let moved = moved(lanes());
        if moved.is_empty() {
            return Ok(());
        }
        match turn
            .commit(member, moved.into_iter().map(|(lane, to)| (lane, to, None)).collect())
            .await
        {
            // Nothing is handled twice for the lack of this commit.
            Err(error) if lost_a_race(&error) => Ok(()),
            committed => committed,
        }
    }

    /// Waits for the abort of what a cancelled handler has left open, which would hold up readers.
    pub(super) async fn close(&self) -> Result<(), Error> {
        self.producer.close(CLOSE_TIMEOUT).await
    }
}

type Move = (Arc<Lane>, Offset, Option<(Ticket, usize)>);

impl Turn {
    /// Commits what was sent together with the offset after the job, and settles the job.
    pub(super) async fn conclude(self, lane: &Arc<Lane>, job: &Job) -> Result<(), Error> {
        let to = job.records.last().expect("a job that is handled has records").next_offset();
        let settles = Some((job.first, job.records.len()));
        self.commit(&lane.member, vec![(lane.clone(), to, settles)]).await
    }

    async fn commit(self, member: &Member, moves: Vec<Move>) -> Result<(), Error> {
        let Turn { transaction, mut last, losses } = self;
        let group = member.consumer().group_metadata()?;
        if member.transactions.as_ref().is_some_and(|all| all.losses.load(SeqCst) != losses) {
            return Err(Error::new(ErrorKind::NotAssigned, "the partition has been lost"));
        }
        let (mut offsets, mut steps) = (Vec::new(), Vec::new());
        for (lane, to, settles) in moves {
            steps.push(Step { lane: Arc::downgrade(&lane), to: to.offset(), settles });
            offsets.push((lane.partition.clone(), to));
        }
        *last = Some(Unsettled { transaction: transaction.handle(), steps });
        // The outcome tells of a failure of either.
        _ = transaction.send_offsets(offsets, &group).await;
        _ = transaction.commit().await;
        settle(&mut last, member).await
    }
}

/// Waits for as long as the fate of the last commit is unknown. Safe to cancel.
async fn settle(last: &mut Option<Unsettled>, member: &Member) -> Result<(), Error> {
    let Some(Unsettled { transaction, steps }) = last else { return Ok(()) };
    let outcome = loop {
        match transaction.outcome().await {
            Err(error) if error.recovery() == Recovery::Retry => {
                member.container.report(error.into());
            }
            outcome => break outcome,
        }
    };
    match &outcome {
        Ok(()) => {
            for Step { lane, to, settles } in steps {
                let Some(lane) = lane.upgrade() else { continue };
                lane.lock().committed = Some(*to);
                settles.iter().for_each(|&(first, count)| lane.settle(first, count));
            }
        }
        Err(error) if error.recovery() == Recovery::Fatal => {
            member.container.fail(error.clone().into());
        }
        Err(_) => {}
    }
    *last = None;
    Ok(outcome?)
}

/// Whether a transaction aborted only because its group has moved on, which is no record's fault.
pub(super) fn lost_a_race(error: &Error) -> bool {
    use ErrorCode as Code;
    let codes = [
        Code::ILLEGAL_GENERATION,
        Code::UNKNOWN_MEMBER_ID,
        Code::REBALANCE_IN_PROGRESS,
        Code::STALE_MEMBER_EPOCH,
        Code::FENCED_INSTANCE_ID,
    ];
    error.kind() == ErrorKind::NotAssigned || error.code().is_some_and(|code| codes.contains(&code))
}
