//! Several nodes' quorums on simulated disks and wires.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use klamm_cluster::controller::{AllocateProducerIds, PRODUCER_ID_BLOCK};
use klamm_cluster::metadata::{Endpoint, Image, METADATA_TOPIC};
use klamm_protocol::Refusal;
use klamm_protocol::messages::DescribeQuorumRequest;
use klamm_protocol::messages::describe_quorum::{PartitionData, PartitionResult, TopicData};
use rand::RngExt;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::network::Wires;
use super::*;

pub(super) const SECOND: Duration = Duration::from_secs(1);
/// On the paused clock, so a busy machine does not matter.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Cluster {
    pub wires: Wires,
    /// By host.
    pub machines: BTreeMap<i32, Machine>,
    /// What every node's settings hold.
    pub common: Vec<(&'static str, String)>,
    pub rng: StdRng,
}

pub(super) struct Machine {
    pub disk: SimDisk,
    pub directory_id: Uuid,
    pub cluster_id: Option<Uuid>,
    pub may_found: bool,
    pub settings: Vec<(&'static str, String)>,
    /// How long each piece of blocking work takes. `Duration::MAX` holds it until that changes.
    pub disk_delay: watch::Sender<Duration>,
    task: Option<JoinHandle<()>>,
    started: watch::Sender<Option<Result<Quorum, QuorumError>>>,
}

#[derive(Debug)]
struct Slow(watch::Receiver<Duration>);

impl Spawner for Slow {
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let mut delay = self.0.clone();
        tokio::spawn(async move {
            let delay = delay.wait_for(|delay| *delay != Duration::MAX).await.map(|delay| *delay);
            sleep(delay.unwrap_or_default()).await;
            work();
        });
    }
}

pub(super) fn voter_list(ids: &[i32]) -> (&'static str, String) {
    let voters: Vec<_> = ids.iter().map(|id| format!("{id}@n{id}:9093")).collect();
    ("controller.quorum.voters", voters.join(","))
}

pub(super) fn server_list(hosts: &[i32]) -> (&'static str, String) {
    let servers: Vec<_> = hosts.iter().map(|host| format!("n{host}:9093")).collect();
    ("controller.quorum.bootstrap.servers", servers.join(","))
}

pub(super) fn describe_request(topic: &str) -> DescribeQuorumRequest {
    let partitions = vec![PartitionData { partition_index: 0 }];
    DescribeQuorumRequest { topics: vec![TopicData { topic_name: topic.into(), partitions }] }
}

/// Takes the next block of producer ids, and gives its number, from 1.
pub(super) async fn count_at(quorum: &Quorum, timeout: Duration) -> Result<i64, Refusal> {
    Ok(quorum.submit(AllocateProducerIds::default(), timeout).await?.0.end.0 / PRODUCER_ID_BLOCK)
}

impl Cluster {
    /// With nothing started.
    pub(super) fn new(seed: u64, list: (&'static str, String)) -> Cluster {
        let (wires, machines) = Default::default();
        Cluster { wires, machines, common: vec![list], rng: StdRng::seed_from_u64(seed) }
    }

    /// Three voters that have counted to one.
    pub(super) async fn of_three(seed: u64) -> Cluster {
        Cluster::formed(seed, voter_list(&[1, 2, 3])).await
    }

    pub(super) async fn formed(seed: u64, list: (&'static str, String)) -> Cluster {
        let mut cluster = Cluster::new(seed, list);
        cluster.start_all(&[1, 2, 3]).await;
        assert_eq!(cluster.count(1).await, 1);
        cluster.converge().await;
        cluster
    }

    pub(super) fn machine(&mut self, host: i32) -> &mut Machine {
        let rng = &mut self.rng;
        self.machines.entry(host).or_insert_with(|| Machine {
            disk: SimDisk::new(rng.random()),
            directory_id: Uuid::from_random(rng.random()),
            cluster_id: None,
            may_found: true,
            settings: Vec::new(),
            disk_delay: watch::Sender::new(Duration::from_millis(1)),
            task: None,
            started: watch::Sender::new(None),
        })
    }

    pub(super) fn set(&mut self, host: i32, name: &'static str, value: impl ToString) {
        self.machine(host).settings.push((name, value.to_string()));
    }

    pub(super) fn make_broker(&mut self, host: i32) {
        self.set(host, "process.roles", "broker");
        self.set(host, "listeners", "PLAINTEXT://:9092");
    }

    /// Begins a start, and does not wait for it.
    pub(super) fn launch(&mut self, host: i32) {
        self.machine(host);
        let machine = self.machines.get_mut(&host).unwrap();
        let basics = [
            ("node.id", host.to_string()),
            ("process.roles", "controller".into()),
            ("listeners", format!("CONTROLLER://n{host}:9093")),
            ("controller.listener.names", "CONTROLLER".into()),
        ];
        let pairs = basics.iter().chain(&self.common).chain(&machine.settings);
        let settings = Settings::parse(pairs.map(|(k, v)| (k.to_string(), v.clone()))).unwrap().0;
        let is_controller =
            settings.resolve(&Default::default(), &Default::default()).is_controller;
        let endpoint = Endpoint { host: format!("n{host}"), port: 9093 };
        let config = QuorumConfig {
            settings,
            directory_id: machine.directory_id,
            cluster_id: machine.cluster_id,
            may_found: machine.may_found,
            listener: is_controller.then(|| (self.wires.listen(host), endpoint)),
            ..config()
        };
        let (disk, spawner) = (machine.disk.process(), Slow(machine.disk_delay.subscribe()));
        let (control, rng) = (Handle::current(), StdRng::from_rng(&mut self.rng));
        let world =
            Host::new(Arc::new(disk), Arc::new(SystemClock), Arc::new(spawner), control, rng);
        let (world, started) =
            (world.with_dialer(self.wires.dialer(host)), watch::Sender::new(None));
        machine.started = started.clone();
        let start =
            async move { drop(started.send_replace(Some(Quorum::start(world, config).await))) };
        assert!(machine.task.replace(tokio::spawn(start)).is_none());
    }

    /// `None` while the node is down or starting.
    pub(super) fn outcome(&self, host: i32) -> Option<Result<Quorum, QuorumError>> {
        let quorum = self.machines.get(&host)?.started.borrow().clone()?;
        Some(quorum.and_then(|quorum| quorum.failed().now_or_never().map_or(Ok(quorum), Err)))
    }

    pub(super) async fn until(&self, what: &str, reached: impl Fn(&Cluster) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !reached(self) {
            assert!(Instant::now() < deadline, "never came: {what}");
            sleep(Duration::from_millis(10)).await;
        }
    }

    pub(super) async fn started(&self, host: i32) -> Result<Quorum, QuorumError> {
        self.until(&format!("the start of {host}"), |it| it.outcome(host).is_some()).await;
        self.outcome(host).unwrap()
    }

    pub(super) async fn try_start(&mut self, host: i32) -> Result<Quorum, QuorumError> {
        self.launch(host);
        self.started(host).await
    }

    pub(super) async fn start_all(&mut self, hosts: &[i32]) {
        hosts.iter().for_each(|&host| self.launch(host));
        for &host in hosts {
            self.started(host).await.unwrap();
        }
    }

    pub(super) fn quorum(&self, host: i32) -> Quorum {
        self.outcome(host).expect("it runs").unwrap()
    }

    pub(super) fn image(&self, host: i32) -> Arc<Image> {
        self.quorum(host).images().borrow().clone()
    }

    pub(super) fn is_launched(&self, host: i32) -> bool {
        self.machines.get(&host).is_some_and(|machine| machine.task.is_some())
    }

    pub(super) fn running(&self) -> Vec<i32> {
        self.machines.keys().copied().filter(|&host| self.outcome(host).is_some()).collect()
    }

    /// A power cut, but for the connections, which close.
    pub(super) fn crash(&mut self, host: i32) {
        let machine = self.machine(host);
        machine.task.take().inspect(|task| task.abort());
        if let Some(Ok(quorum)) = machine.started.send_replace(None) {
            machine.cluster_id = Some(quorum.images().borrow().cluster_id());
            quorum.abort();
        }
        machine.disk.power_cut();
    }

    pub(super) async fn stop(&mut self, host: i32) {
        self.quorum(host).shutdown().await;
        self.crash(host);
    }

    pub(super) fn wipe(&mut self, host: i32) {
        self.crash(host);
        let settings = self.machines.remove(&host).unwrap().settings;
        self.machine(host).settings = settings;
    }

    /// Keeps the directory's identity and its partitions.
    pub(super) fn remove_folder(&mut self, host: i32) {
        self.crash(host);
        (self.machine(host).disk, self.machine(host).may_found) = (SimDisk::new(0), false);
    }

    pub(super) fn active(&self) -> Vec<i32> {
        self.running().into_iter().filter(|&host| self.quorum(host).0.node.is_active()).collect()
    }

    /// The active controller, and then the other two of the first three.
    pub(super) async fn roles(&self) -> [i32; 3] {
        self.until("one active controller", |it| it.active().len() == 1).await;
        let leader = self.active()[0];
        [leader, leader % 3 + 1, (leader + 1) % 3 + 1]
    }

    pub(super) async fn count(&self, host: i32) -> i64 {
        count_at(&self.quorum(host), PATIENCE).await.unwrap()
    }

    pub(super) async fn converge(&self) {
        let agree =
            |it: &Cluster| it.running().windows(2).all(|two| it.image(two[0]) == it.image(two[1]));
        self.until("equal images", agree).await;
    }

    pub(super) async fn describe(&self, host: i32) -> PartitionResult {
        let mut response = self.quorum(host).describe(describe_request(METADATA_TOPIC)).await;
        assert_eq!(response.error_message, None);
        response.topics.remove(0).partitions.remove(0)
    }

    /// The voters' hosts, as the active controller has them; 0 for a directory that is gone.
    pub(super) fn voters(&self) -> Option<Vec<i32>> {
        let member = self.quorum(*self.active().first()?).0.node.member().ok()?;
        let members = member.metrics(|now| now.committed_membership_config.membership().clone());
        let host_of = |voter: crate::types::Voter| {
            let is_it = |host: &&i32| match self.outcome(**host) {
                Some(Ok(quorum)) => quorum.0.node.voter() == voter,
                _ => self.machines[*host].directory_id == voter.directory_id,
            };
            self.machines.keys().find(is_it).copied().unwrap_or(0)
        };
        (members.get_joint_config().len() == 1).then(|| members.voter_ids().map(host_of).collect())
    }

    pub(super) async fn until_voters(&self, hosts: &[i32]) {
        self.until(&format!("voters {hosts:?}"), |it| it.voters().as_deref() == Some(hosts)).await;
    }

    /// Has whichever controller is active write about this many bytes.
    pub(super) async fn pad(&self, bytes: usize) {
        while let Err(refusal) = self.quorum(self.roles().await[0]).run(note(bytes)).await {
            assert_eq!(refusal.code, klamm_protocol::ErrorCode::NOT_CONTROLLER);
        }
    }
}
