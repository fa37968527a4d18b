//! The second try at batches that would open a transaction in their partitions.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_cluster::replica::Acks;
use klamm_cluster::transaction::{Generation, Partitions, Producer};
use klamm_protocol::messages::ProduceResponse;
use klamm_protocol::messages::produce::PartitionProduceResponse;
use klamm_protocol::record::ValidBatch;
use klamm_protocol::{ErrorCode, Refusal};

use super::Call;
use super::answers::{Stage, Unacknowledged, accepted, explained};
use crate::monitor::TopicTraffic;
use crate::partition::{Attempt, Clearance, Partition};
use crate::transactions::{Claim, enlist};

const FIRST_THAT_KNOWS_ABORTABLE: i16 = 11;
const FIRST_THAT_ADDS: i16 = 12;

/// A batch that waits for its coordinator's word.
pub(super) struct Unverified {
    pub(super) partition: Arc<Partition>,
    pub(super) batch: ValidBatch,
    pub(super) acks: Acks,
    pub(super) clearance: Clearance,
    pub(super) traffic: Option<Arc<TopicTraffic>>,
}

impl Unverified {
    fn producer(&self) -> Producer {
        let header = self.batch.header();
        let id = header.producer_id.expect("a batch without one is refused first");
        Producer { id, epoch: header.producer_epoch }
    }
}

/// Whether a produce request is of transaction version 2.
pub(super) fn bumps_epoch(call: &Call) -> bool {
    call.version() >= FIRST_THAT_ADDS
}

/// Asks the coordinator about all the batches at once, and appends those that it vouches for. Each
/// batch comes with the place of its answer in `response`.
pub(super) async fn verify(
    call: &Call,
    id: &str,
    batches: &[((usize, usize), Box<Unverified>)],
    response: &mut ProduceResponse,
    waiting: &mut Vec<Unacknowledged>,
) {
    let Some(producer) = batches.first().map(|(_, first)| first.producer()) else { return };
    let mut partitions: Partitions = BTreeMap::new();
    for partition in batches.iter().map(|(_, batch)| &batch.partition) {
        partitions.entry(partition.topic.to_string()).or_default().insert(partition.index.0);
    }
    let generation = if bumps_epoch(call) { Generation::Second } else { Generation::First };
    let missing = match batches.iter().all(|(_, batch)| batch.producer() == producer) {
        true => enlist(&call.node, Claim { id, producer, generation }, partitions).await,
        false => Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING),
    };

    for (at, unverified) in batches {
        let Unverified { partition, batch, acks, clearance, traffic } = &**unverified;
        let is_in = |missing: &Partitions| {
            missing.get(&*partition.topic).is_none_or(|it| !it.contains(&partition.index.0))
        };
        let result = match &missing {
            Ok(missing) if is_in(missing) => {
                let (batch, cleared) = (batch.clone(), Some(*clearance));
                let attempt =
                    partition.append_transactional(batch, *acks, bumps_epoch(call), cleared);
                attempt.await.map(|attempt| match attempt {
                    Attempt::Written(written) => written,
                    Attempt::Unverified(_) => unreachable!("a clearance is taken or refused"),
                })
            }
            Ok(_) => Err(explain(call, ErrorCode::TRANSACTION_ABORTABLE)),
            Err(code) => Err(explain(call, *code)),
        };
        let answer = match result {
            Ok(written) => {
                let header = batch.header();
                traffic.iter().for_each(|it| it.produced(header.record_count, header.size_bytes));
                accepted(*at, partition, written, waiting)
            }
            Err(refusal) => *explained(call, Stage::Transaction(partition), refusal),
        };
        response.responses[at.0].partition_responses[at.1] =
            PartitionProduceResponse { index: partition.index.0, ..answer };
    }
}

/// The coordinator's answer, in a code that this version of a producer acts on rightly.
fn explain(call: &Call, code: ErrorCode) -> Refusal {
    const ENDING: &str = "The producer's previous transaction is still being ended.";
    const OUTSIDE: &str = "The partition was not added to the transaction.";
    match code {
        ErrorCode::TRANSACTION_ABORTABLE if call.version() < FIRST_THAT_KNOWS_ABORTABLE => {
            ErrorCode::INVALID_TXN_STATE.because(OUTSIDE)
        }
        ErrorCode::TRANSACTION_ABORTABLE => code.because(OUTSIDE),
        ErrorCode::CONCURRENT_TRANSACTIONS if bumps_epoch(call) => code.because(ENDING),
        // Every producer retries after this code, and none takes it for a change of leader.
        ErrorCode::CONCURRENT_TRANSACTIONS => ErrorCode::NOT_ENOUGH_REPLICAS.because(ENDING),
        ErrorCode::COORDINATOR_NOT_AVAILABLE => ErrorCode::NOT_ENOUGH_REPLICAS
            .because("The transaction's coordinator is not available."),
        ErrorCode::INVALID_PRODUCER_EPOCH => {
            code.because("The transaction has timed out, or a newer producer has taken its id.")
        }
        code => code.because("The transaction's coordinator does not accept this producer."),
    }
}
