//! Starts that are refused, and clean stops.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use klamm_protocol::messages::MetadataRequest;
use klamm_tests::records::{batch, filler};
use klamm_tests::{Trouble, requests, until};
use rustix::process::Signal;
use tempfile::tempdir;

use crate::server::{KLAMM, Server, contents, serve};

#[track_caller]
pub(crate) fn assert_refused(command: Command, data: &Path, cause: &str) {
    let before = contents(data);
    let (code, said) = Server::spawn(command).err().expect("it does not start");
    assert!(
        code == Some(1) && said.contains(cause) && said.lines().count() == 1,
        "{code:?} {said}"
    );
    assert!(contents(data) == before, "the directory has changed");
}

#[test]
fn a_taken_port_is_refused_and_no_directory_is_made() {
    let (parent, taken) = (tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let mut command = Command::new(KLAMM);
    command.env_clear().args(["serve", "--listen", &address]).current_dir(&parent);
    assert_refused(command, parent.path(), &format!("{address}: the port is already in use"));
}

#[tokio::test]
async fn a_directory_in_use_is_refused_and_its_owner_goes_on() {
    let data = tempdir().unwrap();
    let owner = Server::start(data.path(), &[]);
    let mut client = owner.connect().await;
    client.create("t", 1, &[]).await.unwrap();
    assert_refused(serve(Command::new(KLAMM), data.path(), &[]), data.path(), "is in use");
    assert_eq!(client.produce("t", 0, filler(1)).await, Ok(0));
}

#[test]
fn a_directory_of_apache_kafka_is_refused() {
    let data = tempdir().unwrap();
    fs::write(data.path().join("meta.properties"), "version=1\nnode.id=1\n").unwrap();
    fs::create_dir(data.path().join("t-0")).unwrap();
    fs::write(data.path().join("t-0/00000000000000000000.log"), filler(1)).unwrap();
    assert_refused(serve(Command::new(KLAMM), data.path(), &[]), data.path(), "Apache Kafka");
}

#[tokio::test]
async fn port_zero_takes_a_free_port_and_advertises_it() {
    let data = tempdir().unwrap();
    let server = Server::start(data.path(), &[]);
    let brokers = server.connect().await.call(&MetadataRequest::default()).await.unwrap().brokers;
    assert_eq!(format!("{}:{}", brokers[0].host, brokers[0].port), server.address.to_string());
}

#[tokio::test]
async fn sigterm_and_sigint_exit_with_zero_and_leave_nothing_to_recover() {
    for signal in [Signal::TERM, Signal::INT] {
        let data = tempdir().unwrap();
        let mut server = Server::start(data.path(), &[]);
        let mut client = server.connect().await;
        client.create("t", 1, &[]).await.unwrap();
        client.produce("t", 0, batch(&["kept"])).await.unwrap();
        client.send(&requests::long_poll("t", 1)).await.unwrap();
        assert_eq!(server.end(signal).code(), Some(0));

        // Recovery would check this batch's CRC, and cut it.
        let segment = data.path().join("t-0/00000000000000000000.log");
        let mut bytes = fs::read(&segment).unwrap();
        bytes[17] ^= 1;
        fs::write(segment, bytes).unwrap();
        let server = Server::start(data.path(), &[]);
        assert_eq!(server.connect().await.end_offset("t", 0).await, Ok(1));
        assert!(!server.log().contains("WARN"));
    }
}

#[tokio::test]
async fn a_segment_that_retention_deletes_during_sendfile_arrives_whole_or_not_at_all() {
    let data = tempdir().unwrap();
    let settings = ["log.retention.check.interval.ms=10", "socket.send.buffer.bytes=4096"];
    let server = Server::start(data.path(), &settings);
    let (mut client, mut reader) = (server.connect().await, server.connect().await);
    client.create("t", 1, &[("retention.ms", "-1")]).await.unwrap();
    let sent = filler(1_000_000);
    client.produce("t", 0, sent.clone()).await.unwrap();
    reader.send(&requests::fetch("t", [(0, 0)])).await.unwrap();
    reader.read_more().await.unwrap();
    client.set(Some("t"), "retention.ms", "1").await.unwrap();
    let segment = data.path().join("t-0/00000000000000000000.log");
    until("the segment is gone", async || !segment.exists()).await;
    // The broker stamps what comes before the format's version.
    let is_same = reader.fetched().await.map(|bytes| bytes[16..] == sent[16..]);
    assert!(matches!(is_same, Ok(true) | Err(Trouble::Closed)), "{is_same:?}");
}
