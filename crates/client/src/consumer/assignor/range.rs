use std::collections::BTreeMap;

use super::{Assignment, Assignor, Group};
use crate::BoxError;

/// Cuts each topic into one run of partitions for each subscriber. Eager; its name is `range`.
///
/// Topics with the same subscribers and as many partitions are cut alike, so one member reads the
/// same partition of each. Where a topic does not divide evenly, the first members get one more.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Range {}

impl Range {
    /// The assignor.
    pub fn new() -> Range {
        Range {}
    }
}

impl Assignor for Range {
    fn name(&self) -> &str {
        "range"
    }

    fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError> {
        let mut shares = vec![Vec::new(); group.members().len()];
        for (topic, subscribers) in group.subscribers() {
            let count = group.partition_count(topic).unwrap_or(0) as usize;
            let (each, left_over) = (count / subscribers.len(), count % subscribers.len());
            let mut partitions = group.partitions(topic);
            for (rank, member) in subscribers.into_iter().enumerate() {
                let run = each + usize::from(rank < left_over);
                shares[member].extend(partitions.by_ref().take(run));
            }
        }
        Ok(group.hand_out(shares))
    }
}
