use klamm_cluster::group::partition_for;
use klamm_cluster::metadata::{CONSUMER_OFFSETS_TOPIC, Image};
use klamm_protocol::messages::find_coordinator::Coordinator;
use klamm_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use klamm_protocol::{ErrorCode, Refusal};

use super::cluster::reachable_brokers;
use super::{Call, topics};

const GROUP: i8 = 0;
const FIRST_WITH_MANY_KEYS: i16 = 4;

pub(super) async fn find_coordinator(
    call: Call,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    let is_group = request.key_type == GROUP;
    if is_group && call.node.view().image.topic(CONSUMER_OFFSETS_TOPIC).is_none() {
        topics::auto_create(&call.node, &[CONSUMER_OFFSETS_TOPIC]).await;
    }
    let view = call.node.view();
    let find = |key: String| {
        let found = match is_group {
            true => group_coordinator(&call, &view.image, &key),
            false => Err(ErrorCode::INVALID_REQUEST
                .because("This broker coordinates only consumer groups, not transactions.")),
        };
        let refused = |Refusal { code, message }| Coordinator {
            node_id: -1,
            port: -1,
            error_code: code,
            error_message: Some(message),
            ..Default::default()
        };
        Coordinator { key, ..found.unwrap_or_else(refused) }
    };
    if call.version() >= FIRST_WITH_MANY_KEYS {
        let coordinators = request.coordinator_keys.into_iter().map(find).collect();
        return FindCoordinatorResponse { coordinators, ..Default::default() };
    }
    let Coordinator { node_id, host, port, error_code, error_message, .. } = find(request.key);
    FindCoordinatorResponse { node_id, host, port, error_code, error_message, ..Default::default() }
}

/// The leader of the group's partition of the offsets topic.
fn group_coordinator(call: &Call, image: &Image, group: &str) -> Result<Coordinator, Refusal> {
    let leader = image
        .topic(CONSUMER_OFFSETS_TOPIC)
        .and_then(|topic| topic.partition(partition_for(group, topic.partitions.len()))?.leader);
    let (broker, endpoint) = reachable_brokers(call, image)
        .find(|(broker, _)| Some(broker.id) == leader)
        .ok_or_else(|| {
            ErrorCode::COORDINATOR_NOT_AVAILABLE.because("The group's offsets have no leader now.")
        })?;
    let (node_id, host, port) = (broker.id.0, endpoint.host.clone(), endpoint.port.into());
    Ok(Coordinator { node_id, host, port, ..Default::default() })
}
