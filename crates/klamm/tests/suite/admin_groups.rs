//! The admin client's groups and their offsets.

use std::collections::BTreeMap;

use bytes::{BufMut, Bytes, BytesMut};
use klamm::admin::{Admin, GroupFilter, GroupState, MemberIdentity};
use klamm::consumer::Offset;
use klamm::{ErrorCode, ErrorKind, TopicPartition};
use klamm_protocol::messages::join_group::JoinGroupRequestProtocol;
use klamm_protocol::messages::sync_group::SyncGroupRequestAssignment;
use klamm_protocol::messages::{JoinGroupRequest, SyncGroupRequest};

use crate::admin_topics::{codes, only};
use crate::harness::Kafka;

/// Version 0 of a subscription to `topic` or, with a partition, of an assignment.
fn consumer_bytes(topic: &str, partition: Option<i32>) -> Bytes {
    let mut bytes = BytesMut::new();
    bytes.put_i16(0);
    bytes.put_i32(1);
    bytes.put_i16(topic.len() as i16);
    bytes.put_slice(topic.as_bytes());
    if let Some(partition) = partition {
        bytes.put_i32(1);
        bytes.put_i32(partition);
    }
    bytes.put_i32(-1);
    bytes.freeze()
}

/// A new group with an offset for `topic` and one static member, "one", that has `assignment`.
async fn live_group(kafka: &Kafka, admin: &Admin, topic: &str, assignment: Bytes) -> String {
    let group_id = kafka.name("group");
    // This also waits for the coordinator.
    only(admin.alter_group_offsets(&group_id, [((topic, 0), 0)]).await);
    let (mut raw, group_instance_id) = (kafka.raw(), Some("one".to_owned()));
    let metadata = consumer_bytes(topic, None);
    let join = JoinGroupRequest {
        group_id: group_id.clone(),
        session_timeout_ms: 120_000,
        rebalance_timeout_ms: 60_000,
        group_instance_id: group_instance_id.clone(),
        protocol_type: "consumer".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "range".into(), metadata }],
        ..Default::default()
    };
    let joined = raw.call(5, &join);
    let member_id = joined.member_id;
    let sync = SyncGroupRequest {
        group_id: group_id.clone(),
        generation_id: joined.generation_id,
        member_id: member_id.clone(),
        group_instance_id,
        assignments: vec![SyncGroupRequestAssignment { member_id, assignment }],
        ..Default::default()
    };
    assert_eq!(raw.call(3, &sync).error_code, ErrorCode::NONE);
    group_id
}

async fn is_listed(admin: &Admin, group: &str, filter: GroupFilter) -> bool {
    admin.list_groups(filter).await.unwrap().iter().any(|listed| listed.id() == group)
}

#[tokio::test]
async fn a_groups_offsets_are_set_listed_and_deleted() {
    let kafka = Kafka::start().await;
    let (admin, topic) = (kafka.client().await.admin(), kafka.topic(2).await);
    let (group, missing) = (kafka.name("group"), kafka.name("missing"));
    let [first, second, absent] = [0, 1, 2].map(|index| TopicPartition::new(&*topic, index));
    let noted = Offset::new(7).with_metadata("résumé").with_leader_epoch(0);

    let offsets = [(&absent, Offset::new(1)), (&second, noted.clone()), (&first, Offset::new(5))];
    let expected = [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, ErrorCode::NONE, ErrorCode::NONE];
    assert_eq!(codes(&admin.alter_group_offsets(&group, offsets).await), expected);
    let slip = admin.alter_group_offsets(&group, [(&first, -1)]).await.all().unwrap_err();
    assert_eq!(slip.kind(), ErrorKind::Usage);
    let both = BTreeMap::from([(first.clone(), Offset::new(5)), (second.clone(), noted.clone())]);
    let listed = admin.list_group_offsets([&missing, &group]).await.all().unwrap();
    assert_eq!(listed, [BTreeMap::new(), both]);

    only(admin.delete_group_offsets(&group, [&first]).await);
    assert_eq!(only(admin.list_group_offsets([&group]).await), BTreeMap::from([(second, noted)]));

    let described = only(admin.describe_groups([&group]).await);
    assert_eq!((described.state(), described.protocol_type()), (GroupState::Empty, None));
    let expected = [ErrorCode::GROUP_ID_NOT_FOUND, ErrorCode::NONE];
    assert_eq!(codes(&admin.describe_groups([&missing, &group]).await), expected);
    assert_eq!(codes(&admin.delete_groups([&missing, &group]).await), expected);
    assert!(!is_listed(&admin, &group, GroupFilter::new()).await);
}

#[tokio::test]
async fn a_live_group_is_described_and_protected_until_its_member_is_removed() {
    let kafka = Kafka::start().await;
    let (admin, topic) = (kafka.client().await.admin(), kafka.topic(2).await);
    let group = live_group(&kafka, &admin, &topic, consumer_bytes(&topic, Some(1))).await;

    let described = only(admin.describe_groups([&group]).await);
    assert_eq!((described.state(), described.assignor()), (GroupState::Stable, Some("range")));
    assert!(described.coordinator().is_some());
    let [member] = described.members() else { panic!("{described:?}") };
    assert_eq!((member.instance_id(), member.client_id()), (Some("one"), "harness"));
    assert_eq!(member.assignment(), Some(&[TopicPartition::new(&*topic, 1)][..]));

    let all = GroupFilter::new;
    let fitting = all().state(GroupState::Stable).group_type("Classic").protocol_type("consumer");
    assert!(is_listed(&admin, &group, fitting).await);
    for other in
        [all().state(GroupState::Empty), all().group_type("share"), all().protocol_type("")]
    {
        assert!(!is_listed(&admin, &group, other).await);
    }

    assert_eq!(codes(&admin.delete_groups([&group]).await), [ErrorCode::NON_EMPTY_GROUP]);
    let altered = admin.alter_group_offsets(&group, [((&*topic, 0), 1)]).await;
    assert_eq!(codes(&altered), [ErrorCode::UNKNOWN_MEMBER_ID]);
    let deleted = admin.delete_group_offsets(&group, [(&*topic, 0)]).await;
    assert_eq!(codes(&deleted), [ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC]);

    let members = ["two", "one"].map(|id| MemberIdentity::InstanceId(id.into()));
    let removed = admin.remove_members(&group, members).await;
    assert_eq!(codes(&removed), [ErrorCode::UNKNOWN_MEMBER_ID, ErrorCode::NONE]);
    assert_eq!(only(admin.describe_groups([&group]).await).members(), []);
}

#[tokio::test]
async fn a_member_with_an_unreadable_assignment_can_still_be_seen_and_removed() {
    let kafka = Kafka::start().await;
    let (admin, topic) = (kafka.client().await.admin(), kafka.topic(1).await);
    let group = live_group(&kafka, &admin, &topic, Bytes::from_static(b"\0\0nonsense")).await;
    let member = only(admin.describe_groups([&group]).await).members()[0].clone();
    assert_eq!(member.assignment(), None);
    only(admin.remove_members(&group, [MemberIdentity::Id(member.id().into())]).await);
    assert_eq!(only(admin.describe_groups([&group]).await).members(), []);
}
