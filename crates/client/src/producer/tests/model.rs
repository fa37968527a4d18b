//! Random faults against a model of a broker's rules, with requests that arrive long after their
//! connection has been given up.

use std::collections::VecDeque;

use bytes::Bytes;
use klamm_protocol::record::Batch;
use rand::RngExt;

use super::*;

#[derive(Default)]
struct Log {
    values: Vec<u32>,
    epoch: i16,
    /// The first sequence, count and offset of the last five batches.
    recent: VecDeque<(i32, i32, usize)>,
}

impl Log {
    fn append(&mut self, bytes: &[u8], most_records: i32) -> Answer {
        let batch = Batch::parse(bytes).unwrap();
        batch.verify_crc().unwrap();
        let BatchHeader { producer_epoch, base_sequence, record_count, .. } = batch.header;
        if record_count > most_records {
            return refused(ErrorCode::MESSAGE_TOO_LARGE);
        } else if producer_epoch < self.epoch {
            return refused(ErrorCode::INVALID_PRODUCER_EPOCH);
        }
        let mut known = self.recent.iter().filter(|_| producer_epoch == self.epoch);
        let next = known.clone().next_back().map_or(0, |last| last.0 + last.1);
        if let Some(copy) = known.find(|old| (old.0, old.1) == (base_sequence, record_count)) {
            return stored(copy.2 as i64);
        } else if base_sequence != next {
            return refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
        }
        let (offset, mut scratch) = (self.values.len(), Vec::new());
        let forgotten = if producer_epoch > self.epoch { 5 } else { self.recent.len() / 5 };
        self.recent.drain(..forgotten.min(self.recent.len()));
        self.recent.push_back((base_sequence, record_count, offset));
        self.epoch = producer_epoch;
        for record in batch.records(&mut scratch, usize::MAX).unwrap() {
            self.values
                .push(u32::from_be_bytes(record.unwrap().value.unwrap().try_into().unwrap()));
        }
        stored(offset as i64)
    }
}

/// Gives how many records were acknowledged, certainly not written, and in doubt.
fn run(seed: u64) -> [usize; 3] {
    let mut rng = StdRng::seed_from_u64(seed);
    let settings = [
        ("batch.size", "110"),
        ("request.timeout.ms", "100"),
        ("delivery.timeout.ms", ["500", "1500", "100000"][seed as usize % 3]),
        ("retries", ["2", "1000"][seed as usize % 2]),
        ("compression.type", if seed.is_multiple_of(25) { "snappy" } else { "none" }),
    ];
    let mut world = World::new(&[1, 2], &settings);
    let mut logs = [Log::default(), Log::default()];
    let mut wires: [VecDeque<Request>; 2] = Default::default();
    let mut strays = VecDeque::<(usize, Bytes)>::new();
    let (mut deliveries, mut most_records) = (Vec::new(), 9);
    for turn in 0.. {
        let (is_calm, side) = (turn >= 400, rng.random_range(0..2));
        match if is_calm { [0, 50][turn % 2] } else { rng.random_range(0..100) } {
            0..8 => drop(world.wait(BACKOFF)),
            8..40 => (0..rng.random_range(1..4)).for_each(|_| {
                let value = (deliveries.len() as u32).to_be_bytes();
                deliveries
                    .push((side, world.try_put(Route::Partition(side as i32), &value).unwrap()));
            }),
            40..42 => world.lead(&[rng.random_range(1..3), rng.random_range(1..3)]),
            42..44 => most_records = [2, 9, 9][rng.random_range(0..3)],
            44..47 => {
                for request in std::mem::take(&mut wires[side]) {
                    let batches = request.batches.iter();
                    strays.extend(
                        batches.map(|b| (b.partition.partition() as usize, b.bytes.clone())),
                    );
                    world.answer(request, lost());
                }
                world.sender.nodes.keeps(side as i32 + 1, false);
            }
            47..50 => {
                for (partition, bytes) in strays.drain(..rng.random_range(0..=strays.len())) {
                    logs[partition].append(&bytes, most_records);
                }
            }
            _ => {
                if let Some(request) = wires[side].pop_front() {
                    let answers = request.batches.iter().map(|batch| {
                        let log = &mut logs[batch.partition.partition() as usize];
                        match if is_calm { 39 } else { rng.random_range(0..40) } {
                            0 => refused(ErrorCode::INVALID_RECORD),
                            1 | 2 => refused(ErrorCode::NOT_ENOUGH_REPLICAS),
                            3 | 4 => (log.append(&batch.bytes, most_records), lost()).1,
                            _ => log.append(&batch.bytes, most_records),
                        }
                    });
                    let answers = answers.collect();
                    world.sender.answer(request, answers, world.now, &|_| BACKOFF);
                }
            }
        }
        world.step().into_iter().for_each(|r| wires[r.node as usize - 1].push_back(r));
        let is_settled = world.accumulator.ledger.is_settled();
        let is_waiting = world.wake_at.is_some_and(|at| at <= world.now + BACKOFF);
        let is_moving = is_waiting || wires.iter().any(|wire| !wire.is_empty());
        assert!(is_settled || is_moving, "seed {seed} is stuck at turn {turn}");
        if is_calm && is_settled {
            break;
        }
    }
    strays.iter().for_each(|(partition, bytes)| drop(logs[*partition].append(bytes, 9)));

    assert_eq!(world.accumulator.used_bytes(), 0);
    assert!(logs.iter().all(|log| log.values.is_sorted_by(|a, b| a < b)), "seed {seed}");
    let mut fates = [0; 3];
    for (value, (partition, delivery)) in (0..).zip(deliveries) {
        let found = logs[partition].values.binary_search(&value).ok().map(|at| at as i64);
        let (fate, expected) = match result(delivery) {
            Ok(stored) => (0, stored.offset()),
            Err(error) if !error.may_be_written() => (1, None),
            Err(_) => (2, found),
        };
        assert_eq!(found, expected, "seed {seed}, record {value}");
        fates[fate] += 1;
    }
    fates
}

#[test]
fn whatever_fails_no_record_is_stored_twice_or_out_of_order_and_every_result_is_true() {
    let runs: Vec<_> = (0..200).map(run).collect();
    assert!((0..3).all(|fate| runs.iter().any(|fates| fates[fate] > 0)), "{runs:?}");
}
