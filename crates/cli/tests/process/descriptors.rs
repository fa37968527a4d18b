//! A laptop's limit on open files.

use std::process::Command;

use klamm_protocol::ErrorCode;
use klamm_tests::records::{batch, decode};
use klamm_tests::{requests, until};
use rustix::process::Signal;
use tempfile::tempdir;

use crate::server::{KLAMM, Server, allow_connections, serve};

const PARTITIONS: i32 = 1000;

#[tokio::test]
async fn a_thousand_partitions_and_too_many_connections_fit_a_hard_limit_of_256_descriptors() {
    allow_connections(1000);
    let data = tempdir().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", r#"ulimit -n 256 && exec "$0" "$@""#, KLAMM]);
    let settings = ["socket.listen.backlog.size=128", "log.retention.ms=-1"];
    let mut server = Server::spawn(serve(shell, data.path(), &settings)).unwrap();
    let mut client = server.connect().await;
    client.create("t", PARTITIONS, &[]).await.unwrap();
    until("all are open", async || client.end_offset("t", PARTITIONS - 1).await.is_ok()).await;

    let (mut crowd, mut turned_away) = (Vec::new(), 0);
    for _ in 0..220 {
        let mut peer = server.connect().await;
        turned_away += usize::from(peer.ping().await.is_err());
        crowd.push(peer);
    }
    assert_eq!(turned_away, 220 - 127);
    assert!(server.log().contains("128 connections are open, which is all that"));

    // Every tenth is large enough to be sent from its file.
    let value =
        |index: i32| format!("{index:0width$}", width = if index % 10 == 0 { 20_000 } else { 9 });
    let produce = requests::produce("t", (0..PARTITIONS).map(|at| (at, batch(&[value(at)]))));
    let answers = client.call(&produce).await.unwrap().responses.remove(0).partition_responses;
    assert_eq!(answers.iter().filter(|a| a.error_code == ErrorCode::NONE).count(), 1000);
    let fetch = requests::fetch("t", (0..PARTITIONS).map(|index| (index, 0)));
    let fetched = client.call(&fetch).await.unwrap().responses.remove(0).partitions;
    let values = fetched.into_iter().flat_map(|data| decode(&data.records.unwrap().into_bytes()).0);
    assert!(values.filter_map(|record| record.value).eq((0..PARTITIONS).map(value)));

    drop(crowd);
    until("there is room again", async || server.connect().await.ping().await.is_ok()).await;
    assert_eq!(server.end(Signal::TERM).code(), Some(0));
    assert!(!server.log().contains("Too many open files"));
}
