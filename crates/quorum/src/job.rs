//! A queued command of any type.

use klamm_cluster::controller::{Command, Context};
use klamm_cluster::metadata::Record;
use klamm_protocol::{ErrorCode, Refusal};
use tokio::sync::oneshot;

use super::node::{Node, not_controller};

/// A reply, with the offset of the first image that holds the command's effect.
pub(super) type Outcome<R> = Result<(R, i64), Refusal>;

pub(super) type Job = Box<dyn Pending>;

pub(super) trait Pending: Send {
    fn is_essential(&self) -> bool;

    /// Keeps the reply. If the records are not used, it may be decided again.
    fn decide(&mut self, context: &mut Context<'_>) -> Vec<Record>;

    /// Hands the last reply to the sender, with the offset of its effect; or the refusal instead.
    fn answer(self: Box<Self>, outcome: Result<i64, Refusal>);
}

struct Queued<C: Command> {
    command: C,
    reply: Option<C::Reply>,
    sender: oneshot::Sender<Outcome<C::Reply>>,
}

pub(super) fn new<C: Command>(command: C) -> (Job, oneshot::Receiver<Outcome<C::Reply>>) {
    let (sender, receiver) = oneshot::channel();
    (Box::new(Queued { command, reply: None, sender }), receiver)
}

impl<C: Command> Pending for Queued<C> {
    fn is_essential(&self) -> bool {
        self.command.is_essential()
    }

    fn decide(&mut self, context: &mut Context<'_>) -> Vec<Record> {
        let decision = self.command.clone().decide(context);
        self.reply = Some(decision.reply);
        decision.records
    }

    fn answer(self: Box<Self>, outcome: Result<i64, Refusal>) {
        let Queued { reply, sender, .. } = *self;
        drop(sender.send(outcome.map(|offset| (reply.expect("it was decided"), offset))));
    }
}

/// Runs a command on this node. `NOT_CONTROLLER` means that it certainly had no effect. If this is
/// cancelled, a command that was queued still runs.
pub(super) async fn run<C: Command>(node: &Node, command: C) -> Outcome<C::Reply> {
    if !node.is_active() {
        return Err(not_controller());
    }
    let (job, reply) = new(command);
    node.jobs.send(job).await.map_err(|_| not_controller())?;
    reply.await.unwrap_or_else(|_| Err(fate_unknown("The controller stopped")))
}

pub(super) fn fate_unknown(event: &str) -> Refusal {
    ErrorCode::REQUEST_TIMED_OUT.because(format!("{event}; the change may yet take effect."))
}
