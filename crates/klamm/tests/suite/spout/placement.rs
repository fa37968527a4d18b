//! Which partitions a spout reads, and from where.

use klamm::admin::NewPartitions;
use klamm::consumer::store::{MemoryStore, OffsetStore};
use klamm::spout::{FirstOffset, Spout};
use klamm_protocol::record::Compression;

use super::{ack, builder, quiet_until};
use crate::consuming::{BRIEF, alone, batch, eventually, now_ms};
use crate::listener::{QUICK, Rig};

#[tokio::test]
async fn each_first_offset_starts_where_it_says_with_a_commit_and_without() {
    use FirstOffset::*;
    let (mut rig, now) = (Rig::new(1).await, now_ms());
    for value in 0..4 {
        let batch = batch(now + value, [value.to_string()]).finish(Compression::None, None);
        rig.kafka.append(&rig.topic, 0, batch);
    }
    let cases = [
        (UncommittedEarliest, [0, 1]),
        (UncommittedLatest, [4, 1]),
        (UncommittedTimestamp(now + 2), [2, 1]),
        (Earliest, [0, 0]),
        (Latest, [4, 4]),
        (Timestamp(now + 2), [2, 2]),
    ];
    for (first, starts) in cases {
        for (has_commit, start) in [false, true].into_iter().zip(starts) {
            rig.group = rig.kafka.name("group");
            if has_commit {
                let earlier =
                    alone(&rig.client).set("group.id", &rig.group).enable_auto_commit(false);
                let earlier = earlier.assign([rig.partition(0)]).unwrap();
                earlier.commit_offsets([(rig.partition(0), 1)]).await.unwrap();
            }
            // A group's member and a task find their places in different ways.
            let spout =
                if has_commit { builder(&rig).run_id("now") } else { builder(&rig).task(0, 1) };
            let mut spout = spout.first_offset(first).subscribe([&rig.topic]).unwrap();
            match start {
                4 => quiet_until(&mut spout, rig.until_committed(0, 4)).await,
                _ => assert_eq!(ack(&mut spout, 1).await, [start], "{first:?}, {has_commit}"),
            }
            spout.close().await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_spout_that_starts_over_still_goes_on_from_the_commits_of_its_own_run() {
    let rig = Rig::new(1).await;
    rig.fill(0, 0..3);
    for (run, expected) in [("monday", 0), ("monday", 1), ("tuesday", 0)] {
        let spout = builder(&rig).first_offset(FirstOffset::Earliest).run_id(run);
        let mut spout = spout.subscribe([&rig.topic]).unwrap();
        assert_eq!(ack(&mut spout, 1).await, [expected]);
        spout.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_task_keeps_its_offsets_in_a_store_and_needs_no_group() {
    let (rig, store) = (Rig::new(1).await, MemoryStore::new());
    rig.fill(0, 0..4);
    for expected in [[0, 1], [2, 3]] {
        let spout =
            Spout::builder(&rig.client).offset_store(store.clone()).consumer_properties(QUICK);
        let mut spout = spout.task(0, 1).subscribe([&rig.topic]).unwrap();
        assert_eq!(ack(&mut spout, 2).await, expected);
        spout.close().await.unwrap();
    }
    assert_eq!(store.load(&[rig.partition(0)]).await.unwrap()[&rig.partition(0)].offset(), 4);
}

#[tokio::test]
async fn tasks_share_the_partitions_by_index_and_read_a_new_one_from_its_start() {
    let rig = Rig::new(3).await;
    let task = |index| {
        let spout = builder(&rig).task(index, 2).refresh_interval(BRIEF);
        spout.first_offset(FirstOffset::UncommittedLatest).subscribe([&rig.topic]).unwrap()
    };
    let (mut even, mut odd) = (task(0), task(1));
    quiet_until(&mut even, rig.until_committed(2, 0)).await;
    quiet_until(&mut odd, rig.until_committed(1, 0)).await;
    rig.client.admin().create_partitions([NewPartitions::new(&rig.topic, 4)]).await.all().unwrap();
    rig.kafka.until_led(&rig.topic, 4).await;
    rig.fill(3, 30..32);
    assert_eq!(ack(&mut odd, 2).await, [30, 31]);
    assert_eq!(even.handle().assignment(), [rig.partition(0), rig.partition(2)]);
    assert_eq!(odd.handle().assignment(), [rig.partition(1), rig.partition(3)]);
}

#[tokio::test]
async fn a_pattern_finds_new_topics_for_a_task_and_for_a_group() {
    for is_task in [true, false] {
        let rig = Rig::new(1).await.watchful();
        let spout = if is_task { builder(&rig).task(0, 1) } else { builder(&rig) };
        let spout = spout.refresh_interval(BRIEF).subscribe_pattern(&format!("{}.*", rig.topic));
        let mut spout = spout.unwrap();
        let handle = spout.handle();
        quiet_until(&mut spout, eventually(async || handle.assignment().len() == 1)).await;
        let later = format!("{}-later", rig.topic);
        rig.kafka.create_topic(&later, 1, &[]).await;
        rig.kafka.fill(&later, 0, 7..8);
        assert_eq!(ack(&mut spout, 1).await, [7]);
    }
}

#[tokio::test]
async fn a_groups_spout_cannot_start_at_the_latest_without_a_run_id() {
    let rig = Rig::new(1).await;
    let error =
        builder(&rig).first_offset(FirstOffset::Latest).subscribe([&rig.topic]).unwrap_err();
    assert!(error.to_string().contains("the same run_id"), "{error}");
}
