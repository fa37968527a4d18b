//! DescribeCluster, and what other replies also say about brokers.

use std::collections::BTreeSet;

use klamm_cluster::acl::Resource;
use klamm_cluster::metadata::{Broker, Endpoint, Image, PartitionState};
use klamm_protocol::messages::describe_cluster::DescribeClusterBroker;
use klamm_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};
use klamm_protocol::{ErrorCode, NodeId};

use super::Call;
use crate::access::Access;

const BROKER_ENDPOINTS: i8 = 1;
const CONTROLLER_ENDPOINTS: i8 = 2;

pub(super) fn node_ids(nodes: &[NodeId]) -> Vec<i32> {
    nodes.iter().map(|node| node.0).collect()
}

/// The brokers that have a listener of the name that the caller came in on.
pub(super) fn reachable_brokers<'a>(
    call: &'a Call,
    image: &'a Image,
) -> impl Iterator<Item = (&'a Broker, &'a Endpoint)> {
    image.brokers().filter_map(|broker| Some((broker, broker.endpoints.get(&*call.peer.listener)?)))
}

/// Where the other brokers among `leaders` are, for a client that has just been sent to them.
pub(super) fn leader_endpoints<T>(
    call: &Call,
    leaders: &BTreeSet<NodeId>,
    endpoint: impl Fn(i32, String, i32, Option<String>) -> T,
) -> Vec<T> {
    if leaders.is_empty() {
        return Vec::new();
    }
    let view = call.node.view();
    reachable_brokers(call, &view.image)
        .filter(|(broker, _)| leaders.contains(&broker.id) && broker.id != call.node.id)
        .map(|(it, at)| endpoint(it.id.0, at.host.clone(), at.port.into(), it.rack.clone()))
        .collect()
}

/// Whether the caller could use this broker now.
pub(super) fn is_available(call: &Call, image: &Image, id: NodeId) -> bool {
    image.broker(id).is_some_and(|it| !it.fenced && it.endpoints.contains_key(&*call.peer.listener))
}

/// The replicas whose directory has failed, or whose broker is not available.
pub(super) fn offline_replicas(call: &Call, image: &Image, state: &PartitionState) -> Vec<i32> {
    let is_offline = |id: &&NodeId| state.offline.contains(id) || !is_available(call, image, **id);
    state.replicas.iter().filter(is_offline).map(|id| id.0).collect()
}

pub(super) async fn describe_cluster(
    call: Call,
    request: DescribeClusterRequest,
) -> DescribeClusterResponse {
    if request.endpoint_type != BROKER_ENDPOINTS {
        let error_code = match request.endpoint_type {
            CONTROLLER_ENDPOINTS => ErrorCode::MISMATCHED_ENDPOINT_TYPE,
            _ => ErrorCode::UNSUPPORTED_ENDPOINT_TYPE,
        };
        let error_message = Some("This listener describes only brokers.".into());
        return DescribeClusterResponse { error_code, error_message, ..Default::default() };
    }
    let view = call.node.view();
    let brokers = reachable_brokers(&call, &view.image)
        .filter(|(broker, _)| request.include_fenced_brokers || !broker.fenced)
        .map(|(broker, endpoint)| DescribeClusterBroker {
            broker_id: broker.id.0,
            host: endpoint.host.clone(),
            port: endpoint.port.into(),
            rack: broker.rack.clone(),
            is_fenced: broker.fenced,
        });
    DescribeClusterResponse {
        cluster_id: view.image.cluster_id().to_string(),
        controller_id: call.node.id.0,
        brokers: brokers.collect(),
        cluster_authorized_operations: Access::new(&view, &call.peer)
            .operations(request.include_cluster_authorized_operations, Resource::Cluster),
        ..Default::default()
    }
}
