//! The range assignor.

use super::{Partitions, Problem};

/// Static members come first, by instance id, so that a new process gets its predecessor's ranges.
pub(super) fn assign(problem: &Problem<'_>) -> Vec<Partitions> {
    let mut order: Vec<usize> = (0..problem.members.len()).collect();
    order.sort_by_key(|&member| {
        let instance_id = problem.members[member].instance_id;
        (instance_id.is_none(), instance_id)
    });
    let mut waiting = problem.audiences();
    let mut next = vec![0; problem.topics.len()];
    // A topic is dropped from these once it is shared out, so that idle members cost nothing.
    let mut subscriptions = problem.subscriptions.clone();
    let mut targets = vec![Partitions::new(); order.len()];
    for member in order {
        subscriptions[problem.members[member].subscription].retain(|&topic| {
            let (topic_id, size) = problem.topics[topic];
            let start = next[topic];
            next[topic] += (size - start).div_ceil(waiting[topic]);
            waiting[topic] -= 1;
            targets[member].extend((start..next[topic]).map(|index| (topic_id, index as i32)));
            next[topic] < size
        });
    }
    targets
}
