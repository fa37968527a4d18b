//! Requests for the transaction coordinators.

use std::time::Duration;

use klamm_cluster::group::partition_for;
use klamm_cluster::metadata::CONSUMER_OFFSETS_TOPIC;
use klamm_cluster::transaction::{
    Answer, Ask, Filter, Generation, LAST_EPOCH, Partitions, Producer, Response,
};
use klamm_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopic,
    AddPartitionsToTxnTopicResult,
};
use klamm_protocol::messages::describe_transactions::TransactionState;
use klamm_protocol::messages::*;
use klamm_protocol::record::Verdict;
use klamm_protocol::{ErrorCode, ProducerId};

use super::{Call, topics};
use crate::node::Node;

/// The first versions that know PRODUCER_FENCED.
const INIT_KNOWS_FENCED: i16 = 4;
const OTHERS_KNOW_FENCED: i16 = 2;
/// AddPartitionsToTxn in the form that Kafka's brokers send each other.
const FIRST_WITH_MANY_TRANSACTIONS: i16 = 4;
const FIRST_END_THAT_BUMPS: i16 = 5;
/// What the partitions in one reply to DescribeTransactions may take. Further ids get MESSAGE_TOO_LARGE.
const MAX_DESCRIBED_BYTES: usize = 64 << 20;

/// Gives a transactional id to the producer that asks.
pub(super) async fn init(
    call: &Call,
    id: String,
    request: &InitProducerIdRequest,
) -> Result<Producer, ErrorCode> {
    let ask = Ask::Init {
        timeout: Duration::from_millis(request.transaction_timeout_ms.max(0) as u64),
        current: (request.producer_id != -1)
            .then(|| producer(request.producer_id, request.producer_epoch)),
        spare: call.node.producer_ids.next(&call.node).await.ok(),
    };
    let answer = call.node.transactions.ask(id, ask).await;
    successor(answer).map_err(|code| for_version(code, call.version() >= INIT_KNOWS_FENCED))
}

pub(super) async fn add_partitions(
    call: Call,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let mut response = AddPartitionsToTxnResponse::default();
    if call.version() < FIRST_WITH_MANY_TRANSACTIONS {
        let producer =
            producer(request.v3_and_below_producer_id, request.v3_and_below_producer_epoch);
        let (id, topics) = (request.v3_and_below_transactional_id, request.v3_and_below_topics);
        response.results_by_topic_v3_and_below = add(&call, id, producer, topics, false).await;
    }
    for transaction in request.transactions {
        let producer = producer(transaction.producer_id, transaction.producer_epoch);
        let (transactional_id, topics) = (transaction.transactional_id, transaction.topics);
        let added = add(&call, transactional_id.clone(), producer, topics, transaction.verify_only);
        let result = AddPartitionsToTxnResult { transactional_id, topic_results: added.await };
        response.results_by_transaction.push(result);
    }
    response
}

/// Adds all the partitions or none.
async fn add(
    call: &Call,
    id: String,
    producer: Producer,
    topics: Vec<AddPartitionsToTxnTopic>,
    only_verifies: bool,
) -> Vec<AddPartitionsToTxnTopicResult> {
    let (view, mut partitions) = (call.node.view(), Partitions::new());
    for topic in topics.into_iter().filter(|topic| !topic.partitions.is_empty()) {
        partitions.entry(topic.name).or_default().extend(topic.partitions);
    }
    let answer = if !view.has_partitions(&partitions) {
        Err(ErrorCode::OPERATION_NOT_ATTEMPTED)
    } else {
        let (partitions, generation) = (partitions.clone(), Generation::First);
        let ask = match only_verifies {
            true => Ask::Verify { producer, partitions },
            false => Ask::Add { producer, partitions, generation },
        };
        call.node.transactions.ask(id, ask).await
    };
    let code = |topic: &str, index: i32| match &answer {
        _ if !view.has_partition(topic, index) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Ok(Answer::Missing(missing))
            if missing.get(topic).is_some_and(|it| it.contains(&index)) =>
        {
            ErrorCode::TRANSACTION_ABORTABLE
        }
        Ok(_) => ErrorCode::NONE,
        Err(code) => for_version(*code, call.version() >= OTHERS_KNOW_FENCED),
    };
    let results = partitions.into_iter().map(|(name, indexes)| {
        let results =
            indexes.into_iter().map(|partition_index| AddPartitionsToTxnPartitionResult {
                partition_index,
                partition_error_code: code(&name, partition_index),
            });
        AddPartitionsToTxnTopicResult { results_by_partition: results.collect(), name }
    });
    results.collect()
}

pub(super) async fn add_offsets(
    call: Call,
    request: AddOffsetsToTxnRequest,
) -> AddOffsetsToTxnResponse {
    let producer = producer(request.producer_id, request.producer_epoch);
    let added = async {
        let partitions = offsets_partition(&call.node, &request.group_id).await?;
        let ask = Ask::Add { producer, partitions, generation: Generation::First };
        call.node.transactions.ask(request.transactional_id, ask).await
    };
    let code = added.await.err().unwrap_or(ErrorCode::NONE);
    let error_code = for_version(code, call.version() >= OTHERS_KNOW_FENCED);
    AddOffsetsToTxnResponse { error_code, ..Default::default() }
}

/// The partition that holds a group's offsets.
pub(super) async fn offsets_partition(node: &Node, group: &str) -> Result<Partitions, ErrorCode> {
    let view = topics::with_internal(node, CONSUMER_OFFSETS_TOPIC).await;
    let topic = view.image.topic(CONSUMER_OFFSETS_TOPIC);
    let topic = topic.ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)?;
    let index = partition_for(group, topic.partitions.len());
    Ok(Partitions::from([(topic.name.clone(), [index.0].into())]))
}

pub(super) async fn end(call: Call, request: EndTxnRequest) -> EndTxnResponse {
    let bumps = call.version() >= FIRST_END_THAT_BUMPS;
    let ask = Ask::End {
        producer: producer(request.producer_id, request.producer_epoch),
        verdict: if request.committed { Verdict::Commit } else { Verdict::Abort },
        generation: if bumps { Generation::Second } else { Generation::First },
        spare: match bumps && request.producer_epoch == LAST_EPOCH {
            true => call.node.producer_ids.next(&call.node).await.ok(),
            false => None,
        },
    };
    match successor(call.node.transactions.ask(request.transactional_id, ask).await) {
        Ok(Producer { id, epoch }) => {
            EndTxnResponse { producer_id: id.0, producer_epoch: epoch, ..Default::default() }
        }
        Err(code) => {
            let error_code = for_version(code, call.version() >= OTHERS_KNOW_FENCED);
            EndTxnResponse { error_code, ..Default::default() }
        }
    }
}

pub(super) async fn describe(
    call: Call,
    request: DescribeTransactionsRequest,
) -> DescribeTransactionsResponse {
    let (mut transaction_states, mut bytes) = (Vec::new(), 0);
    for transactional_id in request.transactional_ids {
        let answer = match bytes {
            MAX_DESCRIBED_BYTES.. => Err(ErrorCode::MESSAGE_TOO_LARGE),
            _ => call.node.transactions.ask(transactional_id.clone(), Ask::Describe).await,
        };
        let state = match answer {
            Ok(Answer::Described(state)) => state,
            Ok(other) => unreachable!("{other:?} answers another request"),
            Err(error_code) => {
                TransactionState { error_code, transactional_id, ..Default::default() }
            }
        };
        bytes +=
            state.topics.iter().map(|it| it.topic.len() + 4 * it.partitions.len()).sum::<usize>();
        transaction_states.push(state);
    }
    DescribeTransactionsResponse { transaction_states, ..Default::default() }
}

pub(super) async fn list(call: Call, request: ListTransactionsRequest) -> ListTransactionsResponse {
    let listed = async {
        let filter = Filter::new(request)?;
        let unknown_state_filters = filter.unknown_states();
        let transaction_states = call.node.transactions.list(filter).await?;
        Ok(ListTransactionsResponse {
            unknown_state_filters,
            transaction_states,
            ..Default::default()
        })
    };
    listed
        .await
        .unwrap_or_else(|error_code| ListTransactionsResponse { error_code, ..Default::default() })
}

pub(super) fn producer(id: i64, epoch: i16) -> Producer {
    Producer { id: ProducerId(id), epoch }
}

fn successor(response: Response) -> Result<Producer, ErrorCode> {
    match response? {
        Answer::Producer(producer) => Ok(producer),
        other => unreachable!("{other:?} answers another request"),
    }
}

fn for_version(code: ErrorCode, knows_fenced: bool) -> ErrorCode {
    match code {
        ErrorCode::PRODUCER_FENCED if !knows_fenced => ErrorCode::INVALID_PRODUCER_EPOCH,
        code => code,
    }
}
