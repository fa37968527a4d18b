use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

fn track(tracker: &mut Tracker, offset: i64, bytes: usize) -> Ticket {
    let at = Place { offset, epoch: Some(3) };
    tracker.track(Arrival { at, next_offset: offset + 1, bytes }, Instant::now())
}

fn point(tracker: &Tracker) -> Option<i64> {
    tracker.commit_point().map(|point| point.offset())
}

#[test]
fn the_commit_never_passes_an_unacked_record_in_any_order_of_acks_across_gaps() {
    let digits = |code: usize| [code & 3, code >> 2 & 3, code >> 4 & 3, code >> 6];
    let orders = (0..256).map(digits).filter(|order| (0..4).all(|one| order.contains(&one)));
    let orders: Vec<_> = orders.collect();
    assert_eq!(orders.len(), 24);
    for order in orders {
        let mut tracker = Tracker::new();
        let tickets = [0, 2, 4, 6].map(|offset| track(&mut tracker, offset, 1));
        for (done, &index) in order.iter().enumerate() {
            let first_unacked = order[done..].iter().min().unwrap();
            assert_eq!(point(&tracker), Some(2 * *first_unacked as i64), "{order:?}");
            tracker.settle(tickets[index], 1);
        }
        assert_eq!(tracker.commit_point(), Some(Offset::new(7).with_leader_epoch(3)));
    }
}

#[test]
fn a_stuck_record_does_not_keep_the_settled_ones_in_memory() {
    let mut tracker = Tracker::new();
    track(&mut tracker, 0, 1);
    for offset in 1..10_000 {
        let ticket = track(&mut tracker, offset, 1);
        tracker.settle(ticket, 1);
    }
    assert_eq!(point(&tracker), Some(0));
    assert!(tracker.entries.len() < 100);
}

/// Remembers every arrival for good, and works each answer out from all of them.
#[derive(Default)]
struct Model {
    arrivals: Vec<Modelled>,
    end: Option<i64>,
}

struct Modelled {
    ticket: Ticket,
    /// The lowest offset that reading has been at since it arrived, its own included.
    floor: i64,
    bytes: usize,
    is_settled: bool,
}

impl Model {
    fn read_at(&mut self, offset: i64) {
        self.arrivals.iter_mut().for_each(|one| one.floor = one.floor.min(offset));
        self.end = Some(offset);
    }

    fn unsettled(&self) -> impl Iterator<Item = &Modelled> {
        self.arrivals.iter().filter(|one| !one.is_settled)
    }
}

#[test]
fn the_tracker_agrees_with_a_simple_model() {
    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut tracker, mut model) = (Tracker::new(), Model::default());
        let mut tickets = Vec::new();
        for step in 0..600 {
            let end = model.end.unwrap_or(0);
            match random.random_range(0..400) {
                // The partition is revoked and regained. The old tickets are still about.
                0 => (tracker, model) = (Tracker::new(), Model::default()),
                // A marker, or a truncation.
                1..12 => {
                    let to = (end + random.random_range(-6..6)).max(0);
                    tracker.pass_to(&Offset::new(to));
                    model.read_at(to);
                }
                12..220 => {
                    let gap = [0, 0, 0, 0, 0, 0, 1, 5, -2][random.random_range(0..9)];
                    let (offset, bytes) = ((end + gap).max(0), random.random_range(0..100));
                    let ticket = track(&mut tracker, offset, bytes);
                    model.read_at(offset);
                    model.end = Some(offset + 1);
                    let arrival = Modelled { ticket, floor: offset, bytes, is_settled: false };
                    model.arrivals.push(arrival);
                    tickets.push(ticket);
                }
                // On odd seeds the first record is stuck, so that settled ones pile up behind it.
                _ if tickets.len() > 1 => {
                    let first = tickets[random.random_range(seed as usize % 2..tickets.len())];
                    let count = random.random_range(0..12);
                    let named = first..first.plus(count);
                    let settled = model.unsettled().filter(|one| named.contains(&one.ticket));
                    assert_eq!(tracker.settle(first, count), settled.count(), "seed {seed}");
                    let all = model.arrivals.iter_mut();
                    all.for_each(|one| one.is_settled |= named.contains(&one.ticket));
                }
                _ => {}
            }
            let expected = (
                model.unsettled().map(|one| one.floor).min().or(model.end),
                model.unsettled().count(),
                model.unsettled().map(|one| one.bytes).sum::<usize>(),
            );
            let found = (point(&tracker), tracker.records(), tracker.bytes());
            assert_eq!(found, expected, "seed {seed}, step {step}");
        }
    }
}
