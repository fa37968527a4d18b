use std::collections::BTreeMap;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;

use super::*;

fn id(topic: usize) -> Uuid {
    Uuid((topic as u128).to_be_bytes())
}

fn place(Uuid(bytes): Uuid) -> usize {
    u128::from_be_bytes(bytes) as usize
}

/// Assigns, and checks that each partition went to one subscriber.
fn assign(
    assignor: Assignor,
    sizes: &[usize],
    subscriptions: &[Vec<usize>],
    previous: &[Partitions],
) -> Vec<Partitions> {
    let none = Partitions::new();
    let mut distinct = subscriptions.to_vec();
    distinct.sort();
    distinct.dedup();
    let members = subscriptions.iter().enumerate().map(|(member, topics)| Candidate {
        subscription: distinct.binary_search(topics).unwrap(),
        instance_id: None,
        previous: previous.get(member).unwrap_or(&none),
    });
    let members = members.collect();
    let topics = sizes.iter().enumerate().map(|(topic, &size)| (id(topic), size)).collect();
    let targets = assignor.assign(&Problem { topics, subscriptions: distinct.clone(), members });

    let wanted: BTreeMap<_, _> = distinct.iter().flatten().map(|&it| (id(it), sizes[it])).collect();
    let wanted = wanted.into_iter().flat_map(|(id, size)| (0..size as i32).map(move |it| (id, it)));
    let mut given: Vec<_> = targets.iter().flatten().copied().collect();
    given.sort();
    assert_eq!(given, wanted.collect::<Vec<_>>());
    for (target, topics) in targets.iter().zip(subscriptions) {
        assert!(target.iter().all(|it| topics.binary_search(&place(it.0)).is_ok()));
    }
    targets
}

fn assert_no_move_would_even_out(subscriptions: &[Vec<usize>], targets: &[Partitions]) {
    let mut least = BTreeMap::<usize, usize>::new();
    for (topics, target) in subscriptions.iter().zip(targets) {
        for &topic in topics {
            let load = least.entry(topic).or_insert(usize::MAX);
            *load = target.len().min(*load);
        }
    }
    for target in targets {
        assert!(target.iter().all(|it| target.len() <= least[&place(it.0)] + 1));
    }
}

fn kept(previous: &[Partitions], targets: &[Partitions]) -> usize {
    previous.iter().zip(targets).map(|(old, new)| old.intersection(new).count()).sum()
}

fn sizes() -> impl Strategy<Value = Vec<usize>> {
    vec(1..30usize, 6)
}

fn subscriptions() -> impl Strategy<Value = Vec<Vec<usize>>> {
    vec(btree_set(0..6usize, 0..4).prop_map(Vec::from_iter), 1..25)
}

/// Some overlap, and some name what does not exist.
fn leftovers() -> impl Strategy<Value = Vec<Partitions>> {
    vec(btree_set(((0..7usize).prop_map(id), -1..32), 0..40), 0..12)
}

proptest! {
    #[test]
    fn uniform_is_even_and_then_moves_nothing(
        sizes in sizes(), subscriptions in subscriptions(), previous in leftovers(),
    ) {
        let targets = assign(Assignor::Uniform, &sizes, &subscriptions, &previous);
        assert_no_move_would_even_out(&subscriptions, &targets);
        assert_eq!(assign(Assignor::Uniform, &sizes, &subscriptions, &targets), targets);
    }

    #[test]
    fn uniform_moves_the_fewest_if_all_subscribe_alike(
        sizes in sizes(), before in subscriptions(), count in 1..25usize,
    ) {
        let mut previous = assign(Assignor::Range, &sizes, &before, &[]);
        previous.truncate(count);
        let targets = assign(Assignor::Uniform, &sizes, &vec![Vec::from_iter(0..6); count], &previous);
        let total: usize = sizes.iter().sum();
        let (share, extra) = (total / count, total % count);
        let within_share: usize = previous.iter().map(|it| it.len().min(share)).sum();
        let above_share = previous.iter().filter(|it| it.len() > share).count();
        assert_eq!(kept(&previous, &targets), within_share + above_share.min(extra));
    }

    #[test]
    fn range_gives_each_subscriber_the_next_even_run(
        sizes in sizes(), subscriptions in subscriptions(), previous in leftovers(),
    ) {
        let targets = assign(Assignor::Range, &sizes, &subscriptions, &previous);
        for (topic, &size) in sizes.iter().enumerate() {
            let readers = targets.iter().zip(&subscriptions).filter(|it| it.1.contains(&topic));
            let runs: Vec<Vec<i32>> = readers
                .map(|(it, _)| it.iter().filter(|it| it.0 == id(topic)).map(|it| it.1).collect())
                .collect();
            assert!(runs.concat().is_sorted());
            for (reader, run) in runs.iter().enumerate() {
                assert_eq!(run.len(), size / runs.len() + usize::from(reader < size % runs.len()));
            }
        }
    }
}

#[test]
fn range_orders_static_members_by_instance_id() {
    let none = Partitions::new();
    let member = |instance_id| Candidate { subscription: 0, instance_id, previous: &none };
    let targets = Assignor::Range.assign(&Problem {
        topics: vec![(id(0), 3), (id(1), 3)],
        subscriptions: vec![vec![0, 1]],
        members: [None, Some("b"), Some("a")].map(member).into(),
    });
    assert_eq!(targets, [2, 1, 0].map(|index| Partitions::from([(id(0), index), (id(1), index)])));
}

#[test]
fn thousands_of_members_share_tens_of_thousands_of_partitions() {
    let sizes = vec![100; 200];
    let alike = vec![Vec::from_iter(0..200); 2000];
    let differing = (0..2000)
        .map(|member| (0..200).filter(|it| (it * 7 + member) % 97 < member % 13 + 1).collect());
    for subscriptions in [alike, differing.collect()] {
        assign(Assignor::Range, &sizes, &subscriptions, &[]);
        let few = assign(Assignor::Uniform, &sizes, &subscriptions[..20], &[]);
        let all = assign(Assignor::Uniform, &sizes, &subscriptions, &few);
        assert_no_move_would_even_out(&subscriptions, &all);
    }
}
