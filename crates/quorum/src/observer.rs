//! Finds the active controller and copies its metadata, whenever Raft does not bring that here.
//!
//! That is always on a node that is only a broker or has no vote. On a voter it is at the start,
//! while it hears no leader, and while its disk is stuck: a node that is full must still learn that
//! a topic was deleted. The same polls ask for a vote, and tell where the node is.

use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::metadata::{Batch, FEATURE_LEVEL, Image, MetadataError};
use klamm_protocol::ErrorCode;
use tokio::time::sleep;

use super::QuorumError;
use super::links::CallError;
use super::machine::apply_batch;
use super::messages::{Applicant, Poll, Polled};
use super::node::{Controller, Node, publish};
use super::store::Store;
use super::survey::{self, Notice};

/// How long the active controller may hold a poll when it has nothing new.
pub(super) const MAX_WAIT: Duration = Duration::from_millis(500);
/// The same for a controller that wants to hear when it has become a voter.
pub(super) const APPLICANT_WAIT: Duration = Duration::from_millis(100);
/// How often a controller looks for others that were left out of a recovery, or have moved.
const ROUNDS_INTERVAL: Duration = Duration::from_secs(10);

struct Observer<'a> {
    node: &'a Node,
    /// If this node is a controller.
    store: Option<&'a Store>,
    is_voter: bool,
    /// So that a voter that was removed does not ask to come back.
    has_voted: bool,
    /// The offset of the snapshot that is arriving, and its bytes so far.
    snapshot: (i64, Vec<u8>),
    notice: Notice,
}

/// Ends only if this node must stop.
pub(super) async fn run(node: &Node, store: Option<&Store>) -> QuorumError {
    let (snapshot, notice) = Default::default();
    let mut observer =
        Observer { node, store, is_voter: false, has_voted: false, snapshot, notice };
    let unit = node.election_timeout();
    loop {
        if node.is_active() {
            (observer.is_voter, observer.has_voted) = (true, true);
            observer.notice.done();
            node.mark_started();
            node.until_active(false).await;
        }
        let is_stuck = store.is_some_and(|store| store.is_stuck(unit));
        let is_fed = observer.is_voter && node.hears_leader() && !is_stuck;
        let turn = async {
            if is_fed && node.status.borrow().started {
                observer.notice.done();
                sleep(unit / 4).await;
                return Ok(());
            }
            observer.turn().await
        };
        tokio::select! {
            biased;
            () = node.until_active(true) => {}
            outcome = turn => if let Err(error) = outcome {
                return error;
            }
        }
    }
}

/// Meets the other controllers now and then. Ends only if this node must stop.
pub(super) async fn make_rounds(node: &Node, store: &Store) -> QuorumError {
    if node.settings.is_alone() {
        return std::future::pending().await;
    }
    loop {
        sleep(ROUNDS_INTERVAL).await;
        if let Err(error) = survey::take(node, Some(store), true).await.check(node, Some(store)) {
            return error;
        }
    }
}

impl Observer<'_> {
    async fn turn(&mut self) -> Result<(), QuorumError> {
        let node = self.node;
        let known = node.controller.borrow().clone();
        let Controller::There(id, address) = known.clone() else { return self.search().await };
        let image = node.images.borrow().clone();
        let poll = self.poll(&image);
        let timeout = MAX_WAIT + node.settings.quorum_request_timeout;
        let outcome = tokio::select! {
            biased;
            outcome = node.call(&address, &poll, timeout) => outcome,
            () = node.until_controller_leaves(&address) => return Ok(()),
        };
        match outcome {
            Ok(polled) => return self.take(image, polled).await,
            Err(CallError::Refused(refusal)) if refusal.code == ErrorCode::DUPLICATE_VOTER => {
                return Err(QuorumError::Duplicate { node_id: poll.sender.node_id });
            }
            Err(CallError::Refused(refusal)) if refusal.code == ErrorCode::UNSUPPORTED_VERSION => {
                return Err(QuorumError::Refused(refusal.message));
            }
            Err(cause) => self.notice.waiting(|| {
                format!("waiting for metadata from controller {id} at {address}: {cause}")
            }),
        }
        if !node.hears_leader() && *node.controller.borrow() == known {
            node.learn_controller(Controller::Unknown);
        }
        sleep(survey::INTERVAL).await;
        Ok(())
    }

    async fn search(&mut self) -> Result<(), QuorumError> {
        let node = self.node;
        let survey = survey::take(node, self.store, false).await;
        survey.check(node, self.store)?;
        if let Some((address, about)) = survey.best(node) {
            if self.store.is_none() {
                let mut identity = node.identity.lock();
                (identity.cluster_id, identity.era) = (about.cluster_id, about.era.clone());
            }
            node.addresses.lock().report(&about.voters);
            if about.is_active {
                // Raft may have brought later news during the survey.
                if *node.controller.borrow() == Controller::Unknown {
                    node.learn_controller(Controller::There(about.voter.node_id, address.clone()));
                }
                return Ok(());
            }
        }
        self.notice.waiting(|| {
            let others = survey.summary(node);
            format!(
                "waiting for an active controller, which takes a majority of the voters ({others})"
            )
        });
        sleep(survey::INTERVAL).await;
        Ok(())
    }

    fn poll(&self, image: &Image) -> Poll {
        let (node, own) = (self.node, self.node.identity());
        let is_listed = node.addresses.lock().lists(own.voter);
        let wants_vote = !self.has_voted && (is_listed || node.settings.quorum_auto_join);
        let address = node.own_address();
        let wait = match node.status.borrow().started {
            false => Duration::ZERO,
            true if wants_vote && self.store.is_some() => APPLICANT_WAIT,
            true => MAX_WAIT,
        };
        Poll {
            sender: own.voter,
            incarnation: node.incarnation,
            max_feature_level: FEATURE_LEVEL,
            controller: self.store.map(|_| Applicant { era: own.era, address, wants_vote }),
            offset: image.offset(),
            wait_ms: wait.as_millis() as i32,
            snapshot_offset: self.snapshot.0,
            snapshot_position: self.snapshot.1.len() as i32,
        }
    }

    /// `image` is the one that the poll was for.
    async fn take(&mut self, image: Arc<Image>, polled: Polled) -> Result<(), QuorumError> {
        let node = self.node;
        self.notice.done();
        node.addresses.lock().report(&polled.voters);
        self.is_voter = polled.voters.iter().any(|member| member.voter == node.voter());
        self.has_voted |= self.is_voter;

        let mut whole = std::mem::take(&mut self.snapshot.1);
        match polled.snapshot {
            Some(part) if !part.add_to(&mut whole) => {}
            Some(part) if !part.is_last => self.snapshot = (part.offset, whole),
            Some(_) => {
                let restore = move || Image::restore(Batch::decode(&whole.into())?);
                publish(&node.images, Arc::new(node.host.blocking(restore).await?));
            }
            None if polled.batches.is_empty() => {}
            None => {
                let mut image = Image::clone(&image);
                for batch in &polled.batches {
                    let gap = || MetadataError::Inconsistent("a batch leaves a gap".into());
                    apply_batch(&mut image, batch)?.ok_or_else(gap)?;
                }
                publish(&node.images, Arc::new(image));
            }
        }
        if !polled.is_admitted {
            sleep(survey::INTERVAL).await;
        } else if node.images.borrow().offset() >= polled.offset {
            node.mark_started();
        }
        Ok(())
    }
}
