//! Random transcripts. A failure's output ends with its seed and the commands so far.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{World, classic};
use crate::group::membership::State;
use crate::group::records::batched_bytes;
use crate::group::{Coordinator, GroupConfig};

const SEEDS: u64 = 60;
const STEPS: usize = 150;

fn random_command(rng: &mut StdRng) -> String {
    let mut pick = |choices: &[&str]| choices.choose(rng).unwrap().to_string();
    let client = pick(&["a", "a", "b", "b", "c", "s", "s", "s2", "z", "z", "op"]);
    let identity = match client.as_str() {
        "s" | "s2" => "instance=shared",
        "z" => "group=other",
        _ => "",
    };
    let at = pick(&["t:0", "t:1,u:0", "u:1,u:9", "t:0,t:1,u:0,u:1"]);
    let quirk = pick(&["", "", "id=", "id= v=3", "topics=u", "topics=t", "gen=1", "rebalance=0"]);
    let protocols = pick(&["range", "range", "range,sticky", "sticky,range,sticky"]);
    let commit = pick(&["", "gen=-1", "v=10", "v=2 retention_ms=20000", "metadata=100"]);
    let assignment = pick(&["A", "AA", "AAA", &"A".repeat(500)]);
    let (topic, seconds) = (pick(&["t", "u"]), pick(&["0", "1", "1", "3", "3", "11", "70"]));
    let producer = pick(&["1", "2"]);
    let request = match rng.random_range(0..46) {
        0..7 => return format!("wait {seconds}"),
        7 => return "restart".into(),
        8 if rng.random() => return format!("create {topic}"),
        8 => return format!("drop {topic}"),
        9..20 => format!("join protocols={protocols} {quirk}"),
        20..30 => format!("sync assign=a:{assignment},b:B,c:C,s:S,s2:S,z:Z"),
        30..35 => format!("commit at={at} offset={} {commit}", rng.random::<u16>()),
        35 => format!("forget at={at}"),
        36 => "delete".into(),
        37 => format!("leave {quirk}"),
        40..43 => format!("offer at={at} offset={} producer={producer}", rng.random::<u16>()),
        43 | 44 => return format!("commit {producer}"),
        45 => return format!("abort {producer}"),
        _ => format!("heartbeat {quirk}"),
    };
    format!("{client} {request} {identity}")
}

/// Every offset, and the members of each group for which `settled` holds. A group that never had a
/// member counts only through its offsets, since compaction leaves nothing else of it.
fn durable(coordinator: &Coordinator, settled: impl Fn(&str) -> bool) -> Vec<String> {
    let mut facts = Vec::new();
    for (id, group) in &coordinator.groups {
        facts.extend(group.offsets.topics().map(|offsets| format!("{id} {offsets:?}")));
        facts.extend(group.offsets.pending.iter().map(|it| format!("{id} pending {it:?}")));
        let mut record = classic(group).to_record();
        if settled(id) && record.generation > 0 {
            if classic(group).state == State::Stable {
                // Its record is made just before the group becomes stable.
                record.current_state_timestamp = 0;
            }
            facts.push(format!("{id} {record:?}"));
        }
    }
    facts
}

fn check_replay(world: &World) {
    let settled = |id: &str| {
        let state = world.coordinator.groups.get(id).map(|group| classic(group).state);
        matches!(state, None | Some(State::Empty | State::Stable))
    };
    for compacted in [false, true] {
        let (loaded, outcome) = world.load(compacted);
        assert_eq!(outcome, Default::default());
        assert_eq!(durable(&loaded, settled), durable(&world.coordinator, settled));
    }
}

/// Gives the states that groups went through.
fn run(seed: u64) -> BTreeSet<&'static str> {
    let mut rng = StdRng::seed_from_u64(seed);
    let config = GroupConfig {
        initial_rebalance_delay: Duration::from_secs(seed % 2),
        max_size: 2 + seed as usize % 3,
        offsets_retention: Duration::from_secs(100),
        offsets_retention_check_interval: Duration::from_secs(30),
        max_batch_bytes: 700,
        ..Default::default()
    };
    let mut world = World::new(config);
    let mut states = BTreeSet::new();
    println!("seed {seed}");
    for _ in 0..STEPS {
        let command = random_command(&mut rng);
        print!("{command} => ");
        println!("{}", world.run(&command));
        check_replay(&world);
        states.extend(world.coordinator.groups.values().map(|it| it.members.state()));
    }
    assert!(world.log.iter().all(|record| batched_bytes(record) <= config.max_batch_bytes));

    world.check("commit 1\n abort 2");
    world.run("wait 1000");
    assert_eq!(world.waiting, Default::default(), "requests were never answered");
    assert_eq!(world.coordinator.next_deadline(), None);
    assert_eq!(world.compacted_log(), []);
    states
}

#[test]
fn the_log_holds_the_durable_state_and_every_request_is_answered_once() {
    let states: BTreeSet<_> = (0..SEEDS).flat_map(run).collect();
    assert_eq!(states, ["Empty", "PreparingRebalance", "CompletingRebalance", "Stable"].into());
}
