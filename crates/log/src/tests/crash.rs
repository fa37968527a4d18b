//! Seeded runs against the model. `KLAMM_LOG_SEEDS=100..200` runs other seeds than the usual few.

use std::ops::Range;

use super::model::World;

const STEPS: usize = 30;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("KLAMM_LOG_SEEDS") else { return usual };
    let (from, to) = text.split_once("..").expect("KLAMM_LOG_SEEDS is a range such as 0..100");
    from.parse().unwrap()..to.parse().unwrap()
}

/// Names the case if the test fails.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("failed with {}", self.0);
        }
    }
}

/// Works until the planned crash, and says whether it came.
fn work(world: &mut World, steps: usize) -> bool {
    if let Err(error) = (0..steps).try_for_each(|_| world.step()) {
        assert!(world.rig.disk.has_crashed(), "{error}");
    }
    world.rig.disk.has_crashed()
}

fn die(world: &World, loses_power: bool) {
    if loses_power { world.rig.disk.power_cut() } else { world.rig.disk.kill() }
}

fn crash_at_each_operation(loses_power: bool) {
    for seed in seeds(1..3) {
        for operation in 0.. {
            let _case = Case(format!("seed {seed}, operation {operation}"));
            let mut world = World::new(seed);
            world.rig.disk.crash_at(operation);
            if !work(&mut world, STEPS) {
                assert!(operation > STEPS as u64);
                break;
            }
            die(&world, loses_power);
            // Recovery is interrupted too, one operation later each time.
            for operation in 1.. {
                world.rig.disk.crash_at(operation);
                let Err(error) = world.rig.try_reopen() else { break };
                assert!(world.rig.disk.has_crashed(), "{error}");
                die(&world, loses_power);
            }
            world.rig.restart();
            world.check_recovered(loses_power);

            work(&mut world, 4);
            world.rig.disk.power_cut();
            world.rig.restart();
            world.check_recovered(true);
        }
    }
}

#[test]
fn a_death_at_any_disk_operation_loses_nothing_acknowledged() {
    crash_at_each_operation(false);
}

#[test]
fn a_power_cut_at_any_disk_operation_loses_nothing_synced() {
    crash_at_each_operation(true);
}

#[test]
fn a_log_matches_the_model_through_many_crashes() {
    for seed in seeds(0..12) {
        let mut world = World::new(seed);
        for life in 0..15 {
            let _case = Case(format!("seed {seed}, life {life}"));
            world.rig.disk.crash_at((seed * 31 + life * 47) % 150);
            assert!(work(&mut world, 1000));
            let loses_power = (seed + life) % 3 == 0;
            die(&world, loses_power);
            world.rig.restart();
            world.check_recovered(loses_power);
        }
    }
}

#[test]
fn a_log_matches_the_model_while_the_disk_fills_and_empties() {
    let mut refusals = 0;
    for seed in seeds(0..8) {
        let mut world = World::new(seed);
        for step in 0..80 {
            let _case = Case(format!("seed {seed}, step {step}"));
            let room = (seed * 31 + step * 47) % 900;
            world.rig.disk.set_capacity(Some(world.rig.disk.used_bytes() + room));
            if let Err(error) = world.step() {
                assert!(error.is_transient(), "{error}");
                refusals += 1;
            }
            world.check();
        }
        world.rig.disk.set_capacity(None);
        world.rig.disk.power_cut();
        world.rig.restart();
        world.check_recovered(true);
    }
    assert!(refusals > 0);
}
