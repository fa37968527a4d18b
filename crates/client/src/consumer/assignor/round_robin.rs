use std::collections::BTreeMap;

use super::{Assignment, Assignor, Group};
use crate::BoxError;

/// Deals all partitions to the members in turn, passing over those that do not subscribe to the
/// topic. Eager; its name is `roundrobin`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RoundRobin {}

impl RoundRobin {
    /// The assignor.
    pub fn new() -> RoundRobin {
        RoundRobin {}
    }
}

impl Assignor for RoundRobin {
    fn name(&self) -> &str {
        "roundrobin"
    }

    fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError> {
        let mut shares = vec![Vec::new(); group.members().len()];
        let mut turn = 0;
        for (topic, subscribers) in group.subscribers() {
            let passed = subscribers.partition_point(|&member| member < turn);
            let turns = subscribers.iter().cycle().skip(passed);
            for (partition, &member) in group.partitions(topic).zip(turns) {
                shares[member].push(partition);
                turn = member + 1;
            }
        }
        Ok(group.hand_out(shares))
    }
}
