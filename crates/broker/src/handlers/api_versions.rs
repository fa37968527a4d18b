use klamm_protocol::messages::api_versions::{
    ApiVersion, FinalizedFeatureKey, SupportedFeatureKey,
};
use klamm_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_protocol::{ApiKey, ErrorCode, NodeId};

use super::{Call, Outcome};

/// What is no part of Kafka's protocol.
const UNLISTED: &[ApiKey] = &[ApiKey::Node];

/// Kafka's features that Klamm has, with their levels. Clients choose their protocols by them.
const FEATURES: &[(&str, i16)] =
    &[("eligible.leader.replicas.version", 1), ("group.version", 1), ("transaction.version", 2)];
const FIRST_WITH_LEVEL_ZERO: i16 = 4;

pub(super) async fn api_versions(call: Call, request: ApiVersionsRequest) -> ApiVersionsResponse {
    let refuse = |error_code| ApiVersionsResponse { error_code, ..Default::default() };
    let software = [&request.client_software_name, &request.client_software_version];
    if call.version() >= 3 && !software.into_iter().all(|label| is_software_label(label)) {
        return refuse(ErrorCode::INVALID_REQUEST);
    }
    // A client may say whom it expects to have reached.
    if let Some(cluster) = &request.cluster_id
        && let Some(node) = NodeId::from_wire(request.node_id)
    {
        if node != call.node.id || *cluster != call.node.view().image.cluster_id().to_string() {
            return refuse(ErrorCode::REBOOTSTRAP_REQUIRED);
        }
    } else if request.cluster_id.is_some() || request.node_id != -1 {
        return refuse(ErrorCode::INVALID_REQUEST);
    }
    let served = ApiKey::ALL.iter().filter(|key| !UNLISTED.contains(key));
    let api_keys = served.map(|&key| advertised(key)).collect();
    let supported = |&(name, max_version): &(&str, i16)| SupportedFeatureKey {
        name: name.to_owned(),
        min_version: 0,
        max_version,
    };
    let finalized = |&(name, level): &(&str, i16)| FinalizedFeatureKey {
        name: name.to_owned(),
        min_version_level: level,
        max_version_level: level,
    };
    // Older clients refuse a range that starts at 0.
    let ranged = if call.version() >= FIRST_WITH_LEVEL_ZERO { FEATURES } else { &[] };
    ApiVersionsResponse {
        api_keys,
        supported_features: ranged.iter().map(supported).collect(),
        finalized_features: FEATURES.iter().map(finalized).collect(),
        // Clients ignore features whose epoch is not above the last that they saw, at first -1 or 0.
        finalized_features_epoch: 1,
        ..Default::default()
    }
}

/// Answers a newer request than we know, in version 0, which every client can read.
pub(super) fn unsupported(mut call: Call) -> Outcome {
    call.header.version = 0;
    call.reply(&ApiVersionsResponse {
        error_code: ErrorCode::UNSUPPORTED_VERSION,
        api_keys: vec![advertised(ApiKey::ApiVersions)],
        ..Default::default()
    })
}

fn advertised(key: ApiKey) -> ApiVersion {
    let (first, max_version) = key.versions().into_inner();
    // Old librdkafka compresses only if Produce is advertised from 0, though it never sends that.
    let min_version = if key == ApiKey::Produce { 0 } else { first };
    ApiVersion { api_key: key as i16, min_version, max_version }
}

/// Letters and digits, with dots and dashes between them.
fn is_software_label(label: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    label.starts_with(is_plain)
        && label.ends_with(is_plain)
        && label.chars().all(|c| is_plain(c) || c == '.' || c == '-')
}
