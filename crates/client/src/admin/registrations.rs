//! The brokers that the controller knows, running or not.

use klamm_protocol::messages::DescribeClusterRequest;

use super::Admin;
use super::operation::{Fault, Route, accepted};
use super::question::{Question, Reply};
use crate::Error;

/// A broker that is registered with the controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerListing {
    id: i32,
    host: String,
    port: u16,
    rack: Option<String>,
    is_fenced: bool,
}

impl BrokerListing {
    /// Its `node.id`.
    pub fn id(&self) -> i32 {
        self.id
    }

    /// The host that it advertises.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port that it advertises.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its `broker.rack`.
    pub fn rack(&self) -> Option<&str> {
        self.rack.as_deref()
    }

    /// Whether it is stopped, silent or still starting, and so serves nothing.
    pub fn is_fenced(&self) -> bool {
        self.is_fenced
    }
}

impl Admin {
    /// Every registered broker, in the order of their ids. Before Kafka 4.0, a cluster leaves out
    /// those that are fenced.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_brokers(&self) -> Result<Vec<BrokerListing>, Error> {
        self.ask(List).await
    }
}

struct List;

impl Question for List {
    type Request = DescribeClusterRequest;
    type Answer = Vec<BrokerListing>;

    const ROUTE: Route<'static> = Route::Any;

    fn what(&self) -> String {
        "listing brokers".to_owned()
    }

    fn request(&self, _: i32) -> DescribeClusterRequest {
        DescribeClusterRequest { include_fenced_brokers: true, ..Default::default() }
    }

    fn throttle_time_ms(reply: &Reply<Self>) -> i32 {
        reply.throttle_time_ms
    }

    fn read(&self, reply: Reply<Self>) -> Result<Vec<BrokerListing>, Fault> {
        accepted(reply.error_code, reply.error_message)?;
        let mut brokers = Vec::from_iter(reply.brokers.into_iter().map(|broker| BrokerListing {
            id: broker.broker_id,
            host: broker.host,
            port: u16::try_from(broker.port).unwrap_or(0),
            rack: broker.rack,
            is_fenced: broker.is_fenced,
        }));
        brokers.sort_by_key(|broker| broker.id);
        Ok(brokers)
    }
}
