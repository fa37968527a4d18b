//! Transfers between accounts, each a transaction over three partitions and a group's offset.

mod book;
mod teller;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::ListTransactionsRequest;
use klamm_tests::records::{Stored, committed};
use klamm_tests::{Client, checked, requests};
use rand::RngExt;
use tokio::task::JoinSet;

use self::book::{Book, Serial, Statement};
use self::teller::{Intent, Teller, last_transfer};
use super::clients::World;
use super::pick;
use super::routing::{Session, Target};

pub(super) const LEDGER: &str = "ledger";
/// A compacted topic.
pub(super) const BALANCES: &str = "balances";
/// In the order of a statement.
const PARTITIONS: [(&str, i32); 3] = [(LEDGER, 0), (LEDGER, 1), (BALANCES, 0)];
/// Their transactional ids, and their groups.
pub(super) const TELLERS: [&str; 3] = ["teller-0", "teller-1", "teller-2"];

#[derive(Default)]
pub(super) struct Bank {
    book: RefCell<Book>,
    /// For each teller, the highest epoch that an instance has started with.
    epochs: [Cell<i16>; TELLERS.len()],
    /// For each partition, where its acknowledged records end.
    ends: [Cell<i64>; PARTITIONS.len()],
    is_closed: Cell<bool>,
    /// What was there in the end.
    closing: RefCell<(Statement, Vec<Option<Serial>>)>,
}

impl Bank {
    pub(super) fn committed(&self) -> usize {
        self.book.borrow().committed()
    }

    /// Audits the committed records of a replica, if its partition is one of the bank's.
    pub(super) fn audit_replica(&self, partition: (&str, i32), records: Vec<Stored>) {
        if let Some(at) = PARTITIONS.iter().position(|it| *it == partition) {
            let (mut statement, offsets) = self.closing.borrow().clone();
            statement[at] = records;
            self.book.borrow_mut().audit(&statement, &offsets);
        }
    }
}

/// Ends once every transaction has, which nobody but the cluster sees to.
pub(super) async fn run(world: Rc<World>) {
    let mut tellers = JoinSet::new();
    for number in 0..TELLERS.len() {
        tellers.spawn_local(serve(world.clone(), number));
    }
    let close = async {
        tellers.join_all().await;
        world.bank.is_closed.set(true);
    };
    let ((), followed) = tokio::join!(biased; close, statement(&world));
    let mut offsets = Vec::new();
    for number in 0..TELLERS.len() {
        offsets.push(last_transfer(&world, number).await);
    }
    // A reader that comes late sees what compaction has left.
    let late = statement(&world).await;
    for statement in [&followed, &late] {
        world.bank.book.borrow_mut().audit(statement, &offsets);
    }
    world.bank.closing.replace((late, offsets));
    until_none_is_open(&world).await;
}

async fn serve(world: Rc<World>, number: usize) {
    use Intent::*;
    let main = async {
        while !world.is_calm.get() {
            let mut teller = Teller::start(&world, number).await;
            while !world.is_calm.get() {
                let intents = [Commit, Commit, Commit, Commit, Abort, Abort, Abandon, Dawdle];
                let is_rash = world.rng.borrow_mut().random_bool(0.3);
                let intent =
                    pick(&mut world.rng.borrow_mut(), &intents[..if is_rash { 8 } else { 6 }]);
                if !teller.transfer(intent).await || intent == Abandon {
                    break;
                }
                world.rest(30).await;
            }
        }
    };
    // Now and then a second instance makes a zombie of the first, and is made one in turn.
    let rival = async {
        while number == 0 && !world.is_calm.get() {
            world.rest(3000).await;
            Teller::start(&world, number).await.transfer(Commit).await;
        }
    };
    tokio::join!(biased; main, rival);
    let last = if number == 1 { Abandon } else { Commit };
    while !Teller::start(&world, number).await.transfer(last).await {}
}

async fn statement(world: &World) -> Statement {
    tokio::join!(biased; read(world, 0), read(world, 1), read(world, 2)).into()
}

/// Reads committed records from the start, until the tellers are done and all is stable.
async fn read(world: &World, at: usize) -> Vec<Stored> {
    let (bank, (topic, index)) = (&world.bank, PARTITIONS[at]);
    let name = format!("the reader of {topic}-{index}");
    let mut session = Session::new(world, name.clone(), Target::Partition(topic, index));
    let (mut all, mut position) = (Vec::new(), 0);
    loop {
        let was_closed = bank.is_closed.get();
        let mut fetch = requests::fetch_committed(topic, index, position);
        fetch.max_wait_ms = 200;
        fetch.topics[0].partitions[0].partition_max_bytes =
            pick(&mut world.rng.borrow_mut(), &[300, 1 << 20]);
        let poll = async |client: &mut Client, _| {
            let data = client.call(&fetch).await?.responses.remove(0).partitions.remove(0);
            assert!(
                data.error_code != ErrorCode::OFFSET_OUT_OF_RANGE,
                "{name}: {position} was lost"
            );
            checked(data.error_code).map(|()| data)
        };
        let data = session.persist(poll).await;
        let (stable, watermark) = (data.last_stable_offset, data.high_watermark);
        let aborted = data.aborted_transactions.expect("read_committed has the list");
        let aborted = aborted.iter().map(|it| (it.producer_id, it.first_offset));
        let (records, next) = committed(&data.records.unwrap().into_bytes(), aborted);
        assert!(next.is_none_or(|next| next <= stable), "{name} read past {stable} to {next:?}");
        for record in records.into_iter().filter(|record| record.offset >= position) {
            bank.book.borrow_mut().see(book::parse(&record).0);
            all.push(record);
        }
        position = next.unwrap_or(position);
        if was_closed && position == watermark && position >= bank.ends[at].get() {
            return all;
        } else if was_closed {
            world.awaited.replace(format!("{name}: {stable} is stable, of {watermark}"));
        } else {
            world.rest(200).await;
        }
    }
}

async fn until_none_is_open(world: &World) {
    let state_filters = ["Ongoing", "PrepareCommit", "PrepareAbort"].map(String::from).into();
    let request = ListTransactionsRequest { state_filters, ..Default::default() };
    for broker in world.plan.brokers.clone() {
        let mut session = Session::new(world, "the bank's auditor", Target::Broker(broker));
        let list = async |client: &mut Client, _| {
            let reply = client.call(&request).await?;
            checked(reply.error_code).map(|()| reply.transaction_states)
        };
        while let open @ [_, ..] = &session.persist(list).await[..] {
            world.awaited.replace(format!("the end of {open:?}"));
            world.rest(100).await;
        }
    }
}
