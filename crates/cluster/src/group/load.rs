//! Rebuilding a coordinator from its partition's records.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use klamm_protocol::PartitionIndex;
use klamm_protocol::record::Record;

use super::consumer::Stored;
use super::coordinator::Coordinator;
use super::members::Members;
use super::membership::Membership;
use super::records::{self, Decoded, ReplayError};
use super::step::Step;
use super::{Now, Outcome};
use crate::metadata::Image;

/// What can be judged only once the whole log has been read.
#[derive(Debug, Default)]
pub(super) struct Loading {
    consumer_groups: BTreeMap<String, Stored>,
    /// The groups that have a classic record.
    classic_groups: BTreeSet<String>,
}

impl Coordinator {
    /// Applies the next record of the log.
    pub fn replay(&mut self, record: &Record<'_>) -> Result<(), ReplayError> {
        match records::decode(record)? {
            Decoded::Offset(key, Some(value)) => {
                let index = PartitionIndex(key.partition);
                self.apply_commit(None, &key.group, &key.topic, index, value);
            }
            Decoded::Offset(key, None) => {
                if let Some(group) = self.groups.get_mut(&key.group) {
                    group.offsets.remove(&key.topic, PartitionIndex(key.partition));
                }
            }
            Decoded::Group(key, Some(value)) => {
                self.set_members(&key.group, Membership::from_record(&key.group, value).into());
                self.loading.classic_groups.insert(key.group);
            }
            Decoded::Group(key, None) => {
                self.loading.classic_groups.remove(&key.group);
                self.clear_members(&key.group);
            }
            Decoded::Consumer(group_id, record) => {
                let stored = self.loading.consumer_groups.entry(group_id.clone()).or_default();
                stored.apply(record);
                if stored.is_empty() {
                    self.loading.consumer_groups.remove(&group_id);
                    if !self.loading.classic_groups.contains(&group_id) {
                        self.clear_members(&group_id);
                    }
                }
            }
        }
        Ok(())
    }

    /// Starts the members' sessions, and drops the offsets of topics that were deleted meanwhile.
    pub fn finish_loading(&mut self, image: &Image, now: Now) -> Outcome {
        let mut step = Step::new(self.config, now);
        self.image = image.clone();
        let Loading { consumer_groups, classic_groups } = mem::take(&mut self.loading);
        for (id, stored) in consumer_groups {
            let group = stored.into_group(&mut step, &id);
            if classic_groups.contains(&id) {
                // A change of protocol was cut short.
                group.erase(&mut step);
            } else {
                self.set_members(&id, Members::Consumer(Box::new(group)));
            }
        }
        for (id, group) in &mut self.groups {
            group.offsets.adopt_topic_ids(image);
            match &mut group.members {
                Members::Classic(classic) => classic.resume(&mut step),
                Members::Consumer(consumer) => consumer.resume(&step, image),
            }
            self.deadlines.set(id, group.members.next_deadline());
        }
        step.outcome.records.extend(self.drop_deleted_topics(image).records);
        self.finish(step)
    }

    /// Only their own tombstones remove offsets, or compaction would revive them.
    fn clear_members(&mut self, group_id: &str) {
        match self.groups.get(group_id) {
            Some(group) if !group.offsets.is_empty() => {
                self.set_members(group_id, Membership::new(group_id, None).into());
            }
            _ => drop(self.groups.remove(group_id)),
        }
    }
}
