use klamm_cluster::metadata::{CONSUMER_OFFSETS_TOPIC, Image, TRANSACTION_STATE_TOPIC};
use klamm_protocol::messages::find_coordinator::Coordinator;
use klamm_protocol::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use klamm_protocol::{ErrorCode, Refusal};

use super::cluster::reachable_brokers;
use super::{Call, topics};
use crate::coordinator::leader_for;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const FIRST_WITH_MANY_KEYS: i16 = 4;

pub(super) async fn find_coordinator(
    call: Call,
    request: FindCoordinatorRequest,
) -> FindCoordinatorResponse {
    let topic = match request.key_type {
        GROUP => Some(CONSUMER_OFFSETS_TOPIC),
        TRANSACTION => Some(TRANSACTION_STATE_TOPIC),
        _ => None,
    };
    let view = match topic {
        Some(topic) => topics::with_internal(&call.node, topic).await,
        None => call.node.view(),
    };
    let find = |key: String| {
        let found = match topic {
            Some(topic) => coordinator(&call, &view.image, topic, &key),
            None => Err(ErrorCode::INVALID_REQUEST
                .because("This broker coordinates only consumer groups and transactions.")),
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

fn coordinator(call: &Call, image: &Image, topic: &str, key: &str) -> Result<Coordinator, Refusal> {
    let leader = leader_for(image, topic, key);
    let (broker, endpoint) = reachable_brokers(call, image)
        .find(|(broker, _)| Some(broker.id) == leader)
        .ok_or_else(|| {
            ErrorCode::COORDINATOR_NOT_AVAILABLE
                .because(format!("Its partition of {topic} has no leader now."))
        })?;
    let (node_id, host, port) = (broker.id.0, endpoint.host.clone(), endpoint.port.into());
    Ok(Coordinator { node_id, host, port, ..Default::default() })
}
