//! Changes to the quorum's members: those that the active controller makes by itself, and those that
//! an operator asks for. A newcomer is always a learner first, and votes once it has caught up.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use klamm_protocol::messages::{AddRaftVoterRequest, RemoveRaftVoterRequest};
use klamm_protocol::{ErrorCode, NodeId, Refusal, Uuid};
use openraft::ChangeMembers;
use tokio::time::{Instant, sleep, timeout};

use super::job::fate_unknown;
use super::member::Member;
use super::node::not_controller;
use super::observer::APPLICANT_WAIT;
use super::roster::{ABSENT_AFTER, Claim, Observer, claim};
use super::stored::Address;
use super::types::{LogId, Voter};

const MAX_VOTERS: usize = 15;
/// How often a change that is under way is looked at.
const INTERVAL: Duration = Duration::from_millis(20);
/// RemoveRaftVoter brings no timeout of its own.
pub(super) const REMOVAL_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ADDITION_TIMEOUT: Duration = Duration::from_secs(3600);

/// Keeps the members in order whenever this node is the active controller.
pub(super) async fn keep(member: &Member) -> Infallible {
    loop {
        member.node.until_active(true).await;
        let keeping = async {
            let (since, mut goal) = (Instant::now(), None);
            loop {
                let applied = member.metrics(|now| now.last_applied);
                if tend(member, since, goal).await {
                    goal = applied;
                    sleep(INTERVAL).await;
                } else {
                    goal = None;
                    member.roster.news.notified().await;
                }
            }
        };
        tokio::select! {
            biased;
            () = member.node.until_active(false) => {}
            () = keeping => {}
        }
    }
}

/// Makes at most one change, and says whether there may be more to do. A learner has caught up if
/// it has `goal`, which was the end of the log a moment ago.
async fn tend(member: &Member, active_since: Instant, goal: Option<LogId>) -> bool {
    let _changing = member.roster.changing.lock().await;
    let members = member.members();
    if members.get_joint_config().len() > 1 {
        // Whoever began this change is gone.
        change(member, ChangeMembers::AddVoterIds(BTreeSet::new())).await;
        return true;
    }
    let controllers = controllers(member);
    let voters: BTreeSet<Voter> = members.voter_ids().collect();
    let applicants: BTreeMap<Voter, &Address> = (controllers.iter())
        .filter(|(voter, (observer, _))| {
            let fits =
                voters.len() < MAX_VOTERS || voters.iter().any(|it| it.node_id == voter.node_id);
            observer.wants_vote() && fits && !observer.has_voted && !voters.contains(voter)
        })
        .map(|(&voter, (_, address))| (voter, address))
        .collect();

    let own = member.node.own_address();
    let has_company = members.nodes().count() > 1 || !applicants.is_empty();
    let announced = controllers.iter().map(|(&voter, (_, address))| (voter, address));
    let moved: BTreeMap<Voter, Address> = (announced.filter(|(voter, _)| *voter != member.voter))
        .chain(has_company.then_some((member.voter, &own)))
        .filter(|(voter, address)| members.get_node(voter).is_some_and(|old| old != *address))
        .map(|(voter, address)| (voter, address.clone()))
        .collect();
    if !moved.is_empty() {
        change(member, ChangeMembers::SetNodes(moved)).await;
        return true;
    }

    let learners: BTreeSet<Voter> = members.learner_ids().collect();
    for &learner in &learners {
        if !applicants.contains_key(&learner) && active_since.elapsed() > ABSENT_AFTER {
            change(member, ChangeMembers::RemoveNodes([learner].into())).await;
            return true;
        }
    }
    for (&voter, &address) in &applicants {
        if !learners.contains(&voter) && learners.len() < MAX_VOTERS {
            change(member, ChangeMembers::AddNodes([(voter, address.clone())].into())).await;
            return true;
        }
        if has_caught_up(member, voter, goal) {
            promote(member, voter).await;
            return true;
        }
    }
    !learners.is_empty()
}

/// The controllers that are polling under an id which no running voter has.
fn controllers(member: &Member) -> BTreeMap<Voter, (Observer, Address)> {
    let present = member.roster.seen_within(ABSENT_AFTER).into_iter();
    let with_address = present.filter_map(|(voter, observer)| {
        let address = observer.controller.as_ref()?.address.clone();
        (claim(member, voter, &observer) == Claim::Good).then_some((voter, (observer, address)))
    });
    with_address.filter(|(_, (_, address))| !address.host.is_empty()).collect()
}

fn has_caught_up(member: &Member, learner: Voter, goal: Option<LogId>) -> bool {
    goal.is_some() && member.answers(learner) && member.matched(learner) >= goal
}

/// Makes a learner a voter, in place of any other with its node id.
async fn promote(member: &Member, learner: Voter) -> bool {
    let members = member.members();
    let others = members.voter_ids().filter(|voter| voter.node_id != learner.node_id);
    let voters = others.chain([learner]).collect();
    let is_done = change(member, ChangeMembers::ReplaceAllVoters(voters)).await;
    if is_done {
        tracing::info!("controller {learner} is now a voter");
    }
    is_done
}

/// False if it may not have been made.
async fn change(member: &Member, changes: ChangeMembers<Voter, Address>) -> bool {
    let outcome = member.raft.change_membership(changes, false).await;
    // The reply can come before Raft shows the new members.
    let Ok(written) = outcome else { return false };
    member.until(|now| *now.membership_config.log_id() >= Some(written.log_id)).await;
    true
}

fn check_request(
    member: &Member,
    cluster_id: Option<&str>,
    voter_id: i32,
) -> Result<NodeId, Refusal> {
    let own = member.node.identity().cluster_id.to_string();
    if cluster_id.is_some_and(|given| given != own) {
        let why = format!("The request is for another cluster; this is {own}.");
        return Err(ErrorCode::INCONSISTENT_CLUSTER_ID.because(why));
    }
    if voter_id < 0 {
        return Err(ErrorCode::INVALID_REQUEST.because("A voter's id cannot be negative."));
    }
    Ok(NodeId(voter_id))
}

pub(super) fn addition_timeout(request: &AddRaftVoterRequest) -> Duration {
    Duration::from_millis(request.timeout_ms.max(0) as u64).min(MAX_ADDITION_TIMEOUT)
}

pub(super) async fn add(member: &Member, request: &AddRaftVoterRequest) -> Result<(), Refusal> {
    let node_id = check_request(member, request.cluster_id.as_deref(), request.voter_id)?;
    let directory_id = request.voter_directory_id;
    let is_meant = |voter: &Voter| {
        voter.node_id == node_id && [Uuid::ZERO, voter.directory_id].contains(&directory_id)
    };
    let check_voters = || {
        let voters: Vec<Voter> = member.members().voter_ids().collect();
        if voters.iter().any(|voter| voter.node_id == node_id) {
            return Err(
                ErrorCode::DUPLICATE_VOTER.because(format!("Node {node_id} is a voter already."))
            );
        }
        if voters.len() >= MAX_VOTERS {
            let why = format!("A quorum has at most {MAX_VOTERS} voters.");
            return Err(ErrorCode::INVALID_REQUEST.because(why));
        }
        Ok(())
    };
    check_voters()?;

    let mut progress = Progress::Waiting("Another change of the voters is under way".into());
    let adding = async {
        loop {
            // The lock is taken only for a node that is there, or a typo would hold up every join.
            let mut meant = controllers(member).into_iter().filter(|(voter, _)| is_meant(voter));
            let (Some((voter, (_, address))), None) = (meant.next(), meant.next()) else {
                progress = Progress::Waiting(format!(
                    "The active controller is not observed by one controller with the id {node_id} \
                     and this directory"
                ));
                sleep(INTERVAL).await;
                continue;
            };
            let _changing = member.roster.changing.lock().await;
            check_voters()?;
            progress = Progress::Waiting(format!("Node {node_id} has not caught up at {address}"));
            if change(member, ChangeMembers::AddNodes([(voter, address)].into())).await {
                while controllers(member).contains_key(&voter) {
                    let goal = member.metrics(|now| now.last_applied);
                    sleep(INTERVAL).await;
                    if has_caught_up(member, voter, goal) {
                        progress = Progress::Proposed;
                        return promote(member, voter).await.then_some(()).ok_or_else(unconfirmed);
                    }
                }
            }
            sleep(INTERVAL).await;
        }
    };
    let outcome = within_spell(member, addition_timeout(request), adding).await;
    member.roster.news.notify_one();
    outcome.unwrap_or_else(|| Err(progress.refusal(member)))
}

pub(super) async fn remove(
    member: &Member,
    request: &RemoveRaftVoterRequest,
) -> Result<(), Refusal> {
    let node_id = check_request(member, request.cluster_id.as_deref(), request.voter_id)?;
    let directory_id = request.voter_directory_id;
    if directory_id == Uuid::ZERO {
        return Err(ErrorCode::INVALID_REQUEST.because("The voter's directory id is missing."));
    }
    let mut progress = Progress::Waiting("Another change of the voters is under way".into());
    let removing = async {
        let _changing = member.roster.changing.lock().await;
        let mut voters: BTreeSet<Voter> = member.members().voter_ids().collect();
        let meant =
            voters.iter().find(|it| (it.node_id, it.directory_id) == (node_id, directory_id));
        let Some(&voter) = meant else {
            let why = format!("No voter is node {node_id} with directory {directory_id}.");
            return Err(ErrorCode::VOTER_NOT_FOUND.because(why));
        };
        voters.remove(&voter);
        if voters.is_empty() {
            return Err(ErrorCode::VOTER_NOT_FOUND.because("The last voter cannot be removed."));
        }
        progress =
            Progress::Waiting(format!("Without node {node_id}, no majority of the voters answers"));
        while !member.majority_answers(&voters) {
            sleep(INTERVAL).await;
        }
        // One that has only just been promoted is about to hear so, and would else apply again.
        if member.roster.mark_voted(voter) {
            sleep(APPLICANT_WAIT * 3).await;
        }
        progress = Progress::Proposed;
        let is_done = change(member, ChangeMembers::RemoveVoters([voter].into())).await;
        is_done
            .then(|| tracing::info!("controller {voter} is no longer a voter"))
            .ok_or_else(unconfirmed)
    };
    // A leader that removes itself stops being active before it learns the outcome.
    let outcome = if node_id == member.voter.node_id {
        timeout(REMOVAL_TIMEOUT, removing).await.ok()
    } else {
        within_spell(member, REMOVAL_TIMEOUT, removing).await
    };
    member.roster.news.notify_one();
    outcome.unwrap_or_else(|| Err(progress.refusal(member)))
}

/// How far an operator's change has come.
enum Progress {
    /// For this, and with the voters untouched.
    Waiting(String),
    Proposed,
}

impl Progress {
    fn refusal(self, member: &Member) -> Refusal {
        match self {
            Progress::Proposed => unconfirmed(),
            Progress::Waiting(_) if !member.node.is_active() => not_controller(),
            Progress::Waiting(why) => ErrorCode::REQUEST_TIMED_OUT.because(format!("{why}.")),
        }
    }
}

fn unconfirmed() -> Refusal {
    fate_unknown("The voters have not confirmed it")
}

/// `None` if the time runs out, or this node stops being the active controller.
async fn within_spell<T>(
    member: &Member,
    limit: Duration,
    work: impl Future<Output = T>,
) -> Option<T> {
    tokio::select! {
        biased;
        done = timeout(limit, work) => done.ok(),
        () = member.node.until_active(false) => None,
    }
}
