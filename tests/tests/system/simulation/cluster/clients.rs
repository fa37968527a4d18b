//! Producers, consumers and a committer, which check each answer as it comes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{FetchRequest, ListOffsetsRequest};
use klamm_tests::records::decode;
use klamm_tests::{Client, Member, Outcome, Producer, Trouble, checked, requests};
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::admin::{self, Layout, Loss};
use super::bank::{self, Bank};
use super::history::History;
use super::network::Network;
use super::plan::Plan;
use super::routing::{Session, Target};
use crate::rig::refused;

pub(super) const EVENTS: &str = "events";
/// A compacted topic.
pub(super) const TABLE: &str = "table";
pub(super) const GROUP: &str = "readers";
const PARTITIONS: [(&str, i32); 3] = [(EVENTS, 0), (EVENTS, 1), (TABLE, 0)];
/// For each producer, which of those it writes to.
const PRODUCERS: [usize; 4] = [0, 0, 1, 2];

/// What the clients know, and share with the faults.
pub(super) struct World {
    pub(super) plan: Rc<Plan>,
    pub(super) network: Network,
    pub(super) rng: RefCell<StdRng>,
    pub(super) histories: [RefCell<History>; PARTITIONS.len()],
    pub(super) bank: Bank,
    /// Whether every topic has had all its replicas in sync.
    pub(super) is_formed: Cell<bool>,
    pub(super) is_calm: Cell<bool>,
    pub(super) losses: RefCell<BTreeMap<i32, Loss>>,
    producing: Cell<usize>,
    /// These two are only for the message of a run that is stuck.
    pub(super) troubles: RefCell<BTreeMap<String, Trouble>>,
    pub(super) awaited: RefCell<String>,
}

impl World {
    pub(super) fn new(plan: Rc<Plan>, network: Network, rng: StdRng) -> World {
        World {
            plan,
            network,
            rng: rng.into(),
            histories: PARTITIONS.map(|(topic, index)| History::new(topic, index).into()),
            bank: Bank::default(),
            is_formed: false.into(),
            is_calm: false.into(),
            losses: RefCell::default(),
            producing: PRODUCERS.len().into(),
            troubles: RefCell::default(),
            awaited: RefCell::default(),
        }
    }

    pub(super) fn describe(&self) -> String {
        let (troubles, losses) = (self.troubles.borrow(), self.losses.borrow());
        format!("awaiting {}; lost {losses:?}; failing {troubles:?}", self.awaited.borrow())
    }

    pub(super) async fn rest(&self, max_millis: u64) {
        let millis = self.rng.borrow_mut().random_range(1..max_millis);
        sleep(Duration::from_millis(millis)).await;
    }
}

/// Gives the replicas of each partition, once the cluster has recovered.
pub(super) async fn run(world: Rc<World>) -> Layout {
    admin::form(&world).await;
    let mut tasks = JoinSet::new();
    for (number, at) in PRODUCERS.into_iter().enumerate() {
        tasks.spawn_local(produce(world.clone(), number, at));
    }
    for at in 0..PARTITIONS.len() {
        tasks.spawn_local(consume(world.clone(), at));
    }
    tasks.spawn_local(commit(world.clone()));
    if world.plan.has_transactions {
        tasks.spawn_local(bank::run(world.clone()));
    }
    tasks.spawn_local(admin::audit(world.clone()));
    tasks.spawn_local(admin::meddle(world.clone()));
    world.awaited.replace("the clients".into());
    tasks.join_all().await;
    admin::settle(&world).await
}

async fn produce(world: Rc<World>, number: usize, at: usize) {
    let (topic, index) = PARTITIONS[at];
    let mut producer = Producer::new(topic, index);
    if topic == TABLE {
        producer = producer.with_keys(40);
    }
    let mut session = Session::new(&world, format!("producer {number}"), Target::Leader(at));
    let (mut noted, pace) = (0, world.rng.borrow_mut().random_range(100..400));
    let mut round = async |mut new_batches: usize| {
        // As Klamm's producer does. A broker lets one that it does not know start at any sequence,
        // so a second batch could overtake a first that was refused.
        if noted == 0 {
            new_batches = new_batches.min(1 - producer.unacknowledged_batches());
        }
        let work = async |client: &mut Client, epoch| {
            producer.round(client, new_batches).await.map(|()| epoch)
        };
        let epoch = session.try_once(work).await;
        let new = &producer.acknowledged()[noted..];
        world.histories[at].borrow_mut().acknowledge(new, epoch);
        noted += new.len();
        epoch.is_some()
    };
    while !world.is_calm.get() {
        let new_batches = world.rng.borrow_mut().random_range(1..3);
        if round(new_batches).await {
            world.rest(pace).await;
        }
    }
    let mut new_batches = usize::from(world.plan.writes_when_calm);
    while !round(std::mem::take(&mut new_batches)).await {}
    assert!(producer.acknowledged().is_sorted_by_key(|record| record.offset), "reordered records");
    world.producing.update(|producing| producing - 1);
}

/// Reads to the end of what was acknowledged, and watches the latest offset on the way.
async fn consume(world: Rc<World>, at: usize) {
    let ((topic, index), history) = (PARTITIONS[at], &world.histories[at]);
    let mut session = Session::new(&world, format!("consumer {at}"), Target::Leader(at));
    while world.producing.get() > 0 || !history.borrow().is_consumed() {
        let poll = async |client: &mut Client, epoch| {
            let (floor, position) =
                (history.borrow().least_latest(epoch), history.borrow().position);
            let mut fetch = requests::fetch(topic, [(index, position)]);
            fetch.topics[0].partitions[0].current_leader_epoch = epoch;
            client.send(&latest_offset(topic, index, epoch)).await?;
            client.send(&FetchRequest { max_wait_ms: 200, ..fetch }).await?;

            let reply = client.receive::<ListOffsetsRequest>().await?;
            let latest = &reply.topics[0].partitions[0];
            if latest.error_code != ErrorCode::OFFSET_NOT_AVAILABLE {
                checked(latest.error_code)?;
                history.borrow_mut().see_latest(latest.offset, floor);
            }
            let fetched = client.fetched().await;
            let gone = refused(ErrorCode::OFFSET_OUT_OF_RANGE);
            assert!(fetched != gone, "{}: offset {position} was lost", history.borrow());
            if let (records, Some(next)) = decode(&fetched?) {
                history.borrow_mut().consume(&records, next);
            }
            Ok(())
        };
        session.try_once(poll).await;
        world.rest(200).await;
    }
}

fn latest_offset(topic: &str, partition_index: i32, epoch: i32) -> ListOffsetsRequest {
    let asked =
        ListOffsetsPartition { partition_index, current_leader_epoch: epoch, timestamp: -1 };
    let topics = vec![ListOffsetsTopic { name: topic.into(), partitions: vec![asked] }];
    ListOffsetsRequest { replica_id: -1, topics, timeout_ms: 1000, isolation_level: 0 }
}

/// Commits ever higher offsets for two partitions in turn. Once one is acknowledged, that broker
/// is known to be the coordinator, and so what it then says of the other must be current.
async fn commit(world: Rc<World>) {
    let member = Member::outside(GROUP);
    let mut session = Session::new(&world, "the committer", Target::Coordinator(GROUP));
    // A commit that got no answer may be stored at any later time.
    let (mut acknowledged, mut unanswered) = ([-1, -1], Vec::new());
    let (mut offset, mut calm_checks) = (0, 0);
    while calm_checks < 2 {
        let (own, other) = (offset as usize % 2, 1 - offset as usize % 2);
        let is_calm = world.is_calm.get();
        let round = async |client: &mut Client, _| -> Outcome<()> {
            unanswered.push((own, offset));
            client.commit(&member, EVENTS, own as i32, offset).await?;
            acknowledged[own] = offset;
            unanswered.pop();
            let found = client.committed(GROUP, EVENTS, other as i32).await?;
            let expected = acknowledged[other];
            let is_right = found == expected || unanswered.contains(&(other, found));
            assert!(is_right, "the commit of {expected} was lost, and {found} is there");
            Ok(())
        };
        let is_done = session.try_once(round).await.is_some();
        calm_checks = if is_done && is_calm { calm_checks + 1 } else { 0 };
        offset += 1;
        world.rest(200).await;
    }
}
