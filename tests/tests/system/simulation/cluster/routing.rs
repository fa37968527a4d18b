//! Finding the right broker, and trying again, as a real client does.

use std::time::Duration;

use klamm_protocol::messages::{FindCoordinatorRequest, MetadataRequest, MetadataResponse};
use klamm_tests::{Client, Outcome, Trouble, checked};
use rand::RngExt;
use tokio::time::{sleep, timeout};

use super::clients::World;
use super::plan::BROKER_PORT;

/// A reply can be lost, so each try has a deadline.
const TRY: Duration = Duration::from_millis(600);
const BACKOFF: Duration = Duration::from_millis(60);

#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    Any,
    Broker(i32),
    /// Of this one of the world's histories.
    Leader(usize),
    /// The leader of a partition that has no history.
    Partition(&'static str, i32),
    /// Of this group.
    Coordinator(&'static str),
    /// The coordinator of this transactional id.
    Transactions(&'static str),
}

/// The latest leader that any client has heard of. It never goes back to an earlier epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    pub(super) epoch: i32,
    /// -1 for none.
    pub(super) node: i32,
}

/// A connection that is made again after each failure.
pub(super) struct Session<'a> {
    world: &'a World,
    name: String,
    target: Target,
    connected: Option<(Client, Route)>,
}

impl Session<'_> {
    pub(super) fn new(world: &World, name: impl Into<String>, target: Target) -> Session<'_> {
        Session { world, name: name.into(), target, connected: None }
    }

    /// `work` is told the epoch in which the broker is believed to lead.
    pub(super) async fn try_once<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Client, i32) -> Outcome<T>,
    ) -> Option<T> {
        let attempt = async {
            let (mut client, route) = match self.connected.take() {
                Some(connected) => connected,
                None => self.connect().await?,
            };
            let result = work(&mut client, route.epoch).await?;
            self.connected = Some((client, route));
            Ok(result)
        };
        match timeout(TRY, attempt).await.unwrap_or(Err(Trouble::Closed)) {
            Ok(result) => {
                self.world.troubles.borrow_mut().remove(&self.name);
                Some(result)
            }
            Err(trouble) => {
                tracing::debug!("{}: {trouble:?}", self.name);
                self.world.troubles.borrow_mut().insert(self.name.clone(), trouble);
                sleep(BACKOFF).await;
                None
            }
        }
    }

    pub(super) async fn persist<T>(
        &mut self,
        mut work: impl AsyncFnMut(&mut Client, i32) -> Outcome<T>,
    ) -> T {
        loop {
            if let Some(result) = self.try_once(&mut work).await {
                return result;
            }
        }
    }

    async fn connect(&self) -> Outcome<(Client, Route)> {
        let world = self.world;
        let first = match self.target {
            Target::Broker(node) => node,
            _ => world.rng.borrow_mut().random_range(world.plan.brokers.clone()),
        };
        let mut client = self.dial(first).await?;
        let ask = async {
            Ok(match self.target {
                Target::Any | Target::Broker(_) => Route { epoch: -1, node: first },
                Target::Leader(at) => {
                    world.metadata(&mut client).await?;
                    world.histories[at].borrow().route
                }
                Target::Partition(topic, index) => {
                    Route { epoch: -1, node: client.leaders(topic).await?[index as usize] }
                }
                Target::Coordinator(key) | Target::Transactions(key) => {
                    let key_type = i8::from(matches!(self.target, Target::Transactions(_)));
                    let request =
                        FindCoordinatorRequest { key: key.into(), key_type, ..Default::default() };
                    let found = client.call(&request).await?;
                    checked(found.error_code)?;
                    Route { epoch: -1, node: found.node_id }
                }
            })
        };
        // Another broker may well answer sooner.
        let route = timeout(TRY / 4, ask).await.unwrap_or(Err(Trouble::Closed))?;
        Ok((if route.node == first { client } else { self.dial(route.node).await? }, route))
    }

    async fn dial(&self, node: i32) -> Outcome<Client> {
        let dial = timeout(TRY / 4, self.world.network.connect(node, BROKER_PORT));
        Ok(Client::new(dial.await.map_err(|_| Trouble::Closed)??))
    }
}

impl World {
    /// Asks for all topics, and takes note of their leaders.
    pub(super) async fn metadata(&self, client: &mut Client) -> Outcome<MetadataResponse> {
        let reply = client.call(&MetadataRequest { topics: None, ..Default::default() }).await?;
        for history in &self.histories {
            let history = &mut *history.borrow_mut();
            let topic = reply.topics.iter().find(|it| it.name.as_deref() == Some(history.topic));
            if let Some(found) = topic.and_then(|it| it.partitions.get(history.index as usize)) {
                let (old, new) =
                    (history.route, Route { epoch: found.leader_epoch, node: found.leader_id });
                let is_rival = old.epoch == new.epoch && old != new && old.min(new).node >= 0;
                assert!(!is_rival, "{history}: two leaders, {old:?} and {new:?}");
                history.route = old.max(new);
            }
        }
        Ok(reply)
    }
}
