use std::path::Path;
use std::sync::Arc;

use klamm_client::Client;

use crate::node::Node;
use crate::relay::Traffic;
use crate::supervisor::{Layout, Supervisor};
use crate::{Api, ClusterError, Requests};

/// Klamm's real broker in this process, on a free loopback port and a temporary directory.
///
/// It runs on threads of its own, so its futures work on any executor, and any Kafka client can
/// connect to it. Dropping it ends the broker and removes the directory, and blocks until then.
#[derive(Debug)]
pub struct TestCluster {
    supervisor: Supervisor,
    layout: Layout,
    bootstrap_servers: String,
    traffic: Arc<Traffic>,
}

/// A [`TestCluster`] that is yet to start.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestClusterBuilder {
    settings: Vec<(String, String)>,
}

impl TestClusterBuilder {
    /// Gives every broker a setting, under Kafka's name.
    ///
    /// The defaults are a server's, except that `group.initial.rebalance.delay.ms` is 0,
    /// `group.min.session.timeout.ms` is 10, and `offsets.topic.num.partitions` and
    /// `num.network.threads` are 2. Ids, listeners and directories cannot be set.
    pub fn setting(mut self, name: impl Into<String>, value: impl ToString) -> TestClusterBuilder {
        self.settings.push((name.into(), value.to_string()));
        self
    }

    /// Starts the cluster, and returns once it serves. A setting that is misspelt, out of range or
    /// not supported is an error.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future is like dropping the cluster.
    pub async fn start(self) -> Result<TestCluster, ClusterError> {
        let traffic = Arc::new(Traffic::default());
        let (supervisor, layout) = Supervisor::start(self.settings, traffic.clone()).await?;
        let addresses: Vec<String> = layout.addresses.values().map(ToString::to_string).collect();
        Ok(TestCluster { supervisor, layout, bootstrap_servers: addresses.join(","), traffic })
    }
}

impl TestCluster {
    /// Starts a cluster of one broker, and returns once it serves.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future is like dropping the cluster.
    pub async fn start() -> Result<TestCluster, ClusterError> {
        TestCluster::builder().start().await
    }

    /// A cluster with settings of your own.
    pub fn builder() -> TestClusterBuilder {
        TestClusterBuilder { settings: Vec::new() }
    }

    /// The value of `bootstrap.servers` for any Kafka client. It stays the same through restarts.
    pub fn bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    /// A new client with the default settings, connected to this cluster.
    ///
    /// # Cancel safety
    ///
    /// Safe: the client is dropped with the future.
    pub async fn client(&self) -> Result<Client, klamm_client::Error> {
        Client::connect(&self.bootstrap_servers).await
    }

    /// The brokers' ids, whether they are up or not. They count from 1.
    pub fn broker_ids(&self) -> Vec<i32> {
        self.layout.addresses.keys().copied().collect()
    }

    /// The temporary directory. Each broker's data is in a folder named by its id.
    pub fn directory(&self) -> &Path {
        &self.layout.directory
    }

    /// Stops a broker cleanly, if it is up. While it is down it keeps its port, on which
    /// connections are closed as they arrive.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the stop either happens in full or not at all.
    pub async fn stop(&self, broker_id: i32) -> Result<(), ClusterError> {
        self.supervisor.change(broker_id, Node::stop).await
    }

    /// Ends a broker, if it is up, as the death of its process would: connections close without
    /// another reply, and the next start has to recover the logs. What it has written is kept, so
    /// this is not a power cut.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the crash either happens in full or not at all.
    pub async fn crash(&self, broker_id: i32) -> Result<(), ClusterError> {
        self.supervisor.change(broker_id, Node::crash).await
    }

    /// Starts a broker again with its port and its data, and returns once it serves. One that is up
    /// is first [stopped](TestCluster::stop).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the restart either happens in full or not at all.
    pub async fn restart(&self, broker_id: i32) -> Result<(), ClusterError> {
        self.supervisor.change(broker_id, Node::restart).await
    }

    /// Chooses the requests of one API, to count them or to give them a fault.
    pub fn on(&self, api: Api) -> Requests<'_> {
        Requests::new(&self.traffic.rules, Some(api))
    }

    /// Chooses the requests of every API.
    pub fn on_any(&self) -> Requests<'_> {
        Requests::new(&self.traffic.rules, None)
    }

    /// How many connections clients have open.
    pub fn connections(&self) -> usize {
        *self.traffic.connections.borrow()
    }

    /// Waits until exactly `count` connections are open.
    ///
    /// # Cancel safety
    ///
    /// Safe: it only looks.
    pub async fn until_connections(&self, count: usize) {
        // This cannot fail, since the sender is borrowed.
        let _ = self.traffic.connections.subscribe().wait_for(|&open| open == count).await;
    }
}
