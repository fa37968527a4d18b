//! The producer's requests, and what their responses mean.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::Either;
use klamm_protocol::messages::produce::{
    PartitionProduceData, PartitionProduceResponse, TopicProduceData,
};
use klamm_protocol::messages::{InitProducerIdRequest, ProduceRequest, ProduceResponse};
use klamm_protocol::wire::Records;
use klamm_protocol::{ErrorCode, Offset, Timestamp, Uuid};

use super::delivery::Stored;
use super::sender::{Answer, Identity, Outgoing, Request};
use super::transaction::Generation;
use crate::cluster::Metadata;
use crate::config::{Acks, ProducerConfig};
use crate::net::{Connection, Links, SendFailure};
use crate::{Error, ErrorKind};

const FIRST_WITH_TOPIC_IDS: i16 = 13;
/// From the next on, the leader takes a transaction to be of the second generation.
const LAST_OF_FIRST_GENERATION: i16 = 11;

/// How a request ended.
#[derive(Debug)]
pub(super) struct Reply {
    pub(super) request: Request,
    /// One for each batch.
    pub(super) answers: Vec<Answer>,
    pub(super) throttle_ms: i32,
}

/// Queues the request at once, so that the order of calls is the order on the wire.
pub(super) fn produce(
    connection: &Connection,
    config: &ProducerConfig,
    mut request: Request,
) -> impl Future<Output = Reply> + Send + use<> {
    let has_ids = request.batches.iter().all(|batch| batch.topic_id.is_some());
    let newest = match request.generation {
        Some(Generation::First) => LAST_OF_FIRST_GENERATION,
        _ if has_ids => i16::MAX,
        _ => FIRST_WITH_TOPIC_IDS - 1,
    };
    let sent = connection.version_up_to::<ProduceRequest>(newest).map(|version| {
        let wire = encode(&request.batches, config, version);
        let bytes = request.batches.iter_mut().map(|b| std::mem::take(&mut b.bytes)).collect();
        let timeout = config.client.request_timeout;
        match config.acks {
            Acks::None => Either::Left(connection.send_unanswered(&wire, version, bytes, timeout)),
            _ => Either::Right((connection.send_with(&wire, version, bytes, timeout), version)),
        }
    });
    let connection = connection.clone();
    async move {
        let count = request.batches.len();
        let mut throttle_ms = 0;
        let answers = match sent {
            Err(error) => Err(SendFailure { error, was_sent: false }),
            Ok(Either::Left(written)) => {
                written.await.map(|()| vec![Answer::Stored(Stored::default()); count])
            }
            Ok(Either::Right((response, version))) => response.await.map(|response| {
                throttle_ms = response.throttle_time_ms;
                connection.throttle(throttle_ms);
                read(&request.batches, &response, version)
            }),
        };
        let answers = answers.unwrap_or_else(|SendFailure { error, was_sent }| {
            vec![if was_sent { Answer::Unknown(error) } else { Answer::Unsent(error) }; count]
        });
        Reply { request, answers, throttle_ms }
    }
}

/// The name or the id, whichever this version goes by.
fn topic_of(batch: &Outgoing, version: i16) -> (&str, Uuid) {
    match batch.topic_id {
        Some(id) if version >= FIRST_WITH_TOPIC_IDS => ("", id),
        _ => (batch.partition.topic(), Uuid::ZERO),
    }
}

fn encode(batches: &[Outgoing], config: &ProducerConfig, version: i16) -> ProduceRequest {
    let partition = |batch: &Outgoing| PartitionProduceData {
        index: batch.partition.partition,
        records: Some(Records::Elsewhere(batch.bytes.len())),
    };
    let topics = batches.chunk_by(|a, b| a.partition.topic == b.partition.topic).map(|batches| {
        let (name, topic_id) = topic_of(&batches[0], version);
        let partition_data = batches.iter().map(partition).collect();
        TopicProduceData { name: name.to_owned(), topic_id, partition_data }
    });
    ProduceRequest {
        transactional_id: config.transaction.as_ref().map(|transaction| transaction.id.clone()),
        acks: config.acks.to_wire(),
        timeout_ms: i32::try_from(config.client.request_timeout.as_millis()).unwrap_or(i32::MAX),
        topic_data: topics.collect(),
    }
}

fn read(batches: &[Outgoing], response: &ProduceResponse, version: i16) -> Vec<Answer> {
    let mut found = BTreeMap::new();
    for topic in &response.responses {
        for partition in &topic.partition_responses {
            found.insert((partition.index, (topic.name.as_str(), topic.topic_id)), partition);
        }
    }
    let answer = |batch: &Outgoing| {
        found.get(&(batch.partition.partition, topic_of(batch, version))).map_or_else(
            || Answer::Unknown(Error::new(ErrorKind::Protocol, "the response left it out")),
            |response| meaning(response),
        )
    };
    batches.iter().map(answer).collect()
}

fn meaning(response: &PartitionProduceResponse) -> Answer {
    use ErrorCode as Code;
    let error = || {
        let mut faults = response.record_errors.iter();
        let fault = faults.find_map(|fault| fault.batch_index_error_message.as_deref());
        let said = fault.or(response.error_message.as_deref());
        Error::refused("writing its batch", response.error_code, said)
    };
    match response.error_code {
        Code::NONE => Answer::Stored(Stored {
            base_offset: Offset::from_wire(response.base_offset),
            append_time: Timestamp::from_wire(response.log_append_time_ms),
        }),
        Code::DUPLICATE_SEQUENCE_NUMBER => Answer::Stored(Stored::default()),
        // Only these come before the append for certain. NOT_LEADER_OR_FOLLOWER, for one, is also
        // what a leader says when it is deposed while it waits for its followers.
        Code::CLUSTER_AUTHORIZATION_FAILED
        | Code::CONCURRENT_TRANSACTIONS
        | Code::CORRUPT_MESSAGE
        | Code::INVALID_PRODUCER_EPOCH
        | Code::INVALID_PRODUCER_ID_MAPPING
        | Code::INVALID_RECORD
        | Code::INVALID_REQUIRED_ACKS
        | Code::INVALID_TIMESTAMP
        | Code::INVALID_TOPIC_EXCEPTION
        | Code::INVALID_TXN_STATE
        | Code::MESSAGE_TOO_LARGE
        | Code::NOT_ENOUGH_REPLICAS
        | Code::OUT_OF_ORDER_SEQUENCE_NUMBER
        | Code::POLICY_VIOLATION
        | Code::RECORD_LIST_TOO_LARGE
        | Code::TOPIC_AUTHORIZATION_FAILED
        | Code::TRANSACTIONAL_ID_AUTHORIZATION_FAILED
        | Code::TRANSACTION_ABORTABLE
        | Code::UNKNOWN_PRODUCER_ID
        | Code::UNKNOWN_TOPIC_ID
        | Code::UNKNOWN_TOPIC_OR_PARTITION
        | Code::UNSUPPORTED_COMPRESSION_TYPE
        | Code::UNSUPPORTED_FOR_MESSAGE_FORMAT => Answer::Refused(error()),
        _ => Answer::Unknown(error()),
    }
}

/// Asks any broker for a new producer id. One attempt.
pub(super) async fn new_identity(
    links: Arc<Links>,
    metadata: Arc<Metadata>,
) -> Result<Identity, Error> {
    const WHAT: &str = "asking for a producer id, which enable.idempotence needs,";
    let connection = links.connect_any(metadata.current().addresses()).await?;
    let request = InitProducerIdRequest {
        transactional_id: None,
        transaction_timeout_ms: i32::MAX,
        ..Default::default()
    };
    let (response, _) = links.call_on(&connection, |_| Ok(request)).await?;
    connection.throttle(response.throttle_time_ms);
    let (id, epoch) = (response.producer_id, response.producer_epoch);
    if response.error_code.is_error() {
        Err(Error::refused(WHAT, response.error_code, None))
    } else if id < 0 || epoch < 0 {
        Err(Error::new(ErrorKind::Protocol, format!("{WHAT} gave id {id} and epoch {epoch}")))
    } else {
        Ok(Identity { id, epoch })
    }
}
