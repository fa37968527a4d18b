//! One instance of a transactional producer, which makes transfers until something stops it.

use klamm_protocol::ErrorCode;
use klamm_protocol::record::Verdict;
use klamm_tests::{Client, Member, Outcome, Transactor, Trouble};
use rand::RngExt;
use rand::seq::index::sample;

use super::super::clients::World;
use super::super::routing::{Session, Target};
use super::book::{ACCOUNTS, Fate, Serial};
use super::{LEDGER, PARTITIONS, TELLERS};

const TIMEOUT_MS: i32 = 1200;

/// After these the producer starts again.
const FENCED: [ErrorCode; 4] = [
    ErrorCode::PRODUCER_FENCED,
    ErrorCode::INVALID_PRODUCER_EPOCH,
    ErrorCode::INVALID_TXN_STATE,
    ErrorCode::TRANSACTION_ABORTABLE,
];
/// After these it asks again. Any other code is a fault.
const PASSING: [ErrorCode; 11] = [
    ErrorCode::CONCURRENT_TRANSACTIONS,
    ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode::COORDINATOR_NOT_AVAILABLE,
    ErrorCode::KAFKA_STORAGE_ERROR,
    ErrorCode::NOT_COORDINATOR,
    ErrorCode::NOT_ENOUGH_REPLICAS,
    ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::REQUEST_TIMED_OUT,
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode::UNSTABLE_OFFSET_COMMIT,
];

/// How a transfer is meant to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intent {
    Commit,
    Abort,
    /// The producer stalls, perhaps past its timeout, and then tries to commit.
    Dawdle,
    /// The producer dies with its transaction open.
    Abandon,
}

pub(super) struct Teller<'a> {
    world: &'a World,
    number: usize,
    producer: Transactor,
    last: Option<Serial>,
    coordinator: Line<'a>,
    group: Line<'a>,
    leaders: [Line<'a>; 3],
}

/// A session that remembers whether a request may still be on its way.
struct Line<'a> {
    session: Session<'a>,
    unanswered: usize,
}

impl<'a> Line<'a> {
    fn new(world: &'a World, number: usize, target: Target) -> Line<'a> {
        let name = format!("{} at {target:?}", TELLERS[number]);
        Line { session: Session::new(world, name, target), unanswered: 0 }
    }

    async fn insist<T>(
        &mut self,
        mut work: impl AsyncFnMut(&mut Client) -> Outcome<T>,
    ) -> Result<T, ErrorCode> {
        let attempt = async |client: &mut Client, _| {
            self.unanswered += 1;
            let outcome = work(client).await;
            self.unanswered -= usize::from(!matches!(outcome, Err(Trouble::Closed)));
            match outcome {
                Err(Trouble::Refused(code)) if FENCED.contains(&code) => Ok(Err(code)),
                Err(Trouble::Refused(code)) if !PASSING.contains(&code) => {
                    panic!("a teller was refused with {code:?}")
                }
                outcome => outcome.map(Ok),
            }
        };
        self.session.persist(attempt).await
    }
}

impl<'a> Teller<'a> {
    /// Takes the id over, and learns from its group where the last instance stopped.
    pub(super) async fn start(world: &'a World, number: usize) -> Teller<'a> {
        let (id, bumps_epoch) = (TELLERS[number], world.rng.borrow_mut().random());
        let mut coordinator = Line::new(world, number, Target::Transactions(id));
        let init =
            async |client: &mut Client| Transactor::init(client, id, TIMEOUT_MS, bumps_epoch).await;
        let producer = coordinator.insist(init).await.expect("nothing fences a new producer");
        tracing::info!("starts {producer:?}");
        world.bank.epochs[number].update(|epoch| epoch.max(producer.epoch));
        let last = last_transfer(world, number).await;
        let group = Line::new(world, number, Target::Coordinator(id));
        let leaders = PARTITIONS
            .map(|(topic, index)| Line::new(world, number, Target::Partition(topic, index)));
        coordinator.unanswered = 0;
        Teller { world, number, producer, last, coordinator, group, leaders }
    }

    /// Returns whether it went as intended, and this instance can go on.
    pub(super) async fn transfer(&mut self, intent: Intent) -> bool {
        let bank = &self.world.bank;
        let (serial, parts) = {
            let rng = &mut *self.world.rng.borrow_mut();
            let accounts = sample(rng, ACCOUNTS, 2).into_vec().try_into().unwrap();
            let amount = rng.random_range(1..100);
            let parts = [(); 4].map(|()| intent != Intent::Abort || rng.random_bool(0.7));
            (bank.book.borrow_mut().enter(self.number, self.last, accounts, amount), parts)
        };
        tracing::info!("transfer {serial} is to {intent:?}, by {:?}", self.producer);
        if self.write(serial, parts).await.is_err() {
            return false;
        }
        match intent {
            Intent::Abandon => return true,
            Intent::Dawdle => self.world.rest(2 * TIMEOUT_MS as u64).await,
            Intent::Commit | Intent::Abort => {}
        }

        let verdict = if intent == Intent::Abort { Verdict::Abort } else { Verdict::Commit };
        let is_zombie = self.producer.epoch < bank.epochs[self.number].get();
        if verdict == Verdict::Commit && !is_zombie {
            bank.book.borrow_mut().decide(serial, Fate::InDoubt);
        }
        let ended =
            self.coordinator.insist(async |client| self.producer.end(client, verdict).await).await;
        tracing::info!("transfer {serial} ends with {ended:?}");
        match (verdict, ended) {
            (Verdict::Commit, Ok(())) => {
                assert!(!is_zombie, "a fenced producer committed transfer {serial}");
                bank.book.borrow_mut().decide(serial, Fate::Committed);
                self.last = Some(serial);
            }
            // To be fenced says nothing of an earlier try, but this code does.
            (_, Err(ErrorCode::INVALID_TXN_STATE)) => {
                bank.book.borrow_mut().decide(serial, Fate::Uncommitted);
            }
            _ => {}
        }
        // In version 1 a request that is still on its way would be taken for the next transaction's.
        let mut lines = self.leaders.iter().chain([&self.coordinator, &self.group]);
        ended.is_ok() && (self.producer.bumps_epoch || lines.all(|line| line.unanswered == 0))
    }

    /// Writes these `parts` of a transfer, side by side: those in each partition, and its offset.
    async fn write(&mut self, serial: Serial, parts: [bool; 4]) -> Result<(), ErrorCode> {
        let Teller { world, number, producer, coordinator, group, leaders, .. } = self;
        let (records, name) = (world.bank.book.borrow().records(serial), TELLERS[*number]);
        if !producer.bumps_epoch {
            coordinator.insist(async |client| producer.add(client, &PARTITIONS).await).await?;
        }
        let to_partition = async |at: usize, leader: &mut Line<'_>| {
            for (_, key, value) in records.iter().filter(|record| record.0 == at && parts[at]) {
                let write = async |client: &mut Client| {
                    producer.write(client, PARTITIONS[at], (key, value)).await
                };
                let offset = leader.insist(write).await?;
                world.bank.ends[at].update(|end| end.max(offset + 1));
            }
            Ok(())
        };
        let to_group = async {
            if !parts[3] {
                return Ok(());
            } else if !producer.bumps_epoch {
                coordinator.insist(async |client| producer.add_group(client, name).await).await?;
            }
            let commit = async |client: &mut Client| {
                producer.commit_offset(client, name, (LEDGER, 0), serial as i64).await
            };
            group.insist(commit).await
        };
        let [debits, credits, balances] = leaders;
        let (debited, credited, balanced, committed) = tokio::join!(
            biased;
            to_partition(0, debits),
            to_partition(1, credits),
            to_partition(2, balances),
            to_group
        );
        debited.and(credited).and(balanced).and(committed)
    }
}

/// The teller's stable offset. Only a commit shows that the broker is still the coordinator.
pub(super) async fn last_transfer(world: &World, number: usize) -> Option<Serial> {
    let group = TELLERS[number];
    let mut session = Session::new(world, format!("{group}'s offset"), Target::Coordinator(group));
    let ask = async |client: &mut Client, _| {
        client.commit(&Member::outside(group), LEDGER, 1, 0).await?;
        client.stable_offset(group, LEDGER, 0).await
    };
    let last = Serial::try_from(session.persist(ask).await).ok();
    last.inspect(|serial| world.bank.book.borrow_mut().see(*serial))
}
