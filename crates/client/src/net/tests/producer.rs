//! A whole producer against a scripted broker.

use klamm_protocol::messages::produce::{PartitionProduceResponse, TopicProduceResponse};
use tokio::time::timeout;

use super::*;
use crate::config::Acks;
use crate::producer::{Interceptor, Producer, Record};
use crate::{Blocking, Client};

struct Idle;

impl Interceptor<(), ()> for Idle {}

struct Scene {
    producer: Producer<(), ()>,
    /// The connection that metadata is asked for on.
    lookups: Peer,
    calls: mpsc::UnboundedReceiver<Peer>,
}

impl Scene {
    async fn new(acks: Acks) -> Scene {
        let World { core, mut calls, .. } = World::new("up:1");
        let builder = Client { core: Arc::new(core) }.producer();
        let producer = builder.interceptor(Idle).acks(acks).linger(Duration::ZERO).build().unwrap();
        let broker = async {
            let mut lookups = calls.recv().await.unwrap().greet().await;
            lookups.answer(&metadata("up", 1, 0)).await;
            lookups
        };
        let (partitions, lookups) = tokio::join!(producer.partitions("t"), broker);
        partitions.unwrap();
        Scene { producer, lookups, calls }
    }

    async fn accept(&mut self) -> Peer {
        self.calls.recv().await.unwrap().greet().await
    }
}

fn stored(base_offset: i64, throttle_time_ms: i32) -> ProduceResponse {
    let partition_responses = vec![PartitionProduceResponse { base_offset, ..Default::default() }];
    let topic =
        TopicProduceResponse { name: "t".into(), partition_responses, ..Default::default() };
    ProduceResponse { responses: vec![topic], throttle_time_ms, ..Default::default() }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_producer_waits_as_long_as_it_is_told_and_reports_it() {
    let mut scene = Scene::new(Acks::Leader).await;
    let first = scene.producer.enqueue(Record::to("t")).await.unwrap();
    let mut peer = scene.accept().await;
    peer.answer(&stored(0, 45_000)).await;
    first.await.unwrap();
    assert_eq!(scene.producer.metrics().throttle_time_ms.max, 45_000.0);

    let start = Instant::now();
    let second = scene.producer.enqueue(Record::to("t")).await.unwrap();
    peer.answer(&stored(1, 0)).await;
    assert_eq!(start.elapsed().as_secs(), 45, "which is past request.timeout.ms");
    assert_eq!(second.await.unwrap().offset(), Some(1));
    assert_eq!(scene.producer.metrics().records_retried, 0);
}

#[tokio::test(start_paused = true)]
async fn without_acks_a_closed_connection_makes_the_producer_look_for_the_leader() {
    let mut scene = Scene::new(Acks::None).await;
    let first = scene.producer.enqueue(Record::to("t")).await.unwrap();
    let mut peer = scene.accept().await;
    peer.request().await;
    first.await.unwrap();
    // It is all that a broker which no longer leads the partition can say.
    drop(peer);
    let asked = timeout(PATIENCE, scene.lookups.request()).await.expect("it asks for metadata");
    assert_eq!(asked.key, ApiKey::Metadata);
}

#[tokio::test(start_paused = true)]
async fn a_callback_may_wait_for_a_record_that_interceptors_have_yet_to_hear_of() {
    let mut scene = Scene::new(Acks::Leader).await;
    let (producer, (tell, mut told)) = (scene.producer.clone(), mpsc::unbounded_channel());
    let callback = move |_| {
        tell.send(producer.send(Record::to("t")).wait_timeout(Duration::from_secs(10))).unwrap();
    };
    scene.producer.enqueue_with(Record::to("t"), callback).await.unwrap();
    let mut peer = scene.accept().await;
    peer.answer(&stored(0, 0)).await;
    peer.answer(&stored(1, 0)).await;
    let sent = told.recv().await.unwrap().expect("the wait ends");
    assert_eq!(sent.unwrap().offset(), Some(1));
}

#[tokio::test(start_paused = true)]
async fn one_max_block_covers_the_waits_for_metadata_and_for_memory() {
    let World { core, mut calls, .. } = World::new("up:1");
    let builder = Client { core: Arc::new(core) }.producer::<(), Vec<u8>>();
    let producer = builder.buffer_memory(1000).max_block(Duration::from_secs(10)).build().unwrap();
    let broker = async {
        let mut lookups = calls.recv().await.unwrap().greet().await;
        let request = lookups.request().await;
        tokio::time::advance(Duration::from_secs(6)).await;
        lookups.reply(&request, &metadata("up", 1, 0)).await;
        lookups
    };
    let (start, value) = (Instant::now(), [0; 600]);
    let enqueue = || producer.enqueue(Record::to("t").value(&value[..]));
    let (one, other, _lookups) = tokio::join!(enqueue(), enqueue(), broker);
    let error = one.and(other).unwrap_err();
    assert!(error.to_string().contains("buffer.memory"), "{error}");
    assert_eq!(start.elapsed().as_secs(), 10);
}
