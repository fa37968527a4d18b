//! Carrying requests of one kind to other brokers, pipelined on one connection to each.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;

use klamm_node::LogThrottle;
use klamm_node::link::{Link, NodeMessage};
use klamm_protocol::NodeId;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::brokers::{Trouble, connect, within};
use crate::node::Node;

/// The requests that wait for one connection, and again those that await their replies on it.
const MAX_REQUESTS: usize = 256;

/// A request that a courier can carry.
pub(super) trait Parcel: NodeMessage<Reply: Send> + Send + Sync + 'static {
    /// Hears on which connection it goes. Their numbers rise.
    fn stamp(&mut self, link: i64);
}

type Errand<M> = (M, oneshot::Sender<<M as NodeMessage>::Reply>);

/// A courier is made when it is first needed. One with nothing to carry is only a sleeping task.
#[derive(Debug, Default)]
pub(super) struct Couriers<M: Parcel>(Mutex<BTreeMap<NodeId, mpsc::Sender<Errand<M>>>>);

impl<M: Parcel> Couriers<M> {
    /// Gives none if no reply comes. The request may then have arrived, or may yet.
    pub(super) async fn call(&self, node: &Arc<Node>, to: NodeId, request: M) -> Option<M::Reply> {
        let start = || {
            let (queue, errands) = mpsc::channel(MAX_REQUESTS);
            node.tasks.spawn(run(node.clone(), to, errands));
            queue
        };
        let queue = self.0.lock().entry(to).or_insert_with(start).clone();
        let (answer, answered) = oneshot::channel();
        queue.send((request, answer)).await.ok()?;
        answered.await.ok()
    }
}

async fn run<M: Parcel>(node: Arc<Node>, to: NodeId, mut errands: mpsc::Receiver<Errand<M>>) {
    for number in 0.. {
        let Some(first) = errands.recv().await else { return };
        let trouble = match connect(&node, to).await {
            Ok(link) => {
                let Err(trouble) = carry(&node, link, number, first, &mut errands).await;
                trouble
            }
            Err(trouble) => {
                // Those that waited meanwhile would each wait as long again.
                while errands.try_recv().is_ok() {}
                trouble
            }
        };
        if !matches!(trouble, Trouble::Outdated) {
            static TROUBLE: LogThrottle = LogThrottle::new();
            TROUBLE.warn(format_args!("cannot reach broker {to} about a transaction: {trouble}"));
        }
    }
}

/// Uses one connection for as long as it works.
async fn carry<M: Parcel>(
    node: &Node,
    mut link: Link,
    number: i64,
    first: Errand<M>,
    errands: &mut mpsc::Receiver<Errand<M>>,
) -> Result<Infallible, Trouble> {
    let patience = node.view().settings.replica_socket_timeout;
    let (mut next, mut awaited, mut deadline) = (Some(first), VecDeque::new(), Instant::now());
    loop {
        // A login is renewed only while no reply is owed.
        let due = next.take_if(|_| awaited.is_empty() || !link.needs_renewal());
        if let Some((mut request, answer)) = due.filter(|(_, answer)| !answer.is_closed()) {
            if awaited.is_empty() {
                within(patience, link.renew()).await?;
            }
            request.stamp(number);
            within(patience, link.send(&request)).await?;
            if awaited.is_empty() {
                deadline = Instant::now() + patience;
            }
            awaited.push_back(answer);
        }
        tokio::select! {
            biased;
            reply = link.receive::<M>() => {
                // With nothing awaited, the other end has closed an idle connection.
                let answer = awaited.pop_front().ok_or(Trouble::Outdated)?;
                drop(answer.send(reply??));
                deadline = Instant::now() + patience;
            }
            () = sleep_until(deadline), if !awaited.is_empty() => return Err(Trouble::Silent),
            errand = errands.recv(), if next.is_none() && awaited.len() < MAX_REQUESTS => {
                next = Some(errand.ok_or(Trouble::Outdated)?);
            }
        }
    }
}
