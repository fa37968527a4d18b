use bytes::BytesMut;
use klamm_cluster::controller::Forwarded;
use klamm_net::{DialOptions, Socket};
use klamm_node::link::Link;
use klamm_protocol::messages::{ApiVersionsRequest, MetadataRequest, NodeRequest};
use klamm_protocol::wire::Message;
use klamm_protocol::{ApiKey, ErrorCode, RequestHeader, decode_response};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::cluster::*;
use super::*;
use crate::messages::{Poll, Submit};
use crate::server::MAX_OF_STRANGERS;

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

#[tokio::test(start_paused = true)]
async fn strangers_can_keep_no_node_out() {
    let cluster = Cluster::of_three(0).await;
    let (leader, own) = (format!("n{}", cluster.roles().await[0]), cluster.image(1).cluster_id());
    let world = host(&SimDisk::new(0)).with_dialer(cluster.wires.dialer(9));
    let open = async |cluster_id| Link::open(&world, (&leader, 9093), cluster_id).await.unwrap();
    let poll = Poll { max_feature_level: 1, ..Poll::default() };
    let mut old = open(own).await;
    old.call(&poll).await.unwrap().unwrap();

    // Each stalls in a frame of 100 MiB, with the nodes' own address.
    let mut stalled = frame(ApiKey::Node, NodeRequest::default());
    stalled[..4].copy_from_slice(&(100u32 << 20).to_be_bytes());
    stalled[6..8].fill(0);
    stalled.resize(2000, 0);
    let mut strangers = Vec::new();
    for _ in 0..MAX_OF_STRANGERS + 10 {
        let mut socket = world.dialer.dial(&leader, 9093, DialOptions::default()).await.unwrap();
        socket.write_all(&stalled).await.unwrap();
        strangers.push(socket);
    }
    let served = async {
        assert_eq!(strangers[0].read(&mut [0]).await.unwrap(), 0);
        old.call(&poll).await.unwrap().unwrap();
        // It is no command, but it is read.
        let large =
            Submit { command: Forwarded { kind: 999, version: 0, bytes: vec![0; 2 << 20].into() } };
        let code = open(own).await.call(&large).await.unwrap().unwrap_err().code;
        assert_eq!(code, ErrorCode::UNSUPPORTED_VERSION);
        let mut foreign = open(Uuid([9; 16])).await;
        for _ in 0..2 {
            let refusal = foreign.call(&large).await.unwrap().unwrap_err();
            assert_eq!(refusal.code, ErrorCode::INCONSISTENT_CLUSTER_ID);
        }
    };
    // On the paused clock, before any stranger's deadline.
    tokio::time::timeout(Duration::from_secs(5), served).await.unwrap();
    let last = strangers.last_mut().unwrap();
    assert!(tokio::time::timeout(Duration::from_secs(1), last.read(&mut [0])).await.is_err());
}
