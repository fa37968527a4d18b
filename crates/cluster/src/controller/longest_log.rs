//! The election for a partition of which no replica is known to be complete.

use klamm_protocol::{NodeId, Offset};

use crate::metadata::{Image, LogEnd, PartitionState};

/// The running replica whose log is the longest, once no other can have a longer that matters.
pub(super) fn elect(state: &PartitionState, image: &Image) -> Option<NodeId> {
    let best = longest(&state.log_ends)?;
    let can_report = |id: &NodeId| image.broker(*id).is_some() && !state.offline.contains(id);
    let last_known = &state.last_known;
    if !last_known.is_empty() && !last_known.iter().any(can_report) {
        // Only they are known to have had every committed record.
        return None;
    }
    // Where data has plainly been lost, a replica that was out of sync may have the most.
    let needs_all =
        best.end == Offset(0) || last_known.is_empty() || !last_known.iter().all(can_report);
    let is_needed = |id: &&NodeId| needs_all || last_known.contains(id) || image.is_live(**id);
    let report = |id: &NodeId| state.log_ends.iter().find(|it| it.node == *id);
    if state
        .replicas
        .iter()
        .filter(|id| can_report(id))
        .filter(is_needed)
        .any(|id| report(id).is_none())
    {
        return None;
    }
    let is_best = |it: &&LogEnd| (it.epoch, it.end) == (best.epoch, best.end);
    let leaders = state.replicas.iter().filter_map(report).filter(is_best);
    leaders.map(|it| it.node).find(|&id| image.is_live(id))
}

/// A later epoch wins, since its leader began with every record committed until then. A log that
/// has had no batch since it was reset has no epoch, and can only be judged by its end.
pub(super) fn longest<'a>(
    ends: impl IntoIterator<Item = &'a LogEnd, IntoIter: Clone>,
) -> Option<&'a LogEnd> {
    let ends = ends.into_iter();
    let by_epoch = ends.clone().max_by_key(|it| (it.epoch, it.end))?;
    let further = ends.filter(|it| it.epoch.is_none() && it.end > by_epoch.end);
    further.max_by_key(|it| it.end).or(Some(by_epoch))
}
