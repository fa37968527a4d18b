//! Consumers that share a group.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use klamm::admin::NewPartitions;
use klamm::config::GroupProtocol;
use klamm::consumer::assignor::{Assignment, Assignor, Group};
use klamm::{BoxError, ErrorCode, ErrorKind, TopicPartition};
use tokio::sync::Notify;

use crate::consuming::{BRIEF, Running, committed, eventually, in_group, member_count, take};
use crate::harness::{Kafka, PATIENCE, soon};

pub(crate) async fn two_members_share_and_hand_over(
    protocol: GroupProtocol,
    assignor: &str,
    revoked_by_first: usize,
) {
    let kafka = Kafka::start().await.speaking(protocol);
    let setting = kafka.cooperative().0;
    let (client, topic, group) = (kafka.client().await, kafka.topic(4).await, kafka.name("group"));
    let start = || Running::start(in_group(&client, &group).set(setting, assignor), &topic);
    let fill = |round: i64| {
        (0..4)
            .for_each(|p| kafka.fill(&topic, p as i32, round * 20 + p * 5..round * 20 + p * 5 + 5));
    };
    fill(0);
    let mut first = start();
    first.until(|story| story.values.len() == 20).await;

    let mut second = start();
    second.until_owning(2).await;
    assert_eq!(first.until_owning(2).await.revoked.len(), revoked_by_first);
    fill(1);
    first.until(|story| story.values.len() == 30).await;
    second.until(|story| story.values.len() == 10).await;

    let mut values = first.close().await.values;
    second.until_owning(4).await;
    fill(2);
    second.until(|story| story.values.len() >= 30).await;
    values.extend(second.close().await.values);
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..60));
    assert_eq!(member_count(&client, &group).await, 0);
}

#[tokio::test]
async fn eager_members_revoke_everything_and_read_each_record_once() {
    let assignors = ["range", "roundrobin", "sticky"];
    futures_util::future::join_all(
        assignors.map(|name| two_members_share_and_hand_over(GroupProtocol::Classic, name, 4)),
    )
    .await;
}

#[tokio::test]
async fn cooperative_members_revoke_only_what_moves() {
    two_members_share_and_hand_over(GroupProtocol::Classic, "cooperative-sticky", 2).await;
}

#[tokio::test]
async fn commits_that_race_cooperative_rebalances_cost_no_partition() {
    let kafka = Kafka::start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(2).await, kafka.name("group"));
    let builder = || in_group(&client, &group).properties([kafka.cooperative()]);
    let mut first = Running::start(builder(), &topic);
    first.until_owning(2).await;
    let (handle, mut written) = (first.handle.clone(), 0);
    let commits = async {
        loop {
            for partition in 0..2 {
                kafka.fill(&topic, partition, written..written + 1);
                written += 1;
            }
            if let Err(error) = handle.commit_finished().await {
                assert_eq!(error.kind(), ErrorKind::NotAssigned, "{error}");
            }
            tokio::task::yield_now().await;
        }
    };
    let mut values = Vec::new();
    let rebalances = async {
        for _ in 0..3 {
            let mut second = Running::start(builder(), &topic);
            second.until_owning(1).await;
            values.extend(second.close().await.values);
            first.until_owning(2).await;
        }
    };
    tokio::select! { () = commits => {}, () = rebalances => {} }
    first.until(|story| story.values.len() + values.len() >= written as usize).await;
    let story = first.story();
    assert_eq!((story.revoked.len(), story.lost.len()), (3, 0));
    values.extend(first.close().await.values);
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..written));
}

#[tokio::test]
async fn hooks_seek_and_commit_and_survive_a_cancelled_recv() {
    let kafka = Kafka::start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    kafka.fill(&topic, 0, 0..10);
    let (calls, gate) = (Arc::new(Mutex::new(0)), Arc::new(Notify::new()));
    let (counted, awaited) = (calls.clone(), gate.clone());
    let mut consumer = in_group(&client, &group)
        .on_assigned(move |consumer, partitions| {
            *counted.lock().unwrap() += 1;
            let gate = awaited.clone();
            async move {
                assert_eq!(consumer.position(&partitions[0]).await?, 0);
                gate.notified().await;
                consumer.seek(&partitions[0], 7)?;
                Err("after the seek".into())
            }
        })
        .on_revoked(|consumer, partitions| async move {
            Ok(consumer.commit_offsets([(&partitions[0], 3)]).await?)
        })
        .subscribe([&topic])
        .unwrap();
    eventually(async || {
        assert!(consumer.recv().now_or_never().is_none());
        consumer.lag((&*topic, 0)) == Some(10)
    })
    .await;
    gate.notify_one();
    let error = soon(consumer.recv()).await.unwrap_err();
    assert_eq!(error.to_string(), "the hook for assigned partitions failed: after the seek");
    assert_eq!(take(&mut consumer, 1).await, [7]);
    let foreign = consumer.commit_offsets([((&*topic, 1), 0)]).await.unwrap_err();
    assert_eq!(foreign.kind(), ErrorKind::NotAssigned);
    consumer.close(PATIENCE).await.unwrap();
    assert_eq!(committed(&client, &group, &topic, 0).await, Some(3));
    assert_eq!(*calls.lock().unwrap(), 1);
}

#[tokio::test]
async fn a_member_that_stops_receiving_leaves_and_later_hears_of_its_loss() {
    let kafka = Kafka::start().await;
    let (client, topic, group) = (kafka.client().await, kafka.topic(1).await, kafka.name("group"));
    kafka.fill(&topic, 0, 0..3);
    let lost = Arc::new(Mutex::new(Vec::new()));
    let noted = lost.clone();
    let mut consumer = in_group(&client, &group)
        .max_poll_interval(Duration::from_secs(1))
        .on_lost(move |_, partitions| {
            noted.lock().unwrap().extend(partitions);
            async { Ok(()) }
        })
        .subscribe([&topic])
        .unwrap();
    assert_eq!(take(&mut consumer, 2).await, [0, 1]);
    eventually(async || member_count(&client, &group).await == 0).await;
    assert_eq!(consumer.commit().await.unwrap_err().kind(), ErrorKind::NotAssigned);
    assert_eq!(take(&mut consumer, 1).await, [0]);
    assert_eq!(*lost.lock().unwrap(), [TopicPartition::new(&*topic, 0)]);
    drop(consumer);
    eventually(async || member_count(&client, &group).await == 0).await;
}

#[tokio::test]
async fn a_static_member_comes_back_without_a_rebalance_and_fences_its_twin() {
    let kafka = Kafka::start().await.speaking(GroupProtocol::Classic);
    let (client, topic, group) = (kafka.client().await, kafka.topic(2).await, kafka.name("group"));
    let start = |id| Running::start(in_group(&client, &group).group_instance_id(id), &topic);
    let mut leader = start("a");
    leader.until_owning(2).await;
    let mut other = start("b");
    other.until_owning(1).await;
    let owned = leader.until_owning(1).await.owned;
    leader.close().await;
    assert_eq!(member_count(&client, &group).await, 2);

    let mut back = start("a");
    assert_eq!(back.until_owning(1).await.owned, owned);
    assert_eq!(start("a").until_owning(1).await.owned, owned);
    let story = back.until(|story| !story.errors.is_empty() && story.lost == owned).await;
    assert_eq!(story.errors[0].code(), Some(ErrorCode::FENCED_INSTANCE_ID));
    assert_eq!(other.handle.metrics().rebalances, 1);
}

#[tokio::test]
async fn new_topics_partitions_and_subscriptions_are_picked_up() {
    let kafka = Kafka::start().await;
    let client = kafka.client_builder().metadata_max_age(BRIEF).connect().await.unwrap();
    let (stem, other) = (kafka.name("stem"), kafka.topic(1).await);
    let (one, two) = (format!("{stem}.1"), format!("{stem}.2"));
    kafka.create_topic(&one, 1, &[]).await;
    kafka.create_topic(&format!("{one}.longer"), 1, &[]).await;
    let builder = in_group(&client, &kafka.name("group"));
    let mut member = Running::start_with(builder, |b| b.subscribe_pattern(&format!(r"{stem}\.\d")));
    member.until_owning(1).await;
    kafka.create_topic(&two, 1, &[]).await;
    member.until_owning(2).await;
    assert_eq!(member.handle.subscription(), [&*one, &*two]);
    client.admin().create_partitions([NewPartitions::new(&two, 3)]).await.all().unwrap();
    member.until_owning(4).await;
    member.handle.subscribe([&other]).unwrap();
    member.until(|story| story.owned == [TopicPartition::new(&*other, 0)]).await;
    member.close().await;
}

/// Gives every member the last partition, after failing once.
struct LastOnly {
    has_failed: bool,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Assignor for LastOnly {
    fn name(&self) -> &str {
        "last-only"
    }

    fn user_data(&mut self, _: &[String]) -> Result<Option<bytes::Bytes>, BoxError> {
        Ok(Some("there".into()))
    }

    fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError> {
        assert_ne!(std::thread::current().name(), Some("klamm-io"));
        if !std::mem::replace(&mut self.has_failed, true) {
            return Err("not yet".into());
        }
        let member = &group.members()[0];
        let data = [member.user_data().unwrap(), &b" and back"[..]].concat();
        let share =
            Assignment::new(group.partitions(&member.topics()[0]).last()).with_user_data(data);
        Ok(BTreeMap::from([(member.id().to_owned(), share)]))
    }

    fn on_assignment(&mut self, assignment: &Assignment, _: i32) -> Result<(), BoxError> {
        self.heard.lock().unwrap().push(str::from_utf8(assignment.user_data().unwrap())?.into());
        Ok(())
    }
}

#[tokio::test]
async fn the_applications_assignor_decides_and_may_fail() {
    let kafka = Kafka::start().await.speaking(GroupProtocol::Classic);
    let (client, topic, heard) = (kafka.client().await, kafka.topic(3).await, Arc::default());
    let assignor = LastOnly { has_failed: false, heard: Arc::clone(&heard) };
    let builder = in_group(&client, &kafka.name("group")).assignor(assignor);
    let story = Running::start(builder, &topic).until_owning(1).await;
    assert_eq!(story.owned, [TopicPartition::new(&*topic, 2)]);
    assert_eq!(story.errors[0].to_string(), "the assignor \"last-only\" failed: not yet");
    assert_eq!(*heard.lock().unwrap(), ["there and back"]);
}
