//! What leaders and transaction coordinators say to each other.
#![allow(unreachable_pub, reason = "the macro makes its structs public")]

use klamm_cluster::transaction::Partitions;
use klamm_node::link::{NodeMessage, VERSION};
use klamm_protocol::{
    ErrorCode, LeaderEpoch, NodeId, PartitionIndex, ProducerId, Uuid, wire_structs,
};

use super::courier::Parcel;

wire_structs! {
    /// A leader asks whether a producer may write to these partitions.
    Enlist(0..=VERSION, flexible 0) {
        transactional_id: String [0..],
        producer_id: ProducerId [0..],
        producer_epoch: i16 [0..],
        /// Whether to add them to the transaction, and not only to look.
        adds: bool [0..],
        topics: Vec<TopicIndexes> [0..],
    }

    TopicIndexes {
        name: String [0..],
        indexes: Vec<i32> [0..],
    }

    Enlisted(0..=VERSION, flexible 0) {
        error_code: ErrorCode [0..],
        missing: Vec<TopicIndexes> [0..],
    }

    /// A coordinator asks a leader to append a marker to these partitions.
    Mark(0..=VERSION, flexible 0) {
        sender: NodeId [0..],
        broker_epoch: i64 [0..],
        /// Which of the sender's connections this is. Once a newer one has spoken, it counts no more.
        link: i64 [0..],
        producer_id: ProducerId [0..],
        producer_epoch: i16 [0..],
        commits: bool [0..],
        coordinator_epoch: i32 [0..],
        bumps_epoch: bool [0..],
        partitions: Vec<Place> [0..],
    }

    #[derive(Copy)]
    Place {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
        leader_epoch: LeaderEpoch [0..],
    }

    Marked(0..=VERSION, flexible 0) {
        /// One for each partition, in order.
        error_codes: Vec<ErrorCode> [0..],
    }
}

impl NodeMessage for Enlist {
    const KIND: i16 = 110;
    type Reply = Enlisted;
}

impl NodeMessage for Mark {
    const KIND: i16 = 111;
    type Reply = Marked;
}

impl Parcel for Enlist {
    fn stamp(&mut self, _link: i64) {}
}

impl Parcel for Mark {
    fn stamp(&mut self, link: i64) {
        self.link = link;
    }
}

pub(super) fn listed(partitions: Partitions) -> Vec<TopicIndexes> {
    let list = |(name, indexes): (_, _)| TopicIndexes { name, indexes: Vec::from_iter(indexes) };
    partitions.into_iter().map(list).collect()
}

pub(super) fn gathered(topics: Vec<TopicIndexes>) -> Partitions {
    topics.into_iter().map(|topic| (topic.name, topic.indexes.into_iter().collect())).collect()
}
