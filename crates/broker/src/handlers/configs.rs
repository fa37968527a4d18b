//! Reading and changing the settings of topics, brokers and groups.

use std::collections::BTreeSet;

use klamm_cluster::controller::{AlterConfigs, IncrementalAlterConfigs};
use klamm_cluster::metadata::{Image, validate_topic_name};
use klamm_cluster::settings::{self, DescribeOptions};
use klamm_protocol::config_resource::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use klamm_protocol::messages::describe_configs::{
    DescribeConfigsResource, DescribeConfigsResourceResult, DescribeConfigsResult,
};
use klamm_protocol::messages::list_config_resources::ConfigResource;
use klamm_protocol::messages::{
    AlterConfigsRequest, AlterConfigsResponse, DescribeConfigsRequest, DescribeConfigsResponse,
    IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse, ListConfigResourcesRequest,
    ListConfigResourcesResponse, alter_configs, incremental_alter_configs,
};
use klamm_protocol::{ErrorCode, Refusal};

use super::Call;
use crate::node::Node;

/// The most that the settings in one reply take. Each topic repeats the values that it inherits.
const MAX_DESCRIBED_BYTES: usize = 256 << 20;
/// The most that the lengths and flags of a setting or a synonym take in a reply.
const ITEM_BYTES: usize = 16;

/// Two modules have a response of the same shape.
macro_rules! refuse_all {
    ($module:ident::$response:ident, $request:expr) => {{
        let asked = $request.resources.iter().map(|r| (r.resource_type, r.resource_name.clone()));
        let asked: Vec<_> = asked.collect();
        |refusal: Refusal| {
            let refuse = |(resource_type, resource_name)| $module::AlterConfigsResourceResponse {
                error_code: refusal.code,
                error_message: Some(refusal.message.clone()),
                resource_type,
                resource_name,
            };
            $response { responses: asked.into_iter().map(refuse).collect(), ..Default::default() }
        }
    }};
}

pub(super) async fn alter(call: Call, request: AlterConfigsRequest) -> AlterConfigsResponse {
    let refuse = refuse_all!(alter_configs::AlterConfigsResponse, request);
    call.node.command(AlterConfigs(request)).await.unwrap_or_else(refuse)
}

pub(super) async fn alter_incrementally(
    call: Call,
    request: IncrementalAlterConfigsRequest,
) -> IncrementalAlterConfigsResponse {
    let refuse = refuse_all!(incremental_alter_configs::IncrementalAlterConfigsResponse, request);
    call.node.command(IncrementalAlterConfigs(request)).await.unwrap_or_else(refuse)
}

pub(super) async fn describe(
    call: Call,
    request: DescribeConfigsRequest,
) -> DescribeConfigsResponse {
    let image = call.node.view().image.clone();
    let mut response = DescribeConfigsResponse::default();
    let mut room_bytes = Some(MAX_DESCRIBED_BYTES);
    // Or a small request could ask for a reply of any size.
    let mut seen = BTreeSet::new();
    for resource in
        request.resources.iter().filter(|r| seen.insert((r.resource_type, &r.resource_name)))
    {
        let options = DescribeOptions {
            keys: resource.configuration_keys.as_deref(),
            include_synonyms: request.include_synonyms,
            include_documentation: request.include_documentation,
        };
        let mut result = DescribeConfigsResult {
            resource_type: resource.resource_type,
            resource_name: resource.resource_name.clone(),
            ..Default::default()
        };
        match within(&mut room_bytes, || describe_one(&call.node, &image, resource, options)) {
            Ok(configs) => result.configs = configs,
            Err(refusal) => {
                (result.error_code, result.error_message) = (refusal.code, Some(refusal.message));
            }
        }
        response.results.push(result);
        tokio::task::coop::consume_budget().await;
    }
    response
}

/// Takes a resource's settings out of the reply's room. Once one has not fitted, none is described.
fn within(
    room_bytes: &mut Option<usize>,
    describe: impl FnOnce() -> Result<Vec<DescribeConfigsResourceResult>, Refusal>,
) -> Result<Vec<DescribeConfigsResourceResult>, Refusal> {
    if let Some(left_bytes) = *room_bytes {
        let configs = describe()?;
        *room_bytes = left_bytes.checked_sub(configs.iter().map(described_bytes).sum());
        if room_bytes.is_some() {
            return Ok(configs);
        }
    }
    Err(ErrorCode::MESSAGE_TOO_LARGE.because("The reply is full: ask about fewer topics at once."))
}

fn described_bytes(config: &DescribeConfigsResourceResult) -> usize {
    let len = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let synonyms = config.synonyms.iter().map(|it| ITEM_BYTES + it.name.len() + len(&it.value));
    let own = ITEM_BYTES + config.name.len() + len(&config.value) + len(&config.documentation);
    own + synonyms.sum::<usize>()
}

fn describe_one(
    node: &Node,
    image: &Image,
    resource: &DescribeConfigsResource,
    options: DescribeOptions<'_>,
) -> Result<Vec<DescribeConfigsResourceResult>, Refusal> {
    let (shared, own) = (image.cluster_configs(), image.broker_configs(node.id));
    let name = resource.resource_name.as_str();
    match resource.resource_type {
        TOPIC => {
            validate_topic_name(name)?;
            let unknown =
                || ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.because("No topic has this name.");
            let configs = &image.topic(name).ok_or_else(unknown)?.configs;
            Ok(settings::describe_topic(&node.static_settings, shared, own, configs, options))
        }
        BROKER if name.is_empty() => Ok(settings::describe_cluster_default(shared, options)),
        BROKER if name.parse() == Ok(node.id.0) => {
            Ok(settings::describe_broker(&node.static_settings, shared, own, options))
        }
        BROKER => Err(ErrorCode::INVALID_REQUEST
            .because(format!("This is broker {}, and it describes only itself.", node.id))),
        GROUP if name.is_empty() => {
            Err(ErrorCode::INVALID_REQUEST.because("A group needs a name."))
        }
        GROUP => {
            Ok(settings::describe_group(&node.static_settings, image.group_configs(name), options))
        }
        _ => Err(ErrorCode::INVALID_REQUEST
            .because("Only topics, brokers and groups have settings here.")),
    }
}

pub(super) async fn list_resources(
    call: Call,
    request: ListConfigResourcesRequest,
) -> ListConfigResourcesResponse {
    // Version 0 lists only subscriptions to client metrics.
    let wants = |kind| match &request.resource_types[..] {
        [] => call.version() > 0,
        kinds => kinds.contains(&kind),
    };
    let is_known = |kind: &i8| [TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP].contains(kind);
    if !request.resource_types.iter().all(is_known) {
        let error_code = ErrorCode::UNSUPPORTED_VERSION;
        return ListConfigResourcesResponse { error_code, ..Default::default() };
    }
    let image = call.node.view().image.clone();
    let brokers = image.brokers().map(|broker| (BROKER, broker.id.to_string()));
    let topics = image.topics().map(|topic| (TOPIC, topic.name.clone()));
    let groups = image.configured_groups().map(|id| (GROUP, id.clone()));
    let config_resources = (brokers.chain(topics).chain(groups).filter(|(kind, _)| wants(*kind)))
        .map(|(resource_type, resource_name)| ConfigResource { resource_name, resource_type })
        .collect();
    ListConfigResourcesResponse { config_resources, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use klamm_protocol::messages::describe_configs::DescribeConfigsSynonym;

    use super::*;

    #[test]
    fn inherited_values_count_against_the_size_of_a_reply() {
        let padded = DescribeConfigsSynonym { value: Some("0".repeat(400)), ..Default::default() };
        let config = DescribeConfigsResourceResult { synonyms: vec![padded], ..Default::default() };
        let mut room_bytes = Some(1000);
        let codes = [(); 4].map(|()| {
            within(&mut room_bytes, || Ok(vec![config.clone()])).err().map(|refusal| refusal.code)
        });
        let refused = Some(ErrorCode::MESSAGE_TOO_LARGE);
        assert_eq!(codes, [None, None, refused, refused]);
    }
}
