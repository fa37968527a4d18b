//! Most tests are transcripts, in the language that [`world`] describes.

mod admin;
mod formats;
mod limits;
mod offsets;
mod properties;
mod rebalance;
mod requests;
mod show;
mod static_members;
mod transactions;
mod world;

use super::GroupConfig;
use world::World;

/// Kafka's defaults, except that a new group does not wait for more members.
fn config() -> GroupConfig {
    GroupConfig { initial_rebalance_delay: Default::default(), ..Default::default() }
}

#[track_caller]
fn check(transcript: &str) {
    World::new(config()).check(transcript);
}

/// A stable group in generation 2: `a` leads and has "A", and `b` has "B". Each joins with its
/// further `options`.
#[track_caller]
fn pair(config: GroupConfig, [a, b]: [&str; 2]) -> World {
    let mut world = World::new(config);
    world.run(&format!("a join v=3 {a}"));
    world.run("wait 0");
    world.run(&format!("b join v=3 {b}"));
    world.run("a join");
    world.check(
        "a sync assign=a:A,b:B => a got A
         b sync                => b got B
         op describe           => Stable range a:A b:B",
    );
    world
}
