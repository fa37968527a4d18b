//! Producers, a consumer group and an administrator, and the checks of what they were promised.

use std::cell::RefCell;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::FetchRequest;
use klamm_tests::records::{Stored, decode};
use klamm_tests::{Client, Committer, Member, Outcome, Producer, Trouble, checked, requests};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use turmoil::net::TcpStream;

use super::Trace;
use super::node::{HOST, PORT};
use crate::rig::refused;

const TOPIC: &str = "events";
const PARTITIONS: usize = 2;
const GROUP: &str = "readers";
const PAUSE: Duration = Duration::from_millis(15);

struct World {
    trace: Trace,
    is_calm: watch::Receiver<bool>,
    /// For each partition: the highest commit that was acknowledged, and all that was consumed.
    progress: RefCell<[(i64, Vec<Stored>); PARTITIONS]>,
}

pub(super) async fn run(trace: Trace, is_calm: watch::Receiver<bool>) -> turmoil::Result {
    let world = World { trace, is_calm, progress: RefCell::new([const { (-1, Vec::new()) }; _]) };
    world.ensure(TOPIC, PARTITIONS as i32).await;
    let (first, second, third, ..) = tokio::join!(
        world.produce(0),
        world.produce(0),
        world.produce(1),
        world.consume(),
        world.consume(),
        world.commit(),
        world.administer(),
    );
    let producers = [first, second, third];
    assert!(producers.iter().any(|producer| producer.resent > 0), "no death met a batch");

    let mut client = world.connect().await.unwrap();
    for (partition, (committed, consumed)) in (0..).zip(world.progress.take()) {
        let log = client.read(TOPIC, partition).await.unwrap();
        assert!((0..).zip(&log).all(|(offset, record)| record.offset == offset));
        producers.iter().filter(|p| p.partition == partition).for_each(|p| p.check(&log));
        assert!(
            committed > 0 && client.committed(GROUP, TOPIC, partition).await.unwrap() >= committed
        );
        for record in consumed {
            assert_eq!(log.get(record.offset as usize), Some(&record), "a consumer saw it");
        }
    }
    Ok(())
}

impl World {
    fn is_calm(&self) -> bool {
        *self.is_calm.borrow()
    }

    async fn connect(&self) -> Outcome<Client> {
        let trace = self.trace.clone();
        let observer = move |reply: &Bytes| trace.lock().push((turmoil::elapsed(), reply.clone()));
        Ok(Client::new(TcpStream::connect((HOST, PORT)).await?).observed(observer))
    }

    /// Tries `work` on one new connection after another. A reply can be lost with its node, so
    /// each try has a deadline.
    async fn persist(&self, mut work: impl AsyncFnMut(&mut Client) -> Outcome<()>) {
        loop {
            let attempt = async { work(&mut self.connect().await?).await };
            if timeout(Duration::from_secs(3), attempt).await == Ok(Ok(())) {
                return;
            }
            sleep(PAUSE).await;
        }
    }

    async fn ensure(&self, topic: &str, partitions: i32) {
        self.persist(async |client| {
            let created = client.create(topic, partitions, &[("internal.segment.bytes", "4000")]);
            tolerate(created.await, ErrorCode::TOPIC_ALREADY_EXISTS)
        })
        .await;
    }

    async fn produce(&self, partition: i32) -> Producer {
        let mut producer = Producer::new(TOPIC, partition);
        self.persist(async |client| {
            while !self.is_calm() {
                producer.round(client, 3).await?;
            }
            producer.round(client, 1).await
        })
        .await;
        producer
    }

    async fn commit(&self) {
        let mut committer = Committer::new("lone", TOPIC);
        self.persist(async |client| {
            client.find_coordinator("lone").await?;
            committer.check(client).await?;
            while !self.is_calm() {
                committer.commit(client).await?;
            }
            committer.check(client).await
        })
        .await;
    }

    /// Makes one topic after another, and deletes every second one.
    async fn administer(&self) {
        let mut names = Vec::new();
        while !self.is_calm() {
            let name = format!("extra-{}", names.len());
            self.ensure(&name, 2).await;
            let is_kept = names.len() % 2 == 0;
            self.persist(async |client| match is_kept {
                true => client.set(Some(&name), "max.message.bytes", "100").await,
                false => {
                    tolerate(client.delete(&name).await, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
                }
            })
            .await;
            names.push((name, is_kept));
            sleep(10 * PAUSE).await;
        }
        let mut client = self.connect().await.unwrap();
        for (name, is_kept) in names {
            let code = match is_kept {
                true => ErrorCode::MESSAGE_TOO_LARGE,
                false => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            };
            let outcome = client.produce(&name, 1, klamm_tests::records::filler(100)).await;
            assert_eq!(outcome, refused(code), "{name}");
        }
    }

    /// A member of the group, until the node is calm and every partition has a commit.
    async fn consume(&self) {
        let mut member = Member::outside(GROUP);
        self.persist(async |client| {
            client.find_coordinator(GROUP).await?;
            let assigned = join(client, &mut member).await?;
            while !self.is_calm() || self.progress.borrow().iter().any(|(at, _)| *at <= 0) {
                client.heartbeat(&member).await?;
                for &partition in &assigned {
                    self.poll(client, &member, partition).await?;
                }
            }
            Ok(())
        })
        .await;
    }

    async fn poll(&self, client: &mut Client, member: &Member, partition: u8) -> Outcome<()> {
        let (at, partition) = (usize::from(partition), i32::from(partition));
        let acknowledged = self.progress.borrow()[at].0;
        let offset = client.committed(GROUP, TOPIC, partition).await?;
        assert!(offset >= acknowledged, "the commit of {acknowledged} fell back to {offset}");
        let fetch = requests::fetch(TOPIC, [(partition, offset.max(0))]);
        client.send(&FetchRequest { max_wait_ms: 30, ..fetch }).await?;
        let fetched = client.fetched().await;
        assert_ne!(fetched, refused(ErrorCode::OFFSET_OUT_OF_RANGE), "consumed records are gone");
        let (records, Some(next)) = decode(&fetched?) else { return Ok(()) };
        self.progress.borrow_mut()[at].1.extend(records);
        client.commit(member, TOPIC, partition, next).await?;
        let committed = &mut self.progress.borrow_mut()[at].0;
        *committed = next.max(*committed);
        Ok(())
    }
}

/// Joins and syncs. Gives the member's partitions, one in each byte.
async fn join(client: &mut Client, member: &mut Member) -> Outcome<Bytes> {
    let joined = client.call(&requests::join(GROUP, &member.id, 300)).await?;
    if joined.error_code == ErrorCode::UNKNOWN_MEMBER_ID {
        member.id.clear();
    }
    checked(joined.error_code)?;
    (member.id, member.generation) = (joined.member_id, joined.generation_id);
    let count = joined.members.len();
    let share = |at: usize| (at..PARTITIONS).step_by(count).map(|index| index as u8).collect();
    let shares = joined.members.into_iter().enumerate().map(|(at, m)| (m.member_id, share(at)));
    client.sync(member, shares.collect()).await
}

/// For a request that may have taken effect at an earlier try.
pub(super) fn tolerate(outcome: Outcome<()>, code: ErrorCode) -> Outcome<()> {
    if outcome == Err(Trouble::Refused(code)) { Ok(()) } else { outcome }
}
