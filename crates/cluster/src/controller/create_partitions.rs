//! CreatePartitions.

use klamm_protocol::messages::create_partitions::{
    CreatePartitionsTopic, CreatePartitionsTopicResult,
};
use klamm_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};
use klamm_protocol::{ErrorCode, Refusal};

use super::placement::Added;
use super::{
    Command, Context, Decision, code_and_message, named_twice, placement, repeated, unknown_topic,
};
use crate::metadata::Record;

/// Adds partitions to topics. Each succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct CreatePartitions(pub CreatePartitionsRequest);

impl Command for CreatePartitions {
    type Reply = CreatePartitionsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<CreatePartitionsResponse> {
        let request = self.0;
        let twice = repeated(request.topics.iter().map(|topic| topic.name.as_str()));
        let mut results: Vec<_> =
            twice.iter().map(|name| result(name, Err(named_twice()))).collect();
        let (mut records, mut added) = (Vec::new(), Added::default());
        for topic in request.topics.iter().filter(|topic| !twice.contains(&*topic.name)) {
            results.push(result(&topic.name, grow(context, topic, &mut added, &mut records)));
        }
        let reply = CreatePartitionsResponse { results, ..Default::default() };
        Decision::unless(request.validate_only, records, reply)
    }
}

fn result(name: &str, outcome: Result<(), Refusal>) -> CreatePartitionsTopicResult {
    let (error_code, error_message) = code_and_message(outcome);
    // As in Kafka, this code stands alone, and the client supplies its own words.
    let error_message =
        error_message.filter(|_| error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    CreatePartitionsTopicResult { name: name.to_owned(), error_code, error_message }
}

fn grow(
    context: &mut Context<'_>,
    asked: &CreatePartitionsTopic,
    added: &mut Added,
    records: &mut Vec<Record>,
) -> Result<(), Refusal> {
    let image = context.image;
    let topic = image.topic(&asked.name).ok_or_else(unknown_topic)?;
    let existing = topic.partitions.len();
    let count = usize::try_from(asked.count).unwrap_or(0).saturating_sub(existing);
    if count == 0 {
        let message = format!("The topic has {existing} partitions, and can only be given more.");
        return Err(ErrorCode::INVALID_PARTITIONS.because(message));
    }
    if let Some(given) = asked.assignments.as_ref().map(Vec::len).filter(|&given| given != count) {
        let message = format!("The request adds {count} partitions, and assigns {given}.");
        return Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(message));
    }
    added.check(image, count)?;
    let factor = topic.partitions.first().map_or(1, |it| it.replicas.len() - it.removing.len());
    let partitions = match &asked.assignments {
        Some(all) => added.assign(image, all.iter().map(|it| &*it.broker_ids), factor),
        None => added.spread(context, count, factor),
    };
    let policy = context.settings.election_policy(image, &topic.configs);
    records.extend(placement::partition_records(topic.id, policy, existing, partitions?));
    Ok(())
}
