//! A disk that hangs holds real threads, so these nodes have them, and real sockets.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use klamm_broker::{Broker, Threads};
use klamm_log::disk::{Disk, SimDisk};
use klamm_net::Tcp;
use klamm_protocol::ErrorCode;
use klamm_tests::records::{TIME, batch, filler, keyed};
use klamm_tests::{Client, requests, until};
use tokio::task::JoinSet;

use crate::rig::{TWO_DIRECTORIES, refused, settings};

/// Runs `test` on a node whose topic `t` has partition 0 in `/a` and partition 1 in `/b`.
fn with_node(more: &[(&str, &str)], test: impl AsyncFnOnce(&SimDisk, SocketAddr, Client)) {
    let (disk, settings) = (SimDisk::new(1), settings(&[&[TWO_DIRECTORIES], more].concat()));
    let threads = Threads::start(&settings).unwrap();
    let start = Broker::start(settings, threads.host(Arc::new(disk.process())), &Tcp, 1024);
    let broker = threads.network().block_on(start).unwrap();
    let address = broker.listening()[0].address;
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut client = Client::connect(address).await.unwrap();
        client.create("t", 2, &[("retention.ms", "-1")]).await.unwrap();
        test(&disk, address, client).await;
    });
    threads.network().block_on(broker.shutdown()).unwrap();
}

async fn stuck_producer(address: SocketAddr, bytes: usize) -> Client {
    let mut client = Client::connect(address).await.unwrap();
    client.send(&requests::produce("t", [(1, filler(bytes))])).await.unwrap();
    client
}

#[test]
fn many_producers_stuck_on_one_disk_hold_up_nothing_else() {
    with_node(&[], async |disk, address, mut client| {
        let member = client.join_alone("g").await.unwrap();
        client.produce("t", 1, batch(&["before"])).await.unwrap();
        disk.hang("/b");
        let mut stuck = Vec::new();
        for _ in 0..40 {
            stuck.push(stuck_producer(address, 10).await);
        }
        until("a write hangs", async || disk.hanging() > 0).await;

        let mut client = Client::connect(address).await.unwrap();
        assert_eq!(client.produce("t", 0, filler(1)).await, Ok(0));
        assert_eq!(client.values("t", 1).await.unwrap(), ["before"]);
        assert_eq!(client.heartbeat(&member).await, Ok(()));
        assert_eq!(client.commit(&member, "t", 1, 1).await, Ok(()));
        assert_eq!(client.set(Some("t"), "flush.messages", "1").await, Ok(()));
        assert_eq!(client.produce("t", 0, filler(1)).await, Ok(1));
        assert_eq!(client.leaders("t").await, Ok(vec![1, 1]));

        disk.release("/b");
        for client in &mut stuck {
            client.produced().await.unwrap();
        }
        assert_eq!(client.end_offset("t", 1).await, Ok(41));
    });
}

#[test]
fn producers_stuck_on_one_disk_cannot_keep_all_the_request_memory() {
    let limits = [("queued.max.request.bytes", "400000"), ("socket.request.max.bytes", "400000")];
    with_node(&limits, async |disk, address, mut client| {
        disk.hang("/b");
        let mut stuck = JoinSet::new();
        for _ in 0..40 {
            let mut producer = stuck_producer(address, 20_000).await;
            stuck.spawn(async move { producer.produced().await });
        }
        assert_eq!(
            stuck.join_next().await.unwrap().unwrap(),
            refused(ErrorCode::REQUEST_TIMED_OUT)
        );
        assert_eq!(client.produce("t", 0, filler(100_000)).await, Ok(0));

        disk.release("/b");
        let stored = stuck.join_all().await.into_iter().flatten().count();
        assert_eq!(client.end_offset("t", 1).await, Ok(stored as i64));
    });
}

#[test]
fn a_compaction_that_hangs_does_not_hold_up_that_of_another_directory() {
    with_node(&[("log.cleaner.backoff.ms", "10")], async |disk, _, mut client| {
        client.set(Some("t"), "internal.segment.bytes", "100").await.unwrap();
        client.set(Some("t"), "min.cleanable.dirty.ratio", "0").await.unwrap();
        let repeat_a_key = async |client: &mut Client, partition| {
            for _ in 0..5 {
                client.produce("t", partition, keyed("k", Some("v"), TIME)).await.unwrap();
            }
        };
        repeat_a_key(&mut client, 1).await;
        let holds = |suffix| {
            disk.list(Path::new("/b/t-1")).unwrap().iter().any(|entry| entry.name.ends_with(suffix))
        };
        until("it has a checkpoint", async || holds("klamm.checkpoint")).await;
        disk.hang("/b");
        client.set(Some("t"), "cleanup.policy", "compact").await.unwrap();
        until("the disk hangs", async || disk.hanging() > 0).await;

        repeat_a_key(&mut client, 0).await;
        until("it is compacted", async || {
            client.read("t", 0).await.is_ok_and(|left| left.len() == 2)
        })
        .await;
        disk.release("/b");
    });
}
