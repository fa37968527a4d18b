//! Everyday requests about one topic, partition or group, with their answers unwrapped.

use bytes::Bytes;
use klamm_protocol::messages::*;

use crate::records::{self, Stored};
use crate::{Client, Outcome, checked, requests};

/// A place in a group.
#[derive(Clone, Debug)]
pub struct Member {
    pub group: String,
    pub id: String,
    pub generation: i32,
}

impl Member {
    /// One who commits for a group without joining it.
    pub fn outside(group: &str) -> Member {
        Member { group: group.into(), id: String::new(), generation: -1 }
    }
}

/// Topics.
impl Client {
    pub async fn create(
        &mut self,
        topic: &str,
        num_partitions: i32,
        configs: &[(&str, &str)],
    ) -> Outcome<()> {
        self.create_replicated(topic, num_partitions, 1, configs).await
    }

    pub async fn create_replicated(
        &mut self,
        topic: &str,
        num_partitions: i32,
        replication_factor: i16,
        configs: &[(&str, &str)],
    ) -> Outcome<()> {
        let config = |&(name, value): &(&str, &str)| create_topics::CreatableTopicConfig {
            name: name.into(),
            value: Some(value.into()),
        };
        let topics = vec![create_topics::CreatableTopic {
            name: topic.into(),
            num_partitions,
            replication_factor,
            configs: configs.iter().map(config).collect(),
            ..Default::default()
        }];
        let reply = self.call(&CreateTopicsRequest { topics, ..Default::default() }).await?;
        checked(reply.topics[0].error_code)
    }

    pub async fn delete(&mut self, topic: &str) -> Outcome<()> {
        let topic_names = vec![topic.into()];
        let request = DeleteTopicsRequest { topic_names, timeout_ms: 60_000, ..Default::default() };
        checked(self.call(&request).await?.responses[0].error_code)
    }

    /// Changes a setting of a topic, or of all brokers.
    pub async fn set(&mut self, topic: Option<&str>, name: &str, value: &str) -> Outcome<()> {
        use incremental_alter_configs::{AlterConfigsResource, AlterableConfig};
        let (name, value) = (name.into(), Some(value.into()));
        let resources = vec![AlterConfigsResource {
            resource_type: if topic.is_some() { 2 } else { 4 },
            resource_name: topic.unwrap_or_default().into(),
            configs: vec![AlterableConfig { name, config_operation: 0, value }],
        }];
        let request = IncrementalAlterConfigsRequest { resources, validate_only: false };
        checked(self.call(&request).await?.responses[0].error_code)
    }

    /// The leader of each partition; -1 for none.
    pub async fn leaders(&mut self, topic: &str) -> Outcome<Vec<i32>> {
        let topic =
            metadata::MetadataRequestTopic { name: Some(topic.into()), ..Default::default() };
        let request = MetadataRequest {
            topics: Some(vec![topic]),
            allow_auto_topic_creation: false,
            ..Default::default()
        };
        let topic = self.call(&request).await?.topics.remove(0);
        checked(topic.error_code)?;
        Ok(topic.partitions.iter().map(|partition| partition.leader_id).collect())
    }

    /// Any request at all, to see that the connection is served.
    pub async fn ping(&mut self) -> Outcome<()> {
        checked(self.call(&ApiVersionsRequest::default()).await?.error_code)
    }
}

/// Records.
impl Client {
    /// Gives the batch's offset.
    pub async fn produce(&mut self, topic: &str, partition: i32, batch: Bytes) -> Outcome<i64> {
        self.send(&requests::produce(topic, [(partition, batch)])).await?;
        self.produced().await
    }

    /// Receives the reply to a produce of one batch.
    pub async fn produced(&mut self) -> Outcome<i64> {
        let reply = self.receive::<ProduceRequest>().await?;
        let answer = &reply.responses[0].partition_responses[0];
        assert_eq!(answer.error_code.is_error(), answer.base_offset == -1, "{answer:?}");
        checked(answer.error_code).map(|()| answer.base_offset)
    }

    pub async fn producer_id(&mut self) -> Outcome<i64> {
        let reply = self.call(&InitProducerIdRequest::default()).await?;
        checked(reply.error_code).map(|()| reply.producer_id)
    }

    /// Receives the reply to a fetch of one partition.
    pub async fn fetched(&mut self) -> Outcome<Bytes> {
        let data = self.receive::<FetchRequest>().await?.responses.remove(0).partitions.remove(0);
        let records = data.records.expect("records are never null").into_bytes();
        checked(data.error_code).map(|()| records)
    }

    /// All records from the partition's start.
    pub async fn read(&mut self, topic: &str, partition: i32) -> Outcome<Vec<Stored>> {
        let start = self.start_offset(topic, partition).await?;
        let (mut all, mut offset) = (Vec::new(), start);
        loop {
            self.send(&requests::fetch(topic, [(partition, offset)])).await?;
            let (records, Some(next)) = records::decode(&self.fetched().await?) else {
                return Ok(all);
            };
            all.extend(records.into_iter().filter(|record| record.offset >= start));
            offset = next;
        }
    }

    /// The values of all records of a partition, tombstones left out.
    pub async fn values(&mut self, topic: &str, partition: i32) -> Outcome<Vec<String>> {
        Ok(self.read(topic, partition).await?.into_iter().filter_map(|r| r.value).collect())
    }

    pub async fn start_offset(&mut self, topic: &str, partition: i32) -> Outcome<i64> {
        self.offset_at(topic, partition, -2).await
    }

    pub async fn end_offset(&mut self, topic: &str, partition: i32) -> Outcome<i64> {
        self.offset_at(topic, partition, -1).await
    }

    pub async fn offset_at(&mut self, topic: &str, partition: i32, timestamp: i64) -> Outcome<i64> {
        use list_offsets::{ListOffsetsPartition, ListOffsetsTopic};
        let asked =
            ListOffsetsPartition { partition_index: partition, timestamp, ..Default::default() };
        let topics = vec![ListOffsetsTopic { name: topic.into(), partitions: vec![asked] }];
        let request =
            ListOffsetsRequest { replica_id: -1, topics, timeout_ms: 60_000, isolation_level: 0 };
        let answer = self.call(&request).await?.topics.remove(0).partitions.remove(0);
        checked(answer.error_code).map(|()| answer.offset)
    }
}

/// Groups.
impl Client {
    /// The first such request makes the offsets topic.
    pub async fn find_coordinator(&mut self, group: &str) -> Outcome<()> {
        let request = FindCoordinatorRequest { key: group.into(), ..Default::default() };
        checked(self.call(&request).await?.error_code)
    }

    /// Becomes the only member of a group.
    pub async fn join_alone(&mut self, group: &str) -> Outcome<Member> {
        self.find_coordinator(group).await?;
        let joined = self.call(&requests::join(group, "", 600_000)).await?;
        checked(joined.error_code)?;
        let member =
            Member { group: group.into(), id: joined.member_id, generation: joined.generation_id };
        self.sync(&member, vec![(member.id.clone(), Bytes::from("all"))]).await?;
        Ok(member)
    }

    /// Gives the member's assignment.
    pub async fn sync(&mut self, member: &Member, shares: Vec<(String, Bytes)>) -> Outcome<Bytes> {
        let share = |(member_id, assignment)| sync_group::SyncGroupRequestAssignment {
            member_id,
            assignment,
        };
        let request = SyncGroupRequest {
            group_id: member.group.clone(),
            generation_id: member.generation,
            member_id: member.id.clone(),
            assignments: shares.into_iter().map(share).collect(),
            ..Default::default()
        };
        let reply = self.call(&request).await?;
        checked(reply.error_code).map(|()| reply.assignment)
    }

    pub async fn heartbeat(&mut self, member: &Member) -> Outcome<()> {
        let request = HeartbeatRequest {
            group_id: member.group.clone(),
            generation_id: member.generation,
            member_id: member.id.clone(),
            group_instance_id: None,
        };
        checked(self.call(&request).await?.error_code)
    }

    pub async fn commit(
        &mut self,
        member: &Member,
        topic: &str,
        partition_index: i32,
        committed_offset: i64,
    ) -> Outcome<()> {
        use offset_commit::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
        let partitions = vec![OffsetCommitRequestPartition {
            partition_index,
            committed_offset,
            ..Default::default()
        }];
        let topic =
            OffsetCommitRequestTopic { name: topic.into(), partitions, ..Default::default() };
        let request = OffsetCommitRequest {
            group_id: member.group.clone(),
            generation_id_or_member_epoch: member.generation,
            member_id: member.id.clone(),
            topics: vec![topic],
            ..Default::default()
        };
        checked(self.call(&request).await?.topics[0].partitions[0].error_code)
    }

    /// The committed offset; -1 for none.
    pub async fn committed(&mut self, group: &str, topic: &str, partition: i32) -> Outcome<i64> {
        self.fetch_offset(group, topic, partition, false).await
    }

    /// The same, but refused while a transaction has one pending.
    pub async fn stable_offset(
        &mut self,
        group: &str,
        topic: &str,
        partition: i32,
    ) -> Outcome<i64> {
        self.fetch_offset(group, topic, partition, true).await
    }

    async fn fetch_offset(
        &mut self,
        group: &str,
        topic: &str,
        partition: i32,
        require_stable: bool,
    ) -> Outcome<i64> {
        let topic = offset_fetch::OffsetFetchRequestTopic {
            name: topic.into(),
            partition_indexes: vec![partition],
        };
        let (group_id, topics) = (group.into(), Some(vec![topic]));
        let reply = self
            .call(&OffsetFetchRequest { group_id, topics, require_stable, ..Default::default() })
            .await?;
        checked(reply.error_code)?;
        let answer = &reply.topics[0].partitions[0];
        checked(answer.error_code).map(|()| answer.committed_offset)
    }
}
