//! With one broker, the error codes expected here are those that Apache Kafka 4.4 gives, except
//! where a comment says otherwise.

mod acls;
mod brokers;
mod cluster;
mod configs;
mod elections;
mod model;
mod placement;
mod quotas;
mod reassignments;
mod topics;

use klamm_protocol::messages::CreateTopicsRequest;
use klamm_protocol::messages::create_topics::*;
use klamm_protocol::{ErrorCode as E, NodeId};
use rand::rngs::StdRng;

use self::cluster::*;
use super::*;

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
