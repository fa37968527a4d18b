//! CreateTopics.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use klamm_protocol::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicResult,
};
use klamm_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};
use klamm_protocol::{ErrorCode, Refusal, Uuid};
use rand::RngExt;

use super::placement::Added;
use super::{Command, Context, Decision, named_twice, placement, repeated};
use crate::metadata::record::{ConfigEntry, TopicConfigsRecord, TopicRecord};
use crate::metadata::{Image, METADATA_TOPIC, PartitionState, validate_topic_name};
use crate::settings::{self, BrokerSettings, Configs, Resource};

/// The first version whose reply describes the new topics' settings.
const DESCRIBES_FROM: i16 = 5;
/// In place of a partition count or a replication factor: the broker's setting.
const DEFAULT: i8 = -1;

/// Creates topics. Each succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct CreateTopics {
    pub request: CreateTopicsRequest,
    pub version: i16,
}

impl Command for CreateTopics {
    type Reply = CreateTopicsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<CreateTopicsResponse> {
        let (image, defaults) = (context.image, context.settings_in_force());
        let asked = &self.request.topics;
        let twice = repeated(asked.iter().map(|topic| topic.name.as_str()));
        let considered = || {
            asked
                .iter()
                .filter(|topic| !twice.contains(&*topic.name) && topic.name != METADATA_TOPIC)
        };
        let total = considered().map(|topic| partition_count(topic, &defaults));
        if let Err(refusal) = placement::check_request_limit(total.fold(0, usize::saturating_add)) {
            let topics = asked.iter().map(|topic| refused(&topic.name, refusal.clone())).collect();
            let reply = CreateTopicsResponse { topics, ..Default::default() };
            return Decision::only(reply);
        }

        let lookalikes = LazyCell::new(|| lookalikes(image));
        let (mut records, mut topics, mut added) = (Vec::new(), Vec::new(), Added::default());
        for topic in considered() {
            let plan = check_name(image, &topic.name, &lookalikes).and_then(|()| {
                Ok((configs(topic)?, partitions(context, topic, &defaults, &mut added)?))
            });
            let (configs, partitions) = match plan {
                Ok(plan) => plan,
                Err(refusal) => {
                    topics.push(refused(&topic.name, refusal));
                    continue;
                }
            };
            let topic_id = Uuid::from_random(context.rng.random());
            let (cluster, own) = (image.cluster_configs(), image.broker_configs(context.node_id));
            topics.push(CreatableTopicResult {
                name: topic.name.clone(),
                topic_id,
                num_partitions: partitions.len() as i32,
                replication_factor: partitions[0].replicas.len() as i16,
                configs: (self.version >= DESCRIBES_FROM).then(|| {
                    settings::describe_new_topic(context.settings, cluster, own, &configs)
                }),
                ..Default::default()
            });
            records.push(TopicRecord { name: topic.name.clone(), topic_id }.into());
            if !configs.is_empty() {
                let configs = ConfigEntry::list(&configs);
                records.push(TopicConfigsRecord { topic_id, configs }.into());
            }
            let policy = context.settings.election_policy(context.image, &configs);
            records.extend(placement::partition_records(topic_id, policy, 0, partitions));
        }
        topics.extend(twice.iter().map(|name| refused(name, named_twice())));
        if !twice.contains(METADATA_TOPIC) && asked.iter().any(|topic| topic.name == METADATA_TOPIC)
        {
            let refusal =
                ErrorCode::INVALID_REQUEST.because("This name is kept for the metadata log.");
            topics.push(refused(METADATA_TOPIC, refusal));
        }
        let reply = CreateTopicsResponse { topics, ..Default::default() };
        Decision::unless(self.request.validate_only, records, reply)
    }
}

fn refused(name: &str, refusal: Refusal) -> CreatableTopicResult {
    CreatableTopicResult {
        name: name.to_owned(),
        error_code: refusal.code,
        error_message: Some(refusal.message),
        configs: Some(Vec::new()),
        ..Default::default()
    }
}

/// The name that a topic has in metrics, where '.' and '_' are one.
fn metric_name(name: &str) -> Option<String> {
    name.contains(['.', '_']).then(|| name.replace('.', "_"))
}

fn lookalikes(image: &Image) -> BTreeMap<String, &str> {
    image.topics().filter_map(|topic| Some((metric_name(&topic.name)?, &*topic.name))).collect()
}

fn check_name<'a>(
    image: &Image,
    name: &str,
    lookalikes: &LazyCell<BTreeMap<String, &'a str>, impl FnOnce() -> BTreeMap<String, &'a str>>,
) -> Result<(), Refusal> {
    validate_topic_name(name)?;
    if image.topic(name).is_some() {
        return Err(
            ErrorCode::TOPIC_ALREADY_EXISTS.because(format!("Topic '{name}' already exists."))
        );
    }
    match metric_name(name).and_then(|name| lookalikes.get(&name)) {
        Some(other) => Err(ErrorCode::INVALID_TOPIC_EXCEPTION
            .because(format!("{name} differs from the topic {other} only in '.' and '_'."))),
        None => Ok(()),
    }
}

/// Of two values for one name, the later wins.
fn configs(topic: &CreatableTopic) -> Result<Configs, Refusal> {
    let mut configs = Configs::new();
    for config in &topic.configs {
        let Some(value) = &config.value else {
            let message = format!("The setting {:?} has no value.", config.name);
            return Err(ErrorCode::INVALID_CONFIG.because(message));
        };
        configs.insert(config.name.clone(), value.clone());
    }
    settings::validate(Resource::Topic, &configs)?;
    Ok(configs)
}

/// How many partitions a topic asks for; 0 if it asks for nonsense.
fn partition_count(topic: &CreatableTopic, defaults: &BrokerSettings) -> usize {
    match topic.num_partitions {
        _ if !topic.assignments.is_empty() => topic.assignments.len(),
        count if count == DEFAULT.into() => defaults.num_partitions as usize,
        count => usize::try_from(count).unwrap_or(0),
    }
}

/// At least one partition, within the limits for a request that has `added` some already.
fn partitions(
    context: &mut Context<'_>,
    topic: &CreatableTopic,
    defaults: &BrokerSettings,
    added: &mut Added,
) -> Result<Vec<PartitionState>, Refusal> {
    let count = partition_count(topic, defaults);
    added.check(context.image, count)?;
    if !topic.assignments.is_empty() {
        if (topic.num_partitions, topic.replication_factor) != (DEFAULT.into(), DEFAULT.into()) {
            let message =
                "With an assignment, the partition count and replication factor must be -1.";
            return Err(ErrorCode::INVALID_REQUEST.because(message));
        }
        return assigned(context.image, &topic.assignments, added);
    }
    let factor = match topic.replication_factor {
        factor if factor == DEFAULT.into() => defaults.default_replication_factor,
        factor => factor,
    };
    if factor < 1 {
        let message = "The replication factor must be at least 1, or -1 for the default.";
        return Err(ErrorCode::INVALID_REPLICATION_FACTOR.because(message));
    }
    if count == 0 {
        let message = "The partition count must be at least 1, or -1 for the default.";
        return Err(ErrorCode::INVALID_PARTITIONS.because(message));
    }
    added.spread(context, count, factor as usize)
}

fn assigned(
    image: &Image,
    assignments: &[CreatableReplicaAssignment],
    added: &mut Added,
) -> Result<Vec<PartitionState>, Refusal> {
    let mut sorted = Vec::from_iter(assignments);
    sorted.sort_by_key(|assignment| assignment.partition_index);
    if !sorted.iter().zip(0..).all(|(assignment, index)| assignment.partition_index == index) {
        let message = "An assignment must number its partitions from 0, each once, without gaps.";
        return Err(ErrorCode::INVALID_REPLICA_ASSIGNMENT.because(message));
    }
    let factor = sorted[0].broker_ids.len();
    added.assign(image, sorted.iter().map(|it| &*it.broker_ids), factor)
}
