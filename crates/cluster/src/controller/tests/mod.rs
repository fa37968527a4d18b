//! With one broker, the error codes expected here are those that Apache Kafka 4.4 gives, except
//! where a comment says otherwise.

mod brokers;
mod configs;
mod topics;

use klamm_protocol::messages::CreateTopicsRequest;
use klamm_protocol::messages::create_topics::*;
use klamm_protocol::{ErrorCode as E, NodeId};
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::*;

struct Cluster {
    image: Image,
    settings: Settings,
    rng: StdRng,
}

impl Cluster {
    fn of(brokers: i32, settings: &[(&str, &str)]) -> Cluster {
        let pairs = settings.iter().map(|&(name, value)| (name.into(), value.into()));
        let settings = Settings::parse(pairs).unwrap().0;
        let mut cluster =
            Cluster { image: Image::default(), settings, rng: StdRng::seed_from_u64(0) };
        for id in 1..=brokers {
            cluster.register(id);
        }
        cluster
    }

    fn new() -> Cluster {
        Cluster::of(1, &[])
    }

    fn run<C: Command>(&mut self, command: C) -> C::Reply {
        let Cluster { image, settings, rng } = self;
        let decision = command.decide(&mut Context { image, node_id: NodeId(1), settings, rng });
        decision.records.into_iter().for_each(|record| image.apply(record).unwrap());
        decision.reply
    }

    fn register(&mut self, id: i32) -> i64 {
        let (node_id, endpoints) = (NodeId(id), Default::default());
        self.run(RegisterBroker { node_id, endpoints, rack: None, directories: Vec::new() })
    }

    fn create(&mut self, topics: &[CreatableTopic]) -> Vec<CreatableTopicResult> {
        let request = CreateTopicsRequest { topics: topics.to_vec(), ..Default::default() };
        self.run(CreateTopics { request, version: 7 }).topics
    }

    fn names(&self) -> Vec<&str> {
        self.image.topics().map(|topic| topic.name.as_str()).collect()
    }
}

fn topic(name: &str, num_partitions: i32, replication_factor: i16) -> CreatableTopic {
    CreatableTopic { name: name.into(), num_partitions, replication_factor, ..Default::default() }
}

fn assigned(name: &str, assignments: &[(i32, &[i32])]) -> CreatableTopic {
    let assignment = |&(partition_index, ids): &(i32, &[i32])| CreatableReplicaAssignment {
        partition_index,
        broker_ids: ids.to_vec(),
    };
    CreatableTopic {
        assignments: assignments.iter().map(assignment).collect(),
        ..topic(name, -1, -1)
    }
}

fn with(topic: CreatableTopic, configs: &[(&str, Option<&str>)]) -> CreatableTopic {
    let config = |&(name, value): &(&str, Option<&str>)| CreatableTopicConfig {
        name: name.into(),
        value: value.map(Into::into),
    };
    CreatableTopic { configs: configs.iter().map(config).collect(), ..topic }
}
