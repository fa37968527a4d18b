//! The controller's task: decides queued commands, and proposes their records one batch at a time.

use std::fmt::Display;
use std::sync::Arc;

use klamm_cluster::controller::{Command, Context};
use klamm_cluster::metadata::{Batch, Image, Record};
use klamm_cluster::settings::Settings;
use klamm_protocol::{ErrorCode, Refusal};
use openraft::errors::RaftError;
use openraft::{Config, Raft, SnapshotPolicy};
use rand::rngs::StdRng;
use tokio::sync::{mpsc, oneshot, watch};

use super::QuorumError;
use super::machine::Machine;
use super::network::NoPeers;
use super::store::Store;
use super::types::{Applied, Proposal, Types};

/// A batch takes no further command once it has this many, or this many bytes.
const BATCH_COMMANDS: usize = 64;
const BATCH_BYTES: usize = 1 << 20;
/// The most that one command may write.
const MAX_DECISION_BYTES: usize = 64 << 20;

/// Hands a command's reply to its sender, with the offset of its effect; or the refusal instead.
type Answer = Box<dyn FnOnce(Result<i64, Refusal>) + Send>;
type Decide = Box<dyn FnOnce(&mut Context<'_>) -> (Vec<Record>, Answer) + Send>;
type Outcome<R> = Result<(R, i64), Refusal>;

/// A queued command of any type.
pub(super) struct Job {
    essential: bool,
    decide: Decide,
}

impl Job {
    pub(super) fn new<C: Command>(command: C) -> (Job, oneshot::Receiver<Outcome<C::Reply>>) {
        let (sender, receiver) = oneshot::channel();
        let decide: Decide = Box::new(move |context| {
            let decision = command.decide(context);
            let reply = decision.reply;
            let answer = |outcome: Result<i64, Refusal>| {
                drop(sender.send(outcome.map(|offset| (reply, offset))));
            };
            (decision.records, Box::new(answer))
        });
        (Job { essential: C::ESSENTIAL, decide }, receiver)
    }
}

pub(super) struct Driver {
    raft: Raft<Types, Machine>,
    store: Store,
    images: watch::Receiver<Arc<Image>>,
    settings: Settings,
    rng: StdRng,
}

impl Driver {
    /// Starts Raft, and waits until this node leads and has applied its whole log.
    pub(super) async fn start(
        store: Store,
        settings: Settings,
        rng: StdRng,
    ) -> Result<Driver, QuorumError> {
        let config = Config {
            enable_pre_vote: Some(true),
            // A sole voter sends no heartbeats and cannot lose its lead, so it needs no timer.
            enable_tick: false,
            // It also goes on in its old term, which spares a start the writes of an election.
            enable_leader_restore: Some(true),
            snapshot_policy: SnapshotPolicy::LogsSinceLast(1),
            max_in_snapshot_log_to_keep: 0,
            ..Config::default()
        };
        let config = Arc::new(config.validate().map_err(raft_error)?);
        let machine = Machine::new(store.clone());
        let (images, voter) = (machine.images(), store.state().voter);
        let raft = Raft::new(voter, config, NoPeers, store.clone(), machine).await;
        let driver = Driver { raft: raft.map_err(raft_error)?, store, images, settings, rng };
        match driver.lead().await {
            Ok(()) => Ok(driver),
            Err(error) => {
                driver.stop().await;
                Err(driver.store.status().borrow().failure.clone().unwrap_or(error))
            }
        }
    }

    pub(super) fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.clone()
    }

    /// Serves commands until a shutdown or a failure. `jobs` closes only once Raft has stopped.
    pub(super) async fn run(mut self, mut jobs: mpsc::Receiver<Job>) {
        let mut status = self.store.status().subscribe();
        loop {
            let raft = self.raft.wait(None);
            let first = tokio::select! {
                biased;
                _ = status.wait_for(|status| status.stopping) => None,
                ended = raft.metrics(|metrics| metrics.running_state.is_err(), "a failure") => {
                    self.store.fail(match ended.map(|metrics| metrics.running_state) {
                        Ok(Err(fatal)) => raft_error(fatal),
                        _ => raft_error("its task has ended"),
                    });
                    None
                }
                job = jobs.recv() => job,
            };
            let Some(first) = first else { break };
            if let Err(error) = self.run_batch(first, &mut jobs).await {
                self.store.fail(error);
            }
        }
        self.stop().await;
    }

    async fn lead(&self) -> Result<(), QuorumError> {
        let (voter, last) = {
            let state = self.store.state();
            (state.voter, state.last_log_id())
        };
        let membership =
            self.raft.with_raft_state(|state| state.membership_state.effective().clone());
        if !membership.await.map_err(raft_error)?.voter_ids().eq([voter]) {
            return Err(raft_error("it has other voters, and this release runs only one"));
        }
        // This does nothing if the stored vote has made it the leader already.
        self.raft.trigger().elect(true).await.map_err(raft_error)?;
        let wait = self.raft.wait(None);
        let ready = wait.metrics(
            |now| now.running_state.is_err() || now.state.is_leader() && now.last_applied >= last,
            "the lead",
        );
        ready.await.map_err(raft_error)?.running_state.map_err(raft_error)
    }

    async fn stop(&self) {
        if let Err(cause) = self.raft.shutdown().await {
            self.store.fail(raft_error(cause));
        }
    }

    /// Each command is decided on the image that the ones before it yield, and all share one sync.
    async fn run_batch(
        &mut self,
        first: Job,
        jobs: &mut mpsc::Receiver<Job>,
    ) -> Result<(), QuorumError> {
        let mut image = Image::clone(&self.images.borrow());
        let mut batch = Batch { offset: image.offset(), records: Vec::new() };
        let (mut bytes, mut answers) = (0, Vec::new());
        let node_id = self.store.state().voter.node_id;
        let waiting = std::iter::from_fn(|| jobs.try_recv().ok());
        for job in std::iter::once(first).chain(waiting).take(BATCH_COMMANDS) {
            let mut context =
                Context { image: &image, node_id, settings: &self.settings, rng: &mut self.rng };
            let (records, answer) = (job.decide)(&mut context);
            let decided = Batch { offset: image.offset(), records };
            match self.admit(&decided, bytes, job.essential).await {
                Ok(added) => bytes += added,
                Err(refusal) => {
                    answer(Err(refusal));
                    continue;
                }
            }
            // A record that cannot be applied must never be stored: no start would get past it.
            decided.records.iter().try_for_each(|record| image.apply(record.clone()))?;
            batch.records.extend(decided.records);
            answers.push((answer, image.offset()));
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        let outcome = self.commit(batch).await;
        for (answer, offset) in answers {
            answer(outcome.clone().map(|()| offset));
        }
        Ok(())
    }

    /// Makes room for a decision behind the `taken` bytes of earlier ones, and gives its size.
    async fn admit(
        &self,
        decided: &Batch,
        taken: usize,
        essential: bool,
    ) -> Result<usize, Refusal> {
        if decided.records.is_empty() {
            return Ok(0);
        }
        let bytes = decided.encode().len();
        if bytes > MAX_DECISION_BYTES {
            return Err(ErrorCode::POLICY_VIOLATION.because(format!(
                "The request would write {bytes} bytes of metadata; the limit is {MAX_DECISION_BYTES}."
            )));
        }
        self.store.make_room(taken + bytes, essential).await.map_err(|trouble| {
            let cause = trouble.into_error();
            tracing::warn!(%cause, "refusing a change to the metadata");
            let reason = match &cause {
                QuorumError::Disk { cause, .. } => cause.to_string(),
                other => other.to_string(),
            };
            let message = format!("The controller cannot write to its log: {reason}.");
            ErrorCode::KAFKA_STORAGE_ERROR.because(message)
        })?;
        Ok(bytes)
    }

    async fn commit(&self, batch: Batch) -> Result<(), Refusal> {
        if batch.records.is_empty() {
            return Ok(());
        }
        match self.raft.client_write(Proposal(batch.encode())).await {
            Ok(written) if written.data == Applied::Yes => Ok(()),
            Ok(_) | Err(RaftError::APIError(_)) => {
                Err(ErrorCode::NOT_CONTROLLER.because("Another controller has taken over."))
            }
            Err(RaftError::Fatal(_)) => Err(ErrorCode::REQUEST_TIMED_OUT
                .because("The controller stopped while storing this change, which may yet stand.")),
        }
    }
}

fn raft_error(cause: impl Display) -> QuorumError {
    QuorumError::Raft(cause.to_string())
}
