//! The order in which Kafka answers the partitions of an OffsetCommit or an OffsetDelete.

use std::collections::BTreeMap;

use klamm_protocol::{ErrorCode, Uuid};

/// One entry in a request's list of topics. Either its name or its id is empty.
#[derive(Clone, Copy)]
pub(super) struct Mention<'a> {
    pub(super) place: usize,
    pub(super) name: &'a str,
    pub(super) id: Uuid,
}

type Partitions = Vec<(i32, ErrorCode)>;

/// What does not exist comes first. If there is any such thing, each topic stands in the reply
/// once; otherwise the reply mirrors the request.
#[derive(Default)]
pub(super) struct Answers<'a> {
    topics: Vec<(Mention<'a>, Partitions)>,
    merged: BTreeMap<(&'a str, Uuid), usize>,
    /// The last mention's place, and its entry: a long name is not looked up for each partition.
    last_merged: Option<(usize, usize)>,
}

impl<'a> Answers<'a> {
    /// Notes a topic that does not exist, which is in the reply even without partitions.
    pub(super) fn refuse_topic(&mut self, topic: Mention<'a>) {
        self.merged_entry(topic);
    }

    /// Answers for a partition that does not exist. All such calls precede [`Answers::add`].
    pub(super) fn refuse(&mut self, topic: Mention<'a>, partition: i32, code: ErrorCode) {
        self.merged_entry(topic).push((partition, code));
    }

    pub(super) fn add(&mut self, topic: Mention<'a>, partition: i32, code: ErrorCode) {
        match self.topics.last_mut() {
            _ if !self.merged.is_empty() => self.merged_entry(topic).push((partition, code)),
            Some((last, answers)) if last.place == topic.place => answers.push((partition, code)),
            _ => self.topics.push((topic, vec![(partition, code)])),
        }
    }

    pub(super) fn into_topics(self) -> impl Iterator<Item = (Mention<'a>, Partitions)> {
        self.topics.into_iter()
    }

    fn merged_entry(&mut self, topic: Mention<'a>) -> &mut Partitions {
        let index = match self.last_merged {
            Some((place, index)) if place == topic.place => index,
            _ => *self.merged.entry((topic.name, topic.id)).or_insert(self.topics.len()),
        };
        self.last_merged = Some((topic.place, index));
        if index == self.topics.len() {
            self.topics.push((topic, Vec::new()));
        }
        &mut self.topics[index].1
    }
}
