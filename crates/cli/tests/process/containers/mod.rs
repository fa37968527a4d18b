//! The Dockerfile's and the Compose file's settings, given to plain processes.

mod files;
mod stand_in;

use std::collections::BTreeSet;
use std::net::{SocketAddr, TcpStream};

use klamm_tests::records::batch;
use klamm_tests::{Client, until};
use serde_json::Value;

use crate::tool;
use stand_in::StandIn;

/// The addresses that a client is told to use, once it has reached `address`.
fn advertised(address: SocketAddr) -> BTreeSet<SocketAddr> {
    let parse = |line| {
        let broker: Value = serde_json::from_str(line).unwrap();
        format!("{}:{}", broker["host"].as_str().unwrap(), broker["port"]).parse().unwrap()
    };
    tool::run(address, "cluster list-endpoints --json", &[]).unwrap().lines().map(parse).collect()
}

/// Makes a topic with the defaults, writes to it with `acks=all` and reads it through every
/// published port. Each node's volume then has a replica.
async fn assert_serves(stand_in: &StandIn) {
    let published = BTreeSet::from_iter(stand_in.published());
    for &address in &published {
        until("it knows every broker", async || advertised(address) == published).await;
    }
    tool::run(*published.first().unwrap(), "topics --create --topic t", &[]).unwrap();
    until("the leader takes a record", async || {
        for &address in &published {
            let mut client = Client::connect(address).await.unwrap();
            if client.produce("t", 0, batch(&["hello"])).await.is_ok() {
                return true;
            }
        }
        false
    })
    .await;
    for &address in &published {
        assert_eq!(
            tool::run(address, "consume --topic t --from-beginning --max-messages 1", &[]).unwrap(),
            "hello\n"
        );
    }
    for volume in stand_in.volumes() {
        let segment = volume.join(format!("t-0/{:020}.log", 0));
        let has_it = || std::fs::read(&segment).is_ok_and(|it| it.ends_with(b"hello\0"));
        until("the record is in each volume", async || has_it()).await;
    }
}

#[tokio::test]
async fn the_image_alone_is_a_broker() {
    let mut stand_in = StandIn::new(vec![files::docker_run()]);
    assert!(!stand_in.is_healthy(0));
    stand_in.start(0);
    until("it is healthy", async || stand_in.is_healthy(0)).await;
    assert_serves(&stand_in).await;
}

#[tokio::test]
async fn the_compose_file_is_a_replicated_cluster() {
    let containers = files::compose();
    assert_eq!(containers.len(), 3);
    for container in &containers {
        // Any loopback address would do among processes, but not among containers.
        let setting = |name: &str| &container.environment[name];
        let own = format!("{}://{}:", setting("KAFKA_INTER_BROKER_LISTENER_NAME"), container.name);
        assert!(setting("KAFKA_ADVERTISED_LISTENERS").contains(&own));
    }
    let mut stand_in = StandIn::new(containers);
    stand_in.start(0);
    let http = stand_in.inside(0, 9404);
    until("it serves HTTP", async || TcpStream::connect(http).is_ok()).await;
    assert!(!stand_in.is_healthy(0), "one of three is no cluster");
    (1..3).for_each(|index| stand_in.start(index));
    until("all are healthy", async || (0..3).all(|index| stand_in.is_healthy(index))).await;
    assert_serves(&stand_in).await;
}
