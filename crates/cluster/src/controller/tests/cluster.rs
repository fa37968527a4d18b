//! A controller, and the words in which the tests drive it. Most are about partition 0 of "t".

use std::time::Duration;

use klamm_protocol::messages::ElectLeadersRequest;
use klamm_protocol::messages::alter_partition_reassignments::*;
use klamm_protocol::messages::elect_leaders::TopicPartitions;
use klamm_protocol::messages::{
    IncrementalAlterConfigsRequest, UnregisterBrokerRequest, incremental_alter_configs as configs,
};
use klamm_protocol::{LeaderEpoch, Offset, Uuid, config_resource};
use rand::{RngExt, SeedableRng};

use super::*;
use crate::metadata::{Batch, FEATURE_LEVEL, PartitionState};

pub(super) const PREFERRED: i8 = 0;
pub(super) const UNCLEAN: i8 = 1;

pub(super) struct Cluster {
    pub(super) image: Image,
    pub(super) settings: Settings,
    pub(super) rng: StdRng,
    pub(super) sessions: Sessions,
    pub(super) now: Duration,
    /// The controller's.
    pub(super) node_id: NodeId,
}

pub(super) fn parse(settings: &[(&str, &str)]) -> Settings {
    Settings::parse(settings.iter().map(|&(name, value)| (name.into(), value.into()))).unwrap().0
}

pub(super) fn nodes(ids: &[i32]) -> Vec<NodeId> {
    ids.iter().copied().map(NodeId).collect()
}

impl Cluster {
    pub(super) fn of(brokers: i32, settings: &[(&str, &str)]) -> Cluster {
        let mut cluster = Cluster {
            image: Image::default(),
            settings: parse(settings),
            rng: StdRng::seed_from_u64(0),
            sessions: Sessions::new(Duration::ZERO, None),
            now: Duration::ZERO,
            node_id: NodeId(1),
        };
        (1..=brokers).for_each(|id| cluster.restart(id));
        cluster
    }

    pub(super) fn new() -> Cluster {
        Cluster::of(1, &[])
    }

    /// Five brokers, a controller on none of them, and the topic "t".
    pub(super) fn with(replicas: &[i32], min_in_sync: usize) -> Cluster {
        let mut cluster = Cluster { node_id: NodeId(9), ..Cluster::of(5, &[]) };
        let min = min_in_sync.to_string();
        let min = [("min.insync.replicas", Some(&*min))];
        cluster.create(&[with(assigned("t", &[(0, replicas)]), &min)]);
        cluster
    }

    pub(super) fn decide<C: Command>(&mut self, command: C) -> Decision<C::Reply> {
        let Cluster { image, settings, rng, sessions, now, node_id } = self;
        command.decide(&mut Context {
            image,
            node_id: *node_id,
            settings,
            rng,
            sessions,
            now: *now,
        })
    }

    /// Commits the decision, by way of its stored form.
    pub(super) fn run<C: Command>(&mut self, command: C) -> C::Reply {
        let Decision { records, reply } = self.decide(command);
        let stored = Batch { offset: 0, records }.encode();
        for record in Batch::decode(&stored).unwrap().records {
            self.image.apply(record).unwrap();
        }
        reply
    }

    /// Runs the command as if another node had sent it.
    pub(super) fn send<C: Portable>(&mut self, command: C) -> C::Reply {
        let forwarded = command.forward();
        assert_eq!(forwarded.is_essential(), command.is_essential());
        C::read_reply(&self.run(forwarded).unwrap()).unwrap()
    }

    pub(super) fn create(&mut self, topics: &[CreatableTopic]) -> Vec<CreatableTopicResult> {
        let request = CreateTopicsRequest { topics: topics.to_vec(), ..Default::default() };
        self.send(CreateTopics { request, version: 7 }).topics
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.image.topics().map(|topic| topic.name.as_str()).collect()
    }

    pub(super) fn epoch(&self, id: i32) -> i64 {
        self.image.broker(NodeId(id)).unwrap().epoch
    }

    pub(super) fn live(&self) -> Vec<i32> {
        self.image.brokers().filter(|it| !it.fenced).map(|it| it.id.0).collect()
    }

    /// What the broker sends after a crash.
    pub(super) fn registration(&mut self, id: i32) -> RegisterBroker {
        RegisterBroker {
            node_id: NodeId(id),
            incarnation: Uuid(self.rng.random()),
            directories: vec![Uuid([id as u8; 16])],
            previous_epoch: self.image.broker(NodeId(id)).map(|it| it.epoch),
            max_feature_level: FEATURE_LEVEL,
            ..Default::default()
        }
    }

    pub(super) fn start(&mut self, registration: RegisterBroker) {
        let id = registration.node_id.0;
        self.send(registration).unwrap();
        self.beat(id);
    }

    pub(super) fn restart(&mut self, id: i32) {
        let registration = self.registration(id);
        self.start(registration);
    }

    pub(super) fn restart_cleanly(&mut self, id: i32) {
        let clean_epoch = Some(self.epoch(id));
        let registration = RegisterBroker { clean_epoch, ..self.registration(id) };
        self.start(registration);
    }

    pub(super) fn beat(&mut self, id: i32) {
        self.send(Heartbeat { node_id: NodeId(id), epoch: self.epoch(id), is_ready: true })
            .unwrap();
    }

    pub(super) fn stop(&mut self, id: i32) {
        self.send(StopBroker { node_id: NodeId(id), epoch: self.epoch(id) }).unwrap();
    }

    pub(super) fn unregister(&mut self, broker_id: i32) -> E {
        self.send(UnregisterBroker(UnregisterBrokerRequest { broker_id })).error_code
    }

    /// Lets time pass, in which the live brokers send heartbeats unless they are `silent`.
    pub(super) fn wait(&mut self, millis: u64, silent: &[i32]) {
        for _ in 0..millis / 250 {
            self.now += Duration::from_millis(250);
            self.live().into_iter().filter(|id| !silent.contains(id)).for_each(|id| self.beat(id));
            self.run(Upkeep);
        }
    }

    pub(super) fn fence(&mut self, ids: &[i32]) {
        self.wait(3250, ids);
    }

    pub(super) fn partition(&self) -> (Uuid, PartitionIndex) {
        (self.image.topic("t").unwrap().id, PartitionIndex(0))
    }

    pub(super) fn state(&self) -> &PartitionState {
        &self.image.topic("t").unwrap().partitions[0]
    }

    /// The leader, then each list that has a member.
    pub(super) fn show(&self) -> String {
        let it = self.state();
        let lists = [
            ("in sync", &it.in_sync),
            ("eligible", &it.eligible),
            ("last known", &it.last_known),
            ("offline", &it.offline),
            ("adding", &it.adding),
            ("removing", &it.removing),
        ];
        let mut text = it.leader.map_or("no leader".to_owned(), |id| format!("{id} leads"));
        for (name, ids) in lists.into_iter().filter(|(_, ids)| !ids.is_empty()) {
            let mut ids: Vec<String> = ids.iter().map(NodeId::to_string).collect();
            ids.sort();
            text += &format!(", {name} {}", ids.join(" "));
        }
        text
    }

    #[track_caller]
    pub(super) fn expect(&self, state: &str) {
        assert_eq!(self.show(), state);
    }

    /// What the leader would send now to get this in-sync set.
    pub(super) fn proposal(&self, in_sync: &[i32]) -> AlterPartitions {
        let (state, (topic_id, index)) = (self.state(), self.partition());
        let (node_id, in_sync) = (state.leader.unwrap(), nodes(in_sync));
        let joining = in_sync.iter().filter(|id| !state.in_sync.contains(id));
        let joining = joining.map(|&id| (id, self.epoch(id.0))).collect();
        let partition_epoch = state.partition_epoch;
        let changes = vec![InSyncChange { topic_id, index, partition_epoch, in_sync, joining }];
        AlterPartitions { node_id, epoch: self.epoch(node_id.0), changes }
    }

    pub(super) fn propose(&mut self, in_sync: &[i32]) {
        self.send(self.proposal(in_sync)).unwrap();
    }

    /// An epoch of -1 is none.
    pub(super) fn log_end(&self, id: i32, epoch: i32, end: i64) -> ReportLogEnds {
        let ((topic_id, index), current) = (self.partition(), self.state().leader_epoch);
        let ends = vec![(topic_id, index, current, LeaderEpoch::from_wire(epoch), Offset(end))];
        ReportLogEnds { node_id: NodeId(id), epoch: self.epoch(id), ends }
    }

    pub(super) fn report(&mut self, id: i32, epoch: i32, end: i64) {
        self.send(self.log_end(id, epoch, end)).unwrap();
    }

    pub(super) fn lose_directory(&mut self, id: i32) {
        let first = self.partition();
        let partitions = vec![first, first, (first.0, PartitionIndex(9)), (Uuid([7; 16]), first.1)];
        self.send(ReplicasOffline { node_id: NodeId(id), epoch: self.epoch(id), partitions })
            .unwrap();
    }

    /// Sets a setting of "t", or with an empty name, of the cluster.
    pub(super) fn set(&mut self, resource: &str, name: &str, value: &str) {
        let config = configs::AlterableConfig {
            name: name.into(),
            config_operation: 0,
            value: Some(value.into()),
        };
        let resources = vec![configs::AlterConfigsResource {
            resource_type: if resource.is_empty() {
                config_resource::BROKER
            } else {
                config_resource::TOPIC
            },
            resource_name: resource.into(),
            configs: vec![config],
        }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
        assert_eq!(self.send(IncrementalAlterConfigs(request)).responses[0].error_code, E::NONE);
    }

    pub(super) fn elect(&mut self, election_type: i8) -> E {
        let topic_partitions =
            Some(vec![TopicPartitions { topic: "t".into(), partitions: vec![0] }]);
        let request = ElectLeadersRequest { election_type, topic_partitions, timeout_ms: 0 };
        let reply = self.send(ElectLeaders { request, version: 2 });
        reply.replica_election_results[0].partition_result[0].error_code
    }

    pub(super) fn reassign(&mut self, target: &[i32]) -> E {
        self.alter(reassignment("t", 0, Some(target)))
    }

    pub(super) fn cancel(&mut self) -> E {
        self.alter(reassignment("t", 0, None))
    }

    pub(super) fn alter(&mut self, request: AlterPartitionReassignmentsRequest) -> E {
        self.send(AlterReassignments { request, version: 1 }).responses[0].partitions[0].error_code
    }
}

pub(super) fn reassignment(
    name: &str,
    partition_index: i32,
    target: Option<&[i32]>,
) -> AlterPartitionReassignmentsRequest {
    let partitions =
        vec![ReassignablePartition { partition_index, replicas: target.map(Vec::from) }];
    let topics = vec![ReassignableTopic { name: name.into(), partitions }];
    AlterPartitionReassignmentsRequest { topics, ..Default::default() }
}
