//! Consume, transform and produce.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use klamm::config::Properties;
use klamm::consumer::ConsumerBuilder;
use klamm::producer::{ExactlyOnce, Record, Recovery, Round};
use klamm::serialization::Bytes;

use super::{Bank, committed_only, refused, settled_end, visible};
use crate::consuming::{BRIEF, Running, committed, eventually, in_group, number};
use crate::harness::{PATIENCE, soon};
use crate::listener::text;

type Copier = ExactlyOnce<Bytes, Bytes, String, String>;

fn member(bank: &Bank, group: &str) -> ConsumerBuilder {
    committed_only(in_group(&bank.client, group)).enable_auto_commit(false).max_poll_records(5)
}

async fn copier(bank: &Bank, member: ConsumerBuilder, input: &str) -> Copier {
    ExactlyOnce::new(member.subscribe([input]).unwrap(), bank.other_writer().await).unwrap()
}

/// Writes each record to the partition of its number, and gives the first one's value.
async fn copy(round: &Round<'_, Bytes, Bytes, String, String>, to: &str) -> i64 {
    for record in round.records() {
        let copy = Record::to(to).partition(record.partition()).value(text(record));
        round.enqueue(copy).await.unwrap();
    }
    round.flush().await.unwrap();
    number(&round.records()[0])
}

fn texts(numbers: std::ops::Range<i64>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

#[tokio::test]
async fn a_round_that_is_dropped_or_fails_comes_again() {
    let bank = Bank::new().await;
    let (input, group) = (bank.kafka.topic(1).await, bank.kafka.name("group"));
    bank.kafka.fill(&input, 0, 0..10);
    let mut rounds = copier(&bank, member(&bank, &group), &input).await;
    let mut first = 0;
    while first < 10 {
        let dropped = soon(rounds.next()).await.unwrap().unwrap();
        assert_eq!(copy(&dropped, &bank.topic).await, first);
        drop(dropped);
        let failed = soon(rounds.next()).await.unwrap().unwrap();
        assert_eq!(copy(&failed, &bank.topic).await, first);
        failed.enqueue(Record::to(&bank.topic).timestamp(-1)).await.unwrap_err();
        refused(soon(failed.commit()).await, Recovery::Abort);
        let kept = soon(rounds.next()).await.unwrap().unwrap();
        assert_eq!(copy(&kept, &bank.topic).await, first);
        // A heartbeat may cut a round short of `max.poll.records`.
        first += kept.records().len() as i64;
        soon(kept.commit()).await.unwrap();
    }
    rounds.consumer().stop();
    assert!(soon(rounds.next()).await.unwrap().is_none());
    soon(rounds.close(PATIENCE)).await.unwrap();
    assert_eq!(bank.visible().await, texts(0..10));
    eventually(async || committed(&bank.client, &group, &input, 0).await == Some(10)).await;
}

#[tokio::test]
async fn each_record_is_copied_once_while_members_come_go_and_abort() {
    for is_cooperative in [false, true] {
        let bank = Bank::new().await;
        let (input, group) = (bank.kafka.topic(2).await, bank.kafka.name("group"));
        let assignor = is_cooperative.then(|| bank.kafka.cooperative());
        let start = async || {
            let member = member(&bank, &group).properties(Properties::from_iter(assignor));
            let mut rounds = copier(&bank, member, &input).await;
            let (output, count) = (bank.topic.clone(), Arc::new(AtomicUsize::new(0)));
            let (handle, counted) = (rounds.consumer().clone(), count.clone());
            let task = tokio::spawn(async move {
                while let Some(round) = rounds.next().await.unwrap() {
                    copy(&round, &output).await;
                    if counted.fetch_add(1, Relaxed) % 3 != 0
                        && let Err(error) = round.commit().await
                    {
                        assert_eq!(error.recovery(), Recovery::Abort, "{error}");
                    }
                }
            });
            (task, handle, count)
        };
        let (mut written, mut members) = (0, Vec::new());
        for _ in 0..3 {
            members.push(start().await);
            // Until the newcomer has had records, so that each rebalance comes amid work.
            eventually(async || {
                (0..2).for_each(|at| bank.kafka.fill(&input, at, written..written + 2));
                written += 2;
                tokio::time::sleep(BRIEF).await;
                members.last().unwrap().2.load(Relaxed) > 1
            })
            .await;
            if members.len() == 2 {
                // It is cancelled wherever it happens to be.
                members.remove(0).0.abort();
            }
        }
        for at in 0..2 {
            eventually(async || committed(&bank.client, &group, &input, at).await == Some(written))
                .await;
            assert_eq!(visible(&bank.client, &bank.topic, at).await, texts(0..written));
        }
        let (task, handle, _) = members.remove(0);
        handle.stop();
        soon(task).await.unwrap();
    }
}

#[tokio::test]
async fn the_round_of_a_member_that_the_group_has_dropped_is_not_committed() {
    let bank = Bank::new().await;
    let (input, group) = (bank.kafka.topic(1).await, bank.kafka.name("group"));
    bank.kafka.fill(&input, 0, 0..3);
    let mut rounds = copier(&bank, member(&bank, &group), &input).await;
    let handle = rounds.consumer().clone();
    let round = soon(rounds.next()).await.unwrap().unwrap();
    copy(&round, &bank.topic).await;
    let id = handle.group_metadata().unwrap().member_id().unwrap().to_owned();
    let removal = [klamm::admin::MemberIdentity::Id(id)];
    soon(bank.client.admin().remove_members(&group, removal)).await.all().unwrap();
    refused(soon(round.commit()).await, Recovery::Abort);

    let mut heir = Running::start(member(&bank, &group), &input);
    heir.until(|story| story.values == [0, 1, 2]).await;
    assert!(bank.visible().await.is_empty());
}

#[tokio::test]
async fn while_it_waits_it_commits_past_markers_and_aborted_records() {
    let bank = Bank::new().await;
    let (writer, group) = (bank.writer().await, bank.kafka.name("group"));
    bank.abort(&writer, &["1", "2"]).await;
    let end = settled_end(&bank.client, &bank.topic, 0).await;
    let mut rounds = copier(&bank, member(&bank, &group), &bank.topic).await;
    let is_at_end = async || committed(&bank.client, &group, &bank.topic, 0).await == Some(end);
    tokio::select! {
        round = rounds.next() => panic!("{round:?}"),
        () = eventually(is_at_end) => {}
    }
}

#[tokio::test]
async fn a_consumer_that_could_break_the_promise_is_refused_by_name() {
    let bank = Bank::new().await;
    let (writer, group) = (bank.writer().await, bank.kafka.name("group"));
    let cases = [
        (committed_only(bank.client.consumer_builder()), "group.id"),
        (member(&bank, &group).enable_auto_commit(true), "enable.auto.commit=false"),
        (in_group(&bank.client, &group).enable_auto_commit(false), "read_committed"),
    ];
    for (builder, named) in cases {
        let consumer = builder.assign([(&*bank.topic, 0)]).unwrap();
        let error = ExactlyOnce::new(consumer, writer.clone()).unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
}
