mod java;
mod properties;
mod sticky;

use super::*;
use crate::TopicPartition;

/// Partitions from text such as `a-0 b-3`.
fn partitions(text: &str) -> Vec<TopicPartition> {
    let parts = text.split_whitespace().map(|word| word.rsplit_once('-').unwrap());
    parts.map(|(topic, index)| TopicPartition::new(topic, index.parse().unwrap())).collect()
}

/// Text such as `m1: a-0 a-1; m2: b-0`.
fn show(assignments: &BTreeMap<String, Assignment>) -> String {
    let shares = assignments.iter().map(|(id, assignment)| {
        let partitions: String = assignment.partitions().iter().map(|p| format!(" {p}")).collect();
        format!("{id}:{partitions}")
    });
    shares.collect::<Vec<_>>().join("; ")
}
