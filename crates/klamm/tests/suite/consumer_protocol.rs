//! What only `group.protocol=consumer` does. The other tests of groups run under it too, when
//! `KLAMM_TEST_GROUP_PROTOCOL` says so.

use futures_util::future::join_all;
use klamm::config::GroupProtocol;
use klamm::consumer::assignor::Range;
use klamm::{ErrorCode, ErrorKind};

use crate::consuming::{Running, committed, eventually, in_group, member_count, take};
use crate::group_members::two_members_share_and_hand_over;
use crate::harness::{Kafka, PATIENCE, soon};

async fn start() -> Kafka {
    Kafka::start().await.speaking(GroupProtocol::Consumer)
}

#[tokio::test]
async fn members_revoke_only_what_moves_and_read_each_record_once() {
    let run = |assignor| two_members_share_and_hand_over(GroupProtocol::Consumer, assignor, 2);
    join_all(["uniform", "range"].map(run)).await;
}

#[tokio::test]
async fn the_group_and_its_member_agree_on_the_assignor_the_id_and_the_epoch() {
    let kafka = start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    let builder = in_group(&client, &group).set("group.remote.assignor", "range");
    let mut member = Running::start(builder, &topic);
    member.until_owning(1).await;
    let described = client.admin().describe_groups([&group]).await.all().unwrap().remove(0);
    let (theirs, ours) = (&described.members()[0], member.handle.group_metadata().unwrap());
    assert_eq!(described.assignor(), Some("range"));
    assert_eq!((Some(theirs.id()), theirs.epoch()), (ours.member_id(), ours.generation()));
    let handle = member.handle.clone();
    member.close().await;
    assert_eq!(handle.group_metadata().unwrap().generation(), None);
}

#[tokio::test]
async fn an_assignor_that_the_broker_lacks_or_the_applications_own_is_refused() {
    let kafka = start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    let own = in_group(&client, &group).assignor(Range::new()).subscribe([&topic]).unwrap_err();
    assert!(own.kind() == ErrorKind::Config && own.to_string().contains("group.protocol"), "{own}");
    let builder = in_group(&client, &group).set("group.remote.assignor", "fairest");
    let mut consumer = builder.subscribe([&topic]).unwrap();
    let error = soon(consumer.recv()).await.unwrap_err();
    assert_eq!(error.code(), Some(ErrorCode::UNSUPPORTED_ASSIGNOR));
    assert!(error.to_string().contains("uniform"), "{error}");
    consumer.close(PATIENCE).await.unwrap();
}

#[tokio::test]
async fn a_static_members_twin_is_refused_until_it_has_closed_and_then_takes_its_place() {
    let kafka = start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(2).await, kafka.name("group"));
    let start = |id| Running::start(in_group(&client, &group).group_instance_id(id), &topic);
    let mut first = start("a");
    first.until_owning(2).await;
    let mut other = start("b");
    other.until_owning(1).await;
    let owned = first.until_owning(1).await.owned;

    let mut twin = start("a");
    let story = twin.until(|story| !story.errors.is_empty()).await;
    assert_eq!(story.errors[0].code(), Some(ErrorCode::UNRELEASED_INSTANCE_ID));
    assert_eq!(first.close().await.lost, []);
    assert_eq!(twin.until_owning(1).await.owned, owned);
    let story = other.story();
    assert!(story.owned.len() == 1 && story.revoked.is_empty(), "{story:?}");
    assert_eq!(member_count(&client, &group).await, 2);
}

#[tokio::test]
async fn a_live_group_moves_to_the_new_protocol_and_back_and_reads_each_record_once() {
    let (kafka, mut values) = (start().await, Vec::new());
    let (new, topic, group) = (kafka.client().await, kafka.topic(2).await, kafka.name("group"));
    let kafka = kafka.speaking(GroupProtocol::Classic);
    let old = kafka.client().await;
    let mut member = Running::start(in_group(&old, &group), &topic);
    member.until_owning(2).await;
    for (round, client) in (0..).zip([&new, &old]) {
        let before = member.story().values.len();
        (0..2).for_each(|at| {
            kafka.fill(&topic, at, 2 * round + at as i64..2 * round + at as i64 + 1)
        });
        member.until(|story| story.values.len() == before + 2).await;
        let mut next = Running::start(in_group(client, &group), &topic);
        next.until_owning(1).await;
        values.extend(member.close().await.values);
        next.until_owning(2).await;
        member = next;
    }
    kafka.fill(&topic, 0, 4..5);
    member.until(|story| story.values.contains(&4)).await;
    values.extend(member.close().await.values);
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..5));
}

#[tokio::test]
async fn a_topic_that_is_created_again_does_not_get_the_offsets_of_the_old_one() {
    let kafka = start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    kafka.fill(&topic, 0, 0..3);
    let builder = in_group(&client, &group).set("allow.auto.create.topics", false);
    let mut consumer = builder.subscribe([&topic]).unwrap();
    assert_eq!(take(&mut consumer, 3).await, [0, 1, 2]);
    client.admin().delete_topics([&topic]).await.all().unwrap();
    kafka.create_again(&topic).await;
    kafka.fill(&topic, 0, 10..15);

    let refused = consumer.commit_offsets([((&*topic, 0), 3)]).await.unwrap_err();
    assert_eq!(refused.code(), Some(ErrorCode::UNKNOWN_TOPIC_ID), "{refused}");
    // It may read from the new topic before it hears of it from the group, and then starts again.
    let mut values = Vec::new();
    eventually(async || {
        values.extend(take(&mut consumer, 1).await);
        values.ends_with(&[10, 11, 12, 13, 14])
    })
    .await;
    assert_ne!(committed(&client, &group, &topic, 0).await, Some(3));
}
