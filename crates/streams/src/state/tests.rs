use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::Windowed;

#[derive(Clone, Debug)]
enum Step {
    Put(Vec<u8>, Option<Vec<u8>>, bool),
    Get(Vec<u8>),
    Scan(Vec<u8>, Option<Vec<u8>>, usize),
    Commit { evicts: bool },
    Crash,
}

fn step() -> impl Strategy<Value = Step> {
    let key = || prop::collection::vec(prop::sample::select(&[0_u8, 1, 255][..]), 0..3);
    let value = prop::option::weighted(0.7, prop::collection::vec(any::<u8>(), 0..40));
    prop_oneof![
        6 => (key(), value, any::<bool>()).prop_map(|(k, v, blind)| Step::Put(k, v, blind)),
        2 => key().prop_map(Step::Get),
        2 => (key(), prop::option::of(key()), 0..8_usize).prop_map(|(a, b, n)| Step::Scan(a, b, n)),
        2 => any::<bool>().prop_map(|evicts| Step::Commit { evicts }),
        1 => Just(Step::Crash),
    ]
}

fn state(shape: Shape, shelf: &Arc<Shelf>, usage: &Usage) -> State {
    let mut state =
        State::new(StoreSpec::new::<(), ()>(&"s".into(), shape), shelf.clone(), usage.clone());
    state.open().unwrap();
    state
}

fn shelved(shelf: &Shelf) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let mut all = BTreeMap::new();
    shelf
        .scan((&[], None), |key, value| all.insert(key.to_vec(), value[8..].to_vec()).is_none())
        .unwrap();
    all
}

/// A store acts like a map, and its shelf and its changelog hold just what was committed.
fn check(shelf: Shelf, steps: &[Step]) {
    let (shelf, usage) = (Arc::new(shelf), Usage::default());
    shelf.wipe().unwrap();
    let mut store = state(Shape::Plain, &shelf, &usage);
    let [mut model, mut committed, mut logged] = [const { BTreeMap::<Vec<u8>, Vec<u8>>::new() }; 3];
    let apply = |map: &mut BTreeMap<_, _>, key: Vec<u8>, value: Option<Vec<u8>>| match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
    for step in steps.iter().cloned() {
        match step {
            Step::Put(key, value, is_blind) => {
                let slot = if is_blind { store.overwrite(&key) } else { store.find(&key) }.unwrap();
                store.write(slot, value.as_ref(), 7).unwrap();
                apply(&mut model, key, value);
            }
            Step::Get(key) => {
                let slot = store.find(&key).unwrap();
                assert_eq!(store.read(slot).unwrap(), model.get(&key).map(|it| (it.clone(), 7)));
            }
            Step::Scan(from, to, limit) => {
                let rows = store.scan((&from, to.as_deref()), limit).unwrap();
                let rows: Vec<_> = rows.iter().map(|row| (&row.key, &row.stamped[8..])).collect();
                let within =
                    model.range(from..).filter(|(key, _)| to.as_ref().is_none_or(|to| *key < to));
                assert_eq!(rows, Vec::from_iter(within.map(|(k, v)| (k, &v[..])).take(limit)));
            }
            Step::Commit { evicts } => {
                for (key, value, _) in store.log() {
                    apply(&mut logged, key.to_vec(), value.map(<[u8]>::to_vec));
                }
                store.shelve(&Checkpoint::default()).unwrap();
                committed.clone_from(&model);
                if evicts {
                    store.evict();
                    assert_eq!(usage.get(), 0);
                }
            }
            Step::Crash => {
                (store, model) = (state(Shape::Plain, &shelf, &usage), committed.clone())
            }
        }
        assert_eq!((&shelved(&shelf), &logged), (&committed, &committed));
    }
}

#[test]
fn a_store_is_a_map_whose_shelf_holds_only_what_was_committed() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Disk::open(folder.path()).unwrap();
    let mut neighbours = ["a", "z"]
        .map(|name| state(Shape::Plain, &disk.shelf(name, 0).unwrap().into(), &Usage::default()));
    for neighbour in &mut neighbours {
        neighbour.restore(&[1], Some(b"kept"), 0).unwrap();
        neighbour.shelve(&Checkpoint::default()).unwrap();
    }
    let cases = std::cell::Cell::new(0);
    proptest!(ProptestConfig::with_cases(48), |(steps in prop::collection::vec(step(), 0..80))| {
        check(Shelf::in_memory(), &steps);
        check(disk.shelf("s", cases.replace(cases.get() + 1) / 2).unwrap(), &steps);
    });
    assert!(neighbours.iter().all(|neighbour| shelved(&neighbour.shelf).len() == 1));
}

#[test]
fn a_checkpoint_and_its_data_outlast_the_process() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoint = Checkpoint { topic_id: String::new(), offsets: vec![4, 2], as_of: 9 };
    let open = || Arc::new(Disk::open(folder.path()).unwrap().shelf("s", 3).unwrap());
    let mut store = state(Shape::Plain, &open(), &Usage::default());
    (0..5000_i32).for_each(|n| store.restore(&n.to_be_bytes(), Some(b"v"), 0).unwrap());
    store.shelve(&checkpoint).unwrap();
    drop(store);
    let shelf = open();
    assert_eq!((shelf.checkpoint().unwrap(), shelved(&shelf).len()), (Some(checkpoint), 5000));
    shelf.wipe().unwrap();
    assert_eq!((shelf.checkpoint().unwrap(), shelved(&shelf).len()), (None, 0));
}

#[test]
fn expired_windows_leave_the_shelf_and_the_changelog() {
    let shelf = Arc::new(Shelf::in_memory());
    let mut store = state(Shape::Timed { retention_ms: 100 }, &shelf, &Usage::default());
    let put = |store: &mut State, key: i32, end: i64| {
        let slot = store.find(&Windowed { key, start: 0, end }).unwrap();
        store.write(slot, Some(&()), store.clock.max(end)).unwrap();
        store.observe(end);
    };
    let commit = |store: &mut State| {
        store.seal().unwrap();
        let tombstones = store.log().filter(|(_, value, _)| value.is_none()).count();
        store.shelve(&Checkpoint::default()).unwrap();
        tombstones
    };
    (0..25_000).for_each(|key| put(&mut store, key, 10));
    assert_eq!(commit(&mut store), 0);
    // The first of these comes and goes between two commits.
    [20, 500].into_iter().for_each(|end| put(&mut store, -1, end));
    let mut tombstones = Vec::new();
    while store.is_dirty() {
        tombstones.push(commit(&mut store));
    }
    assert!(tombstones.len() > 1, "one commit did it all");
    assert_eq!((tombstones.iter().sum::<usize>(), shelved(&shelf).len()), (25_000, 2));
}
