//! Random transcripts of consumer groups, with lost replies, restarts and classic members.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::consumer_group_describe::{Assignment, DescribedGroup};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{World, config, eager_config};
use crate::group::Coordinator;
use crate::group::step::Step;

const SEEDS: u64 = 24;
const STEPS: usize = 120;
const CLIENTS: [&str; 5] = ["a", "b", "r", "s", "s2"];

fn describe(world: &World, coordinator: &Coordinator) -> DescribedGroup {
    let step = Step::new(world.config, world.now);
    coordinator.describe_consumer_group(&step, "g", &world.image)
}

fn listed(assignment: &Assignment) -> impl Iterator<Item = String> {
    let topics = assignment.topic_partitions.iter();
    topics.flat_map(|it| it.partitions.iter().map(|index| format!("{}:{index}", it.topic_name)))
}

/// One that has been removed starts over. None may be fenced for its epoch.
fn beat(world: &mut World, client: &str, options: &str, loses_reply: bool) {
    let identity = match client {
        "s" | "s2" => "instance=shared",
        "r" => "regex=u.*",
        _ => "",
    };
    let before = world.clients.get(client).cloned();
    let reply = world.run(&format!("{client} beat {identity} {options}"));
    println!("{client} beat {options} => {reply}, lost: {loses_reply}");
    assert!(!reply.contains("FENCED_MEMBER_EPOCH"));
    let was_refused = !reply.contains(&format!("{client} in "));
    match before.filter(|_| !was_refused) {
        _ if !loses_reply && !was_refused => {}
        Some(before) => drop(world.clients.insert(client.into(), before)),
        None => drop(world.clients.remove(client)),
    }
}

fn check(world: &World) {
    let group = describe(world, &world.coordinator);
    for compacted in [false, true] {
        let (loaded, outcome) = world.load(compacted);
        assert_eq!(outcome.records, []);
        assert_eq!(describe(world, &loaded), group);
    }
    // What clients believe that they own, as long as they are members.
    let mut owners = BTreeMap::new();
    for member in group.members.iter().filter(|it| it.member_epoch > 0) {
        let memory = world.clients.get(&member.member_id).and_then(|it| it.get("owns"));
        for partition in memory.iter().flat_map(|owns| owns.split_terminator(',')) {
            assert_eq!(owners.insert(partition, &member.member_id), None, "{partition}");
        }
    }
}

fn run(seed: u64) -> BTreeSet<&'static str> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut world = World::new(if seed.is_multiple_of(2) { config() } else { eager_config() });
    let mut states = BTreeSet::new();
    println!("seed {seed}");
    for _ in 0..STEPS {
        let mut pick = |choices: &[&'static str]| *choices.choose(&mut rng).unwrap();
        let client = pick(&CLIENTS);
        let change = pick(&["topics=t", "topics=t,u", "topics=", "assignor=range", "gen=-1"]);
        let other =
            pick(&["wait 1", "wait 3", "wait 30", "restart", "c join v=3", "c sync", "c leave"]);
        match rng.random_range(0..20) {
            0..5 => println!("{other} => {}", world.run(other)),
            5 if client.starts_with('s') => beat(&mut world, client, "gen=-2", false),
            5..9 => beat(&mut world, client, change, false),
            9..12 => beat(&mut world, client, "rebalance=60", true),
            _ => beat(&mut world, client, "rebalance=60", false),
        }
        check(&world);
        states.extend(world.coordinator.groups.values().map(|it| it.members.state()));
    }

    // Once all is quiet, each partition that is subscribed to has one reader.
    for _ in 0..6 {
        world.run("wait 20");
        CLIENTS.iter().for_each(|client| beat(&mut world, client, "rebalance=60", false));
    }
    let group = describe(&world, &world.coordinator);
    assert_eq!(group.group_state, "Stable");
    let mut read: Vec<_> = group.members.iter().flat_map(|it| listed(&it.assignment)).collect();
    read.sort();
    let wants_t = group.members.iter().any(|it| it.subscribed_topic_names.contains(&"t".into()));
    assert_eq!(read, ["t:0", "t:1", "u:0", "u:1"][if wants_t { 0.. } else { 2.. }]);

    world.run("wait 2000");
    assert_eq!(world.coordinator.next_deadline(), None);
    assert_eq!(world.compacted_log(), []);
    states
}

#[test]
fn no_partition_has_two_owners_and_the_log_holds_the_whole_group() {
    let states: BTreeSet<_> = (0..SEEDS).flat_map(run).collect();
    assert!(states.is_superset(&["Empty", "Assigning", "Reconciling", "Stable"].into()));
}
