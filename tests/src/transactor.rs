//! The requests of a transactional producer, one at a time and in either transaction version.

use std::cell::RefCell;
use std::collections::BTreeMap;

use klamm_protocol::messages::*;
use klamm_protocol::record::{BatchBuilder, BatchHeader, Compression, Verdict};
use klamm_protocol::{ApiKey, ErrorCode, ProducerId};

use crate::records::TIME;
use crate::{Client, Outcome, checked, requests};

/// A producer that has a transactional id. Each call may be repeated until it succeeds.
#[derive(Clone, Debug)]
pub struct Transactor {
    id: String,
    /// Whether it speaks transaction version 2.
    pub bumps_epoch: bool,
    pub producer_id: i64,
    pub epoch: i16,
    sequences: RefCell<BTreeMap<(String, i32), i32>>,
}

impl Transactor {
    /// Takes the id over from whoever has it.
    pub async fn init(
        coordinator: &mut Client,
        id: &str,
        timeout_ms: i32,
        bumps_epoch: bool,
    ) -> Outcome<Transactor> {
        let request = InitProducerIdRequest {
            transactional_id: Some(id.into()),
            transaction_timeout_ms: timeout_ms,
            ..Default::default()
        };
        let reply = coordinator.call(&request).await?;
        checked(reply.error_code)?;
        let (producer_id, epoch, sequences) =
            (reply.producer_id, reply.producer_epoch, RefCell::default());
        Ok(Transactor { id: id.into(), bumps_epoch, producer_id, epoch, sequences })
    }

    /// Only transaction version 1 needs this.
    pub async fn add(&self, coordinator: &mut Client, partitions: &[(&str, i32)]) -> Outcome<()> {
        let mut by_topic = BTreeMap::<String, Vec<i32>>::new();
        for (topic, index) in partitions {
            by_topic.entry((*topic).into()).or_default().push(*index);
        }
        let topic = |(name, partitions)| add_partitions_to_txn::AddPartitionsToTxnTopic {
            name,
            partitions,
        };
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: self.producer_id,
            v3_and_below_producer_epoch: self.epoch,
            v3_and_below_topics: by_topic.into_iter().map(topic).collect(),
            ..Default::default()
        };
        let reply = coordinator.speaking(ApiKey::AddPartitionsToTxn, 3).call(&request).await?;
        let results =
            reply.results_by_topic_v3_and_below.iter().flat_map(|it| &it.results_by_partition);
        let mut codes = results.map(|result| result.partition_error_code);
        codes.find(|code| *code != ErrorCode::OPERATION_NOT_ATTEMPTED).map_or(Ok(()), checked)
    }

    /// Only transaction version 1 needs this.
    pub async fn add_group(&self, coordinator: &mut Client, group: &str) -> Outcome<()> {
        let request = AddOffsetsToTxnRequest {
            transactional_id: self.id.clone(),
            producer_id: self.producer_id,
            producer_epoch: self.epoch,
            group_id: group.into(),
        };
        checked(coordinator.call(&request).await?.error_code)
    }

    /// Writes one record, and gives its offset.
    pub async fn write(
        &self,
        leader: &mut Client,
        (topic, index): (&str, i32),
        (key, value): (&str, &str),
    ) -> Outcome<i64> {
        let partition = (topic.to_owned(), index);
        let sequence = self.sequences.borrow().get(&partition).copied().unwrap_or(0);
        let plain = BatchHeader::new(TIME);
        let mut batch = BatchBuilder::new(BatchHeader {
            attributes: plain.attributes.with_transactional(true),
            producer_id: Some(ProducerId(self.producer_id)),
            producer_epoch: self.epoch,
            base_sequence: sequence,
            ..plain
        });
        batch.append(TIME, Some(key.as_bytes()), Some(value.as_bytes()));
        let request = requests::produce(topic, [(index, batch.finish(Compression::None, None))]);
        let request = ProduceRequest { transactional_id: Some(self.id.clone()), ..request };
        leader.speaking(ApiKey::Produce, self.version(11, 12)).send(&request).await?;
        let offset = leader.produced().await?;
        self.sequences.borrow_mut().insert(partition, sequence + 1);
        Ok(offset)
    }

    pub async fn commit_offset(
        &self,
        group_coordinator: &mut Client,
        group: &str,
        (topic, partition_index): (&str, i32),
        committed_offset: i64,
    ) -> Outcome<()> {
        use txn_offset_commit::{TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic};
        let partitions = vec![TxnOffsetCommitRequestPartition {
            partition_index,
            committed_offset,
            ..Default::default()
        }];
        let topic =
            TxnOffsetCommitRequestTopic { name: topic.into(), partitions, ..Default::default() };
        let request = TxnOffsetCommitRequest {
            transactional_id: self.id.clone(),
            group_id: group.into(),
            producer_id: self.producer_id,
            producer_epoch: self.epoch,
            topics: vec![topic],
            ..Default::default()
        };
        let client = group_coordinator.speaking(ApiKey::TxnOffsetCommit, self.version(4, 5));
        checked(client.call(&request).await?.topics[0].partitions[0].error_code)
    }

    pub async fn end(&mut self, coordinator: &mut Client, verdict: Verdict) -> Outcome<()> {
        let request = EndTxnRequest {
            transactional_id: self.id.clone(),
            producer_id: self.producer_id,
            producer_epoch: self.epoch,
            committed: verdict == Verdict::Commit,
        };
        let reply = coordinator.speaking(ApiKey::EndTxn, self.version(4, 5)).call(&request).await?;
        checked(reply.error_code)?;
        if self.bumps_epoch {
            (self.producer_id, self.epoch) = (reply.producer_id, reply.producer_epoch);
            self.sequences.take();
        }
        Ok(())
    }

    fn version(&self, first: i16, second: i16) -> i16 {
        if self.bumps_epoch { second } else { first }
    }
}
