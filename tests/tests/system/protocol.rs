//! Corners of the protocol that clients depend on.

use bytes::Bytes;
use klamm_protocol::messages::*;
use klamm_protocol::record::Compression;
use klamm_protocol::wire::Message;
use klamm_protocol::{ApiKey, ErrorCode, Timestamp};
use klamm_tests::records::{TIME, batch, compressed, decode, filler, keyed, sequenced};
use klamm_tests::{Member, Trouble, requests, until};
use tokio::time::{Duration, sleep};

use crate::rig::{FIRST_SEGMENT, Rig, refused, waits};

#[tokio::test(start_paused = true)]
async fn produce_is_advertised_from_zero_and_its_oldest_versions_are_refused() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    let advertised = client.call(&ApiVersionsRequest::default()).await.unwrap().api_keys;
    let least = |key| advertised.iter().find(|api| api.api_key == key as i16).unwrap().min_version;
    let keys = [ApiKey::Produce, ApiKey::Fetch, ApiKey::FindCoordinator, ApiKey::JoinGroup];
    assert_eq!(keys.map(least), [0, 4, 0, 0]);
    for version in 0..=2 {
        let mut old = rig.connect();
        let mut frame = old.frame(&requests::produce("t", [(0, filler(1))]));
        frame[7] = version;
        old.write(&mut frame).await.unwrap();
        assert_eq!(old.produced().await, Err(Trouble::Closed));
    }
    assert_eq!(client.end_offset("t", 0).await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_newer_api_versions_is_told_our_range_in_version_zero() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    client.write(&mut &b"\0\0\0\x0d\0\x12\0\x63\0\0\0\x07\xff\xff\0??"[..]).await.unwrap();
    let reply = ApiVersionsResponse::decode(&client.read_frame().await.unwrap().slice(4..), 0);
    let ApiVersionsResponse { error_code, api_keys, .. } = reply.unwrap();
    assert_eq!(error_code, ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!((api_keys[0].api_key, api_keys[0].min_version, api_keys[0].max_version), (18, 0, 5));
    assert_eq!(client.ping().await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_failed_produce_has_no_offset() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    let reply = client.call(&requests::produce("t", [(7, filler(1))])).await.unwrap();
    let answer = &reply.responses[0].partition_responses[0];
    assert_eq!(
        (answer.error_code, answer.base_offset),
        (ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, -1)
    );
}

#[tokio::test(start_paused = true)]
async fn a_fetch_with_nothing_or_an_error_has_empty_records() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    let reply = client.call(&requests::fetch("t", [(0, 0), (7, 0)])).await.unwrap();
    let [empty, unknown] = &reply.responses[0].partitions[..] else { panic!("{reply:?}") };
    assert_eq!(unknown.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!([&empty.records, &unknown.records], [&Some(Default::default()); 2]);
    client.send(&requests::fetch("t", [(0, 5)])).await.unwrap();
    assert_eq!(client.fetched().await, refused(ErrorCode::OFFSET_OUT_OF_RANGE));
}

#[tokio::test(start_paused = true)]
async fn a_fetch_gets_its_first_batch_whole_and_no_aborted_list() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    client.produce("t", 0, batch(&["a", "b", "c"])).await.unwrap();
    client.produce("t", 0, batch(&["d"])).await.unwrap();
    let request = FetchRequest { max_bytes: 1, ..requests::fetch("t", [(0, 1)]) };
    let data = client.call(&request).await.unwrap().responses.remove(0).partitions.remove(0);
    assert_eq!(data.aborted_transactions, None);
    let (records, next) = decode(&data.records.unwrap().into_bytes());
    assert_eq!((records.len(), records[0].offset, next), (3, 0, Some(3)));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_group_topic_or_commit_has_offset_minus_one() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    client.create("other", 1, &[]).await.unwrap();
    client.find_coordinator("g").await.unwrap();
    client.commit(&Member::outside("g"), "t", 0, 5).await.unwrap();
    for (group, topic, offset) in
        [("g", "t", 5), ("no", "t", -1), ("g", "no", -1), ("g", "other", -1)]
    {
        assert_eq!(client.committed(group, topic, 0).await, Ok(offset));
    }
}

#[tokio::test(start_paused = true)]
async fn a_topic_describes_its_default_settings_too() {
    let (_rig, mut client) = Rig::new(&[], &[("retention.ms", "5")]).await;
    let resources = vec![describe_configs::DescribeConfigsResource {
        resource_type: 2,
        resource_name: "t".into(),
        configuration_keys: None,
    }];
    let reply = client.call(&DescribeConfigsRequest { resources, ..Default::default() }).await;
    let configs = reply.unwrap().results.remove(0).configs;
    let value = |name| configs.iter().find(|config| config.name == name)?.value.as_deref();
    assert_eq!(["cleanup.policy", "retention.ms"].map(value), [Some("delete"), Some("5")]);
}

#[tokio::test(start_paused = true)]
async fn a_time_between_two_records_finds_the_later_one() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    for age in [300, 200, 100] {
        client.produce("t", 0, keyed("k", Some("v"), Timestamp(TIME.0 - age))).await.unwrap();
    }
    for (age, offset) in [(400, 0), (250, 1), (200, 1), (199, 2), (99, -1)] {
        assert_eq!(client.offset_at("t", 0, TIME.0 - age).await, Ok(offset));
    }
}

#[tokio::test(start_paused = true)]
async fn each_member_gets_the_bytes_that_the_leader_sent_for_it() {
    let (rig, mut client) = Rig::new(&[("group.initial.rebalance.delay.ms", "100")], &[]).await;
    client.find_coordinator("g").await.unwrap();
    let (mut clients, mut members) = ([client, rig.connect()], Vec::new());
    for client in &mut clients {
        client.send(&requests::join("g", "", 10_000)).await.unwrap();
    }
    for mut client in clients {
        let joined = client.receive::<JoinGroupRequest>().await.unwrap();
        let member =
            Member { group: "g".into(), id: joined.member_id, generation: joined.generation_id };
        members.push((member.id != joined.leader, member, client));
    }
    members.sort_by_key(|(follows, ..)| *follows);
    let bytes = [Bytes::from_static(b"\xff\0not a consumer's"), Bytes::from_static(b"\0")];
    let mut shares = members.iter().map(|(_, m, _)| m.id.clone()).zip(bytes.clone()).collect();
    for ((_, member, client), share) in members.iter_mut().zip(bytes) {
        assert_eq!(client.sync(member, std::mem::take(&mut shares)).await, Ok(share));
    }
}

#[tokio::test(start_paused = true)]
async fn a_log_that_was_never_written_takes_only_the_first_sequence() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    let id = client.producer_id().await.unwrap();
    let second = client.produce("t", 0, sequenced(id, 1, &["b"])).await;
    assert_eq!(second, refused(ErrorCode::UNKNOWN_PRODUCER_ID));
    assert_eq!(client.produce("t", 0, sequenced(id, 0, &["a"])).await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn an_expired_producer_goes_on_from_any_sequence() {
    let (_rig, mut client) = Rig::new(&[("producer.id.expiration.ms", "1000")], &[]).await;
    let id = client.producer_id().await.unwrap();
    client.produce("t", 0, sequenced(id, 0, &["a"])).await.unwrap();
    let gap = sequenced(id, 40, &["b"]);
    let early = client.produce("t", 0, gap.clone()).await;
    assert_eq!(early, refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
    sleep(Duration::from_secs(310)).await;
    assert_eq!(client.produce("t", 0, gap).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_producer_whose_records_were_deleted_goes_on_and_is_still_spared_duplicates() {
    let (mut rig, mut client) = Rig::new(&[("log.retention.check.interval.ms", "100")], &[]).await;
    let id = client.producer_id().await.unwrap();
    client.produce("t", 0, sequenced(id, 0, &["a"])).await.unwrap();
    let partitions =
        vec![delete_records::DeleteRecordsPartition { partition_index: 0, offset: -1 }];
    let topics = vec![delete_records::DeleteRecordsTopic { name: "t".into(), partitions }];
    client.call(&DeleteRecordsRequest { topics, timeout_ms: 1000 }).await.unwrap();
    assert_eq!(client.start_offset("t", 0).await, Ok(1));
    until("its segment is gone", async || !rig.names("/a/t-0").contains(&FIRST_SEGMENT.into()))
        .await;
    let mut client = rig.cut_power_and_start().await;
    assert_eq!(client.produce("t", 0, sequenced(id, 0, &["a"])).await, Ok(0));
    assert_eq!(client.produce("t", 0, sequenced(id, 1, &["b"])).await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_long_poll_is_woken_by_an_append() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    client.send(&requests::long_poll("t", 0)).await.unwrap();
    assert!(waits(client.fetched()).await);
    rig.connect().produce("t", 0, filler(1)).await.unwrap();
    assert_eq!(decode(&client.fetched().await.unwrap()).1, Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_fetch_session_hears_only_of_partitions_that_changed() {
    let (_rig, mut client) = Rig::new(&[], &[]).await;
    client.create("s", 3, &[]).await.unwrap();
    let opening = FetchRequest { session_epoch: 0, ..requests::fetch("s", (0..3).map(|p| (p, 0))) };
    let opened = client.call(&opening).await.unwrap();
    assert_eq!(opened.responses[0].partitions.len(), 3);
    let session_id = opened.session_id;
    let next = |session_epoch| FetchRequest { session_id, session_epoch, ..Default::default() };
    assert_eq!(client.call(&next(1)).await.unwrap().responses, []);

    client.produce("s", 1, filler(1)).await.unwrap();
    let changed = client.call(&next(2)).await.unwrap().responses.remove(0).partitions;
    assert_eq!(changed.iter().map(|data| data.partition_index).collect::<Vec<_>>(), [1]);
    let moved_on = FetchRequest { topics: requests::fetch("s", [(1, 1)]).topics, ..next(3) };
    assert_eq!(client.call(&moved_on).await.unwrap().responses, []);

    for (epoch, code) in [
        (3, ErrorCode::INVALID_FETCH_SESSION_EPOCH),
        (-1, ErrorCode::NONE),
        (4, ErrorCode::FETCH_SESSION_ID_NOT_FOUND),
    ] {
        assert_eq!(client.call(&next(epoch)).await.unwrap().error_code, code);
    }
}

#[tokio::test(start_paused = true)]
async fn records_are_copied_whole_from_a_cold_disk_to_a_socket_that_cannot_send_files() {
    let (rig, mut client) = Rig::new(&[], &[]).await;
    let values: Vec<_> = (0..30_000).map(|number| format!("{number:08}")).collect();
    for (part, &codec) in values.chunks(1000).zip(Compression::ALL.iter().cycle()) {
        client.produce("t", 0, compressed(part, codec)).await.unwrap();
    }
    rig.disk.set_cold(true);
    assert!(client.values("t", 0).await.unwrap() == values);
}
