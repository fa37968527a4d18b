//! The active controller: decides queued commands, and proposes their records one batch at a time.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::{Context, Recovered, Sessions, Upkeep};
use klamm_cluster::metadata::{Batch, Image, Record};
use klamm_node::LogThrottle;
use klamm_protocol::{ErrorCode, Refusal};
use openraft::ReadPolicy;
use openraft::errors::{ClientWriteError, RaftError};
use rand::rngs::StdRng;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::QuorumError;
use super::job::{self, Job, fate_unknown};
use super::journal::Trouble;
use super::member::Member;
use super::node::{Controller, not_controller};
use super::types::{Applied, Proposal, Vote};

/// Further commands wait for a place.
pub(super) const MAX_QUEUED_COMMANDS: usize = 256;
/// A batch takes no further command once it has this many, or this many bytes.
const BATCH_COMMANDS: usize = 64;
const BATCH_BYTES: usize = 1 << 20;
/// The most that one command may write.
const MAX_DECISION_BYTES: usize = 64 << 20;
const UPKEEP_INTERVAL: Duration = Duration::from_millis(250);
/// Once a batch takes this long, commands that write nothing are answered beside it.
const SLOW: Duration = Duration::from_millis(100);
/// If every controller's disk is full, the lead goes round once in this time.
const FULL_DISK_HANDOVER_INTERVAL: Duration = Duration::from_secs(30);

/// Serves commands whenever this node leads, until the node stops.
pub(super) async fn run(
    member: &Arc<Member>,
    mut jobs: mpsc::Receiver<Job>,
) -> Result<(), QuorumError> {
    let (node, origin) = (&member.node, Instant::now());
    let mut fled_full_disk = None;
    let outcome = loop {
        let vote = tokio::select! {
            biased;
            () = node.until(|status| status.stopping) => break Ok(()),
            vote = take_office(member) => vote,
            () = refuse_all(&mut jobs) => break Ok(()),
        };
        let heard = node.heard.lock().take();
        let predecessor = heard.map(|(id, at)| (id, at.saturating_duration_since(origin)));
        let mut driver = Driver {
            member: member.clone(),
            vote,
            jobs: &mut jobs,
            deferred: VecDeque::new(),
            sessions: Sessions::new(origin.elapsed(), predecessor),
            origin,
            rng: node.host.rng(),
            fled_full_disk: &mut fled_full_disk,
            is_over: false,
        };
        let outcome = driver.serve().await;
        if node.is_active() {
            node.controller.send_replace(Controller::Unknown);
            if !node.is_stopping() {
                tracing::info!("this node is no longer the active controller");
            }
        }
        driver.deferred.into_iter().for_each(|job| job.answer(Err(not_controller())));
        if outcome.is_err() {
            break outcome;
        }
    };
    jobs.close();
    while let Ok(job) = jobs.try_recv() {
        job.answer(Err(not_controller()));
    }
    outcome
}

async fn refuse_all(jobs: &mut mpsc::Receiver<Job>) {
    while let Some(job) = jobs.recv().await {
        job.answer(Err(not_controller()));
    }
}

/// Waits until this node leads a majority and has applied its whole log.
async fn take_office(member: &Member) -> Vote {
    loop {
        member.until(|now| member.lead_in(now).is_some()).await;
        let (lead, last) = member.metrics(|now| (member.lead_in(now), now.last_log_index));
        let Some(vote) = lead else { continue };
        let has_applied = member.until(|now| {
            member.lead_in(now) != lead || now.last_applied.map(|id| id.index) >= last
        });
        has_applied.await;
        if confirm(member, vote).await {
            return vote;
        }
        if member.leads_by(vote) {
            sleep(SLOW).await;
        }
    }
}

/// Whether no other controller can have been elected yet.
fn has_lease(member: &Member, vote: Vote) -> bool {
    let lease = member.node.election_timeout();
    member.leads_by(vote) && member.silence().is_some_and(|silence| silence < lease)
}

/// Asks the voters if the lease has run out.
async fn confirm(member: &Member, vote: Vote) -> bool {
    has_lease(member, vote)
        || member.leads_by(vote) && {
            let asking = member.raft.ensure_linearizable(ReadPolicy::ReadIndex);
            let asked = timeout(member.node.election_timeout(), asking).await;
            matches!(asked, Ok(Ok(_))) && member.leads_by(vote)
        }
}

/// One spell as the active controller.
struct Driver<'a> {
    member: Arc<Member>,
    vote: Vote,
    jobs: &'a mut mpsc::Receiver<Job>,
    /// Taken from the queue during a slow batch, and found to write something.
    deferred: VecDeque<Job>,
    sessions: Sessions,
    /// The zero of the commands' clock.
    origin: Instant,
    rng: StdRng,
    fled_full_disk: &'a mut Option<Instant>,
    is_over: bool,
}

impl Driver<'_> {
    async fn serve(&mut self) -> Result<(), QuorumError> {
        let (member, vote) = (self.member.clone(), self.vote);
        let node = &member.node;
        let recovered_at = member.store.state().owner.recovered_at;
        if member.feed.image().offset() == recovered_at {
            // No other command can be queued yet. This one moves the offset, so it runs once.
            self.run_batch(job::new(Recovered).0).await?;
            if member.feed.image().offset() == recovered_at {
                sleep(UPKEEP_INTERVAL).await;
                return Ok(());
            }
        }
        member.roster.reset();
        node.controller.send_replace(Controller::Here);
        if member.members().nodes().count() > 1 {
            tracing::info!(term = vote.leader_id.term, "this node is now the active controller");
        }

        let mut upkeep_at = Instant::now() + UPKEEP_INTERVAL;
        while !self.is_over {
            let first = tokio::select! {
                biased;
                () = node.until(|status| status.stopping) => break,
                () = member.until(|now| member.lead_in(now) != Some(vote)) => break,
                // Waiting commands go first, since they may be heartbeats that are due.
                () = sleep_until(upkeep_at) => {
                    upkeep_at = Instant::now() + UPKEEP_INTERVAL;
                    while self.deferred.len() < MAX_QUEUED_COMMANDS
                        && let Ok(job) = self.jobs.try_recv()
                    {
                        self.deferred.push_back(job);
                    }
                    self.deferred.push_back(job::new(Upkeep).0);
                    self.deferred.pop_front()
                }
                () = async {}, if !self.deferred.is_empty() => self.deferred.pop_front(),
                job = self.jobs.recv() => job,
            };
            let Some(first) = first else { break };
            if !confirm(&member, vote).await {
                first.answer(Err(not_controller()));
                break;
            }
            self.run_batch(first).await?;
        }
        Ok(())
    }

    fn decide(&mut self, job: &mut Job, image: &Image) -> Vec<Record> {
        job.decide(&mut Context {
            image,
            node_id: self.member.voter.node_id,
            settings: &self.member.node.static_settings,
            rng: &mut self.rng,
            sessions: &mut self.sessions,
            now: self.origin.elapsed(),
        })
    }

    /// Each command is decided on the image that the ones before it yield, and all share one sync.
    async fn run_batch(&mut self, first: Job) -> Result<(), QuorumError> {
        let mut image = Image::clone(&self.member.feed.image());
        let mut batch = Batch { offset: image.offset(), records: Vec::new() };
        let (mut bytes, mut waiting, mut first) = (0, Vec::new(), Some(first));
        for _ in 0..BATCH_COMMANDS {
            let next = first.take().or_else(|| self.deferred.pop_front());
            let Some(mut job) = next.or_else(|| self.jobs.try_recv().ok()) else { break };
            let decided = Batch { offset: image.offset(), records: self.decide(&mut job, &image) };
            let writes = !decided.records.is_empty();
            if !writes && waiting.is_empty() {
                job.answer(Ok(image.offset()));
                continue;
            }
            if writes {
                match self.admit(&decided, bytes, job.is_essential()).await {
                    Ok(added) => bytes += added,
                    Err(refusal) => {
                        job.answer(Err(refusal));
                        break;
                    }
                }
            }
            // A record that cannot be applied must never be stored: no start would get past it.
            decided.records.iter().try_for_each(|record| image.apply(record.clone()))?;
            batch.records.extend(decided.records);
            waiting.push((job, image.offset(), writes));
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        let outcome = self.commit(batch).await;
        for (job, offset, writes) in waiting {
            job.answer(match &outcome {
                Ok(()) => Ok(offset),
                Err(refusal) if writes => Err(refusal.clone()),
                Err(_) => Err(not_controller()),
            });
        }
        Ok(())
    }

    /// Makes room for a decision behind the `taken` bytes of earlier ones, and gives its size.
    async fn admit(
        &mut self,
        decided: &Batch,
        taken: usize,
        essential: bool,
    ) -> Result<usize, Refusal> {
        let bytes = decided.encode().len();
        if bytes > MAX_DECISION_BYTES {
            return Err(ErrorCode::POLICY_VIOLATION.because(format!(
                "The request would write {bytes} bytes of metadata; the limit is {MAX_DECISION_BYTES}."
            )));
        }
        let member = self.member.clone();
        let room = self.wait_for(member.store.make_room(taken + bytes, essential)).await;
        let Err(trouble) = room.ok_or_else(not_controller)? else { return Ok(bytes) };
        let may_flee =
            self.fled_full_disk.is_none_or(|at| at.elapsed() > FULL_DISK_HANDOVER_INTERVAL);
        if matches!(trouble, Trouble::Shortage(_)) && may_flee && member.resign().await {
            (*self.fled_full_disk, self.is_over) = (Some(Instant::now()), true);
            return Err(not_controller());
        }
        let cause = trouble.into_error();
        static WARNINGS: LogThrottle = LogThrottle::new();
        WARNINGS.warn(format_args!("refusing a change to the metadata: {cause}"));
        let reason = match &cause {
            QuorumError::Disk { cause, .. } => cause.to_string(),
            other => other.to_string(),
        };
        let message = format!("The controller cannot write to its log: {reason}.");
        Err(ErrorCode::KAFKA_STORAGE_ERROR.because(message))
    }

    async fn commit(&mut self, batch: Batch) -> Result<(), Refusal> {
        if batch.records.is_empty() {
            return Ok(());
        }
        // After a stall in the middle of the batch, Raft would refuse it for want of a lease.
        let member = self.member.clone();
        if self.is_over || !confirm(&member, self.vote).await {
            self.is_over = true;
            return Err(not_controller());
        }
        let refusal = match self.wait_for(member.raft.client_write(Proposal(batch.encode()))).await
        {
            Some(Ok(written)) if written.data == Applied::Yes => return Ok(()),
            Some(Ok(_) | Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_)))) => {
                not_controller()
            }
            Some(Err(RaftError::Fatal(_))) => fate_unknown("The controller stopped"),
            Some(Err(_)) | None => fate_unknown("The controller lost the quorum's lead"),
        };
        // The next spell begins only once this batch's fate is known.
        self.is_over = true;
        Err(refusal)
    }

    /// Waits for the disk or the voters, answering what it can meanwhile. `None` ends the spell.
    async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, began, member) = (pin!(work), Instant::now(), self.member.clone());
        if let Ok(done) = timeout(SLOW, &mut work).await {
            return Some(done);
        }
        let unit = member.node.election_timeout();
        loop {
            let may_answer =
                self.deferred.len() < MAX_QUEUED_COMMANDS && has_lease(&member, self.vote);
            tokio::select! {
                biased;
                done = &mut work => return Some(done),
                Some(mut job) = self.jobs.recv(), if may_answer => {
                    let image = member.feed.image();
                    if has_lease(&member, self.vote) && self.decide(&mut job, &image).is_empty() {
                        job.answer(Ok(image.offset()));
                    } else {
                        self.deferred.push_back(job);
                    }
                }
                () = sleep(SLOW / 4) => {}
            }
            let is_cut_off = member.silence().is_some_and(|silence| silence > unit * 2)
                && !member.pulse.was_stalled();
            let must_stop = member.node.is_stopping() && began.elapsed() > unit;
            if is_cut_off || must_stop || !member.leads_by(self.vote) {
                self.is_over = true;
                return None;
            }
        }
    }
}
