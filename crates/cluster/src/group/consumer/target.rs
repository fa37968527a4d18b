//! The group epoch, and the target that is computed for it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_protocol::{ErrorCode, Refusal};

use super::assignor::{Candidate, Problem};
use super::member::{Partitions, Subscription};
use super::{Assignor, ConsumerGroup, stored};
use crate::group::step::Step;
use crate::metadata::{Image, Topic};

/// 64-bit FNV-1a, since the result is stored. Nothing at all gives 0, as in a new group.
pub(super) fn hash_topics<'a>(topics: impl IntoIterator<Item = &'a Arc<Topic>>) -> i64 {
    const BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    let bytes = topics
        .into_iter()
        .flat_map(|it| it.id.0.into_iter().chain((it.partitions.len() as u32).to_be_bytes()));
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    (bytes.fold(BASIS, mix) ^ BASIS) as i64
}

impl ConsumerGroup {
    /// Whether any member subscribes to a topic.
    pub(in crate::group) fn consumes(&self, topic: &str) -> bool {
        self.roster.names().count(topic) > 0
            || self.patterns.values().any(|pattern| pattern.topics.contains(topic))
    }

    pub(super) fn includes(&self, subscription: &Subscription, topic: &str) -> bool {
        subscription.names.contains(topic)
            || self.matches(subscription).is_some_and(|topics| topics.contains(topic))
    }

    fn matches(&self, subscription: &Subscription) -> Option<&BTreeSet<String>> {
        Some(&self.patterns.get(subscription.regex.as_ref()?)?.topics)
    }

    /// Those that exist, in the order of their names.
    pub(super) fn topics<'a>(&self, image: &'a Image) -> Vec<&'a Arc<Topic>> {
        let matched = self.patterns.values().flat_map(|pattern| &pattern.topics);
        let names: BTreeSet<&String> = self.roster.names().keys().chain(matched).collect();
        names.into_iter().filter_map(|name| image.topic(name)).collect()
    }

    /// The one that most members ask for. The broker's order breaks a tie.
    pub(super) fn assignor(&self, step: &Step) -> Assignor {
        let allowed = step.config.consumer.assignors.iter().copied();
        let chosen = allowed.min_by_key(|&assignor| Reverse(self.roster.votes_for(assignor)));
        chosen.expect("the settings name an assignor")
    }

    /// The record goes before those of the change that it is for, which begin at `start`. A crash
    /// between two batches then cannot leave a change for which no target will be computed.
    pub(super) fn raise_epoch(&mut self, step: &mut Step, image: &Image, start: usize) {
        self.epoch = self.epoch.saturating_add(1);
        self.topics_hash = hash_topics(self.topics(image));
        self.topics_checked = Some(image.offset());
        step.outcome.records.insert(start, self.epoch_record());
    }

    /// Raises the epoch if a subscribed topic has come, gone or grown.
    pub(super) fn follow_topics(&mut self, step: &mut Step, image: &Image) {
        if self.topics_checked.replace(image.offset()) != Some(image.offset())
            && self.topics_hash != hash_topics(self.topics(image))
        {
            self.raise_epoch(step, image, step.outcome.records.len());
        }
    }

    /// Computes a target for the group epoch, unless there is one or the last is too recent.
    pub(super) fn update_target(&mut self, step: &mut Step, image: &Image) -> Result<(), Refusal> {
        let now = step.now.monotonic;
        let is_recent = |last| now < last + self.timing(step, image).assignment_interval;
        if self.target_epoch >= self.epoch || self.last_assigned.is_some_and(is_recent) {
            return Ok(());
        }
        self.last_assigned = Some(now);
        let targets = self.assignor(step).assign(&self.problem(image));
        let ids = self.roster.ids();
        let changed: Vec<(String, Partitions)> = (ids.into_iter().zip(targets))
            .filter(|(id, target)| self.roster[id].target != *target)
            .collect();
        if !changed.iter().all(|(id, target)| stored::has_room(step, &self.group_id, id, target)) {
            return Err(ErrorCode::UNKNOWN_SERVER_ERROR.because(
                "One member would get more partitions than a record of __consumer_offsets can \
                 list. Start more members, or raise that topic's max.message.bytes.",
            ));
        }
        for (id, target) in changed {
            self.roster.set_target(&id, target);
            step.append(self.target_record(&id));
        }
        // Last, so that a target which was only partly written is computed again.
        (self.target_epoch, self.target_since) = (self.epoch, step.now.wall);
        step.append(self.target_epoch_record());
        Ok(())
    }

    fn problem(&self, image: &Image) -> Problem<'_> {
        let topics = self.topics(image);
        let place = |name: &String| topics.binary_search_by(|topic| topic.name.cmp(name)).ok();
        let mut problem = Problem {
            topics: topics.iter().map(|topic| (topic.id, topic.partitions.len())).collect(),
            subscriptions: Vec::new(),
            members: Vec::with_capacity(self.roster.len()),
        };
        let mut known = BTreeMap::new();
        for (_, member) in self.roster.iter() {
            let shared = &member.profile.subscription;
            let subscription = *known.entry(Arc::as_ptr(shared)).or_insert_with(|| {
                let names = shared.names.iter().chain(self.matches(shared).into_iter().flatten());
                let places: BTreeSet<usize> = names.filter_map(place).collect();
                problem.subscriptions.push(places.into_iter().collect());
                problem.subscriptions.len() - 1
            });
            let instance_id = member.profile.instance_id.as_deref();
            problem.members.push(Candidate { subscription, instance_id, previous: &member.target });
        }
        problem
    }
}
