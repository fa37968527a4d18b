//! Brings a request to the active controller, wherever that is.

use std::time::Duration;

use klamm_cluster::controller::Portable;
use klamm_node::link::NodeMessage;
use klamm_protocol::wire::Message;
use klamm_protocol::{ApiKey, ErrorCode, Refusal, Request};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::job::{self, Outcome, fate_unknown};
use super::links::CallError;
use super::manage;
use super::messages::{Manage, Submit};
use super::node::{Controller, Node};
use super::stored::Address;

/// The pause before another attempt, unless a new controller is found sooner.
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// How long a reply is still awaited once there is another active controller.
const LAST_WORDS: Duration = Duration::from_millis(250);

pub(super) async fn submit<C: Portable>(
    node: &Node,
    command: C,
    timeout: Duration,
) -> Outcome<C::Reply> {
    let deadline = Instant::now() + timeout;
    let mut search = Search::new(node, deadline);
    loop {
        let outcome = match search.next().await? {
            None => {
                let here = timeout_at(deadline, job::run(node, command.clone())).await;
                here.unwrap_or_else(|_| Err(fate_unknown("The quorum did not confirm it in time")))
            }
            Some(address) => {
                let turn = node.forwarding[usize::from(command.is_essential())].acquire();
                let Ok(_turn) = timeout_at(deadline, turn).await else { continue };
                let message = Submit { command: command.forward() };
                let submitted = send(node, &address, &message, deadline).await;
                submitted.and_then(|it| Ok((C::read_reply(&it.reply)?, it.offset)))
            }
        };
        match outcome {
            Err(refusal) if refusal.code == ErrorCode::NOT_CONTROLLER => search.failed(refusal),
            outcome => return outcome,
        }
    }
}

pub(super) async fn manage<R: Request>(
    node: &Node,
    request: R,
    timeout: Duration,
) -> Result<R::Response, Refusal> {
    let (key, version) = (R::KEY as i16, *R::VERSIONS.end());
    let message = Manage { key, version, request: manage::encode(&request, version) };
    let mut search = Search::new(node, Instant::now() + timeout);
    // The active controller keeps the time, and can say what it was waiting for.
    let patience = timeout + node.settings.quorum_request_timeout;
    loop {
        let outcome = match search.next().await? {
            None => manage::answer(node, message.clone()).await,
            Some(address) => {
                let turn = node.forwarding[0].acquire();
                let Ok(_turn) = timeout_at(search.deadline, turn).await else { continue };
                send(node, &address, &message, Instant::now() + patience).await
            }
        };
        match outcome {
            Ok(managed) => {
                return R::Response::decode(&managed.response, version).map_err(|cause| {
                    let why = format!("The controller's reply is malformed: {cause}.");
                    ErrorCode::UNKNOWN_SERVER_ERROR.because(why)
                });
            }
            Err(refusal) if refusal.code == ErrorCode::NOT_CONTROLLER => search.failed(refusal),
            Err(refusal) if R::KEY == ApiKey::DescribeQuorum => search.failed(refusal),
            Err(refusal) => return Err(refusal),
        }
    }
}

/// `NOT_CONTROLLER` means that it certainly had no effect.
async fn send<M: NodeMessage + Sync>(
    node: &Node,
    address: &Address,
    message: &M,
    deadline: Instant,
) -> Result<M::Reply, Refusal> {
    let unsent = |why: &str| ErrorCode::NOT_CONTROLLER.because(format!("At {address}, {why}."));
    let refusal = |error| match error {
        CallError::Unsent(why) => unsent(&why),
        CallError::Unanswered(why) => fate_unknown(&format!("At the active controller, {why}")),
        // A stranger has taken over the address.
        CallError::Refused(it)
            if it.code == ErrorCode::INCONSISTENT_CLUSTER_ID && M::KIND == Submit::KIND =>
        {
            unsent("the controller is of another cluster")
        }
        CallError::Refused(refusal) => refusal,
    };
    let mut line = tokio::select! {
        biased;
        line = node.links.line(address, node.identity().cluster_id, deadline) => line.map_err(refusal)?,
        () = node.until_controller_leaves(address) => return Err(unsent("the controller is gone")),
    };
    let replaced = async {
        node.until_controller_leaves(address).await;
        sleep(LAST_WORDS).await;
    };
    tokio::select! {
        biased;
        reply = line.call(message, deadline) => reply.map_err(refusal),
        () = replaced => Err(fate_unknown("Another controller has taken over")),
    }
}

/// The attempts at one request.
struct Search<'a> {
    node: &'a Node,
    deadline: Instant,
    /// Where the last one went, and why it failed.
    tried: Controller,
    failure: Option<Refusal>,
}

impl Search<'_> {
    fn new(node: &Node, deadline: Instant) -> Search<'_> {
        Search { node, deadline, tried: Controller::Unknown, failure: None }
    }

    fn failed(&mut self, refusal: Refusal) {
        self.failure = Some(refusal);
    }

    /// Where to try next; `None` is this node.
    async fn next(&mut self) -> Result<Option<Address>, Refusal> {
        let mut known = self.node.controller.subscribe();
        loop {
            let is_first = self.tried == Controller::Unknown;
            let pause = RETRY_INTERVAL.min(self.deadline.saturating_duration_since(Instant::now()));
            let is_new = |it: &Controller| *it != self.tried && *it != Controller::Unknown;
            drop(timeout(pause, known.wait_for(is_new)).await);
            if self.node.is_stopping() {
                return Err(ErrorCode::NOT_CONTROLLER.because("This node is stopping."));
            }
            let (controller, is_late) = (known.borrow().clone(), Instant::now() >= self.deadline);
            if is_late && !(is_first && controller != Controller::Unknown) {
                let last =
                    self.failure.take().map(|it| format!(" {}", it.message)).unwrap_or_default();
                let why = format!("No active controller was found in time.{last}");
                return Err(ErrorCode::REQUEST_TIMED_OUT.because(why));
            }
            let address = match &controller {
                Controller::Unknown => continue,
                Controller::Here => None,
                Controller::There(_, address) => Some(address.clone()),
            };
            self.tried = controller;
            return Ok(address);
        }
    }
}
