//! The tour: a topic, two members of a group, and a few orders.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use klamm::Client;
use klamm::admin::NewTopic;
use klamm::config::OffsetReset;
use klamm::consumer::{Consumer, ConsumerHandle};
use klamm::producer::Record;
use tokio::sync::watch;

use super::teller::{Event, Teller};

pub(super) const TOPIC: &str = "orders";
pub(super) const GROUP: &str = "kitchen";
const PARTITIONS: i32 = 3;
const MEMBERS: [&str; 2] = ["cook-1", "cook-2"];

const ORDERS: [(&str, &str); 6] = [
    ("table-1", "tomato soup"),
    ("table-2", "mushroom pizza"),
    ("table-3", "green salad"),
    ("table-1", "lemon tart"),
    ("table-4", "fish and chips"),
    ("table-2", "two coffees"),
];

/// With the URL of a console, it stays after the tour, and ends only with an error.
pub(super) async fn run(address: SocketAddr, teller: &Teller, console: Option<&str>) -> Result<()> {
    let client = Client::connect(address.to_string()).await?;
    client.admin().create_topics([NewTopic::new(TOPIC).partitions(PARTITIONS)]).await.all()?;
    teller.tell(Event::Created { topic: TOPIC, partitions: PARTITIONS })?;

    let join = |name: &str| {
        let builder = client.consumer(GROUP).set("client.id", name);
        // So that a member hears at once of another's arrival, and commits show at once.
        let builder = builder.heartbeat_interval(Duration::from_millis(100));
        let builder = builder.auto_commit_interval(Duration::from_millis(500));
        builder.auto_offset_reset(OffsetReset::Earliest).subscribe([TOPIC])
    };
    let [first, second] = [join(MEMBERS[0])?, join(MEMBERS[1])?];
    let handles = [first.handle(), second.handle()];
    let received = watch::Sender::new(0);
    let tour = async {
        tour(&client, teller, &handles, &received).await?;
        teller.tell(Event::Ready { address, is_running: console.is_some(), console })?;
        if console.is_none() { Ok(()) } else { std::future::pending().await }
    };
    tokio::select! {
        biased;
        toured = tour => toured,
        failed = read(MEMBERS[0], first, teller, &received) => failed,
        failed = read(MEMBERS[1], second, teller, &received) => failed,
    }
}

async fn tour(
    client: &Client,
    teller: &Teller,
    members: &[ConsumerHandle; 2],
    received: &watch::Sender<usize>,
) -> Result<()> {
    let shares = loop {
        let shares = members.each_ref().map(ConsumerHandle::assignment);
        let all: usize = shares.iter().map(Vec::len).sum();
        if all >= PARTITIONS as usize && shares.iter().all(|share| !share.is_empty()) {
            break shares;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    };
    for (member, share) in MEMBERS.into_iter().zip(shares) {
        let partitions = share.iter().map(|one| one.partition()).collect();
        teller.tell(Event::Joined { group: GROUP, member, partitions })?;
    }

    teller.tell(Event::Sending)?;
    let producer = client.producer::<String, String>().build()?;
    for (sent, (key, value)) in (1..).zip(ORDERS) {
        teller.pause().await;
        teller.tell(Event::Sent { key, value })?;
        producer.send(Record::to(TOPIC).key(key).value(value)).await?;
        received.subscribe().wait_for(|count| *count >= sent).await?;
    }
    for member in members {
        member.commit_finished().await?;
    }
    teller.pause().await;
    teller.tell(Event::Committed { group: GROUP, records: ORDERS.len() })
}

async fn read(
    member: &str,
    mut consumer: Consumer,
    teller: &Teller,
    received: &watch::Sender<usize>,
) -> Result<()> {
    loop {
        let record = consumer.recv().await?.context("a member was stopped")?;
        let [key, value] = [record.key(), record.value()]
            .map(|field| field.map(|bytes| String::from_utf8_lossy(bytes).into_owned()));
        let (partition, offset) = (record.partition(), record.offset());
        teller.tell(Event::Received { member, partition, offset, key, value })?;
        received.send_modify(|count| *count += 1);
    }
}
