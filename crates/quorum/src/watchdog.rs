//! Watches over Raft: sends its heartbeats, runs its clock when no leader is heard, and ends a lead that is of no use.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::QuorumError;
use super::member::{Member, is_solitary};
use super::types::{Vote, Voter};

/// A leader steps down after this many election timeouts without a majority. Followers that it
/// reaches but cannot hear would otherwise never elect another.
const TIMEOUTS_WITHOUT_MAJORITY: u32 = 4;

/// Notices that this process did not run for a while, and so could not hear its leader.
pub(super) struct Pulse {
    election_timeout: Duration,
    /// When it last beat, and when it last did so late.
    beats: Mutex<(Instant, Option<Instant>)>,
}

impl Pulse {
    pub(super) fn new(election_timeout: Duration) -> Pulse {
        Pulse { election_timeout, beats: Mutex::new((Instant::now(), None)) }
    }

    fn beat(&self) {
        let (last, late) = &mut *self.beats.lock();
        if last.elapsed() > self.election_timeout * 2 / 3 {
            *late = Some(Instant::now());
        }
        *last = Instant::now();
    }

    /// True until a leader that was stalled too has had the time to make itself heard.
    pub(super) fn was_stalled(&self) -> bool {
        self.beat();
        self.beats.lock().1.is_some_and(|late| late.elapsed() < self.election_timeout * 2 / 3)
    }
}

struct Lead {
    vote: Vote,
    since: Instant,
    /// The voters whose silence has been logged.
    silent: BTreeSet<Voter>,
}

/// Ends when Raft has failed.
pub(super) async fn run(member: &Member) -> QuorumError {
    let mut lead: Option<Lead> = None;
    loop {
        let (running, members, vote) = member.metrics(|now| {
            (now.running_state.clone(), now.membership_config.clone(), member.raft_lead(now))
        });
        if let Err(fatal) = running {
            // A write that a shutdown gives up on for want of room is no failure.
            return if member.node.is_stopping() {
                pending().await
            } else {
                QuorumError::raft(fatal)
            };
        }
        member.pulse.beat();
        if members.log_id().is_some() {
            member.node.addresses.lock().set_members(members.membership());
        }
        lead = vote.map(|vote| {
            let new = || Lead { vote, since: Instant::now(), silent: BTreeSet::new() };
            lead.take().filter(|lead| lead.vote == vote).unwrap_or_else(new)
        });
        if let Some(lead) = &mut lead {
            lead.check(member).await;
        }

        let rests = vote.is_some() && is_solitary(members.membership(), member.voter);
        // Raft's clock ticks often, and is needed only for elections.
        member.raft.runtime_config().tick(vote.is_none() && !member.node.hears_leader());
        if vote.is_some() && !rests {
            drop(member.raft.trigger().heartbeat().await);
        }
        let change = member.until(|now| {
            now.running_state.is_err()
                || now.membership_config.log_id() != members.log_id()
                || member.raft_lead(now) != vote
        });
        if rests {
            change.await;
        } else {
            let _ = timeout(member.node.election_timeout() / 3, change).await;
        }
    }
}

impl Lead {
    async fn check(&mut self, member: &Member) {
        let (node, unit) = (&member.node, member.node.election_timeout());
        let patience = unit * TIMEOUTS_WITHOUT_MAJORITY;
        for voter in member.members().voter_ids() {
            if member.silence_of(voter).unwrap_or(self.since.elapsed()) > patience {
                if self.silent.insert(voter) {
                    tracing::warn!("controller {} does not follow the quorum", voter.node_id);
                }
            } else if self.silent.remove(&voter) {
                tracing::info!("controller {} follows the quorum again", voter.node_id);
            }
        }

        let resigned = member.resigned.lock().filter(|(vote, _)| *vote == self.vote);
        let silence = member.silence().unwrap_or(self.since.elapsed());
        if silence > patience && !member.pulse.was_stalled() {
            tracing::warn!("giving up the quorum's lead: a majority of the voters does not answer");
            member.step_down(self.vote).await;
        } else if resigned.is_some_and(|(_, at)| at.elapsed() > unit * 2) {
            // Raft waits for the successor without limit.
            member.step_down(self.vote).await;
        } else if member.store.is_stuck(node.settings.log_dir_failure_timeout) {
            member.resign().await;
        }
    }
}
