//! The nodes, and the pipes between them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_broker::{Broker, Host, StartError};
use klamm_log::disk::{Disk, SimDisk, read_file};
use klamm_net::{
    BoxFuture, DialError, DialOptions, Dialer, ListenOptions, Listener, Network, Socket,
};
use klamm_protocol::messages::describe_topic_partitions::{
    DescribeTopicPartitionsResponsePartition, TopicRequest,
};
use klamm_protocol::messages::*;
use klamm_tests::{Client, Outcome, checked, records, requests, until};
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::rig::{PausedClock, Pipes, Pool, settings};

pub(super) const CONTROLLER: i32 = 0;
pub(super) const LAG: Duration = Duration::from_secs(10);
const PIPE_BYTES: usize = 1 << 20;

pub(super) type State = DescribeTopicPartitionsResponsePartition;

/// A node and one of its ports.
type Port = (i32, u16);

/// The network as one node reaches it.
#[derive(Clone, Debug, Default)]
struct Lan {
    node: i32,
    ports: Arc<Mutex<BTreeMap<Port, Arc<Pipes>>>>,
    /// From whom to whom bytes are held back.
    cuts: watch::Sender<BTreeSet<(i32, i32)>>,
}

impl Lan {
    fn connect(&self, to: i32, port: u16) -> Option<DuplexStream> {
        self.ports.lock().get(&(to, port))?.connect(1, PIPE_BYTES)
    }

    async fn pump(
        self,
        way: (i32, i32),
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) {
        let (mut cuts, mut bytes) = (self.cuts.subscribe(), vec![0; 16 << 10]);
        while let Ok(len @ 1..) = from.read(&mut bytes).await {
            drop(cuts.wait_for(|cuts| !cuts.contains(&way)).await);
            if to.write_all(&bytes[..len]).await.is_err() {
                return;
            }
        }
        drop(to.shutdown().await);
    }
}

impl Network for Lan {
    fn listen<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        options: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        let pipes = self.ports.lock().entry((self.node, port)).or_default().clone();
        Box::pin(async move { pipes.listen(host, port, options).await })
    }
}

impl Dialer for Lan {
    fn dial<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        _: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        let (from, to) = (self.node, host.strip_prefix("node").unwrap().parse().unwrap());
        Box::pin(async move {
            let refused = || DialError::Connect(io::ErrorKind::ConnectionRefused.into());
            let (far_out, far_in) = split(self.connect(to, port).ok_or_else(refused)?);
            let (ours, near) = duplex(PIPE_BYTES);
            let (near_out, near_in) = split(near);
            tokio::spawn(self.clone().pump((from, to), near_out, far_in));
            tokio::spawn(self.clone().pump((to, from), far_out, near_in));
            Ok(klamm_net::plain_socket(ours))
        })
    }
}

pub(super) struct Machine {
    pub(super) disk: SimDisk,
    pub(super) broker: Option<Broker>,
    /// They come after the stage's own.
    pub(super) settings: Vec<(&'static str, String)>,
    pub(super) is_pool_held: watch::Sender<bool>,
}

pub(super) struct Stage {
    pub(super) machines: BTreeMap<i32, Machine>,
    pub(super) voters: Vec<i32>,
    settings: Vec<(&'static str, &'static str)>,
    lan: Lan,
    clock: Arc<PausedClock>,
    starts: u64,
}

impl Stage {
    pub(super) fn stopped(voters: &[i32], settings: &[(&'static str, &'static str)]) -> Stage {
        let clock = Arc::new(PausedClock(Instant::now()));
        let (machines, lan, starts) = Default::default();
        Stage { machines, voters: voters.into(), settings: settings.into(), lan, clock, starts }
    }

    /// A controller by itself, and the brokers 1 to 3 with a topic `t` of one partition that 1 leads.
    pub(super) async fn new(
        settings: &[(&'static str, &'static str)],
        topic: &[(&str, &str)],
    ) -> Stage {
        let mut stage = Stage::stopped(&[CONTROLLER], settings);
        stage.start(&[CONTROLLER, 1, 2, 3]).await;
        stage.create("t", &[1, 2, 3], topic).await;
        stage
    }

    pub(super) fn machine(&mut self, node: i32) -> &mut Machine {
        self.machines.entry(node).or_insert_with(|| Machine {
            disk: SimDisk::new(node as u64),
            broker: None,
            settings: Vec::new(),
            is_pool_held: watch::Sender::new(false),
        })
    }

    pub(super) async fn start(&mut self, nodes: &[i32]) {
        self.try_start(nodes).await.unwrap();
    }

    pub(super) async fn try_start(&mut self, nodes: &[i32]) -> Result<(), StartError> {
        let starts: Vec<_> = nodes.iter().map(|&node| self.launch(node)).collect();
        for (&node, started) in nodes.iter().zip(join_all(starts).await) {
            self.machine(node).broker = Some(started?);
        }
        Ok(())
    }

    fn launch(&mut self, node: i32) -> impl Future<Output = Result<Broker, StartError>> + use<> {
        let roles = [
            (node != CONTROLLER).then_some(("broker", "PLAINTEXT", 9092)),
            self.voters.contains(&node).then_some(("controller", "CONTROLLER", 9093)),
        ];
        let roles = || roles.iter().flatten();
        let join = |items: Vec<String>| items.join(",");
        let mut own = vec![
            ("node.id", node.to_string()),
            ("process.roles", join(roles().map(|role| role.0.into()).collect())),
            (
                "listeners",
                join(roles().map(|(_, it, port)| format!("{it}://node{node}:{port}")).collect()),
            ),
            (
                "controller.quorum.voters",
                join(self.voters.iter().map(|id| format!("{id}@node{id}:9093")).collect()),
            ),
            ("replica.lag.time.max.ms", LAG.as_millis().to_string()),
            ("min.insync.replicas", "2".into()),
        ];
        own.extend(self.settings.iter().map(|&(name, value)| (name, value.into())));
        own.extend(self.machine(node).settings.clone());
        let settings =
            settings(&own.iter().map(|(name, value)| (*name, &**value)).collect::<Vec<_>>());

        self.starts += 1;
        let (lan, clock, random) = (
            Lan { node, ..self.lan.clone() },
            self.clock.clone(),
            StdRng::seed_from_u64(self.starts),
        );
        let Machine { disk, is_pool_held, .. } = self.machine(node);
        let (disk, pool) = (Arc::new(disk.process()), Arc::new(Pool(is_pool_held.subscribe())));
        let host = Host::new(disk, clock, pool, Handle::current(), random);
        async move { Broker::start(settings, host.with_dialer(Arc::new(lan.clone())), &lan, 1024).await }
    }

    pub(super) async fn stop(&mut self, node: i32) {
        self.machine(node).broker.take().unwrap().shutdown().await.unwrap();
        self.kill(node);
    }

    pub(super) fn kill(&mut self, node: i32) {
        self.machine(node).disk.kill();
        self.machine(node).broker = None;
    }

    pub(super) fn wipe(&mut self, node: i32) {
        self.kill(node);
        self.machine(node).disk = SimDisk::new(0);
    }

    /// Holds back all that `from` sends to each of `to`.
    pub(super) fn cut(&self, from: i32, to: &[i32]) {
        self.lan.cuts.send_modify(|cuts| cuts.extend(to.iter().map(|&to| (from, to))));
    }

    pub(super) fn heal(&self) {
        self.lan.cuts.send_modify(BTreeSet::clear);
    }

    pub(super) fn client(&self, node: i32) -> Client {
        self.client_at(node, 9092)
    }

    pub(super) fn client_at(&self, node: i32, port: u16) -> Client {
        Client::new(self.lan.connect(node, port).unwrap())
    }

    pub(super) async fn create(&self, topic: &str, replicas: &[i32], configs: &[(&str, &str)]) {
        use create_topics::{CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig};
        let config = |&(name, value): &(&str, &str)| CreatableTopicConfig {
            name: name.into(),
            value: Some(value.into()),
        };
        let topics = vec![CreatableTopic {
            name: topic.into(),
            num_partitions: -1,
            replication_factor: -1,
            assignments: vec![CreatableReplicaAssignment {
                partition_index: 0,
                broker_ids: replicas.into(),
            }],
            configs: configs.iter().map(config).collect(),
        }];
        let request = CreateTopicsRequest { topics, timeout_ms: 60_000, validate_only: false };
        let reply = self.client(replicas[0]).call(&request).await.unwrap();
        checked(reply.topics[0].error_code).unwrap();
    }

    pub(super) async fn reassign(&self, via: i32, topic: &str, replicas: &[i32]) {
        use alter_partition_reassignments::{ReassignablePartition, ReassignableTopic};
        let partitions =
            vec![ReassignablePartition { partition_index: 0, replicas: Some(replicas.into()) }];
        let topics = vec![ReassignableTopic { name: topic.into(), partitions }];
        let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
        let reply = self.client(via).call(&request).await.unwrap();
        checked(reply.responses[0].partitions[0].error_code).unwrap();
    }

    /// The topic's first partition, as `node` sees it.
    pub(super) async fn state(&self, node: i32, topic: &str) -> State {
        let topics = vec![TopicRequest { name: topic.into() }];
        let request = DescribeTopicPartitionsRequest { topics, ..Default::default() };
        let mut topic = self.client(node).call(&request).await.unwrap().topics.remove(0);
        let mut state = topic.partitions.drain(..).next().unwrap_or_default();
        state.isr_nodes.sort_unstable();
        state
    }

    /// Waits until `leader` knows that it leads `t`, with these in sync.
    pub(super) async fn until_led(&self, leader: i32, in_sync: &[i32]) {
        until(&format!("{leader} leads {in_sync:?}"), async || {
            let state = self.state(leader, "t").await;
            state.leader_id == leader && state.isr_nodes == in_sync
        })
        .await;
    }

    /// Writes a record to `t`, with acks=all.
    pub(super) async fn write(&self, node: i32, value: &str) -> Outcome<i64> {
        self.client(node).produce("t", 0, records::batch(&[value])).await
    }

    /// Writes a batch to `t`, with acks=1.
    pub(super) async fn write_to_leader(&self, node: i32, batch: bytes::Bytes) -> i64 {
        let mut client = self.client(node);
        client
            .send(&ProduceRequest { acks: 1, ..requests::produce("t", [(0, batch)]) })
            .await
            .unwrap();
        client.produced().await.unwrap()
    }

    /// Waits until a consumer of `t` gets these values from `node`.
    pub(super) async fn until_served(&self, node: i32, values: &[&str]) {
        let what = format!("{node} serves {values:?}");
        until(&what, async || self.client(node).values("t", 0).await.is_ok_and(|it| it == values))
            .await;
    }

    /// The batches in a node's files of `t`.
    pub(super) fn log(&self, node: i32) -> Vec<u8> {
        let (disk, folder) = (&self.machines[&node].disk, Path::new("/a/t-0"));
        let mut names: Vec<_> = disk.list(folder).into_iter().flatten().map(|it| it.name).collect();
        names.retain(|name| name.ends_with(".log"));
        names.sort();
        names
            .iter()
            .flat_map(|name| read_file(disk, &folder.join(name), u64::MAX).unwrap())
            .collect()
    }

    pub(super) fn stored(&self, node: i32) -> Vec<Option<String>> {
        records::decode(&self.log(node)).0.into_iter().map(|record| record.value).collect()
    }
}
