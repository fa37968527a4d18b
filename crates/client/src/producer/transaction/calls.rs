//! A transaction's requests to its coordinator and to groups'. Each is one attempt, on the I/O thread.

use std::fmt;
use std::sync::Arc;

use klamm_protocol::messages::add_partitions_to_txn::AddPartitionsToTxnTopic;
use klamm_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use klamm_protocol::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, ApiVersionsRequest, EndTxnRequest,
    InitProducerIdRequest, TxnOffsetCommitRequest,
};
use klamm_protocol::{ApiKey, ErrorCode, Request};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::Generation;
use super::open::Offsets;
use crate::cluster::{Metadata, find_coordinator, find_transaction_coordinator};
use crate::config::TransactionConfig;
use crate::consumer::{GroupMetadata, Offset};
use crate::net::{Address, Connection, Links, SendFailure};
use crate::producer::sender::Identity;
use crate::remedy::{Remedy, pause_after, remedy_in_transaction};
use crate::{Error, ErrorKind, TopicPartition};

/// The next version of EndTxn and of TxnOffsetCommit tells the broker that the generation is the
/// second. The one after that of TxnOffsetCommit only names topics by id.
const LAST_OF_FIRST_GENERATION: i16 = 4;
/// Later ones are for brokers.
const LAST_ADD_FOR_CLIENTS: i16 = 3;
const FIRST_WITH_FEATURES: i16 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::producer) enum Ask {
    /// For a producer id, which fences all others of this name, or for the next epoch.
    Identify,
    AddPartitions(Vec<TopicPartition>),
    AddGroup(String),
    CommitOffsets(GroupMetadata, Offsets),
    Commit,
    Abort,
}

impl Ask {
    pub(super) fn key(&self) -> ApiKey {
        match self {
            Ask::Identify => ApiKey::InitProducerId,
            Ask::AddPartitions(_) => ApiKey::AddPartitionsToTxn,
            Ask::AddGroup(_) => ApiKey::AddOffsetsToTxn,
            Ask::CommitOffsets(..) => ApiKey::TxnOffsetCommit,
            Ask::Commit | Ask::Abort => ApiKey::EndTxn,
        }
    }
}

#[derive(Debug)]
pub(in crate::producer) struct Call {
    pub(in crate::producer) ask: Ask,
    pub(in crate::producer) identity: Option<Identity>,
    pub(in crate::producer) generation: Generation,
    /// How many calls before it have failed, and why the last did.
    pub(in crate::producer) after: Option<(u32, Error)>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::producer) enum Answer {
    Done,
    /// Done, and the producer goes on as this.
    Identified(Identity, Generation),
}

/// Where a producer's coordinators are, as far as it knows.
#[derive(Debug)]
pub(in crate::producer) struct Coordinators {
    links: Arc<Links>,
    metadata: Arc<Metadata>,
    config: TransactionConfig,
    own: Mutex<Option<Address>>,
    /// That of the last group, which is nearly always the only one.
    group: Mutex<Option<(String, Address)>>,
}

impl Coordinators {
    pub(in crate::producer) fn new(
        links: Arc<Links>,
        metadata: Arc<Metadata>,
        config: TransactionConfig,
    ) -> Coordinators {
        Coordinators { links, metadata, config, own: Mutex::default(), group: Mutex::default() }
    }

    pub(in crate::producer) async fn call(
        self: Arc<Self>,
        call: Call,
    ) -> (Ask, Result<Answer, SendFailure>) {
        if let Some((failures, error)) = &call.after {
            sleep(pause_after(error, *failures, self.links.retry_backoff(*failures))).await;
        }
        let result = self.attempt(&call).await;
        if let Err(SendFailure { error, .. }) = &result
            && remedy_in_transaction(call.ask.key(), error) == Remedy::FindCoordinator
        {
            (*self.own.lock(), *self.group.lock()) = (None, None);
        }
        (call.ask, result)
    }

    async fn attempt(&self, call: &Call) -> Result<Answer, SendFailure> {
        let connection = self.connect(&call.ask).await.map_err(unsent)?;
        let identity = call.identity.unwrap_or(Identity { id: -1, epoch: -1 });
        let newest = LAST_OF_FIRST_GENERATION + i16::from(call.generation == Generation::Second);
        let attempt = Attempt { of: self, connection, identity, newest, key: call.ask.key() };
        match &call.ask {
            Ask::Identify => attempt.identify().await,
            Ask::AddPartitions(partitions) => attempt.add_partitions(partitions).await,
            Ask::AddGroup(group) => attempt.add_group(group).await,
            Ask::CommitOffsets(group, offsets) => attempt.commit_offsets(group, offsets).await,
            Ask::Commit | Ask::Abort => attempt.end(call.ask == Ask::Commit, call.generation).await,
        }
    }

    async fn connect(&self, ask: &Ask) -> Result<Connection, Error> {
        let (links, metadata) = (&self.links, &self.metadata);
        let address = if let Ask::CommitOffsets(GroupMetadata { group_id, .. }, _) = ask {
            let known = self.group.lock().clone().filter(|(id, _)| id == group_id);
            let found = match known {
                Some(known) => known,
                None => (group_id.clone(), find_coordinator(links, metadata, group_id).await?),
            };
            self.group.lock().insert(found).1.clone()
        } else {
            let known = self.own.lock().clone();
            let found = match known {
                Some(known) => known,
                None => find_transaction_coordinator(links, metadata, &self.config.id).await?,
            };
            self.own.lock().insert(found).clone()
        };
        links.connect(&address).await
    }
}

struct Attempt<'a> {
    of: &'a Coordinators,
    connection: Connection,
    identity: Identity,
    /// Of the requests whose version tells the generation.
    newest: i16,
    key: ApiKey,
}

impl Attempt<'_> {
    async fn identify(&self) -> Result<Answer, SendFailure> {
        let request = ApiVersionsRequest {
            client_software_name: "klamm".into(),
            client_software_version: env!("CARGO_PKG_VERSION").into(),
            ..Default::default()
        };
        let features = self.send(request, FIRST_WITH_FEATURES).await?.finalized_features;
        let is_second = !self.of.config.is_first_generation
            && features.iter().any(|f| f.name == "transaction.version" && f.max_version_level >= 2);
        let request = InitProducerIdRequest {
            transactional_id: Some(self.id()),
            transaction_timeout_ms: self.of.config.timeout.as_millis() as i32,
            producer_id: self.identity.id,
            producer_epoch: self.identity.epoch,
            ..Default::default()
        };
        let response = self.send(request, i16::MAX).await?;
        self.connection.throttle(response.throttle_time_ms);
        self.check("asking for a producer id", response.error_code)?;
        let generation = if is_second { Generation::Second } else { Generation::First };
        identified(response.producer_id, response.producer_epoch, generation)
    }

    async fn add_partitions(&self, partitions: &[TopicPartition]) -> Result<Answer, SendFailure> {
        let topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|run| {
            let partitions = run.iter().map(TopicPartition::partition).collect();
            AddPartitionsToTxnTopic { name: run[0].topic().to_owned(), partitions }
        });
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id(),
            v3_and_below_producer_id: self.identity.id,
            v3_and_below_producer_epoch: self.identity.epoch,
            v3_and_below_topics: topics.collect(),
            ..Default::default()
        };
        let response = self.send(request, LAST_ADD_FOR_CLIENTS).await?;
        self.connection.throttle(response.throttle_time_ms);
        let codes = response.results_by_topic_v3_and_below.iter().flat_map(|topic| {
            let each = topic.results_by_partition.iter();
            each.map(|one| (&*topic.name, one.partition_index, one.partition_error_code))
        });
        self.check_each(format_args!("adding"), partitions.len(), codes.collect())
    }

    async fn add_group(&self, group: &str) -> Result<Answer, SendFailure> {
        let request = AddOffsetsToTxnRequest {
            transactional_id: self.id(),
            producer_id: self.identity.id,
            producer_epoch: self.identity.epoch,
            group_id: group.to_owned(),
        };
        let response = self.send(request, i16::MAX).await?;
        self.connection.throttle(response.throttle_time_ms);
        self.check(format_args!("adding group {group:?}"), response.error_code)
    }

    async fn commit_offsets(
        &self,
        group: &GroupMetadata,
        offsets: &Offsets,
    ) -> Result<Answer, SendFailure> {
        let all: Vec<_> = offsets.iter().collect();
        let wire = |&(name, offset): &(&TopicPartition, &Offset)| TxnOffsetCommitRequestPartition {
            partition_index: name.partition,
            committed_offset: offset.offset,
            committed_leader_epoch: offset.leader_epoch.unwrap_or(-1),
            committed_metadata: Some(offset.metadata.clone()),
        };
        let topics = all.chunk_by(|a, b| a.0.topic == b.0.topic).map(|run| {
            let (name, partitions) = (run[0].0.topic().to_owned(), run.iter().map(wire).collect());
            TxnOffsetCommitRequestTopic { name, partitions, ..Default::default() }
        });
        let request = TxnOffsetCommitRequest {
            transactional_id: self.id(),
            group_id: group.group_id.clone(),
            producer_id: self.identity.id,
            producer_epoch: self.identity.epoch,
            generation_id_or_member_epoch: group.generation().unwrap_or(-1),
            member_id: group.member_id().unwrap_or_default().to_owned(),
            group_instance_id: group.instance_id().map(str::to_owned),
            topics: topics.collect(),
        };
        let response = self.send(request, self.newest).await?;
        self.connection.throttle(response.throttle_time_ms);
        let codes = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|one| (&*topic.name, one.partition_index, one.error_code))
        });
        let id = group.group_id();
        self.check_each(
            format_args!("sending group {id:?}'s offset of"),
            all.len(),
            codes.collect(),
        )
    }

    async fn end(&self, committed: bool, generation: Generation) -> Result<Answer, SendFailure> {
        let request = EndTxnRequest {
            transactional_id: self.id(),
            producer_id: self.identity.id,
            producer_epoch: self.identity.epoch,
            committed,
        };
        let response = self.send(request, self.newest).await?;
        self.connection.throttle(response.throttle_time_ms);
        self.check(if committed { "committing" } else { "aborting" }, response.error_code)?;
        match generation {
            Generation::First => Ok(Answer::Done),
            Generation::Second => {
                identified(response.producer_id, response.producer_epoch, generation)
            }
        }
    }

    fn id(&self) -> String {
        self.of.config.id.clone()
    }

    async fn send<R: Request>(&self, request: R, newest: i16) -> Result<R::Response, SendFailure> {
        let version = self.connection.version_up_to::<R>(newest).map_err(unsent)?;
        self.connection.send(&request, version, self.of.links.config().request_timeout).await
    }

    fn check(&self, what: impl fmt::Display, code: ErrorCode) -> Result<Answer, SendFailure> {
        let hint = match code {
            ErrorCode::NONE => return Ok(Answer::Done),
            ErrorCode::PRODUCER_FENCED | ErrorCode::INVALID_PRODUCER_EPOCH => {
                Some("another producer has taken the id, or transaction.timeout.ms has run out")
            }
            ErrorCode::INVALID_TXN_STATE => Some("transaction.timeout.ms may have run out"),
            ErrorCode::INVALID_PRODUCER_ID_MAPPING => {
                Some("the id has expired, or another producer has taken it")
            }
            ErrorCode::INVALID_TRANSACTION_TIMEOUT => {
                Some("transaction.timeout.ms is over the broker's transaction.max.timeout.ms")
            }
            _ => None,
        };
        let what = format_args!("{what} as transactional.id {:?}", self.of.config.id);
        Err(SendFailure { error: Error::refused(what, code, hint), was_sent: true })
    }

    /// Tells of the refusal that weighs most, and passes over those that only follow from it.
    fn check_each(
        &self,
        doing: fmt::Arguments<'_>,
        asked: usize,
        codes: Vec<(&str, i32, ErrorCode)>,
    ) -> Result<Answer, SendFailure> {
        let refusals = codes.iter().filter(|(.., code)| code.is_error()).filter_map(|one| {
            self.check(format_args!("{doing} {}", TopicPartition::new(one.0, one.1)), one.2).err()
        });
        let weight = |SendFailure { error, .. }: &SendFailure| {
            let is_final =
                matches!(remedy_in_transaction(self.key, error), Remedy::Abort | Remedy::Fatal);
            (error.code() != Some(ErrorCode::OPERATION_NOT_ATTEMPTED), is_final)
        };
        match refusals.max_by_key(weight) {
            Some(refusal) => Err(refusal),
            None if codes.len() < asked => Err(nonsense("left a partition out".into())),
            None => Ok(Answer::Done),
        }
    }
}

fn identified(id: i64, epoch: i16, generation: Generation) -> Result<Answer, SendFailure> {
    match id >= 0 && epoch >= 0 {
        true => Ok(Answer::Identified(Identity { id, epoch }, generation)),
        false => Err(nonsense(format!("gave producer id {id} and epoch {epoch}"))),
    }
}

fn nonsense(what: String) -> SendFailure {
    let error = Error::new(ErrorKind::Protocol, format!("the coordinator's answer {what}"));
    SendFailure { error, was_sent: true }
}

fn unsent(error: Error) -> SendFailure {
    SendFailure { error, was_sent: false }
}
