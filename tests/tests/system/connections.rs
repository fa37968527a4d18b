//! Order, fairness, back pressure, and the ends of connections.

use std::time::Duration;

use bytes::BytesMut;
use klamm_protocol::messages::{ApiVersionsRequest, ProduceRequest};
use klamm_tests::records::{decode, filler};
use klamm_tests::{Client, Trouble, requests, until};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::rig::{PIPE_BYTES, Rig, waits};

fn unacknowledged_produces(client: &mut Client, count: usize) -> BytesMut {
    let request = ProduceRequest { acks: 0, ..requests::produce("t", [(0, filler(10))]) };
    (0..count).flat_map(|_| client.unanswered_frame(&request)).collect()
}

#[tokio::test(start_paused = true)]
async fn replies_keep_their_order_while_later_requests_pass_those_that_wait_for_a_sync() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    client.create("synced", 1, &[("flush.messages", "1")]).await.unwrap();
    let syncs = rig.disk.syncs();
    rig.is_pool_held.send_replace(true);
    for _ in 0..15 {
        client.send(&requests::produce("synced", [(0, filler(1))])).await.unwrap();
        client.send(&requests::produce("t", [(0, filler(1))])).await.unwrap();
        client.send(&ApiVersionsRequest::default()).await.unwrap();
    }
    assert!(waits(client.read_more()).await);
    let mut other = rig.connect();
    assert_eq!(other.end_offset("t", 0).await, Ok(15));
    assert_eq!(other.end_offset("synced", 0).await, Ok(0));

    rig.is_pool_held.send_replace(false);
    for offset in 0..15 {
        assert_eq!([client.produced().await, client.produced().await], [Ok(offset); 2]);
        client.receive::<ApiVersionsRequest>().await.unwrap();
    }
    assert!(rig.disk.syncs() - syncs <= 2, "one sync of the file and its folder serves them all");
}

#[tokio::test(start_paused = true)]
async fn a_busy_connection_does_not_starve_another() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    let mut busy = rig.connect_from(1, 1 << 20);
    let mut flood = unacknowledged_produces(&mut busy, 3000);
    busy.write(&mut flood).await.unwrap();
    let mut seen = 0;
    while seen == 0 {
        seen = client.end_offset("t", 0).await.unwrap();
    }
    assert!(seen < 1500, "the answer came after {seen} of the other's requests");
    until("all are stored", async || client.end_offset("t", 0).await == Ok(3000)).await;
}

#[tokio::test(start_paused = true)]
async fn a_connection_is_not_read_while_its_replies_back_up() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    client.produce("t", 0, filler(500_000)).await.unwrap();
    client.send(&requests::fetch("t", [(0, 0)])).await.unwrap();
    let mut next = client.frame(&requests::produce("t", [(0, filler(500_000))]));
    assert!(waits(client.write(&mut next)).await);
    assert!(next.len() > 400_000);
    assert_eq!(rig.connect().end_offset("t", 0).await, Ok(1));

    assert_eq!(decode(&client.fetched().await.unwrap()).1, Some(1));
    client.write(&mut next).await.unwrap();
    assert_eq!(client.produced().await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn half_sent_frames_keep_to_the_memory_budget_and_all_finish() {
    const PEERS: usize = 20;
    let limits = [("queued.max.request.bytes", "300000"), ("socket.request.max.bytes", "300000")];
    let (rig, mut client) = Rig::new(&limits, &[]).await;
    let (mut peers, mut taken_bytes) = (Vec::new(), 0);
    for _ in 0..PEERS {
        let mut peer = rig.connect();
        let mut start = peer.frame(&requests::produce("t", [(0, filler(200_000))]));
        let end = start.split_off(100_000);
        waits(peer.write(&mut start)).await;
        taken_bytes += 100_000 - start.len();
        peers.push((peer, start, end));
    }
    // The budget, one frame that may overdraw it, and what the pipes hold.
    assert!(taken_bytes <= 300_000 + 100_000 + PEERS * (PIPE_BYTES + 4), "{taken_bytes}");
    assert_eq!(client.produce("t", 0, filler(10)).await, Ok(0));

    let finish = |(mut peer, mut start, mut end): (Client, BytesMut, BytesMut)| async move {
        peer.write(&mut start).await?;
        peer.write(&mut end).await?;
        peer.produced().await
    };
    let outcomes = peers.into_iter().map(finish).collect::<JoinSet<_>>().join_all().await;
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
}

#[tokio::test(start_paused = true)]
async fn requests_are_stored_after_their_sender_has_closed() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    let mut leaving = rig.connect_from(1, 1 << 20);
    // Its reply cannot be delivered, which must not cost the requests behind it.
    let mut frames = leaving.frame(&ApiVersionsRequest::default());
    frames.extend(unacknowledged_produces(&mut leaving, 2000));
    leaving.write(&mut frames).await.unwrap();
    drop(leaving);
    until("all are stored", async || client.end_offset("t", 0).await == Ok(2000)).await;
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_has_closed_its_half_gets_the_replies_that_it_asked_for() {
    let (_rig, mut client) = Rig::new(&[], &[("flush.messages", "1")]).await;
    let mut silent = unacknowledged_produces(&mut client, 3);
    client.write(&mut silent).await.unwrap();
    client.send(&requests::produce("t", [(0, filler(1))])).await.unwrap();
    client.finish().await.unwrap();
    assert_eq!(client.produced().await, Ok(3));
    assert_eq!(client.read_frame().await, Err(Trouble::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_long_poll_ends_when_its_peer_closes_even_with_a_request_behind_it() {
    let (rig, mut client) = Rig::new(&[("max.connections", "2")], &[]).await;
    for behind in [0, 1] {
        let mut leaving = rig.connect();
        leaving.send(&requests::long_poll("t", 0)).await.unwrap();
        let mut frames = unacknowledged_produces(&mut leaving, behind);
        leaving.write(&mut frames).await.unwrap();
        assert!(waits(leaving.fetched()).await);
        drop(leaving);
        assert_eq!(rig.connect().ping().await, Ok(()), "its place is free again");
        assert_eq!(client.end_offset("t", 0).await, Ok(behind as i64));
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_is_closed_and_one_in_use_is_not() {
    let (rig, mut client) = Rig::new(&[("connections.max.idle.ms", "3500")], &[]).await;
    let mut idle = rig.connect();
    for second in 1..=5 {
        assert_eq!(waits(idle.read_frame()).await, second <= 3);
        assert_eq!(client.ping().await, Ok(()));
    }
    sleep(Duration::from_secs(3)).await;
    assert_eq!([client.ping().await, idle.ping().await], [Ok(()), Err(Trouble::Closed)]);
}

#[tokio::test(start_paused = true)]
async fn a_connection_past_the_limit_is_turned_away_until_there_is_a_place_or_a_higher_limit() {
    let (rig, mut first) = Rig::new(&[("max.connections", "2")], &[]).await;
    let second = rig.connect();
    let crowd = Vec::from_iter((0..50).map(|_| rig.connect()));
    let all_are_closed = async {
        for mut peer in crowd {
            assert_eq!(peer.ping().await, Err(Trouble::Closed));
        }
    };
    assert!(!waits(all_are_closed).await);
    drop(second);
    until("its place is free", async || rig.connect().ping().await.is_ok()).await;
    let mut third = rig.connect();
    assert_eq!([third.ping().await, rig.connect().ping().await], [Ok(()), Err(Trouble::Closed)]);
    first.set(None, "max.connections", "3").await.unwrap();
    assert_eq!(rig.connect().ping().await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn an_address_past_its_limit_is_turned_away_and_others_are_not() {
    let limits =
        [("max.connections.per.ip", "1"), ("max.connections.per.ip.overrides", "127.0.0.3:2")];
    let (rig, first) = Rig::new(&limits, &[]).await;
    let mut kept = Vec::new();
    for (host, is_served) in [(1, false), (2, true), (3, true), (3, true), (3, false)] {
        let mut client = rig.connect_from(host, PIPE_BYTES);
        assert_eq!(client.ping().await.is_ok(), is_served, "from {host}");
        kept.push(client);
    }
    drop(first);
    until("its place is free", async || rig.connect().ping().await.is_ok()).await;
}

#[tokio::test(start_paused = true)]
async fn a_stopping_node_answers_what_it_has_received() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    client.send(&requests::long_poll("t", 0)).await.unwrap();
    assert!(waits(client.fetched()).await);
    rig.stop().await;
    assert_eq!(client.fetched().await, Ok(Default::default()));
    assert_eq!(client.read_frame().await, Err(Trouble::Closed));
}
