//! `kill -9` under load.

use std::os::unix::process::ExitStatusExt;

use klamm_protocol::ErrorCode;
use klamm_tests::{Client, Committer, Outcome, Producer, Trouble, until};
use rand::RngExt;
use rustix::process::Signal;
use tempfile::tempdir;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::server::Server;

const KILLS: usize = 50;
const OFFSETS: &str = "__consumer_offsets";
const SETTINGS: [&str; 5] = [
    "offsets.topic.num.partitions=1",
    "offsets.topic.segment.bytes=2000",
    "log.cleaner.backoff.ms=0",
    "log.flush.offset.checkpoint.interval.ms=20",
    "log.retention.ms=-1",
];

/// Repeats `step` until the connection ends, and counts each success in `done`.
async fn until_closed(done: watch::Sender<u32>, mut step: impl AsyncFnMut() -> Outcome<()>) {
    loop {
        match step().await {
            Ok(()) => done.send_modify(|done| *done += 1),
            Err(trouble) => return assert_eq!(trouble, Trouble::Closed),
        }
    }
}

async fn check_commits(committers: &[Committer], client: &mut Client) {
    for committer in committers {
        until("the groups are loaded", async || match committer.check(client).await {
            Err(Trouble::Refused(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)) => false,
            outcome => outcome.map(|()| true).unwrap(),
        })
        .await;
    }
}

#[tokio::test]
async fn every_acknowledged_record_and_commit_survives_fifty_kills_once_and_in_order() {
    tokio::task::LocalSet::new().run_until(fifty_kills()).await;
}

async fn fifty_kills() {
    let data = tempdir().unwrap();
    let mut server = Server::start(data.path(), &SETTINGS);
    let mut client = server.connect().await;
    client.create("t", 2, &[("internal.segment.bytes", "20000")]).await.unwrap();
    client.find_coordinator("idle").await.unwrap();
    let mut producers = Vec::from([0, 0, 1].map(|partition| Producer::new("t", partition)));
    let mut committers = Vec::from(["one", "two"].map(|group| Committer::new(group, "t")));
    // Its only commit must be carried through every round of compaction.
    let mut idle = [Committer::new("idle", "t")];
    check_commits(&idle, &mut client).await;
    idle[0].commit(&mut client).await.unwrap();

    for _ in 0..KILLS {
        let (mut producing, mut committing) = (JoinSet::new(), JoinSet::new());
        let mut counts = Vec::new();
        for mut producer in producers {
            let (mut client, done) = (server.connect().await, watch::Sender::new(0));
            counts.push(done.subscribe());
            producing.spawn_local(async move {
                until_closed(done, async || producer.round(&mut client, 5).await).await;
                producer
            });
        }
        for mut committer in committers {
            let (mut client, done) = (server.connect().await, watch::Sender::new(0));
            counts.push(done.subscribe());
            committing.spawn_local(async move {
                until_closed(done, async || committer.commit(&mut client).await).await;
                committer
            });
        }
        let steps = rand::rng().random_range(1..20);
        for mut count in counts {
            count.wait_for(|&done| done >= steps).await.expect("the load goes on");
        }
        assert_eq!(server.end(Signal::KILL).signal(), Some(9));
        assert!(!server.log().contains("ERROR"));
        (producers, committers) = (producing.join_all().await, committing.join_all().await);

        server = Server::start(data.path(), &SETTINGS);
        client = server.connect().await;
        check_commits(&committers, &mut client).await;
    }

    check_commits(&idle, &mut client).await;
    for producer in &mut producers {
        assert!(producer.resent > 0);
        producer.round(&mut client, 0).await.unwrap();
    }
    for partition in 0..2 {
        let log = client.read("t", partition).await.unwrap();
        assert!((0..).zip(&log).all(|(offset, record)| record.offset == offset));
        producers.iter().filter(|p| p.partition == partition).for_each(|p| p.check(&log));
    }
    let written = client.end_offset(OFFSETS, 0).await.unwrap() as usize;
    until("the offsets topic is compacted", async || {
        client.read(OFFSETS, 0).await.is_ok_and(|left| left.len() < written / 2)
    })
    .await;
    check_commits(&idle, &mut client).await;
}
