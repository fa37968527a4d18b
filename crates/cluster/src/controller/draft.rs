//! A decision in the making, which may change brokers, settings and any number of partitions.

use std::collections::BTreeMap;

use klamm_protocol::{PartitionIndex, Uuid};

use super::transition::{Transition, minimum};
use super::{Context, Decision};
use crate::metadata::{Image, PartitionState, Record, Topic};
use crate::settings::{ElectionPolicy, Settings};

/// However often a partition is edited, it gets one record. That bounds a decision's size.
pub(super) struct Draft<'a> {
    settings: &'a Settings,
    /// With `records` applied, but not `changed`.
    image: Image,
    records: Vec<Record>,
    changed: BTreeMap<(Uuid, PartitionIndex), PartitionState>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(context: &Context<'a>) -> Draft<'a> {
        let (settings, image) = (context.settings, context.image.clone());
        Draft { settings, image, records: Vec::new(), changed: BTreeMap::new() }
    }

    /// Adds a record that is not a partition's. Later edits see its effect.
    pub(super) fn push(&mut self, record: impl Into<Record>) {
        let record = record.into();
        self.image.apply(record.clone()).expect("a decision fits the image that it is made on");
        self.records.push(record);
    }

    pub(super) fn changed_partitions(&self) -> usize {
        self.changed.len()
    }

    /// Takes one partition to its next state. None if there is no such partition.
    pub(super) fn edit<R>(
        &mut self,
        topic_id: Uuid,
        index: PartitionIndex,
        edit: impl FnOnce(&mut Transition<'_>) -> R,
    ) -> Option<R> {
        let topic = self.image.topic_by_id(topic_id)?;
        let old = self.changed.get(&(topic_id, index)).or(topic.partition(index))?;
        let mut transition = Transition::new(old, &self.image, self.policy(topic));
        let outcome = edit(&mut transition);
        if let Some(next) = transition.finish() {
            self.changed.insert((topic_id, index), next);
        }
        Some(outcome)
    }

    /// Takes every partition that is `chosen` to its next state.
    pub(super) fn sweep(
        &mut self,
        mut chosen: impl FnMut(&PartitionState, ElectionPolicy) -> bool,
        mut edit: impl FnMut(Uuid, PartitionIndex, &mut Transition<'_>),
    ) {
        for topic in self.image.topics() {
            let policy = self.policy(topic);
            for (index, stored) in topic.indexed_partitions() {
                let old = self.changed.get(&(topic.id, index)).unwrap_or(stored);
                if chosen(old, policy) {
                    let mut transition = Transition::new(old, &self.image, policy);
                    edit(topic.id, index, &mut transition);
                    if let Some(next) = transition.finish() {
                        self.changed.insert((topic.id, index), next);
                    }
                }
            }
        }
    }

    /// Brings every partition in line with its topic's settings.
    pub(super) fn follow_settings(&mut self) {
        let may_change = |state: &PartitionState, policy: ElectionPolicy| {
            state.min_in_sync != minimum(state, policy)
                || state.is_reassigning()
                || state.leader.is_none() && policy.unclean_leader_election_enable
        };
        self.sweep(may_change, |_, _, _| {});
    }

    pub(super) fn decide<R>(self, reply: R) -> Decision<R> {
        let Draft { mut records, changed, .. } = self;
        let states = changed.into_iter();
        records.extend(states.map(|((id, index), state)| state.into_record(id, index).into()));
        Decision { records, reply }
    }

    fn policy(&self, topic: &Topic) -> ElectionPolicy {
        self.settings.election_policy(&self.image, &topic.configs)
    }
}
