//! Clients that exceed their quotas.

use std::time::Duration;

use klamm_protocol::messages::alter_client_quotas::{EntityData, EntryData, OpData};
use klamm_protocol::messages::{AlterClientQuotasRequest, FetchRequest, ProduceRequest};
use klamm_protocol::wire::Float;
use klamm_tests::records::filler;
use klamm_tests::{Client, checked, requests};
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, waits};

/// Sets a quota of 1,000 bytes a second for the default of this type.
async fn limit(client: &mut Client, entity_type: &str, key: &str) {
    let entity = vec![EntityData { entity_type: entity_type.into(), entity_name: None }];
    let ops = vec![OpData { key: key.into(), value: Float(1000.0), remove: false }];
    let entries = vec![EntryData { entity, ops }];
    let reply = client.call(&AlterClientQuotasRequest { entries, validate_only: false }).await;
    checked(reply.unwrap().entries[0].error_code).unwrap();
}

/// A batch of just this size.
fn produce(bytes: usize) -> ProduceRequest {
    let overhead = filler(bytes).len() - bytes;
    requests::produce("t", [(0, filler(bytes - overhead))])
}

#[tokio::test(start_paused = true)]
async fn a_produce_over_the_quota_is_stored_and_answered_and_then_its_connection_pauses() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    limit(&mut client, "user", "producer_byte_rate").await;
    rig.stop().await;
    client = rig.start().await.unwrap();

    let start = Instant::now();
    assert_eq!(client.call(&produce(10_000)).await.unwrap().throttle_time_ms, 0);
    assert_eq!(client.call(&produce(3000)).await.unwrap().throttle_time_ms, 3000);
    assert_eq!(rig.connect().end_offset("t", 0).await, Ok(2));
    assert_eq!(rig.connect().call(&produce(1000)).await.unwrap().throttle_time_ms, 4000);
    assert_eq!(start.elapsed(), Duration::ZERO);
    client.ping().await.unwrap();
    assert_eq!(start.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_producer_that_takes_no_notice_is_held_to_its_rate() {
    let windows = [("quota.window.num", "3"), ("quota.window.size.seconds", "2")];
    let (rig, mut client) = Rig::new(&windows, &[]).await;
    limit(&mut client, "client-id", "producer_byte_rate").await;
    let (mut rude, request) = (rig.connect_from(1, 1 << 20), produce(500));
    for _ in 0..1000 {
        let mut frame = rude.unanswered_frame(&ProduceRequest { acks: 0, ..request.clone() });
        rude.write(&mut frame).await.unwrap();
    }
    sleep(Duration::from_millis(100)).await;
    assert_eq!(client.end_offset("t", 0).await, Ok(9), "four seconds' worth, and one too many");
    sleep(Duration::from_secs(200)).await;
    let stored = client.end_offset("t", 0).await.unwrap();
    assert!((360..=440).contains(&stored), "{stored} batches in 200 seconds");
}

#[tokio::test(start_paused = true)]
async fn a_fetch_over_the_quota_gets_nothing_and_its_session_misses_nothing() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    limit(&mut client, "client-id", "consumer_byte_rate").await;
    for _ in 0..3 {
        assert_eq!(client.call(&produce(6000)).await.unwrap().throttle_time_ms, 0);
    }
    let fetch = |session_id, session_epoch, offset| FetchRequest {
        session_id,
        session_epoch,
        ..requests::fetch("t", [(0, offset)])
    };
    let mut first = client.call(&fetch(0, 0, 0)).await.unwrap();
    let records = first.responses.remove(0).partitions.remove(0).records.unwrap().into_bytes();
    assert_eq!((first.throttle_time_ms, records.len()), (0, 10_000), "what the windows allow");

    let id = first.session_id;
    let held = client.call(&fetch(id, 1, 2)).await.unwrap();
    assert_eq!((held.throttle_time_ms, held.session_id, held.responses), (6000, id, vec![]));
    let new = rig.connect().call(&fetch(0, 0, 2)).await.unwrap();
    assert_eq!((new.throttle_time_ms, new.session_id, new.responses), (6000, 0, vec![]));

    sleep(Duration::from_secs(11)).await;
    client.send(&FetchRequest { topics: Vec::new(), ..fetch(id, 2, 2) }).await.unwrap();
    assert_eq!(client.fetched().await.unwrap().len(), 6000);
}

#[tokio::test(start_paused = true)]
async fn a_pause_ends_with_its_peer_or_the_node() {
    let (mut rig, mut client) = Rig::new(&[("max.connections", "2")], &[]).await;
    limit(&mut client, "user", "producer_byte_rate").await;
    for _ in 0..2 {
        assert!(rig.connect().call(&produce(500_000)).await.unwrap().throttle_time_ms > 400_000);
    }
    client.call(&produce(1000)).await.unwrap();
    assert!(!waits(rig.stop()).await);
}
