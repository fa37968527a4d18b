//! Refusals of requests about topics, settings and ACLs.

use klamm_protocol::messages::alter_client_quotas::*;
use klamm_protocol::messages::create_acls::*;
use klamm_protocol::messages::create_partitions::*;
use klamm_protocol::messages::create_topics::*;
use klamm_protocol::messages::delete_acls::*;
use klamm_protocol::messages::delete_topics::*;
use klamm_protocol::messages::describe_configs::*;
use klamm_protocol::messages::describe_log_dirs::{DescribeLogDirsResponse, DescribeLogDirsResult};
use klamm_protocol::messages::describe_topic_partitions::*;
use klamm_protocol::messages::{alter_configs as whole, incremental_alter_configs as single};
use klamm_protocol::{ErrorCode, RequestHeader, Uuid};

use super::each;

pub(super) fn create_acls(request: CreateAclsRequest, error_code: ErrorCode) -> CreateAclsResponse {
    let results = each(request.creations, |_| with!(AclCreationResult { error_code }));
    with!(CreateAclsResponse { results })
}

pub(super) fn delete_acls(request: DeleteAclsRequest, error_code: ErrorCode) -> DeleteAclsResponse {
    let filter_results = each(request.filters, |_| with!(DeleteAclsFilterResult { error_code }));
    with!(DeleteAclsResponse { filter_results })
}

pub(super) fn create_topics(
    request: CreateTopicsRequest,
    error_code: ErrorCode,
) -> CreateTopicsResponse {
    let topics =
        each(request.topics, |topic| with!(CreatableTopicResult { name: topic.name, error_code }));
    with!(CreateTopicsResponse { topics })
}

pub(super) fn delete_topics(
    request: DeleteTopicsRequest,
    error_code: ErrorCode,
) -> DeleteTopicsResponse {
    let by_name = request.topic_names.into_iter().map(|name| (Some(name), Uuid::default()));
    let topics = request.topics.into_iter().map(|topic| (topic.name, topic.topic_id));
    let responses = each(topics.chain(by_name), |(name, topic_id)| {
        with!(DeletableTopicResult { name, topic_id, error_code })
    });
    with!(DeleteTopicsResponse { responses })
}

pub(super) fn create_partitions(
    request: CreatePartitionsRequest,
    error_code: ErrorCode,
) -> CreatePartitionsResponse {
    let results = each(request.topics, |topic| {
        with!(CreatePartitionsTopicResult { name: topic.name, error_code })
    });
    with!(CreatePartitionsResponse { results })
}

pub(super) fn describe_topic_partitions(
    request: DescribeTopicPartitionsRequest,
    error_code: ErrorCode,
) -> DescribeTopicPartitionsResponse {
    let topics = each(request.topics, |topic| {
        with!(DescribeTopicPartitionsResponseTopic { name: Some(topic.name), error_code })
    });
    with!(DescribeTopicPartitionsResponse { topics })
}

pub(super) fn describe_configs(
    request: DescribeConfigsRequest,
    error_code: ErrorCode,
) -> DescribeConfigsResponse {
    let results = each(request.resources, |resource| {
        let DescribeConfigsResource { resource_type, resource_name, .. } = resource;
        with!(DescribeConfigsResult { resource_type, resource_name, error_code })
    });
    with!(DescribeConfigsResponse { results })
}

pub(super) fn alter_client_quotas(
    request: AlterClientQuotasRequest,
    error_code: ErrorCode,
) -> AlterClientQuotasResponse {
    let entries = each(request.entries, |it| with!(EntryResult { entity: it.entity, error_code }));
    with!(AlterClientQuotasResponse { entries })
}

pub(super) fn alter_configs(
    request: whole::AlterConfigsRequest,
    error_code: ErrorCode,
) -> whole::AlterConfigsResponse {
    let responses = each(request.resources, |resource| {
        let whole::AlterConfigsResource { resource_type, resource_name, .. } = resource;
        with!(whole::AlterConfigsResourceResponse { resource_type, resource_name, error_code })
    });
    with!(whole::AlterConfigsResponse { responses })
}

pub(super) fn incremental_alter_configs(
    request: single::IncrementalAlterConfigsRequest,
    error_code: ErrorCode,
) -> single::IncrementalAlterConfigsResponse {
    let responses = each(request.resources, |resource| {
        let single::AlterConfigsResource { resource_type, resource_name, .. } = resource;
        with!(single::AlterConfigsResourceResponse { resource_type, resource_name, error_code })
    });
    with!(single::IncrementalAlterConfigsResponse { responses })
}

/// Before version 3 only a directory can carry a code.
pub(super) fn log_dirs(error_code: ErrorCode, header: &RequestHeader) -> DescribeLogDirsResponse {
    let directory = (header.version < 3).then(|| with!(DescribeLogDirsResult { error_code }));
    with!(DescribeLogDirsResponse { error_code, results: Vec::from_iter(directory) })
}
