//! The quorum's one task, from opening the journal to handing over the lead.

use std::future::pending;
use std::sync::Arc;

use futures_util::future::join;
use rand::RngExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::answers::Answers;
use super::formation::{self, Formation};
use super::job::Job;
use super::member::Member;
use super::messages::About;
use super::node::{Controller, Node};
use super::state::State;
use super::store::Store;
use super::survey;
use super::{QuorumConfig, QuorumError, driver, observer, server, voters, watchdog};

/// Marks the node as stopped, however its task ends.
pub(super) struct Life(pub Arc<Node>);

impl Drop for Life {
    fn drop(&mut self) {
        let node = &self.0;
        node.links.close();
        // Raft stops with its last handle.
        node.member.lock().take();
        node.controller.send_replace(Controller::Unknown);
        node.status.send_modify(|status| {
            if !status.stopping {
                status.fail(&QuorumError::raft("its task has ended"));
            }
            status.stopped = true;
        });
    }
}

impl Life {
    pub(super) async fn run(self, config: QuorumConfig, jobs: mpsc::Receiver<Job>) {
        let node = &self.0;
        if node.settings.is_controller {
            if let Err(error) = run_controller(node, config, jobs).await {
                node.fail(error);
            }
        } else {
            tokio::select! {
                biased;
                () = node.until(|status| status.stopping) => {}
                error = observer::run(node, None) => node.fail(error),
            }
        }
    }
}

async fn run_controller(
    node: &Arc<Node>,
    mut config: QuorumConfig,
    jobs: mpsc::Receiver<Job>,
) -> Result<(), QuorumError> {
    // The identity of a new journal. One that exists has its own.
    node.identity.lock().voter.stamp = node.host.rng().random();
    let mut initial = State::empty(node.voter());
    if node.settings.is_alone() {
        formation::found_alone(node).into_iter().for_each(|change| initial.apply(change));
    }
    let (store, writer) =
        Store::open(node.host.clone(), &mut config, node.status.clone(), initial).await?;
    formation::assume_identity(node, &store);
    let listener = config.listener.map(|(listener, _)| listener);
    if listener.is_none() && store.state().members().voter_ids().any(|it| it != node.voter()) {
        return Err(QuorumError::NoListener { folder: config.folder });
    }

    let formation = Formation::new(config.may_found);
    let answers = Arc::new(Answers { node: node.clone(), store: store.clone(), formation });
    let serving = async {
        if let Some(listener) = listener {
            server::serve(listener, config.acceptor, answers.clone()).await;
        }
    };
    let working = async {
        if let Err(error) = take_part(&answers, jobs).await {
            node.fail(error);
        }
        node.status.send_modify(|status| status.closing = true);
        store.settle().await;
    };
    tokio::select! {
        biased;
        () = writer.run() => {}
        ((), ()) = join(working, serving) => {}
    }
    Ok(())
}

async fn take_part(answers: &Answers, jobs: mpsc::Receiver<Job>) -> Result<(), QuorumError> {
    let Answers { node, store, formation } = answers;
    tokio::select! {
        biased;
        () = node.until(|status| status.stopping) => return Ok(()),
        joined = formation.join(node, store) => joined?,
    };
    let member = Member::start(node.clone(), store.clone()).await?;
    *node.member.lock() = Some(member.clone());
    let helping = async {
        tokio::select! {
            biased;
            error = watchdog::run(&member) => node.fail(error),
            error = observer::run(node, Some(store)) => node.fail(error),
            error = observer::make_rounds(node, store) => node.fail(error),
            never = voters::keep(&member) => match never {},
        }
        // The driver stops by itself, once it has answered what it holds.
        pending().await
    };
    let opening = async {
        open_election(&member).await;
        pending().await
    };
    let outcome = tokio::select! {
        biased;
        outcome = driver::run(&member, jobs) => outcome,
        outcome = helping => outcome,
        outcome = opening => outcome,
    };
    if let Err(error) = outcome {
        node.fail(error);
    }
    if node.status.borrow().failure.is_none() {
        member.hand_over().await;
    }
    node.member.lock().take();
    member.raft.shutdown().await.map_err(QuorumError::raft)
}

/// Spares a quorum that is starting the wait for an election timeout. Of the voters that run, only
/// the first stands, and only once: any more could spoil an election that is under way.
async fn open_election(member: &Member) {
    let (node, store) = (&member.node, &member.store);
    let voters: Vec<_> = store.state().members().voter_ids().collect();
    if !voters.contains(&member.voter) {
        return;
    }
    let until = Instant::now() + node.election_timeout() / 2;
    while voters.len() > 1 {
        let survey = survey::take(node, Some(store), false).await;
        let running =
            survey.settled(node).filter(|(_, it)| it.is_running && voters.contains(&it.voter));
        let running: Vec<_> = running.map(|(_, about)| about).collect();
        let is_due = |about: &&About| about.is_active || about.voter < member.voter;
        if running.iter().any(is_due) || node.hears_leader() || Instant::now() > until {
            return;
        }
        if running.len() >= voters.len() / 2 {
            break;
        }
        sleep(survey::INTERVAL / 2).await;
    }
    // A failure is the watchdog's to report.
    drop(member.raft.trigger().elect(true).await);
}
