//! What `klamm serve` writes to standard error.

use std::process::Command;

use klamm_tests::records::filler;
use klamm_tests::until;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use crate::monitoring::{PATIENT, get};
use crate::server::{KLAMM, Server, serve};

fn in_json(data: &std::path::Path, settings: &[&str]) -> Command {
    let mut command = serve(Command::new(KLAMM), data, settings);
    command.args(["--log-format", "json"]);
    command
}

/// Each line's level and message.
fn parse(log: &str) -> Vec<(String, String)> {
    let line = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{log}"));
        assert!(line["timestamp"].is_string(), "{line}");
        (line["level"].as_str().unwrap().to_owned(), line["message"].as_str().unwrap().to_owned())
    };
    log.lines().map(line).collect()
}

#[tokio::test]
async fn ordinary_work_adds_nothing_to_the_log_and_a_clean_life_has_no_warning() {
    let data = tempdir().unwrap();
    // A busy machine must not make the node think that it has trouble.
    let settings = [
        "http.listener=127.0.0.1:0",
        "group.initial.rebalance.delay.ms=0",
        "offsets.topic.num.partitions=1",
        PATIENT,
        "controller.quorum.request.timeout.ms=600000",
    ];
    let mut server = Server::spawn(in_json(data.path(), &settings)).unwrap();
    let (at_start, mut client) = (server.log(), server.connect().await);
    client.create("t", 1, &[]).await.unwrap();
    until("it is led", async || client.produce("t", 0, filler(100)).await.is_ok()).await;
    assert_eq!(client.values("t", 0).await.unwrap().len(), 1);
    let mut member = None;
    until("it has joined", async || {
        member = client.join_alone("g").await.ok();
        member.is_some()
    })
    .await;
    client.commit(&member.unwrap(), "t", 0, 1).await.unwrap();
    client.delete("t").await.unwrap();
    // As a load balancer's check does.
    drop(server.connect().await);
    let http = server.http();
    for path in ["/metrics", "/readyz", "/favicon.ico"] {
        get(http, path).await;
    }
    assert_eq!(server.log(), at_start);

    assert!(server.end(Signal::TERM).success());
    let lines = parse(&server.log());
    assert!(lines.len() <= 3 && lines.iter().all(|(level, _)| level == "INFO"), "{lines:?}");
}

#[test]
fn warnings_about_settings_and_the_reason_for_an_end_are_json_too() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let command = in_json(file.path(), &["no\"such\nsetting=1"]);
    let (code, said) = Server::spawn(command).err().unwrap();
    let [(first, warning), (last, _)] = &parse(&said)[..] else { panic!("{said}") };
    assert_eq!((code, first.as_str(), last.as_str()), (Some(1), "WARN", "ERROR"));
    assert!(warning.ends_with("is not a broker setting, and is ignored"), "{warning}");
}
