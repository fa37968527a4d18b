//! What followers and leaders say to each other.
#![allow(unreachable_pub, reason = "the macro makes its structs public")]

use klamm_cluster::replica::{Mend, Position};
use klamm_node::link::{NodeMessage, VERSION};
use klamm_protocol::wire::Records;
use klamm_protocol::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex, Uuid, wire_structs};

use crate::partition::{Key, Marks, Want};

wire_structs! {
    /// A long poll for news of these partitions, and of those still wanted from earlier requests.
    Replicate(0..=VERSION, flexible 0) {
        follower: NodeId [0..],
        broker_epoch: i64 [0..],
        max_wait_ms: i32 [0..],
        max_bytes: i32 [0..],
        partition_max_bytes: i32 [0..],
        partitions: Vec<Wanted> [0..],
    }

    Wanted {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
        leader_epoch: LeaderEpoch [0..],
        start: Offset [0..],
        end: Offset [0..],
        /// -1 for none.
        last_epoch: i32 [0..],
        compacted: Offset [0..],
        tombstone_bound: Offset [0..],
        heard_start: Offset [0..],
        high_watermark: Offset [0..],
    }

    Replicated(0..=VERSION, flexible 0) {
        partitions: Vec<News> [0..],
    }

    News {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
        error_code: ErrorCode [0..],
        /// With `mend_epoch`, where that ends; without, where to start again; -1 if the logs match.
        mend_offset: i64 [0..] = -1,
        mend_epoch: i32 [0..] = -1,
        start: Offset [0..],
        high_watermark: Offset [0..],
        tombstone_bound: Offset [0..],
        batches: Records [0..],
    }

    /// Ends the poll before it on the same connection, as any request would. It gets no reply.
    Wake(0..=VERSION, flexible 0) {}
}

impl NodeMessage for Replicate {
    const KIND: i16 = 100;
    type Reply = Replicated;
}

impl NodeMessage for Wake {
    const KIND: i16 = 101;
    type Reply = Wake;
}

impl Wanted {
    pub(super) fn new((topic_id, index): Key, want: &Want) -> Wanted {
        let Position { start, end, last_epoch, compacted, tombstone_bound } = want.position;
        Wanted {
            topic_id,
            index,
            leader_epoch: want.epoch,
            start,
            end,
            last_epoch: LeaderEpoch::to_wire(last_epoch),
            compacted,
            tombstone_bound,
            heard_start: want.heard.start,
            high_watermark: want.heard.high_watermark,
        }
    }

    pub(super) fn want(&self) -> Want {
        let Wanted { start, end, compacted, tombstone_bound, high_watermark, .. } = *self;
        let last_epoch = LeaderEpoch::from_wire(self.last_epoch);
        Want {
            epoch: self.leader_epoch,
            position: Position { start, end, last_epoch, compacted, tombstone_bound },
            heard: Marks { start: self.heard_start, high_watermark, tombstone_bound },
        }
    }
}

impl News {
    pub(super) fn refusal((topic_id, index): Key, error_code: ErrorCode) -> News {
        News { topic_id, index, error_code, ..Default::default() }
    }

    pub(super) fn mending((topic_id, index): Key, mend: Mend) -> News {
        let (epoch, offset) = match mend {
            Mend::Truncate(epoch, end) => (Some(epoch), end),
            Mend::Restart(start) => (None, start),
        };
        let (mend_epoch, mend_offset) = (LeaderEpoch::to_wire(epoch), offset.0);
        News { topic_id, index, mend_epoch, mend_offset, ..Default::default() }
    }

    pub(super) fn progress((topic_id, index): Key, marks: Marks, batches: Records) -> News {
        let Marks { start, high_watermark, tombstone_bound } = marks;
        News {
            topic_id,
            index,
            start,
            high_watermark,
            tombstone_bound,
            batches,
            ..Default::default()
        }
    }

    pub(super) fn mend(&self) -> Option<Mend> {
        let offset = Offset::from_wire(self.mend_offset)?;
        let epoch = LeaderEpoch::from_wire(self.mend_epoch);
        Some(epoch.map_or(Mend::Restart(offset), |epoch| Mend::Truncate(epoch, offset)))
    }

    pub(super) fn marks(&self) -> Marks {
        let News { start, high_watermark, tombstone_bound, .. } = *self;
        Marks { start, high_watermark, tombstone_bound }
    }
}
