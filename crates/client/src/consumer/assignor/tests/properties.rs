//! Groups that change at random. A failure names its seed.

use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const TOPICS: [&str; 4] = ["a", "b", "c", "d"];
const SEEDS: u64 = 300;

type Assigned = BTreeMap<String, Assignment>;

struct World {
    rng: StdRng,
    has_equal_subscriptions: bool,
    counts: [i32; 4],
    members: BTreeMap<String, (Vec<&'static str>, Box<dyn Assignor>)>,
    assigned: Assigned,
    generation: i32,
    new: fn() -> Box<dyn Assignor>,
}

impl World {
    fn new(seed: u64, new: fn() -> Box<dyn Assignor>) -> World {
        let mut rng = StdRng::seed_from_u64(seed);
        let counts = TOPICS.map(|_| rng.random_range(0..9));
        let (members, assigned) = Default::default();
        let has_equal_subscriptions = seed.is_multiple_of(3);
        World { rng, has_equal_subscriptions, counts, members, assigned, generation: 0, new }
    }

    /// Members join, leave or subscribe anew, and a topic may grow.
    fn change(&mut self) {
        self.counts[self.rng.random_range(0..4)] += self.rng.random_range(0..2);
        for _ in 0..self.rng.random_range(1..4) {
            let id = format!("m{}", self.rng.random_range(0..7));
            let mut topics = TOPICS.to_vec();
            topics.retain(|_| self.has_equal_subscriptions || self.rng.random_bool(0.5));
            if self.rng.random_bool(0.25) {
                self.members.remove(&id);
                self.assigned.remove(&id);
            } else {
                self.members.entry(id).or_insert_with(|| (vec![], (self.new)())).0 = topics;
            }
        }
    }

    /// Runs one rebalance by way of the wire, and gives what the members had before.
    fn rebalance(&mut self) -> Assigned {
        let members = self.members.iter_mut().map(|(id, (topics, assignor))| {
            let mut member = Member::new(id, topics.clone());
            member.user_data = assignor.user_data(member.topics()).unwrap();
            if let Some(had) = self.assigned.get(id).filter(|_| assignor.is_cooperative()) {
                member = member.with_owned(had.partitions()).with_generation(self.generation);
            }
            wire::decode_subscription(id, None, &wire::encode_subscription(&member)).unwrap()
        });
        let group = Group::new(members, TOPICS.into_iter().zip(self.counts));
        let assigned = (self.new)().assign(&group).unwrap();
        self.generation += 1;
        for (id, (_, assignor)) in &mut self.members {
            assignor.on_assignment(&assigned[id], self.generation).unwrap();
        }
        std::mem::replace(&mut self.assigned, assigned)
    }

    fn load(&self, id: &str) -> usize {
        self.assigned[id].partitions().len()
    }

    fn subscribes(&self, id: &str, topic: &str) -> bool {
        self.members[id].0.contains(&topic)
    }

    fn check_each_partition_has_one_subscribed_owner(&self, seed: u64) {
        let owners = owners(&self.assigned);
        assert!(owners.iter().all(|(p, id)| self.subscribes(id, p.topic())), "seed {seed}");
        let wanted = TOPICS.into_iter().zip(self.counts).flat_map(|(topic, count)| {
            let is_wanted = self.members.keys().any(|id| self.subscribes(id, topic));
            (0..count).filter(move |_| is_wanted).map(move |p| TopicPartition::new(topic, p))
        });
        assert!(wanted.eq(owners.keys().map(|&p| p.clone())), "seed {seed}");
        let total: usize = self.members.keys().map(|id| self.load(id)).sum();
        assert_eq!(total, owners.len(), "seed {seed}");
    }

    fn check_no_chain_of_hand_overs_would_even_it(&self, seed: u64) {
        for start in self.members.keys() {
            let mut reached = BTreeSet::from([start]);
            for _ in 0..self.members.len() {
                for partition in
                    reached.clone().iter().flat_map(|id| self.assigned[*id].partitions())
                {
                    let ids = self.members.keys();
                    reached.extend(ids.filter(|id| self.subscribes(id, partition.topic())));
                }
            }
            assert!(reached.iter().all(|id| self.load(start) <= self.load(id) + 1), "seed {seed}");
        }
    }

    /// With equal subscriptions: the members that had most keep their quota, and the odd ones.
    fn check_as_many_as_possible_stayed(&self, before: &Assigned, seed: u64) {
        let (total, members) = (owners(&self.assigned).len(), self.members.len().max(1));
        let mut had: Vec<usize> = before.values().map(|a| a.partitions().len()).collect();
        had.sort_by_key(|&count| std::cmp::Reverse(count));
        let quota = |rank: usize| total / members + usize::from(rank < total % members);
        let possible: usize = had.iter().enumerate().map(|(rank, &n)| n.min(quota(rank))).sum();
        let now = owners(&self.assigned);
        let stayed = owners(before).into_iter().filter(|(p, id)| now.get(p) == Some(id)).count();
        assert_eq!(stayed, possible, "seed {seed}");
    }
}

fn owners(assigned: &Assigned) -> BTreeMap<&TopicPartition, &str> {
    let shares = assigned.iter();
    shares.flat_map(|(id, share)| share.partitions().iter().map(|p| (p, id.as_str()))).collect()
}

fn after_each_change(new: fn() -> Box<dyn Assignor>, check: impl Fn(&mut World, u64)) {
    for seed in 0..SEEDS {
        let mut world = World::new(seed, new);
        for _ in 0..6 {
            world.change();
            check(&mut world, seed);
        }
    }
}

#[test]
fn range_and_round_robin_give_each_partition_to_one_subscriber() {
    let check = |world: &mut World, seed| {
        world.rebalance();
        world.check_each_partition_has_one_subscribed_owner(seed);
    };
    after_each_change(|| Box::new(Range::new()), check);
    after_each_change(|| Box::new(RoundRobin::new()), check);
}

#[test]
fn sticky_is_as_even_as_can_be_and_moves_nothing_without_cause() {
    after_each_change(
        || Box::new(Sticky::new()),
        |world, seed| {
            let before = world.rebalance();
            world.check_each_partition_has_one_subscribed_owner(seed);
            world.check_no_chain_of_hand_overs_would_even_it(seed);
            if world.has_equal_subscriptions {
                world.check_as_many_as_possible_stayed(&before, seed);
            }
            assert_eq!(world.rebalance(), world.assigned, "seed {seed}");
        },
    );
}

#[test]
fn cooperative_never_has_two_owners_and_settles_in_a_second_round_that_revokes_nothing() {
    after_each_change(
        || Box::new(CooperativeSticky::new()),
        |world, seed| {
            let before = world.rebalance();
            let (old, new) = (owners(&before), owners(&world.assigned));
            assert!(new.iter().all(|(p, id)| old.get(p).is_none_or(|o| o == id)), "seed {seed}");

            // Only a member that revokes asks for another round.
            if old.keys().any(|partition| !new.contains_key(partition)) {
                let between = world.rebalance();
                let now = owners(&world.assigned);
                assert!(
                    owners(&between).iter().all(|(p, id)| now.get(p) == Some(id)),
                    "seed {seed}"
                );
            }
            world.check_each_partition_has_one_subscribed_owner(seed);
            world.check_no_chain_of_hand_overs_would_even_it(seed);
            if world.has_equal_subscriptions {
                world.check_as_many_as_possible_stayed(&before, seed);
            }
        },
    );
}
