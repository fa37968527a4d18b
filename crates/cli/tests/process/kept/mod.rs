//! The data directories in `tests/kept`, which every later release must open.

mod folder;
mod read;
mod write;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use klamm_broker::{Broker, Clock, Host, ThreadPool};
use klamm_cluster::settings::Settings;
use klamm_log::disk::OsDisk;
use klamm_net::Tcp;
use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, FindCoordinatorRequest};
use klamm_protocol::{ErrorCode, Timestamp};
use klamm_tests::records::TIME;
use klamm_tests::{Client, Trouble, until};
use tokio::runtime::Handle;

use crate::tool;

const SETTINGS: [&str; 8] = [
    "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users=User:ANONYMOUS",
    "offsets.topic.num.partitions=1",
    "transaction.state.log.num.partitions=1",
    "group.initial.rebalance.delay.ms=0",
    "group.consumer.max.session.timeout.ms=600000",
    "log.cleaner.backoff.ms=50",
    "log.retention.check.interval.ms=50",
];

/// It is always [`TIME`], so nothing in a kept directory ever expires.
#[derive(Debug)]
struct StoppedClock;

impl Clock for StoppedClock {
    fn now(&self) -> Timestamp {
        TIME
    }
}

/// A node in this process, on the real disk and with that clock.
struct Node(Broker);

impl Node {
    async fn start(data: &Path) -> Node {
        let listeners = "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0";
        let logins = "sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512";
        let directory = format!("log.dirs={}", data.display());
        let pairs = SETTINGS.into_iter().chain([listeners, logins, &directory]).map(|setting| {
            let (name, value) = setting.split_once('=').unwrap();
            (name.into(), value.into())
        });
        let (settings, _) = Settings::parse(pairs).unwrap();
        let (clock, pool) = (Arc::new(StoppedClock), Arc::new(ThreadPool(Handle::current())));
        let host = Host::new(Arc::new(OsDisk), clock, pool, Handle::current(), rand::make_rng());
        Node(Broker::start(settings, host, &Tcp, 256).await.unwrap())
    }

    fn address(&self) -> SocketAddr {
        self.0.listening()[0].address
    }

    async fn connect(&self) -> Client {
        Client::connect(self.address()).await.unwrap()
    }

    #[track_caller]
    fn tool(&self, line: &str) -> String {
        tool::run(self.address(), line, &[]).unwrap()
    }

    async fn stop(self) {
        self.0.shutdown().await.unwrap();
    }
}

/// Waits until both coordinators have their topics, and have read them.
async fn await_coordinators(client: &mut Client) {
    for key_type in [0, 1] {
        let find = FindCoordinatorRequest { key: "any".into(), key_type, ..Default::default() };
        until("it is found", async || !client.call(&find).await.unwrap().error_code.is_error())
            .await;
    }
    until("groups are loaded", async || client.committed("nobody", "t", 0).await.is_ok()).await;
    let unknown = Trouble::Refused(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND);
    until("so are transactions", async || {
        read::transaction(client, "nobody").await.err() == Some(unknown)
    })
    .await;
}

/// From the one member of the group `modern`.
fn heartbeat(member_epoch: i32) -> ConsumerGroupHeartbeatRequest {
    let (group_id, member_id) = ("modern".into(), "only".into());
    ConsumerGroupHeartbeatRequest { group_id, member_id, member_epoch, ..Default::default() }
}
