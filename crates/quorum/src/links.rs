//! Calls to controllers. Each has a link to itself while it lasts, so none holds up another.

use std::time::Duration;

use futures_util::FutureExt;
use klamm_node::Host;
use klamm_node::link::{Link, NodeMessage};
use klamm_protocol::{Refusal, Uuid};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use super::messages::Hello;
use super::stored::Address;

const MAX_IDLE_PER_ADDRESS: usize = 4;
/// Far less than a listener lets a connection idle, so that no request races with its closing.
const MAX_IDLE_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub(super) enum CallError {
    /// The request certainly did not arrive.
    #[error("{0}")]
    Unsent(String),
    /// It may have arrived.
    #[error("{0}")]
    Unanswered(String),
    #[error("{}", .0.message)]
    Refused(Refusal),
}

/// The links that are not in use.
pub(super) struct Links {
    host: Host,
    connect_timeout: Duration,
    /// None once the node has stopped.
    idle: Mutex<Option<Vec<Idle>>>,
}

struct Idle {
    address: Address,
    cluster_id: Uuid,
    link: Link,
    since: Instant,
}

/// A link on loan. If it is not given back, the idle ones to its address are probably dead too.
pub(super) struct Line<'a> {
    links: &'a Links,
    address: &'a Address,
    cluster_id: Uuid,
    /// None during a call, and after one that failed.
    link: Option<Link>,
}

impl Links {
    pub(super) fn new(host: Host, connect_timeout: Duration) -> Links {
        Links { host, connect_timeout, idle: Mutex::new(Some(Vec::new())) }
    }

    pub(super) fn close(&self) {
        self.idle.lock().take();
    }

    /// Safe to cancel.
    pub(super) async fn line<'a>(
        &'a self,
        address: &'a Address,
        cluster_id: Uuid,
        deadline: Instant,
    ) -> Result<Line<'a>, CallError> {
        let link = match self.take_idle(address, cluster_id)? {
            Some(link) => link,
            None => {
                let opening = Link::open(&self.host, (&address.host, address.port), cluster_id);
                timeout_at(deadline.min(Instant::now() + self.connect_timeout), opening)
                    .await
                    .map_err(|_| CallError::Unsent("it accepts no connection in time".into()))?
                    .map_err(|cause| CallError::Unsent(cause.to_string()))?
            }
        };
        Ok(Line { links: self, address, cluster_id, link: Some(link) })
    }

    fn take_idle(&self, address: &Address, cluster_id: Uuid) -> Result<Option<Link>, CallError> {
        let mut idle = self.idle.lock();
        let idle =
            idle.as_mut().ok_or_else(|| CallError::Unsent("this node has stopped".into()))?;
        idle.retain(|it| it.since.elapsed() < MAX_IDLE_TIME && it.cluster_id == cluster_id);
        while let Some(position) = idle.iter().rposition(|it| it.address == *address) {
            let mut link = idle.remove(position).link;
            // Nothing is owed on it, so anything that can be read means that it was closed.
            if tokio::task::unconstrained(link.receive::<Hello>()).now_or_never().is_none() {
                return Ok(Some(link));
            }
        }
        Ok(None)
    }
}

impl Line<'_> {
    /// Safe to cancel. After a failure other than a refusal the line is dead.
    pub(super) async fn call<M: NodeMessage + Sync>(
        &mut self,
        message: &M,
        deadline: Instant,
    ) -> Result<M::Reply, CallError> {
        let mut link = self.link.take().ok_or_else(|| CallError::Unsent("it hung up".into()))?;
        timeout_at(deadline, async {
            link.renew().await?;
            link.send(message).await
        })
        .await
        .map_err(|_| CallError::Unsent("it does not take the request in time".into()))?
        .map_err(|cause| CallError::Unsent(cause.to_string()))?;
        let reply = timeout_at(deadline, link.receive::<M>())
            .await
            .map_err(|_| CallError::Unanswered("it does not answer in time".into()))?
            .map_err(|cause| CallError::Unanswered(cause.to_string()))?;
        self.link = Some(link);
        reply.map_err(CallError::Refused)
    }
}

impl Drop for Line<'_> {
    fn drop(&mut self) {
        let Some(idle) = &mut *self.links.idle.lock() else { return };
        let Some(link) = self.link.take() else {
            return idle.retain(|it| it.address != *self.address);
        };
        if idle.iter().filter(|it| it.address == *self.address).count() < MAX_IDLE_PER_ADDRESS {
            let (address, cluster_id) = (self.address.clone(), self.cluster_id);
            idle.push(Idle { address, cluster_id, link, since: Instant::now() });
        }
    }
}
