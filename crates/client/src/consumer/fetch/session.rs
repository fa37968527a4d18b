//! A fetch session (KIP-227): the broker remembers the partitions, and hears only what changed.

use std::collections::BTreeMap;

use klamm_protocol::messages::fetch::{FetchPartition, FetchTopic, ForgottenTopic};
use klamm_protocol::messages::{FetchRequest, FetchResponse};
use klamm_protocol::{LeaderEpoch, Uuid};

use super::Ticket;
use crate::TopicPartition;

/// One partition in a fetch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Want {
    pub(super) ticket: Ticket,
    pub(super) tenure: u64,
    pub(super) topic_id: Option<Uuid>,
    pub(super) leader_epoch: Option<LeaderEpoch>,
    pub(super) offset: i64,
}

#[derive(Debug, Default)]
pub(super) struct Session {
    /// 0 if the broker has given none.
    id: i32,
    /// 0 asks for a new session in place of `id`.
    epoch: i32,
    uses_ids: bool,
    /// What the last request asked for, in so many words or by leaving it as it was.
    pub(super) wants: BTreeMap<TopicPartition, Want>,
}

impl Session {
    /// A request with its session and partitions filled in.
    pub(super) fn request(
        &mut self,
        wants: Vec<Want>,
        uses_ids: bool,
        partition_max_bytes: i32,
    ) -> FetchRequest {
        let mut old = std::mem::take(&mut self.wants);
        // A session tells a partition's end only when that moves, and its new owner has to hear it.
        let is_another = |want: &Want| {
            let old = old.get(&want.ticket.partition);
            old.is_some_and(|old| (old.topic_id, old.tenure) != (want.topic_id, want.tenure))
        };
        if uses_ids != self.uses_ids || wants.iter().any(is_another) {
            self.reset();
        }
        if self.epoch == 0 {
            old.clear();
        }
        let is_news = |want: &&Want| old.remove(&want.ticket.partition).as_ref() != Some(want);
        let news: Vec<&Want> = wants.iter().filter(is_news).collect();
        let gone: Vec<&Want> = old.values().collect();

        let same_topic =
            |a: &&Want, b: &&Want| a.ticket.partition.topic == b.ticket.partition.topic;
        let partition = |want: &&Want| FetchPartition {
            partition: want.ticket.partition.partition,
            current_leader_epoch: LeaderEpoch::to_wire(want.leader_epoch),
            fetch_offset: want.offset,
            partition_max_bytes,
            ..Default::default()
        };
        let topics = news.chunk_by(same_topic).map(|run| FetchTopic {
            topic: run[0].ticket.partition.topic().to_owned(),
            topic_id: run[0].topic_id.unwrap_or_default(),
            partitions: run.iter().map(partition).collect(),
        });
        let forgotten = gone.chunk_by(same_topic).map(|run| ForgottenTopic {
            topic: run[0].ticket.partition.topic().to_owned(),
            topic_id: run[0].topic_id.unwrap_or_default(),
            partitions: run.iter().map(|want| want.ticket.partition.partition).collect(),
        });
        let request = FetchRequest {
            session_id: self.id,
            session_epoch: self.epoch,
            topics: topics.collect(),
            forgotten_topics_data: forgotten.collect(),
            ..Default::default()
        };
        self.uses_ids = uses_ids;
        self.wants = wants.into_iter().map(|want| (want.ticket.partition.clone(), want)).collect();
        request
    }

    /// A request that ends the session of this id, and fetches nothing.
    pub(super) fn ending(id: i32) -> FetchRequest {
        FetchRequest { session_id: id, session_epoch: -1, ..Default::default() }
    }

    pub(super) fn on_response(&mut self, response: &FetchResponse) {
        self.id = response.session_id;
        self.epoch = if self.id == 0 { 0 } else { self.epoch.checked_add(1).unwrap_or(1) };
    }

    pub(super) fn is_incremental(&self) -> bool {
        self.epoch != 0
    }

    /// After a failure it is not known what the broker remembers.
    pub(super) fn reset(&mut self) {
        self.epoch = 0;
    }
}
