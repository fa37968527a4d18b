//! The nodes that poll the active controller, and the answers that they get.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::{ErrorCode, Refusal};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::member::{Member, voters_of};
use super::messages::{Applicant, Poll, Polled};
use super::node::not_controller;
use super::observer::MAX_WAIT;
use super::types::Voter;

/// Beyond this many, the one that has been away longest is forgotten.
const MAX_OBSERVERS: usize = 4096;
/// As long as Kafka shows one.
const FORGET_AFTER: Duration = Duration::from_secs(300);
/// An observer that is running polls well within this time.
pub(super) const ABSENT_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(super) struct Observer {
    incarnation: i64,
    pub controller: Option<Applicant>,
    /// It has been a voter in this incarnation, though it may never have noticed.
    pub has_voted: bool,
    first_seen: Instant,
    pub last_seen: Instant,
    pub last_caught_up: Option<Instant>,
    pub offset: i64,
}

impl Observer {
    pub(super) fn wants_vote(&self) -> bool {
        self.controller.as_ref().is_some_and(|it| it.wants_vote)
    }
}

#[derive(Default)]
pub(super) struct Roster {
    observers: Mutex<BTreeMap<Voter, Observer>>,
    /// A controller has polled, and may want something.
    pub news: Notify,
    /// Held while the members are being changed.
    pub changing: tokio::sync::Mutex<()>,
}

impl Roster {
    pub(super) fn reset(&self) {
        self.observers.lock().clear();
    }

    /// Those that have polled within `age`, the latest last.
    pub(super) fn seen_within(&self, age: Duration) -> Vec<(Voter, Observer)> {
        let observers = self.observers.lock();
        let seen = observers.iter().filter(|(_, observer)| observer.last_seen.elapsed() < age);
        let mut seen: Vec<_> = seen.map(|(&voter, observer)| (voter, observer.clone())).collect();
        seen.sort_by_key(|(_, observer)| observer.last_seen);
        seen
    }

    pub(super) fn all(&self) -> Vec<(Voter, Observer)> {
        self.seen_within(FORGET_AFTER)
    }

    /// True if it was still asking for a vote a moment ago.
    pub(super) fn mark_voted(&self, voter: Voter) -> bool {
        self.observers.lock().get_mut(&voter).is_some_and(|observer| {
            observer.has_voted = true;
            observer.wants_vote() && observer.last_seen.elapsed() < ABSENT_AFTER
        })
    }

    fn note(&self, poll: &Poll, offset: i64) -> Observer {
        let (mut observers, now) = (self.observers.lock(), Instant::now());
        let known = observers.remove(&poll.sender).filter(|it| it.incarnation == poll.incarnation);
        if observers.len() >= MAX_OBSERVERS {
            let oldest = observers.iter().min_by_key(|(_, it)| it.last_seen).map(|(&id, _)| id);
            observers.retain(|voter, _| Some(*voter) != oldest);
        }
        let known = known.as_ref();
        let observer = Observer {
            incarnation: poll.incarnation,
            controller: poll.controller.clone(),
            has_voted: known.is_some_and(|it| it.has_voted),
            first_seen: known.map_or(now, |it| it.first_seen),
            last_seen: now,
            last_caught_up: (poll.offset == offset)
                .then_some(now)
                .or(known.and_then(|it| it.last_caught_up)),
            offset: poll.offset,
        };
        observers.insert(poll.sender, observer.clone());
        observer
    }
}

/// Whether an observer may go by its node id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    Good,
    /// Another voter has that id, and has not had the time to show that it is there.
    Open,
    Duplicate,
}

pub(super) fn claim(member: &Member, voter: Voter, observer: &Observer) -> Claim {
    let voters: Vec<Voter> = member.members().voter_ids().collect();
    let rival = voters.iter().find(|other| other.node_id == voter.node_id);
    let Some(&rival) = rival.filter(|_| !voters.contains(&voter)) else { return Claim::Good };
    let age = observer.first_seen.elapsed();
    if rival == member.voter || member.silence_of(rival).is_some_and(|silence| silence < age) {
        Claim::Duplicate
    } else if age < member.node.election_timeout() || member.pulse.was_stalled() {
        Claim::Open
    } else {
        Claim::Good
    }
}

pub(super) async fn answer(member: &Member, poll: Poll) -> Result<Polled, Refusal> {
    let (node, feed) = (&member.node, &member.feed);
    if let Some(controller) = &poll.controller {
        node.check_era(&controller.era)?;
    }
    if !node.is_active() {
        return Err(not_controller());
    }
    let image = feed.image();
    if poll.max_feature_level < image.feature_level() {
        return Err(ErrorCode::UNSUPPORTED_VERSION.because(format!(
            "The cluster is at feature level {}, and the sender's release knows only up to {}.",
            image.feature_level(),
            poll.max_feature_level
        )));
    }
    if poll.offset > image.offset() {
        return Err(ErrorCode::OFFSET_OUT_OF_RANGE.because(format!(
            "its metadata ends at offset {}, and this node has seen {}; if the controllers were \
             restored from a backup, recover the quorum",
            image.offset(),
            poll.offset
        )));
    }
    let observer = member.roster.note(&poll, image.offset());
    let claim = claim(member, poll.sender, &observer);
    if claim == Claim::Duplicate {
        member.roster.observers.lock().remove(&poll.sender);
        let why = format!("Node {} is a voter that is running.", poll.sender.node_id);
        return Err(ErrorCode::DUPLICATE_VOTER.because(why));
    }
    if poll.controller.is_some() {
        member.roster.news.notify_one();
    }

    if poll.wait_ms > 0 {
        tokio::select! {
            biased;
            () = node.until_active(false) => return Err(not_controller()),
            () = feed.moved_from(poll.offset) => {}
            () = sleep(Duration::from_millis(poll.wait_ms as u64).min(MAX_WAIT)) => {}
        }
    }
    let mut polled = Polled {
        is_admitted: claim == Claim::Good,
        offset: feed.image().offset(),
        voters: voters_of(&member.members()),
        ..Polled::default()
    };
    match feed.batches_from(poll.offset) {
        Some(batches) => polled.batches = batches,
        None => {
            let part = feed.snapshot_part(&node.host, poll.snapshot_offset, poll.snapshot_position);
            polled.snapshot = Some(part.await);
        }
    }
    Ok(polled)
}
