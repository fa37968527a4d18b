//! Requests that describe and change topics.

use std::collections::BTreeMap;

use klamm_cluster::acl::Operation::{Alter, Delete, Describe, DescribeConfigs};
use klamm_cluster::acl::Resource::{Cluster, Topic};
use klamm_protocol::messages::create_partitions::{
    CreatePartitionsTopic, CreatePartitionsTopicResult,
};
use klamm_protocol::messages::create_topics::{CreatableTopic, CreatableTopicResult};
use klamm_protocol::messages::delete_topics::{DeletableTopicResult, DeleteTopicState};
use klamm_protocol::messages::*;
use klamm_protocol::{ErrorCode, Refusal, Uuid};

use super::verdict::Place;
use super::{Access, Screen, Verdict, open};

// Their handlers show only the topics that the caller may describe, and Metadata's creates only
// those that it may create. What exists decides that, so it must be the handler's own view.
open!(MetadataRequest, DescribeTopicPartitionsRequest);

impl Screen for CreateTopicsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<CreateTopicsResponse> {
        let repeats = Repeats::take(&mut self.topics, |topic| topic.name.clone());
        let refuse = |topic: &CreatableTopic| {
            let allowed = repeats.check(&topic.name);
            let refusal = allowed.and_then(|()| access.require_to_create(&topic.name)).err()?;
            Some(CreatableTopicResult {
                name: topic.name.clone(),
                error_code: refusal.code,
                error_message: Some(refusal.message),
                configs: Some(Vec::new()),
                ..Default::default()
            })
        };
        let verdict: Verdict<CreateTopicsResponse> =
            Verdict::each(&mut self.topics, refuse, (Place::Last, |it| &mut it.topics));
        let rights = access.rights.clone();
        verdict.and(move |response| {
            for topic in response.topics.iter_mut().filter(|it| !it.error_code.is_error()) {
                if !rights.allow(DescribeConfigs, Topic(&topic.name)) {
                    topic.topic_config_error_code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
                    topic.configs = Some(Vec::new());
                    (topic.num_partitions, topic.replication_factor) = (-1, -1);
                }
            }
        })
    }
}

impl Screen for CreatePartitionsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<CreatePartitionsResponse> {
        let repeats = Repeats::take(&mut self.topics, |topic| topic.name.clone());
        let refuse = |CreatePartitionsTopic { name, .. }: &CreatePartitionsTopic| {
            let refusal =
                repeats.check(name).and_then(|()| access.explain(Alter, Topic(name))).err()?;
            let (error_code, error_message) = (refusal.code, Some(refusal.message));
            Some(CreatePartitionsTopicResult { name: name.clone(), error_code, error_message })
        };
        Verdict::each(&mut self.topics, refuse, (Place::First, |it| &mut it.results))
    }
}

impl Screen for DeleteTopicsRequest {
    fn screen(&mut self, access: &Access<'_>, _: i16) -> Verdict<DeleteTopicsResponse> {
        // No such ACL is among the cluster's operations, but All has it.
        if access.rights.allow(Delete, Cluster) {
            return Verdict::Allowed;
        }
        // A request has one of the two lists, by its version.
        if !self.topic_names.is_empty() {
            let repeats = Repeats::take(&mut self.topic_names, String::clone);
            let refuse = |name: &String| {
                let allowed = repeats.check(name).and_then(|()| check_name(access, name));
                Some(not_deleted(Some(name.clone()), Uuid::ZERO, allowed.err()?))
            };
            return Verdict::each(
                &mut self.topic_names,
                refuse,
                (Place::Last, |it| &mut it.responses),
            );
        }
        let key = |topic: &DeleteTopicState| (topic.name.clone(), topic.topic_id);
        let repeats = Repeats::take(&mut self.topics, key);
        let refuse = |topic: &DeleteTopicState| {
            let (mut name, id) = key(topic);
            let allowed = repeats.check(&key(topic)).and_then(|()| match (&topic.name, id) {
                (Some(name), Uuid::ZERO) => check_name(access, name),
                (Some(_), _) | (None, Uuid::ZERO) => {
                    Err(ErrorCode::INVALID_REQUEST.because("Give either a topic's name or its id."))
                }
                (None, id) => {
                    let unknown = || ErrorCode::UNKNOWN_TOPIC_ID.because("No topic has this id.");
                    let found = &access.image.topic_by_id(id).ok_or_else(unknown)?.name;
                    access.explain(Describe, Topic(found))?;
                    name = Some(found.clone());
                    access.explain(Delete, Topic(found))
                }
            });
            Some(not_deleted(name, id, allowed.err()?))
        };
        Verdict::each(&mut self.topics, refuse, (Place::Last, |it| &mut it.responses))
    }
}

/// Whoever may describe a topic may learn that there is none to delete.
fn check_name(access: &Access<'_>, name: &str) -> Result<(), Refusal> {
    let may_describe = access.rights.allow(Describe, Topic(name));
    if may_describe
        && !access.rights.allow(Delete, Topic(name))
        && access.image.topic(name).is_none()
    {
        return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.because("No topic has this name."));
    }
    access.explain(Delete, Topic(name))?;
    access.explain(Describe, Topic(name))
}

fn not_deleted(name: Option<String>, topic_id: Uuid, refusal: Refusal) -> DeletableTopicResult {
    let (error_code, error_message) = (refusal.code, Some(refusal.message));
    DeletableTopicResult { name, topic_id, error_code, error_message }
}

/// How often a request names each thing. One that is named twice is refused once, whoever asks.
struct Repeats<K>(BTreeMap<K, usize>);

impl<K: Ord> Repeats<K> {
    /// Leaves the first mention of each.
    fn take<T>(items: &mut Vec<T>, key: impl Fn(&T) -> K) -> Repeats<K> {
        let mut counts = BTreeMap::new();
        items.retain(|item| *counts.entry(key(item)).and_modify(|it| *it += 1).or_insert(1) == 1);
        Repeats(counts)
    }

    fn check(&self, key: &K) -> Result<(), Refusal> {
        match self.0.get(key) {
            Some(2..) => {
                Err(ErrorCode::INVALID_REQUEST.because("The request names this more than once."))
            }
            _ => Ok(()),
        }
    }
}
