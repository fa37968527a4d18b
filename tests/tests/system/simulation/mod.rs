//! A whole node on a simulated disk, network and clock, killed again and again under load.
//!
//! `KLAMM_SEED` is the first seed, and `KLAMM_SEEDS` how many to run. An odd seed runs with
//! `flush.messages=1`, and cuts the power too.

mod clients;
mod cluster;
mod node;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_log::disk::SimDisk;
use parking_lot::Mutex;
use tokio::sync::watch;

/// Every reply, with the time at which it came.
type Trace = Arc<Mutex<Vec<(Duration, Bytes)>>>;

struct Run {
    replies: Vec<(Duration, Bytes)>,
    fingerprint: u64,
}

fn simulate(seed: u64) -> Run {
    let (disk, trace) = (SimDisk::new(seed), Trace::default());
    let (calm, is_calm) = watch::channel(false);
    let mut sim = turmoil::Builder::new()
        .rng_seed(seed)
        .simulation_duration(Duration::from_secs(300))
        .min_message_latency(Duration::from_millis(1))
        .max_message_latency(Duration::from_millis(8))
        .build();
    // The node dies and returns within its host: `Sim::crash` drops tasks in an order that
    // depends on their ids, which all threads of the process draw from one counter.
    let own_disk = disk.clone();
    sim.host(node::HOST, move || node::live(seed, own_disk.clone(), calm.clone()));
    sim.client("clients", clients::run(trace.clone(), is_calm));
    sim.run().unwrap();
    Run { replies: std::mem::take(&mut trace.lock()), fingerprint: disk.fingerprint() }
}

/// Each run has a thread of its own, since read buffers are kept for each thread.
fn run(seed: u64) -> Run {
    let thread = std::thread::Builder::new().name(format!("KLAMM_SEED={seed}"));
    let outcome = thread.spawn(move || simulate(seed)).unwrap().join();
    outcome.unwrap_or_else(|_| panic!("repeat it with KLAMM_SEED={seed} KLAMM_SEEDS=1"))
}

fn number(variable: &str, default: u64) -> u64 {
    let Some(text) = std::env::var_os(variable) else { return default };
    let number = text.to_string_lossy().trim().parse();
    number.unwrap_or_else(|_| panic!("{variable} must be a number, and is {text:?}"))
}

#[test]
fn what_was_acknowledged_survives_and_each_seed_replays_exactly() {
    let (first, count) = (number("KLAMM_SEED", 0), number("KLAMM_SEEDS", 4));
    assert!(count > 0, "KLAMM_SEEDS must be at least 1");
    let mut earlier: Option<Run> = None;
    for seed in (0..count).map(|step| first.wrapping_add(step)) {
        let (once, again) = (run(seed), run(seed));
        for (at, (once, again)) in once.replies.iter().zip(&again.replies).enumerate() {
            assert_eq!(once, again, "reply {at} of seed {seed}");
        }
        assert_eq!(once.replies.len(), again.replies.len(), "seed {seed}");
        assert_eq!(once.fingerprint, again.fingerprint, "the disk of seed {seed}");
        if let Some(other) = earlier.replace(once) {
            assert!(other.replies != again.replies && other.fingerprint != again.fingerprint);
        }
    }
}
