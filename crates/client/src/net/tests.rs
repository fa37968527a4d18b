//! Connections and metadata against scripted brokers, on a paused clock and sockets in memory.

mod producer;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use klamm_net::{BoxFuture, DialError, DialOptions, Dialer, Socket};
use klamm_protocol::messages::api_versions::ApiVersion;
use klamm_protocol::messages::metadata::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_protocol::messages::*;
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{ApiKey, RequestHeader, Timestamp, Uuid};
use rand::SeedableRng;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::*;
use crate::ErrorKind;
use crate::config::{ClientConfig, Properties};
use crate::shared::{Core, Surroundings};

const PATIENCE: Duration = Duration::from_secs(30);

/// Only the host `up` answers; the test plays the broker there.
#[derive(Debug)]
struct Switchboard(mpsc::UnboundedSender<Peer>);

impl Dialer for Switchboard {
    fn dial<'a>(
        &'a self,
        host: &'a str,
        _: u16,
        _: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        Box::pin(async move {
            match host {
                "up" => {}
                "down" => return Err(DialError::Connect(io::ErrorKind::ConnectionRefused.into())),
                _ => return Err(DialError::Resolve(io::ErrorKind::NotFound.into())),
            }
            let (near, far) = tokio::io::duplex(1024);
            self.0.send(Peer(far)).unwrap();
            Ok(klamm_net::plain_socket(near))
        })
    }
}

#[derive(Debug)]
struct Peer(DuplexStream);

impl Peer {
    async fn request(&mut self) -> RequestHeader {
        let mut frame = vec![0; self.0.read_u32().await.unwrap() as usize];
        self.0.read_exact(&mut frame).await.unwrap();
        RequestHeader::decode(&mut Reader::new(&Bytes::from(frame))).unwrap()
    }

    async fn reply(&mut self, header: &RequestHeader, response: &impl Message) {
        let mut frame = BytesMut::new();
        header.encode_response(response, &mut frame);
        self.0.write_all(&frame).await.unwrap();
    }

    async fn answer(&mut self, response: &impl Message) {
        let header = self.request().await;
        self.reply(&header, response).await;
    }

    async fn greet(mut self) -> Peer {
        let api =
            |key, max_version| ApiVersion { api_key: key as i16, min_version: 0, max_version };
        let api_keys = vec![
            api(ApiKey::Metadata, 11),
            api(ApiKey::Heartbeat, 99),
            api(ApiKey::Fetch, 3),
            api(ApiKey::Produce, 9),
        ];
        self.answer(&ApiVersionsResponse { api_keys, ..Default::default() }).await;
        self
    }
}

struct World {
    core: Core,
    links: Links,
    calls: mpsc::UnboundedReceiver<Peer>,
}

impl World {
    fn new(bootstrap: &str) -> World {
        let properties = Properties::from([("bootstrap.servers", bootstrap)]);
        let config = ClientConfig::resolve(&properties).unwrap();
        let (dialed, calls) = mpsc::unbounded_channel();
        let around = Surroundings {
            runtime: tokio::runtime::Handle::current(),
            dialer: Arc::new(Switchboard(dialed)),
            connector: None,
            clock: || Timestamp(0),
            rng: SeedableRng::seed_from_u64(1),
            thread: None,
        };
        let core = Core::new(properties, config, around);
        World { links: core.links(&core.config), core, calls }
    }

    async fn connect(&mut self) -> (Connection, Peer) {
        let (up, greeting) =
            (address("up"), async { self.calls.recv().await.unwrap().greet().await });
        let (connection, peer) = tokio::join!(self.links.connect(&up), greeting);
        (connection.unwrap(), peer)
    }
}

fn address(host: &str) -> Address {
    Address { host: host.into(), port: 1 }
}

fn beat(
    connection: &Connection,
    size: usize,
) -> impl Future<Output = Result<HeartbeatResponse, SendFailure>> + use<> {
    connection.send(
        &HeartbeatRequest { group_id: "g".repeat(size), ..Default::default() },
        4,
        PATIENCE,
    )
}

fn metadata(host: &str, id: u8, leader_epoch: i32) -> MetadataResponse {
    let partitions =
        vec![MetadataResponsePartition { leader_id: 1, leader_epoch, ..Default::default() }];
    let topic = MetadataResponseTopic {
        name: Some("t".into()),
        topic_id: Uuid([id; 16]),
        partitions,
        ..Default::default()
    };
    let broker = MetadataResponseBroker { node_id: 1, host: host.into(), port: 1, rack: None };
    MetadataResponse { brokers: vec![broker], topics: vec![topic], ..Default::default() }
}

#[tokio::test(start_paused = true)]
async fn the_newest_shared_version_is_used() {
    let (connection, _peer) = World::new("up:1").connect().await;
    assert_eq!(connection.version::<MetadataRequest>().unwrap(), 11);
    assert_eq!(connection.version::<HeartbeatRequest>().unwrap(), 4);
    assert_eq!(connection.version::<FetchRequest>().unwrap_err().kind(), ErrorKind::Unsupported);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_request_still_leaves_whole_and_others_get_their_own_replies() {
    let (connection, mut peer) = World::new("up:1").connect().await;
    drop(beat(&connection, 5000));
    let second = beat(&connection, 1);
    for throttle_time_ms in [1, 2] {
        peer.answer(&HeartbeatResponse { throttle_time_ms, ..Default::default() }).await;
    }
    assert_eq!(second.await.unwrap().throttle_time_ms, 2);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_says_which_requests_may_have_arrived() {
    let (connection, _peer) = World::new("up:1").connect().await;
    let (fits, stuck) = (beat(&connection, 1), beat(&connection, 5000));
    let (fits, stuck) = (fits.await.unwrap_err(), stuck.await.unwrap_err());
    assert_eq!(
        (fits.error.kind(), fits.was_sent, stuck.was_sent),
        (ErrorKind::Timeout, true, false)
    );
    assert!(connection.is_closed());
}

#[tokio::test(start_paused = true)]
async fn nonsense_from_a_broker_is_an_error() {
    let huge_count = b"\0\0\0\x0e\0\0\0\x01\0\0\0\0\0\xff\xff\xff\xff\x07";
    for bytes in [&b"\xff\xff\xff\xff"[..], b"\0\0\0\x04\0\0\0\x09", b"\0\0\0\0", huge_count] {
        let (connection, mut peer) = World::new("up:1").connect().await;
        let response = connection.send(&MetadataRequest::default(), 11, PATIENCE);
        peer.request().await;
        peer.0.write_all(bytes).await.unwrap();
        assert_eq!(response.await.unwrap_err().error.kind(), ErrorKind::Protocol, "{bytes:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttle_holds_requests_back_without_timing_them_out() {
    let (connection, mut peer) = World::new("up:1").connect().await;
    let start = Instant::now();
    connection.throttle(45_000);
    let response = beat(&connection, 1);
    peer.answer(&HeartbeatResponse::default()).await;
    assert!(response.await.is_ok());
    assert_eq!(start.elapsed().as_secs(), 45);
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_is_closed_and_made_again_when_needed() {
    let mut world = World::new("up:1");
    let (connection, mut peer) = world.connect().await;
    assert_eq!(peer.0.read(&mut [0]).await.unwrap(), 0);
    assert!(connection.is_closed());
    let _open = world.connect().await;
    let metrics = world.core.network.metrics();
    assert_eq!((metrics.connections, metrics.connections_made), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn an_unreachable_cluster_is_explained_address_by_address() {
    let answers: [(&[u8], _); 3] = [
        (b"\x15\x03\x03\x00\x02", "answered with TLS"),
        (b"HTTP/1.1", "HTTP"),
        (b"", "may expect TLS"),
    ];
    for (bytes, expected) in answers {
        let mut world = World::new("up:1,down:1,typo:1");
        let answer = async {
            let mut peer = world.calls.recv().await.unwrap();
            peer.request().await;
            peer.0.write_all(bytes).await.unwrap();
        };
        let error =
            tokio::join!(world.links.connect_any(Vec::new()), answer).0.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        // A mismatch of security settings is reported alone, since waiting will not cure it.
        for other in ["down:1: it does not accept", "typo:1: its name does not resolve"] {
            assert_eq!(error.contains(other), expected != "answered with TLS", "{error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_advertised_address_is_named_as_the_likely_cause() {
    let mut world = World::new("up:1");
    let _open = world.connect().await;
    let error = world.links.connect(&address("kafka")).await.unwrap_err().to_string();
    assert!(error.contains("kafka:1") && error.contains("advertised.listeners"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn metadata_ignores_an_older_epoch_unless_the_topic_is_new_and_bootstraps_again() {
    let mut world = World::new("up:1");
    let cache = world.core.metadata.clone();
    let _interest = cache.watch_topic("t".into(), false);
    let mut peer = world.calls.recv().await.unwrap().greet().await;
    let mut updates = cache.subscribe();
    // The only broker that it learns of is down, so each refresh falls back on the bootstrap.
    for (id, epoch, expected) in [(1, 5, 5), (1, 4, 5), (2, 0, 0)] {
        peer.answer(&metadata("down", id, epoch)).await;
        updates.changed().await.unwrap();
        assert_eq!(cache.topic("t").await.unwrap().partitions()[0].leader_epoch(), Some(expected));
        cache.request_refresh();
    }
}

#[tokio::test(start_paused = true)]
async fn the_broker_with_the_fewest_unanswered_requests_is_asked() {
    let mut world = World::new("up:1");
    let (first, mut first_peer) = world.connect().await;
    let other = Address { port: 2, ..address("up") };
    let greeting = async { world.calls.recv().await.unwrap().greet().await };
    let (second, mut second_peer) = tokio::join!(world.links.connect(&other), greeting);
    let both = || vec![address("up"), other.clone()];

    drop(beat(&first, 1));
    first_peer.request().await;
    assert_eq!(*world.links.connect_any(both()).await.unwrap().address(), other);
    for _ in 0..2 {
        drop(beat(second.as_ref().unwrap(), 1));
        second_peer.request().await;
    }
    assert_eq!(*world.links.connect_any(both()).await.unwrap().address(), address("up"));
}
