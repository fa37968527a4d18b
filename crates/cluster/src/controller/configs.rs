//! AlterConfigs, which replaces a resource's settings, and IncrementalAlterConfigs, which edits them.

use std::collections::BTreeSet;

use klamm_protocol::config_resource::{BROKER, GROUP, TOPIC};
use klamm_protocol::messages::{
    AlterConfigsRequest, AlterConfigsResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse, alter_configs, incremental_alter_configs,
};
use klamm_protocol::{ErrorCode, NodeId, Refusal};

use super::draft::Draft;
use super::{Command, Context, Decision, code_and_message, named_twice, repeated, unknown_topic};
use crate::group::ConsumerConfig;
use crate::group::limits::{MAX_CONFIGURED_GROUP_ID_BYTES, MAX_CONFIGURED_GROUPS};
use crate::metadata::record::{
    BrokerConfigsRecord, ConfigEntry, GroupConfigsRecord, TopicConfigsRecord,
};
use crate::metadata::{Image, Record, validate_topic_name};
use crate::settings::{self, Configs, Resource};

/// Replaces all the dynamic settings of topics, brokers and groups. Each succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct AlterConfigs(pub AlterConfigsRequest);

impl Command for AlterConfigs {
    type Reply = AlterConfigsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<AlterConfigsResponse> {
        let asked = &self.0.resources;
        let mut changes =
            Changes::new(context, asked.iter().map(|it| (it.resource_type, &*it.resource_name)));
        let responses = asked.iter().map(|it| {
            let (resource_type, resource_name) = (it.resource_type, it.resource_name.clone());
            let (error_code, error_message) =
                changes.add(resource_type, &it.resource_name, |resource, _| {
                    replacement(resource, &it.configs)
                });
            alter_configs::AlterConfigsResourceResponse {
                error_code,
                error_message,
                resource_type,
                resource_name,
            }
        });
        let reply = AlterConfigsResponse { responses: responses.collect(), ..Default::default() };
        changes.decide(context, self.0.validate_only, reply)
    }
}

/// Edits the dynamic settings of topics, brokers and groups. Each succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct IncrementalAlterConfigs(pub IncrementalAlterConfigsRequest);

impl Command for IncrementalAlterConfigs {
    type Reply = IncrementalAlterConfigsResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<IncrementalAlterConfigsResponse> {
        let asked = &self.0.resources;
        let mut changes =
            Changes::new(context, asked.iter().map(|it| (it.resource_type, &*it.resource_name)));
        let responses = asked.iter().map(|it| {
            let (resource_type, resource_name) = (it.resource_type, it.resource_name.clone());
            let (error_code, error_message) =
                changes.add(resource_type, &it.resource_name, |resource, old| {
                    settings::alter(resource, old, &it.configs)
                });
            incremental_alter_configs::AlterConfigsResourceResponse {
                error_code,
                error_message,
                resource_type,
                resource_name,
            }
        });
        let reply = IncrementalAlterConfigsResponse {
            responses: responses.collect(),
            ..Default::default()
        };
        changes.decide(context, self.0.validate_only, reply)
    }
}

/// Collects the records of one request.
struct Changes<'a> {
    image: &'a Image,
    twice: BTreeSet<(i8, &'a str)>,
    records: Vec<Record>,
    consumer: ConsumerConfig,
    /// How many groups will have settings, at most.
    configured_groups: usize,
}

impl<'a> Changes<'a> {
    fn new(context: &Context<'a>, resources: impl Iterator<Item = (i8, &'a str)>) -> Changes<'a> {
        Changes {
            image: context.image,
            twice: repeated(resources),
            records: Vec::new(),
            consumer: context.settings_in_force().group_consumer,
            configured_groups: context.image.configured_groups().len(),
        }
    }

    /// Partitions follow in the same batch, so that no leader goes by a minimum that is too low.
    fn decide<R>(self, context: &Context<'_>, validate_only: bool, reply: R) -> Decision<R> {
        if validate_only || self.records.is_empty() {
            return Decision::only(reply);
        }
        let mut draft = Draft::new(context);
        self.records.into_iter().for_each(|record| draft.push(record));
        draft.follow_settings();
        draft.decide(reply)
    }

    /// Gives a resource the settings that `edit` makes of its present ones.
    fn add(
        &mut self,
        resource_type: i8,
        name: &'a str,
        edit: impl FnOnce(Resource, &Configs) -> Result<Configs, Refusal>,
    ) -> (ErrorCode, Option<String>) {
        let record = match resource_type {
            _ if self.twice.contains(&(resource_type, name)) => Err(named_twice()),
            TOPIC => edit_topic(self.image, name, edit),
            BROKER => edit_broker(self.image, name, edit),
            GROUP => self.edit_group(name, edit),
            other => Err(ErrorCode::INVALID_REQUEST.because(format!(
                "Only topics, brokers and groups have settings here, not resources of type {other}."
            ))),
        };
        code_and_message(record.map(|record| self.records.extend(record)))
    }

    fn edit_group(
        &mut self,
        name: &str,
        edit: impl FnOnce(Resource, &Configs) -> Result<Configs, Refusal>,
    ) -> Result<Option<Record>, Refusal> {
        if !(1..=MAX_CONFIGURED_GROUP_ID_BYTES).contains(&name.len()) {
            return Err(ErrorCode::INVALID_REQUEST.because(format!(
                "A group with settings needs a name of 1 to {MAX_CONFIGURED_GROUP_ID_BYTES} bytes."
            )));
        }
        let old = self.image.group_configs(name);
        let mut new = edit(Resource::Group, old)?;
        settings::check_group(&self.consumer, &new)?;
        // Each is a number, which padding could make large.
        new.values_mut()
            .for_each(|text| *text = text.trim().parse::<i32>().unwrap_or_default().to_string());
        if old.is_empty() && !new.is_empty() {
            if self.configured_groups >= MAX_CONFIGURED_GROUPS {
                let cause = format!("{MAX_CONFIGURED_GROUPS} groups have settings already.");
                return Err(ErrorCode::POLICY_VIOLATION.because(cause));
            }
            self.configured_groups += 1;
        }
        let record =
            || GroupConfigsRecord { group_id: name.into(), configs: ConfigEntry::list(&new) };
        Ok((new != *old).then(|| record().into()))
    }
}

/// The record of the change, unless it changes nothing.
fn edit_topic(
    image: &Image,
    name: &str,
    edit: impl FnOnce(Resource, &Configs) -> Result<Configs, Refusal>,
) -> Result<Option<Record>, Refusal> {
    let (topic, none) = (image.topic(name), Configs::new());
    let new = edit(Resource::Topic, topic.map_or(&none, |topic| &topic.configs));
    // As in Kafka: a malformed request first, then the name, the values, and whether it exists.
    if !new.as_ref().is_err_and(|refusal| refusal.code == ErrorCode::INVALID_REQUEST) {
        if name.is_empty() {
            return Err(ErrorCode::INVALID_REQUEST.because("Topics have no shared settings."));
        }
        validate_topic_name(name)?;
    }
    let (new, topic) = (new?, topic.ok_or_else(unknown_topic)?);
    let record = || TopicConfigsRecord { topic_id: topic.id, configs: ConfigEntry::list(&new) };
    Ok((new != topic.configs).then(|| record().into()))
}

/// The empty name stands for all brokers.
fn edit_broker(
    image: &Image,
    name: &str,
    edit: impl FnOnce(Resource, &Configs) -> Result<Configs, Refusal>,
) -> Result<Option<Record>, Refusal> {
    let (resource, id, old) = match name.parse().ok().and_then(|id| image.broker(NodeId(id))) {
        Some(broker) => (Resource::Broker, Some(broker.id), image.broker_configs(broker.id)),
        None if name.is_empty() => (Resource::ClusterDefault, None, image.cluster_configs()),
        None => return Err(ErrorCode::INVALID_REQUEST.because("No broker has this id.")),
    };
    let new = edit(resource, old)?;
    let record =
        || BrokerConfigsRecord { node_id: NodeId::to_wire(id), configs: ConfigEntry::list(&new) };
    Ok((new != *old).then(|| record().into()))
}

fn replacement(
    resource: Resource,
    given: &[alter_configs::AlterableConfig],
) -> Result<Configs, Refusal> {
    let mut configs = Configs::new();
    for alter_configs::AlterableConfig { name, value } in given {
        let problem = match value {
            None => "has no value",
            Some(value) if configs.insert(name.clone(), value.clone()).is_some() => {
                "is given twice"
            }
            Some(_) => continue,
        };
        return Err(ErrorCode::INVALID_REQUEST.because(format!("The setting {name:?} {problem}.")));
    }
    settings::validate(resource, &configs)?;
    Ok(configs)
}
