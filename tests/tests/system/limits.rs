//! Past a limit comes a refusal at once, and others go on. `docs/limits.md` lists them.

use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::metadata::MetadataRequestTopic;
use klamm_protocol::messages::{FetchRequest, MetadataRequest};
use klamm_tests::records::filler;
use klamm_tests::{Trouble, requests, until};
use tokio::time::{Instant, sleep};

use crate::rig::{Rig, refused, waits};

#[tokio::test(start_paused = true)]
async fn too_many_partitions_members_or_sessions_are_refused_without_a_wait() {
    let limits = [("group.max.size", "1"), ("max.incremental.fetch.session.cache.slots", "1")];
    let (_rig, mut client) = Rig::new(&limits, &[]).await;
    client.join_alone("g").await.unwrap();
    let start = Instant::now();

    assert_eq!(client.create("wide", 10_001, &[]).await, refused(ErrorCode::POLICY_VIOLATION));
    let joined = client.call(&requests::join("g", "", 60_000)).await.unwrap();
    assert_eq!(joined.error_code, ErrorCode::GROUP_MAX_SIZE_REACHED);
    let opening = FetchRequest { session_epoch: 0, ..requests::fetch("t", [(0, 0)]) };
    assert_ne!(client.call(&opening).await.unwrap().session_id, 0);
    let without = client.call(&opening).await.unwrap();
    assert_eq!((without.session_id, without.responses.len()), (0, 1), "it is served all the same");
    assert!(start.elapsed().is_zero());
}

#[tokio::test(start_paused = true)]
async fn frames_of_the_largest_size_that_stall_leave_room_for_ordinary_requests() {
    let limits = [("queued.max.request.bytes", "9000000"), ("socket.request.max.bytes", "9000000")];
    let (rig, mut client) = Rig::new(&limits, &[]).await;
    let start = [&9_000_000u32.to_be_bytes()[..], &vec![0; 4_000_000]].concat();
    let mut stalled = Vec::new();
    for _ in 0..5 {
        let mut peer = rig.connect_from(1, 1 << 20);
        waits(peer.write(&mut &start[..])).await;
        stalled.push(peer);
    }
    assert!(!waits(client.produce("t", 0, filler(1_000_000))).await);
    assert_eq!(client.end_offset("t", 0).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn of_those_who_leave_large_replies_unread_the_one_that_has_waited_longest_is_closed() {
    let limits = [("queued.max.request.bytes", "1400000"), ("socket.request.max.bytes", "700000")];
    let (rig, mut client) = Rig::new(&limits, &[]).await;
    let name = |it| MetadataRequestTopic { name: Some(format!("{it:0200}")), ..Default::default() };
    // Three replies of this size fit a quarter of that memory.
    let topics = Some((0..450).map(name).collect());
    let large = MetadataRequest { topics, allow_auto_topic_creation: false, ..Default::default() };
    let [mut slow, mut deaf, mut third, mut fourth] = [(); 4].map(|()| rig.connect());
    for peer in [&mut slow, &mut deaf, &mut third] {
        peer.send(&large).await.unwrap();
        sleep(Duration::from_secs(1)).await;
    }
    slow.read_more().await.unwrap();
    sleep(Duration::from_secs(1)).await;
    fourth.send(&large).await.unwrap();
    sleep(Duration::from_secs(1)).await;

    assert_eq!(client.produce("t", 0, filler(100_000)).await, Ok(0));
    assert_eq!(deaf.read_frame().await, Err(Trouble::Closed));
    for mut peer in [slow, third, fourth] {
        assert_eq!(peer.receive::<MetadataRequest>().await.unwrap().topics.len(), 450);
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_file_descriptor_left_requests_fail_and_then_work_again_by_themselves() {
    let (mut rig, mut client) = Rig::new(&[], &[]).await;
    client.produce("t", 0, filler(100_000)).await.unwrap();
    let member = client.join_alone("g").await.unwrap();
    // So that no segment is open.
    rig.stop().await;
    client = rig.start().await.unwrap();
    until("the group is loaded", async || client.committed("g", "t", 0).await.is_ok()).await;

    rig.disk.limit_handles(0);
    assert_eq!(client.produce("t", 0, filler(1)).await, refused(ErrorCode::KAFKA_STORAGE_ERROR));
    assert_eq!(client.values("t", 0).await, refused(ErrorCode::KAFKA_STORAGE_ERROR));
    let created = client.create("new", 1, &[]).await;
    assert_eq!(client.leaders("t").await, Ok(vec![1]));

    rig.disk.limit_handles(1000);
    assert_eq!(client.produce("t", 0, filler(1)).await, Ok(1));
    assert_eq!(client.values("t", 0).await.unwrap().len(), 2);
    if created.is_err() {
        client.create("new", 1, &[]).await.unwrap();
    }
    until("it takes records", async || client.produce("new", 0, filler(1)).await == Ok(0)).await;
    let outside = klamm_tests::Member::outside(&format!("{}2", member.group));
    until("commits work", async || client.commit(&outside, "t", 0, 1).await.is_ok()).await;
}
