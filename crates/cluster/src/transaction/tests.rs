use klamm_protocol::record::{Headers, Record, Verdict};
use klamm_protocol::{ErrorCode, Offset, Timestamp};
use proptest::prelude::*;

use super::*;
use crate::group::Now;
use crate::stored::{Encoded, ReplayError};

use Generation::{First, Second};
use Verdict::{Abort, Commit};

const TIMEOUT: Duration = Duration::from_secs(60);
const CONFIG: TransactionConfig = TransactionConfig {
    max_timeout: Duration::from_secs(900),
    id_expiration: Duration::from_secs(7200),
    expiration_check_interval: Duration::from_secs(600),
    max_wait: Duration::from_millis(100),
    max_batch_bytes: 4096,
    epoch: 0,
};

/// A coordinator for the id "x", with its log and what it has set going.
struct World {
    coordinator: Coordinator<u32>,
    config: TransactionConfig,
    log: Vec<Encoded>,
    elapsed: Duration,
    asked: u32,
    replies: BTreeMap<u32, Response>,
    ending: Option<Ending>,
}

fn record((key, value): &Encoded) -> Record<'_> {
    let (key, value, headers) = (Some(&key[..]), value.as_deref(), Headers::default());
    Record { offset: Offset(7), timestamp: Timestamp(0), key, value, headers }
}

fn partitions(indexes: &[i32]) -> Partitions {
    Partitions::from([("t".to_owned(), indexes.iter().copied().collect())])
}

impl World {
    fn new() -> World {
        let (log, elapsed, asked, replies, ending) = Default::default();
        let coordinator = Coordinator::new(CONFIG);
        World { coordinator, config: CONFIG, log, elapsed, asked, replies, ending }
    }

    fn call(&mut self, call: impl FnOnce(&mut Coordinator<u32>, Now, &mut Outcome<u32>)) {
        let now = Now { wall: Timestamp(1_000_000) + self.elapsed, monotonic: self.elapsed };
        let mut out = Outcome::default();
        call(&mut self.coordinator, now, &mut out);
        self.log.extend(out.records);
        for effect in out.effects {
            match effect {
                Effect::Reply(asker, reply) => assert!(self.replies.insert(asker, reply).is_none()),
                Effect::Mark(ending) => assert!(self.ending.replace(ending).is_none()),
            }
        }
    }

    /// Gives none if the request waits.
    fn ask(&mut self, ask: Ask) -> Option<Response> {
        self.asked += 1;
        let asker = self.asked;
        self.call(|it, now, out| it.handle(asker, "x", ask, now, out));
        self.last_reply()
    }

    fn last_reply(&self) -> Option<Response> {
        self.replies.get(&self.asked).cloned()
    }

    fn spare(&self) -> Option<ProducerId> {
        Some(ProducerId(1000 + i64::from(self.asked)))
    }

    fn init(&mut self, current: Option<Producer>) -> Result<Producer, ErrorCode> {
        if self.ask(Ask::Init { timeout: TIMEOUT, current, spare: self.spare() }).is_none() {
            self.mark();
        }
        self.successor()
    }

    fn successor(&self) -> Result<Producer, ErrorCode> {
        self.last_reply().unwrap().map(|answer| match answer {
            Answer::Producer(producer) => producer,
            other => panic!("{other:?}"),
        })
    }

    fn add(&mut self, producer: Producer, generation: Generation) -> Option<Response> {
        self.ask(Ask::Add { producer, partitions: partitions(&[0]), generation })
    }

    fn end(
        &mut self,
        producer: Producer,
        verdict: Verdict,
        generation: Generation,
    ) -> Result<Producer, ErrorCode> {
        if self.ask(Ask::End { producer, verdict, generation, spare: self.spare() }).is_none() {
            self.mark();
        }
        self.successor()
    }

    fn mark(&mut self) -> Marker {
        let ending = self.ending.take().expect("markers are due");
        self.call(|it, now, out| it.marked(&ending.id, now, out));
        ending.marker
    }

    fn pass(&mut self, time: Duration) {
        self.elapsed += time;
        self.call(|it, now, out| it.tick(now, out));
    }

    /// Another node takes over.
    fn fail_over(&mut self) {
        self.config.epoch += 1;
        (self.coordinator, self.ending) = (Coordinator::new(self.config), None);
        self.log.iter().for_each(|it| self.coordinator.replay(&record(it)).unwrap());
        self.call(|it, now, out| it.finish_loading(now, out));
    }

    fn state(&mut self) -> String {
        match self.ask(Ask::Describe).unwrap() {
            Ok(Answer::Described(it)) => it.transaction_state,
            other => format!("{other:?}"),
        }
    }

    /// A producer in a transaction.
    fn begun(generation: Generation) -> (World, Producer) {
        let mut world = World::new();
        let producer = world.init(None).unwrap();
        world.add(producer, generation).unwrap().unwrap();
        (world, producer)
    }

    /// A producer in a transaction of its last epoch.
    fn exhausted() -> (World, Producer) {
        let (mut world, producer) = World::begun(Second);
        world.coordinator.entries.get_mut("x").unwrap().producer.epoch = LAST_EPOCH;
        (world, Producer { epoch: LAST_EPOCH, ..producer })
    }
}

#[test]
fn a_repeated_end_succeeds_on_a_new_coordinator() {
    for (generation, is_complete) in
        [(First, false), (First, true), (Second, false), (Second, true)]
    {
        let (mut world, producer) = World::begun(generation);
        let next = world.end(producer, Commit, generation).unwrap();
        assert_eq!(next.epoch, producer.epoch + i16::from(generation == Second));
        if is_complete {
            world.mark();
        }
        world.fail_over();
        assert_eq!(world.end(producer, Commit, generation), Ok(next));
        assert_eq!(world.end(producer, Abort, generation), Err(ErrorCode::INVALID_TXN_STATE));
        assert_eq!(world.state(), "CompleteCommit");
    }
}

#[test]
fn a_successor_finishes_the_markers_under_its_own_epoch() {
    let (mut world, producer) = World::begun(Second);
    world.end(producer, Commit, Second).unwrap();
    let first = world.ending.clone().unwrap();
    world.fail_over();
    let marker = Marker { coordinator_epoch: 1, ..first.marker };
    assert_eq!(world.ending, Some(Ending { marker, ..first }));
}

#[test]
fn a_held_back_end_does_not_touch_the_next_transaction() {
    let (mut world, producer) = World::begun(Second);
    let next = world.end(producer, Commit, Second).unwrap();
    world.mark();
    world.add(next, Second).unwrap().unwrap();
    assert_eq!(world.end(producer, Commit, Second), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(world.state(), "Ongoing");
}

#[test]
fn the_next_transaction_waits_for_the_markers_but_not_for_long() {
    let (mut world, producer) = World::begun(First);
    world.end(producer, Commit, First).unwrap();
    assert_eq!(world.add(producer, First), None);
    world.pass(CONFIG.max_wait);
    assert_eq!(world.last_reply(), Some(Err(ErrorCode::CONCURRENT_TRANSACTIONS)));
    assert_eq!(world.add(producer, First), None);
    world.mark();
    assert!(world.last_reply().unwrap().is_ok());
    assert_eq!(world.state(), "Ongoing");
}

#[test]
fn a_late_batch_is_not_vouched_for() {
    let (mut world, producer) = World::begun(First);
    let verify = Ask::Verify { producer, partitions: partitions(&[0, 1]) };
    assert_eq!(world.ask(verify.clone()), Some(Ok(Answer::Missing(partitions(&[1])))));
    world.end(producer, Abort, First).unwrap();
    assert_eq!(world.ask(verify), None);
    world.mark();
    assert_eq!(world.last_reply(), Some(Ok(Answer::Missing(partitions(&[0, 1])))));
}

#[test]
fn a_new_producer_aborts_and_fences_the_old() {
    let (mut world, old) = World::begun(First);
    let init = Ask::Init { timeout: TIMEOUT, current: None, spare: None };
    assert_eq!(world.ask(init), None);
    let marker = world.mark();
    assert_eq!((marker.verdict, marker.producer_epoch), (Abort, old.epoch + 1));
    let new = world.successor().unwrap();
    world.add(new, First).unwrap().unwrap();

    assert_eq!(world.add(old, First), Some(Err(ErrorCode::PRODUCER_FENCED)));
    assert_eq!(world.end(old, Commit, First), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(world.init(Some(old)), Err(ErrorCode::PRODUCER_FENCED));
    assert_eq!(world.state(), "Ongoing");
}

#[test]
fn a_timeout_runs_from_the_start_on_any_coordinator_and_its_producer_can_go_on() {
    let (mut world, producer) = World::begun(Second);
    world.pass(TIMEOUT / 2);
    world.fail_over();
    world.ask(Ask::Add { producer, partitions: partitions(&[1]), generation: Second });
    assert_eq!(world.coordinator.next_deadline(), Some(TIMEOUT));
    world.pass(TIMEOUT / 2);
    assert_eq!(world.ending.as_ref().unwrap().partitions, partitions(&[0, 1]));
    assert_eq!(world.mark().verdict, Abort);
    world.fail_over();
    assert_eq!(world.end(producer, Commit, Second), Err(ErrorCode::INVALID_TXN_STATE));
    let next = world.end(producer, Abort, Second).unwrap();
    assert_eq!(world.init(Some(producer)), Ok(next));
}

#[test]
fn the_last_epoch_ends_under_the_old_id_and_goes_on_under_a_new_one() {
    let (mut world, old) = World::exhausted();
    let new = world.end(old, Commit, Second).unwrap();
    assert!(new.id != old.id && new.epoch == 0);
    world.fail_over();
    let marker = world.mark();
    assert_eq!((marker.producer_id, marker.producer_epoch), (old.id, i16::MAX));
    world.fail_over();
    assert_eq!(world.end(old, Commit, Second), Ok(new));
    assert!(world.add(new, Second).unwrap().is_ok());
}

#[test]
fn the_epoch_that_is_left_for_fencing_is_never_given_out() {
    for by_init in [true, false] {
        let (mut world, old) = World::exhausted();
        world.pass(TIMEOUT);
        world.mark();
        let forged = Producer { epoch: i16::MAX, ..old };
        assert_eq!(world.add(forged, Second), Some(Err(ErrorCode::PRODUCER_FENCED)));
        let mut again =
            || if by_init { world.init(Some(old)) } else { world.end(old, Abort, Second) };
        let new = again().unwrap();
        assert!(new.id != old.id && new.epoch == 0);
        assert_eq!(again(), Ok(new));
    }
}

#[test]
fn an_idle_id_expires_and_then_nothing_is_timed() {
    let (mut world, producer) = World::begun(First);
    world.end(producer, Commit, First).unwrap();
    world.pass(CONFIG.id_expiration);
    assert_eq!(world.state(), "PrepareCommit");
    world.mark();
    world.pass(CONFIG.id_expiration);
    assert_eq!(world.coordinator.next_deadline(), None);
    world.fail_over();
    assert_eq!(world.add(producer, First), Some(Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)));
    assert_ne!(world.init(Some(producer)).unwrap().id, producer.id);
}

#[test]
fn too_many_ids_or_partitions_are_refused_and_change_nothing() {
    let (mut world, producer) = World::begun(First);
    let many = partitions(&Vec::from_iter(0..1024));
    let add = Ask::Add { producer, partitions: many, generation: First };
    assert_eq!(world.ask(add), Some(Err(ErrorCode::POLICY_VIOLATION)));
    assert_eq!(world.coordinator.entries["x"].partitions, partitions(&[0]));

    let entry = world.coordinator.entries.remove("x").unwrap();
    let idle = entry::Entry { partitions: Partitions::new(), ..entry };
    world.coordinator.entries.extend((0..MAX_IDS).map(|id| (id.to_string(), idle.clone())));
    assert_eq!(world.init(None), Err(ErrorCode::POLICY_VIOLATION));
}

#[test]
fn a_newer_record_is_refused() {
    let (mut world, _) = World::begun(First);
    let (key, value) = world.log[0].clone();
    let newer = (key, Some([&[0, 9], &value.unwrap()[2..]].concat().into()));
    let refused = world.coordinator.replay(&record(&newer));
    assert_eq!(refused, Err(ReplayError::UnknownVersion { offset: Offset(7), version: 9 }));
}

proptest! {
    /// Old and new producers ask at random, through failovers and timeouts.
    #[test]
    fn a_decided_ending_never_changes_and_the_log_holds_the_state(
        steps in prop::collection::vec((0..8u8, 0..3usize, any::<bool>()), 1..60),
    ) {
        let mut world = World::new();
        let mut known = vec![world.init(None).unwrap()];
        for (step, age, flag) in steps {
            let producer = known[known.len().saturating_sub(1 + age)];
            let (generation, spare) = (if flag { First } else { Second }, world.spare());
            let decided = world.ending.clone();
            match step {
                0 => drop(world.ask(Ask::Init { timeout: TIMEOUT, current: flag.then_some(producer), spare })),
                1 | 2 => drop(world.add(producer, generation)),
                3 => drop(world.ask(Ask::End { producer, verdict: Commit, generation, spare })),
                4 => drop(world.ask(Ask::End { producer, verdict: Abort, generation, spare })),
                5 => world.pass(TIMEOUT / 2),
                6 => {
                    let before = world.coordinator.entries["x"].clone();
                    world.fail_over();
                    let after = world.coordinator.entries["x"].clone();
                    prop_assert_eq!(entry::Entry { last_epoch: before.last_epoch, ..after }, before);
                }
                _ => {
                    if decided.is_some() {
                        world.mark();
                    }
                    continue;
                }
            }
            if let Some(mut decided) = decided {
                decided.marker.coordinator_epoch = world.config.epoch;
                prop_assert_eq!(Some(decided), world.ending.clone());
            }
            if let Some(Ok(Answer::Producer(given))) = world.last_reply() {
                prop_assert!(known.last() <= Some(&given));
                known.push(given);
            }
        }
    }
}
