//! Asking a [`Cluster`] how it stands, by requests made by hand.

use anyhow::{Context, Result, ensure};
use klamm_protocol::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use klamm_protocol::messages::describe_quorum::{PartitionData, PartitionResult, TopicData};
use klamm_protocol::messages::metadata::MetadataResponseTopic;
use klamm_protocol::messages::{CreateTopicsRequest, DescribeQuorumRequest, MetadataRequest};
use klamm_protocol::{ErrorCode, Uuid};

use super::Cluster;
use super::connection::Connection;
use super::process::eventually;

impl Cluster {
    /// Creates a topic with `min.insync.replicas=2`, and waits until it is in sync. Each partition
    /// is on every node, and led by the one that `leaders` gives.
    pub(crate) fn create_topic(&self, name: &str, leaders: &[i32]) -> Result<Uuid> {
        let assignments = (0..).zip(leaders).map(|(partition_index, leader)| {
            let mut broker_ids = Vec::from_iter(self.ids());
            broker_ids.rotate_left(*leader as usize - 1);
            CreatableReplicaAssignment { partition_index, broker_ids }
        });
        let minimum =
            CreatableTopicConfig { name: "min.insync.replicas".into(), value: Some("2".into()) };
        let topic = CreatableTopic {
            name: name.to_owned(),
            num_partitions: -1,
            replication_factor: -1,
            assignments: assignments.collect(),
            configs: vec![minimum],
        };
        let request =
            CreateTopicsRequest { topics: vec![topic], timeout_ms: 60_000, validate_only: false };
        // An attempt that timed out may have made it.
        eventually(|| {
            let created = Connection::open(self.address(1))?.call(&request)?.topics.remove(0);
            let (code, why) = (created.error_code, created.error_message.unwrap_or_default());
            let exists = matches!(code, ErrorCode::NONE | ErrorCode::TOPIC_ALREADY_EXISTS);
            ensure!(exists, "creating {name}: {code} {why}");
            Ok(())
        })?;
        eventually(|| {
            let mut topic_id = Uuid::ZERO;
            for id in self.ids() {
                let known =
                    self.topics(id)?.into_iter().find(|it| it.name.as_deref() == Some(name));
                topic_id =
                    known.with_context(|| format!("node {id} does not know {name}"))?.topic_id;
            }
            self.ensure_in_sync().map(|()| topic_id)
        })
    }

    /// Every topic, as one node sees it.
    pub(crate) fn topics(&self, id: i32) -> Result<Vec<MetadataResponseTopic>> {
        let request = MetadataRequest { topics: None, ..Default::default() };
        Ok(Connection::open(self.address(id))?.call(&request)?.topics)
    }

    /// Fails unless every node says that every partition is led, with all its replicas in sync.
    pub(crate) fn ensure_in_sync(&self) -> Result<()> {
        for id in self.ids() {
            for topic in self.topics(id)? {
                let name = topic.name.unwrap_or_default();
                for partition in topic.partitions {
                    let is_whole = partition.isr_nodes.len() == partition.replica_nodes.len();
                    ensure!(
                        is_whole && partition.leader_id >= 0,
                        "node {id} says that {name} is not in sync: {partition:?}"
                    );
                }
            }
        }
        Ok(())
    }

    /// The controllers' quorum, which has a leader. Node 1 must be serving.
    pub(crate) fn quorum(&self) -> Result<PartitionResult> {
        let partitions = vec![PartitionData { partition_index: 0 }];
        let topics = vec![TopicData { topic_name: "__cluster_metadata".into(), partitions }];
        let reply = Connection::open(self.address(1))?.call(&DescribeQuorumRequest { topics })?;
        let quorum = reply.topics.into_iter().flat_map(|topic| topic.partitions).next();
        let quorum = quorum.with_context(|| format!("no quorum: {}", reply.error_code))?;
        let code = quorum.error_code;
        ensure!(!code.is_error() && quorum.leader_id >= 0, "the quorum has no leader: {code}");
        Ok(quorum)
    }
}
