use bytes::BytesMut;
use klamm_net::{DialOptions, Socket};
use klamm_node::link::Link;
use klamm_protocol::messages::{ApiVersionsRequest, MetadataRequest};
use klamm_protocol::wire::Message;
use klamm_protocol::{ApiKey, ErrorCode, RequestHeader, decode_response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::cluster::*;
use super::*;
use crate::messages::Poll;

async fn send(cluster: &Cluster, bytes: &[u8]) -> Box<dyn Socket> {
    let mut socket =
        cluster.wires.dialer(9).dial("n1", 9093, DialOptions::default()).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    socket
}

fn frame(key: ApiKey, request: impl Message) -> Vec<u8> {
    let mut out = BytesMut::new();
    RequestHeader { key, version: 3, correlation_id: 7, client_id: None }
        .encode_request(&request, &mut out);
    out.to_vec()
}

#[tokio::test(start_paused = true)]
async fn a_client_that_strays_here_is_told_that_nothing_is_served() {
    let cluster = Cluster::of_three(0).await;
    let mut socket =
        send(&cluster, &frame(ApiKey::ApiVersions, ApiVersionsRequest::default())).await;
    let mut reply = vec![0; socket.read_u32().await.unwrap() as usize];
    socket.read_exact(&mut reply).await.unwrap();
    let (id, response) = decode_response::<ApiVersionsRequest>(&reply.into(), 3).unwrap();
    let keys: Vec<_> = response.api_keys.iter().map(|it| it.api_key).collect();
    assert_eq!((id, keys), (7, vec![ApiKey::ApiVersions as i16]));
}

#[tokio::test(start_paused = true)]
async fn anything_else_or_nothing_at_all_is_closed() {
    let cluster = Cluster::of_three(0).await;
    let metadata = frame(ApiKey::Metadata, MetadataRequest::default());
    let too_large = (129u32 << 20).to_be_bytes();
    for bytes in [&metadata[..], b"GET / HTTP/1.1\r\n\r\n", &too_large, &[0, 0, 0, 1, 9], b""] {
        let mut socket = send(&cluster, bytes).await;
        assert_eq!(
            tokio::time::timeout(PATIENCE, socket.read(&mut [0])).await.unwrap().unwrap(),
            0
        );
    }
    assert_eq!(cluster.count(1).await, 2);
}

#[tokio::test(start_paused = true)]
async fn another_cluster_or_an_older_release_gets_no_metadata() {
    let cluster = Cluster::of_three(0).await;
    let (leader, own) = (format!("n{}", cluster.roles().await[0]), cluster.image(1).cluster_id());
    let world = host(&SimDisk::new(0)).with_dialer(cluster.wires.dialer(9));
    for (cluster_id, max_feature_level, code) in [
        (Uuid([9; 16]), 1, Some(ErrorCode::INCONSISTENT_CLUSTER_ID)),
        (own, 0, Some(ErrorCode::UNSUPPORTED_VERSION)),
        (own, 1, None),
    ] {
        let mut link = Link::open(&world, (&leader, 9093), cluster_id).await.unwrap();
        let reply = link.call(&Poll { max_feature_level, ..Poll::default() }).await.unwrap();
        assert_eq!(reply.err().map(|refusal| refusal.code), code);
    }
}
