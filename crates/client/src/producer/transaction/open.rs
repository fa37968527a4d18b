//! What a producer knows of the transaction that it has begun, until that has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use tokio::time::Instant;

use super::calls::Ask;
use super::{Generation, Serial, TransactionError};
use crate::consumer::{GroupMetadata, Offset};
use crate::{Error, TopicPartition};

pub(super) type Offsets = BTreeMap<TopicPartition, Offset>;
/// Set once a transaction has ended. `Ok` if it was committed.
pub(in crate::producer) type Outcome = Arc<OnceLock<Result<(), TransactionError>>>;

#[derive(Debug)]
pub(super) enum Course {
    /// It takes records and offsets.
    Running,
    /// It is committed once they are all stored.
    Committing,
    /// It is aborted once none is on its way.
    Aborting(Error),
}

#[derive(Debug)]
pub(super) struct Open {
    pub(super) serial: Serial,
    pub(super) outcome: Outcome,
    pub(super) course: Course,
    /// Since when the coordinator may know of it. One that it cannot know of ends without a request.
    pub(super) started: Option<Instant>,
    /// An attempt to commit may have taken effect.
    pub(super) is_in_doubt: bool,
    /// These three serve the first generation, in which the producer tells the coordinator itself.
    pub(super) wanted: BTreeSet<TopicPartition>,
    pub(super) partitions: BTreeSet<TopicPartition>,
    pub(super) groups: BTreeSet<String>,
    /// By group, until they are acknowledged.
    offsets: BTreeMap<String, (GroupMetadata, Offsets)>,
}

impl Open {
    pub(super) fn new(serial: Serial) -> Open {
        let (outcome, wanted, partitions, groups, offsets) = Default::default();
        let (course, started, is_in_doubt) = (Course::Running, None, false);
        Open { serial, outcome, course, started, is_in_doubt, wanted, partitions, groups, offsets }
    }

    /// The first cause is the one that is told.
    pub(super) fn doom(&mut self, cause: &Error) {
        if !matches!(self.course, Course::Aborting(_)) {
            self.course = Course::Aborting(cause.clone());
        }
    }

    pub(super) fn add_offsets(&mut self, group: &GroupMetadata, mut offsets: Offsets) {
        let new = || (group.clone(), Offsets::new());
        let (member, all) = self.offsets.entry(group.group_id.clone()).or_insert_with(new);
        member.clone_from(group);
        all.append(&mut offsets);
    }

    pub(super) fn has_offsets_to_send(&self) -> bool {
        !self.offsets.is_empty()
    }

    /// What must be asked before it can be committed, records aside.
    pub(super) fn next_ask(&self, generation: Generation) -> Option<Ask> {
        if !self.wanted.is_empty() {
            return Some(Ask::AddPartitions(self.wanted.iter().cloned().collect()));
        }
        let (id, (group, offsets)) = self.offsets.first_key_value()?;
        Some(match generation == Generation::First && !self.groups.contains(id) {
            true => Ask::AddGroup(id.clone()),
            false => Ask::CommitOffsets(group.clone(), offsets.clone()),
        })
    }

    /// Offsets that were added while these were on their way are still to be sent.
    pub(super) fn offsets_stored(&mut self, group: &GroupMetadata, stored: &Offsets) {
        let Some((_, left)) = self.offsets.get_mut(&group.group_id) else { return };
        left.retain(|partition, offset| stored.get(partition) != Some(offset));
        if left.is_empty() {
            self.offsets.remove(&group.group_id);
        }
    }
}
