use super::*;
use crate::producer::{hashes, partition_for_key};

const MILLISECOND: Duration = Duration::from_millis(1);
const LINGERING: (&str, &str) = ("linger.ms", "10");

#[test]
fn a_batch_lingers_and_only_its_first_record_wakes_the_driver() {
    let mut world = World::new(&[1], &[LINGERING]);
    world.put(0);
    assert!(world.effects.wakes_driver && world.step().is_empty());
    assert_eq!(world.wake_at, Some(world.now + 10 * MILLISECOND));
    world.wait(9 * MILLISECOND).put(0);
    assert!(!world.effects.wakes_driver && world.step().is_empty());
    assert_eq!(world.wait(MILLISECOND).sent().batches[0].records, 2);
}

#[test]
fn a_full_batch_exhausted_memory_flush_and_close_each_end_the_linger() {
    let causes: [fn(&mut World); 4] = [
        |world| drop(world.try_put(Route::Partition(0), &[0; 130])),
        |world| world.accumulator.waiters += 1,
        |world| world.accumulator.flush(),
        |world| world.accumulator.close(),
    ];
    for cause in causes {
        let mut world = World::new(&[1], &[LINGERING, ("batch.size", "200")]);
        world.put(0);
        assert!(world.step().is_empty());
        cause(&mut world);
        assert_eq!(world.sent().batches[0].records, 1);
    }
}

#[test]
fn a_batch_goes_on_filling_while_it_cannot_be_sent() {
    let mut world = World::new(&[1], &[]);
    let (_, first) = world.send(0);
    for _ in 0..3 {
        world.put(0);
        assert!(world.step().is_empty());
    }
    world.answer(first, stored(0));
    assert_eq!(world.sent().batches[0].records, 3);
}

#[test]
fn an_oversized_record_gets_its_own_batch_and_memory_comes_back() {
    let mut world = World::new(&[1], &[("batch.size", "1000"), ("buffer.memory", "7000")]);
    let to = Route::Partition(0);
    world.put(0);
    world.try_put(to, &[0; 3000]).unwrap();
    assert_eq!(world.effects.full, [0, 0]);
    assert!(matches!(world.try_put(to, b"v"), Err(Obstacle::Memory(_))));
    assert!(matches!(world.try_put(to, &[0; 7000]), Err(Obstacle::TooLarge)));
    for offset in 0..2 {
        let request = world.sent();
        assert_eq!(request.batches[0].records, 1);
        world.answer(request, stored(offset));
    }
    world.step();
    assert_eq!(world.accumulator.used_bytes(), 0);
    // It fits only without its bookkeeping.
    world.try_put(to, &[0; 6900]).unwrap();
}

/// The partitions of this many full batches of records without keys.
fn sticky_batches(world: &mut World, count: usize) -> Vec<i32> {
    let mut full = Vec::new();
    while full.len() < count {
        world.try_put(Route::Sticky, &[0; 50]).unwrap();
        full.append(&mut world.effects.full);
    }
    full
}

#[test]
fn records_without_keys_fill_one_batch_at_a_time_on_partitions_with_leaders() {
    let mut world = World::new(&[1, -1, 2], &[("batch.size", "1000")]);
    sticky_batches(&mut world, 1);
    // One batch is full, and one more has been opened.
    assert_eq!(world.accumulator.ledger.pending().batches.len(), 2);
    let full = sticky_batches(&mut world, 30);
    assert!(full.contains(&0) && !full.contains(&1) && full.contains(&2), "{full:?}");
}

#[test]
fn a_partition_with_a_backlog_gets_fewer_of_them_unless_that_is_turned_off() {
    let share = |is_adaptive| {
        let adaptive = ("partitioner.adaptive.partitioning.enable", is_adaptive);
        let mut world = World::new(&[1, 2], &[("batch.size", "200"), adaptive]);
        (0..300).for_each(|_| drop(world.try_put(Route::Partition(0), &[0; 200])));
        sticky_batches(&mut world, 100).into_iter().filter(|&partition| partition == 0).count()
    };
    assert!(share("true") < 5 && (35..65).contains(&share("false")));
}

#[test]
fn a_broker_that_has_stalled_gets_none_of_them() {
    let stall = ("partitioner.availability.timeout.ms", "50");
    let mut world = World::new(&[1, 2], &[("batch.size", "200"), stall]);
    let _unanswered = world.send(0);
    assert_eq!(world.wake_at, Some(world.now + 50 * MILLISECOND));
    world.wait(50 * MILLISECOND).step();
    assert_eq!(sticky_batches(&mut world, 20), [1; 20]);
}

#[test]
fn round_robin_passes_over_partitions_without_leaders() {
    let mut world = World::new(&[1, -1, 1, 1], &[("batch.size", "0")]);
    let mut next =
        |_| world.try_put(Route::RoundRobin, b"v").map(|_| world.effects.full[0]).unwrap();
    assert_eq!((0..5).map(&mut next).collect::<Vec<_>>(), [0, 2, 3, 0, 2]);
}

#[test]
fn keys_hash_as_in_java_and_librdkafka() {
    let route = |partitioner, key: Option<&[u8]>| {
        let settings = [("bootstrap.servers", "a:1"), ("partitioner", partitioner)];
        hashes::route(&ProducerConfig::resolve(&settings.into()).unwrap(), key)
    };
    let key: Vec<u8> = (0..9).map(|at| 255 - 31 * at).collect();
    let ours: Vec<_> = (0..10).map(|len| partition_for_key(&key[..len], 99_991)).collect();
    assert_eq!(ours, [71485, 81212, 1535, 23265, 51843, 34184, 22915, 24303, 54631, 6978,]);
    assert_eq!(route("consistent", Some(b"123456789")), Route::Hash(0xcbf4_3926));
    assert_eq!(route("fnv1a", Some(b"a")), Route::Hash(0xe40c_292c_u32.wrapping_neg()));
    assert_eq!(route("consistent_random", Some(b"")), Route::Sticky);
    assert_eq!(route("murmur2", None), route("default", Some(b"")));
    assert_eq!(route("random", Some(b"a")), Route::Sticky);
}
