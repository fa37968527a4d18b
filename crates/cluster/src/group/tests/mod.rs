//! Most tests are transcripts, in the language that [`world`] describes.

mod admin;
mod consumer;
mod consumer_offsets;
mod consumer_properties;
mod formats;
mod limits;
mod migration;
mod offsets;
mod properties;
mod rebalance;
mod requests;
mod show;
mod static_members;
mod transactions;
mod world;

use super::GroupConfig;
use super::coordinator::Group;
use super::members::Members;
use super::membership::Membership;
use world::World;

/// Kafka's defaults, except that a new group does not wait for more members.
fn config() -> GroupConfig {
    GroupConfig { initial_rebalance_delay: Default::default(), ..Default::default() }
}

/// The same, and the assignor runs whenever there is cause.
fn eager_config() -> GroupConfig {
    let mut config = config();
    config.consumer.timing.assignment_interval = Default::default();
    config
}

fn classic(group: &Group) -> &Membership {
    match &group.members {
        Members::Classic(membership) => membership,
        Members::Consumer(_) => panic!("not a classic group"),
    }
}

/// A stable consumer group in epoch 3, in which `a` has `t:0` and `b` has `t:1`.
#[track_caller]
fn consumer_pair(config: GroupConfig, [a, b]: [&str; 2]) -> World {
    let mut world = World::new(config);
    world.check(&format!(
        "a beat {a} => a in 2 gets t:0,t:1
         b beat {b} => b in 3 gets nothing
         a beat     => a in 2 gets t:0
         a beat     => a in 3
         b beat     => b in 3 gets t:1"
    ));
    world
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
