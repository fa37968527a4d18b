//! A whole cluster on simulated disks, network and clocks, under load and faults.
//!
//! The seed chooses a `plan`. Each node's process, and the `clients`, have a paused runtime of their
//! own, and take turns to run for one tick. So a process can be paused, and nothing outlives its
//! death. `docs/simulation.md` says what is simulated and checked.

mod admin;
mod bank;
mod clients;
mod faults;
mod history;
mod logging;
mod machine;
mod network;
mod plan;
mod routing;
mod socket;
mod tests;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::{Builder, RngSeed, Runtime, UnhandledPanic};
use tokio::task::LocalSet;
use tokio::time::sleep;

use self::clients::World;
use self::faults::{Fault, Faults};
use self::machine::Machine;
use self::network::Switch;
use self::plan::Plan;

/// Milliseconds since the run began.
type Time = u64;

/// The least time that a message takes.
const TICK: Time = 5;
/// How long the cluster may take to form, and to recover once the faults have stopped.
const PATIENCE: Time = 30_000;

/// What a run that passed did.
#[derive(Debug, PartialEq, Eq)]
struct Run {
    /// Of every frame, with the time at which it arrived, and of the disks at the end.
    fingerprints: Vec<u64>,
    duration: Time,
    records: usize,
    transfers: usize,
    faults: BTreeMap<Fault, usize>,
}

/// Panics if the cluster breaks a promise.
fn simulate(seed: u64) -> Run {
    let mut rng = StdRng::seed_from_u64(seed);
    let plan = Rc::new(Plan::new(&mut rng));
    tracing::info!("{plan:?}");
    let mut switch = Switch::new(StdRng::from_rng(&mut rng));
    let mut machines: Vec<Machine> =
        plan.nodes().map(|id| Machine::new(id, &plan, switch.network(), &mut rng)).collect();
    let world = Rc::new(World::new(plan.clone(), switch.network(), StdRng::from_rng(&mut rng)));
    let mut faults = Faults::new(world.clone(), StdRng::from_rng(&mut rng));

    let (runtime, tasks) = (runtime(&mut rng), LocalSet::new());
    let mut clients = tasks.spawn_local(clients::run(world.clone()));
    let mut now = 0;
    let layout = loop {
        faults.step(now, &mut machines, &mut switch);
        for machine in &mut machines {
            logging::RUNNING.set((now, Some(machine.id)));
            machine.step(now);
        }
        logging::RUNNING.set((now, None));
        now += TICK;
        let step = async {
            tokio::select! {
                biased;
                ended = &mut clients => Some(ended),
                () = sleep(Duration::from_millis(TICK)) => None,
            }
        };
        match tasks.block_on(&runtime, step) {
            Some(Ok(layout)) => break layout,
            Some(Err(error)) => std::panic::resume_unwind(error.into_panic()),
            None => switch.step(now),
        }
        assert!(now < faults.deadline(), "the cluster is stuck: {}", world.describe());
    };

    machines.iter_mut().for_each(Machine::kill);
    let disks = machines.iter().map(|machine| machine.disk.fingerprint());
    let fingerprints = disks.chain([switch.fingerprint()]).collect();
    history::check_replicas(&world, &layout, &machines);
    let records = world.histories.iter().map(|history| history.borrow().acknowledged).sum();
    let transfers = world.bank.committed();
    Run { fingerprints, duration: now, records, transfers, faults: faults.into_tally() }
}

/// Its clock moves only while it runs, and a panic of any task is the run's.
fn runtime(rng: &mut StdRng) -> Runtime {
    Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .rng_seed(RngSeed::from_bytes(&rng.random::<[u8; 8]>()))
        .unhandled_panic(UnhandledPanic::ShutdownRuntime)
        .build()
        .unwrap()
}

fn pick<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}
