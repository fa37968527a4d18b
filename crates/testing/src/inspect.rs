//! What the brokers say about the cluster, asked past the relays, so that no rule sees it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::BytesMut;
use klamm_protocol::messages::metadata::{MetadataRequestTopic, MetadataResponsePartition};
use klamm_protocol::messages::{MetadataRequest, MetadataResponse};
use klamm_protocol::wire::Message;
use klamm_protocol::{Request, RequestHeader, decode_response};
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;

use crate::ClusterError;
use crate::port::{Port, Ports};
use crate::relay::Frames;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Waits until each broker that is up lists all that are.
pub(crate) async fn until_acquainted(ports: &Ports) {
    loop {
        let replies = ask_all(ports, None).await;
        let lists_all = |reply: &MetadataResponse| {
            replies.keys().all(|id| reply.brokers.iter().any(|broker| broker.node_id == *id))
        };
        if replies.values().all(lists_all) {
            return;
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Waits until the brokers that are up agree that one of them leads the partition, and gives it.
/// With `in_sync`, they must also agree that the replicas in sync are those that are up.
pub(crate) async fn until_led(
    ports: Ports,
    (topic, index): (String, i32),
    in_sync: bool,
) -> Result<i32, ClusterError> {
    loop {
        let replies = ask_all(&ports, Some(&topic)).await;
        let find = |reply: &'_ MetadataResponse| -> Option<MetadataResponsePartition> {
            let mut partitions = reply.topics.iter().flat_map(|topic| &topic.partitions);
            partitions.find(|partition| partition.partition_index == index).cloned()
        };
        let views: Vec<_> = replies.values().map(find).collect();
        let Some(view) = views.iter().flatten().next() else {
            return Err(ClusterError(format!(
                "no broker of the test cluster that is up knows partition {index} of {topic:?}"
            )));
        };
        let up = view.replica_nodes.iter().filter(|id| replies.contains_key(id));
        if views.iter().all(|other| other.as_ref() == Some(view))
            && replies.contains_key(&view.leader_id)
            && (!in_sync || BTreeSet::from_iter(up) == BTreeSet::from_iter(&view.isr_nodes))
        {
            return Ok(view.leader_id);
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// The replies of the brokers that are up, by their ids.
async fn ask_all(ports: &Ports, topic: Option<&str>) -> BTreeMap<i32, MetadataResponse> {
    let named = |name: &str| MetadataRequestTopic { name: Some(name.into()), ..Default::default() };
    let topics = Some(topic.map(named).into_iter().collect());
    let request =
        MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() };
    let mut replies = BTreeMap::new();
    for (id, port) in ports.of_brokers() {
        replies.extend(ask(port, &request).await.map(|reply| (id, reply)));
    }
    replies
}

async fn ask(port: &Port, request: &MetadataRequest) -> Option<MetadataResponse> {
    let (key, version) = (MetadataRequest::KEY, *MetadataRequest::VERSIONS.end());
    let (mut pipe, mut frame) = (port.connect()?, BytesMut::new());
    RequestHeader { key, version, correlation_id: 0, client_id: None }
        .encode_request(request, &mut frame);
    pipe.write_all(&frame).await.ok()?;
    let reply = Frames::new(pipe, i32::MAX as usize).next().await?;
    Some(decode_response::<MetadataRequest>(&reply, version).ok()?.1)
}
