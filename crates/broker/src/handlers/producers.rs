//! DescribeProducers: what a replica knows of the producers that have written to it.

use klamm_cluster::metadata::validate_topic_name;
use klamm_log::ActiveProducer;
use klamm_protocol::messages::describe_producers::{
    PartitionResponse, ProducerState, TopicResponse,
};
use klamm_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};
use klamm_protocol::{ErrorCode, Offset};

use super::Call;

/// A reply takes no further partition once it lists this many producers.
const MAX_LISTED: usize = 1_000_000;

pub(super) async fn describe(
    call: Call,
    request: DescribeProducersRequest,
) -> DescribeProducersResponse {
    let view = call.node.view();
    let (mut response, mut listed) = (DescribeProducersResponse::default(), 0);
    for asked in request.topics {
        let is_valid = validate_topic_name(&asked.name).map_err(|refusal| refusal.code);
        let topic = is_valid.and_then(|()| view.topic(&asked.name));
        let mut partitions = Vec::with_capacity(asked.partition_indexes.len());
        for partition_index in asked.partition_indexes {
            let mut answer = PartitionResponse { partition_index, ..Default::default() };
            let found = match topic.and_then(|topic| topic.partition(partition_index)) {
                Ok(_) if listed >= MAX_LISTED => {
                    let advice = "The reply is full: ask about fewer partitions at a time.";
                    answer.error_message = Some(advice.to_owned());
                    Err(ErrorCode::INVALID_REQUEST)
                }
                Ok(partition) => partition.producers().await,
                Err(code) => Err(code),
            };
            match found {
                Ok(producers) => answer.active_producers = producers.iter().map(to_wire).collect(),
                Err(code) => answer.error_code = code,
            }
            listed += answer.active_producers.len();
            partitions.push(answer);
        }
        response.topics.push(TopicResponse { name: asked.name, partitions });
    }
    response
}

fn to_wire(producer: &ActiveProducer) -> ProducerState {
    ProducerState {
        producer_id: producer.id.0,
        producer_epoch: producer.epoch.into(),
        last_sequence: producer.last_sequence.unwrap_or(-1),
        last_timestamp: producer.last_timestamp.0,
        coordinator_epoch: producer.coordinator_epoch.unwrap_or(-1),
        current_txn_start_offset: Offset::to_wire(producer.transaction_start),
    }
}
