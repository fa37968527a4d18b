use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use klamm_client::Client;
use klamm_client::config::Properties;
use tokio::task::JoinSet;

use crate::node::Node;
use crate::relay::Traffic;
use crate::settings::Plan;
use crate::supervisor::{Layout, Supervisor, ended};
use crate::{Api, ClusterError, Requests, inspect};

/// Klamm's real brokers in this process, on free loopback ports and a temporary directory.
///
/// It runs on threads of its own, so its futures work on any executor, and any Kafka client can
/// connect to it. Dropping it ends the brokers and removes the directory, and blocks until then.
#[derive(Debug)]
pub struct TestCluster {
    supervisor: Supervisor,
    layout: Layout,
    broker_ids: Vec<i32>,
    bootstrap_servers: String,
    /// With the first user's login, if there is one.
    client_properties: Properties,
    traffic: Arc<Traffic>,
}

/// A [`TestCluster`] that is yet to start.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestClusterBuilder {
    plan: Plan,
}

impl TestClusterBuilder {
    /// How many brokers it has, from 1, which is the default, to 9.
    ///
    /// Several brokers have a controller apart from them, which stays up, so any number of them may
    /// be down. Topics then default to three replicas, of which two must be in sync; with two
    /// brokers, to two and one.
    pub fn brokers(mut self, count: usize) -> TestClusterBuilder {
        self.plan.brokers = count;
        self
    }

    /// Puts a broker in a rack, as `broker.rack` does.
    pub fn rack(mut self, broker_id: i32, rack: impl Into<String>) -> TestClusterBuilder {
        self.plan.racks.insert(broker_id, rack.into());
        self
    }

    /// Gives every broker a setting, under Kafka's name.
    ///
    /// The defaults are a server's, except that `group.initial.rebalance.delay.ms` is 0,
    /// `group.min.session.timeout.ms` is 10, and `offsets.topic.num.partitions` and
    /// `num.network.threads` are 2. Members under `group.protocol=consumer` report every 50 ms, and
    /// are assigned to at once. Ids, roles, listeners and directories cannot be set.
    pub fn set(
        mut self,
        key: impl AsRef<str>,
        value: impl std::fmt::Display,
    ) -> TestClusterBuilder {
        self.plan.settings.push((key.as_ref().to_owned(), value.to_string().into()));
        self
    }

    /// Adds a user, and so makes clients log in: by `SASL_PLAINTEXT`, with `PLAIN`, `SCRAM-SHA-256`
    /// or `SCRAM-SHA-512`. [`TestCluster::client`] logs in as the first user.
    pub fn user(
        mut self,
        name: impl Into<String>,
        password: impl Into<String>,
    ) -> TestClusterBuilder {
        self.plan.users.push((name.into(), password.into().into()));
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
        let mut client_properties = Properties::new();
        if let Some((name, password)) = self.plan.users.first() {
            client_properties.extend([
                ("security.protocol", "SASL_PLAINTEXT"),
                ("sasl.mechanism", "PLAIN"),
                ("sasl.username", name),
                ("sasl.password", password.expose()),
            ]);
        }
        let (supervisor, layout) = Supervisor::start(self.plan, traffic.clone()).await?;
        let (broker_ids, addresses): (_, Vec<String>) =
            layout.ports.of_brokers().map(|(id, port)| (id, port.address.to_string())).unzip();
        let bootstrap_servers = addresses.join(",");
        Ok(TestCluster {
            supervisor,
            layout,
            broker_ids,
            bootstrap_servers,
            client_properties,
            traffic,
        })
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

    /// A cluster with several brokers, or with settings of your own.
    pub fn builder() -> TestClusterBuilder {
        TestClusterBuilder {
            plan: Plan {
                brokers: 1,
                racks: BTreeMap::new(),
                settings: Vec::new(),
                users: Vec::new(),
            },
        }
    }

    /// The value of `bootstrap.servers` for any Kafka client. It stays the same through restarts.
    pub fn bootstrap_servers(&self) -> &str {
        &self.bootstrap_servers
    }

    /// A new client with the default settings, connected to this cluster as its first user if it has any.
    ///
    /// # Cancel safety
    ///
    /// Safe: the client is dropped with the future.
    pub async fn client(&self) -> Result<Client, klamm_client::Error> {
        Client::with_properties(&self.client_properties)
            .bootstrap_servers(&self.bootstrap_servers)
            .connect()
            .await
    }

    /// The brokers' ids, whether they are up or not. They count from 1.
    pub fn broker_ids(&self) -> Vec<i32> {
        self.broker_ids.clone()
    }

    /// The temporary directory. Each broker's data is in a folder named by its id.
    pub fn directory(&self) -> &Path {
        &self.layout.directory
    }

    /// Stops a broker cleanly, if it is up, after moving its leaderships. While it is down it keeps
    /// its port, on which connections are closed as they arrive.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the stop either happens in full or not at all.
    pub async fn stop(&self, broker_id: i32) -> Result<(), ClusterError> {
        self.supervisor.change(broker_id, Node::stop).await
    }

    /// Ends a broker, if it is up, as the death of its process would: connections close without
    /// another reply, and the next start has to recover the logs. What it has written is kept, so
    /// this is not a power cut. Others take over once `broker.session.timeout.ms` has passed.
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

    /// [Crashes](TestCluster::crash) a broker and deletes all its data, as if its disk had been
    /// replaced. Once [restarted](TestCluster::restart), it copies its partitions from the others.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the wipe either happens in full or not at all.
    pub async fn wipe(&self, broker_id: i32) -> Result<(), ClusterError> {
        self.supervisor.change(broker_id, Node::wipe).await
    }

    /// The id of a partition's leader. It waits, without a time limit, until the brokers that are
    /// up agree that one of them leads. A partition that none of them knows is an error.
    ///
    /// # Cancel safety
    ///
    /// Safe: it only looks.
    pub async fn leader(&self, topic: &str, partition: i32) -> Result<i32, ClusterError> {
        self.until_led(topic, partition, false).await
    }

    /// Waits until a partition has a [leader](TestCluster::leader), and its in-sync replicas are
    /// exactly those whose brokers are up.
    ///
    /// # Cancel safety
    ///
    /// Safe: it only looks.
    pub async fn until_in_sync(&self, topic: &str, partition: i32) -> Result<(), ClusterError> {
        self.until_led(topic, partition, true).await.map(drop)
    }

    async fn until_led(&self, topic: &str, index: i32, in_sync: bool) -> Result<i32, ClusterError> {
        // The caller's executor may have no timers. Dropping the set ends the task.
        let (mut task, Layout { ports, relays, .. }) = (JoinSet::new(), &self.layout);
        task.spawn_on(inspect::until_led(ports.clone(), (topic.into(), index), in_sync), relays);
        task.join_next().await.expect("it has a task").map_err(ended)?
    }

    /// Chooses the requests of one API, to count them or to give them a fault.
    pub fn on(&self, api: Api) -> Requests<'_> {
        Requests::new(&self.traffic.rules, &self.broker_ids, Some(api))
    }

    /// Chooses the requests of every API.
    pub fn on_any(&self) -> Requests<'_> {
        Requests::new(&self.traffic.rules, &self.broker_ids, None)
    }

    /// How many connections clients have open, to all brokers.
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
