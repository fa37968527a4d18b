//! The election for a partition of which no replica is known to be complete.

use klamm_protocol::{NodeId, Offset};

use crate::metadata::{Image, LogEnd, PartitionState};

/// The running replica whose log is the longest, once no other can have a longer that matters.
pub(super) fn elect(state: &PartitionState, image: &Image) -> Option<NodeId> {
    let best = best(state)?;
    let report = |id: &NodeId| state.log_ends.iter().find(|it| it.node == *id);
    let can_report = |id: &NodeId| image.broker(*id).is_some() && !state.offline.contains(id);
    let last_known = &state.last_known;
    // Where data has plainly been lost, a replica that was out of sync may have the most.
    let needs_all =
        best.end == Offset(0) || last_known.is_empty() || !last_known.iter().all(can_report);
    let is_needed = |id: &NodeId| needs_all || last_known.contains(id) || image.is_live(*id);
    if state.replicas.iter().any(|id| can_report(id) && is_needed(id) && report(id).is_none()) {
        return None;
    }
    let is_best = |it: &&LogEnd| (it.epoch, it.end) == (best.epoch, best.end);
    let leaders = state.replicas.iter().filter_map(report).filter(is_best);
    leaders.map(|it| it.node).find(|&id| image.is_live(id))
}

/// The longest log of `last_known`, or one that continues it. None until one of them has reported,
/// since only they are known to have had every committed record.
///
/// Another replica does not win by a later epoch. It may have led in that epoch, and missed older
/// records that a still later leader went on to commit.
fn best(state: &PartitionState) -> Option<&LogEnd> {
    if state.last_known.is_empty() {
        return longest(&state.log_ends);
    }
    let known = longest(state.log_ends.iter().filter(|it| state.last_known.contains(&it.node)))?;
    let continues = |it: &&LogEnd| {
        it.end > known.end && it.epoch.zip(known.epoch).is_none_or(|(one, other)| one == other)
    };
    longest(state.log_ends.iter().filter(continues)).or(Some(known))
}

/// By last epoch, then by end. A log that has had no batch since it was reset has no epoch, and
/// can only be judged by its end.
pub(super) fn longest<'a>(
    ends: impl IntoIterator<Item = &'a LogEnd, IntoIter: Clone>,
) -> Option<&'a LogEnd> {
    let ends = ends.into_iter();
    let by_epoch = ends.clone().max_by_key(|it| (it.epoch, it.end))?;
    let further = ends.filter(|it| it.epoch.is_none() && it.end > by_epoch.end);
    further.max_by_key(|it| it.end).or(Some(by_epoch))
}
