//! The layouts of the brokers' own commands, and of their replies.

#![allow(unreachable_pub, reason = "the macro makes its structs public")]

use std::ops::Range;

use klamm_protocol::{
    ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex, ProducerId, Refusal, Uuid, wire_structs,
};

use super::Carried;
use crate::controller::{
    AlterPartitions, InSyncChange, RegisterBroker, ReplicasOffline, ReportLogEnds, Resign,
};
use crate::metadata::record::EndpointEntry;

// An epoch of -1 is none.
wire_structs! {
    Registration(0..=0, flexible 0) {
        node_id: NodeId [0..],
        incarnation: Uuid [0..],
        endpoints: Vec<EndpointEntry> [0..],
        rack: Option<String> [0..] null [0..],
        directories: Vec<Uuid> [0..],
        clean_epoch: i64 [0..],
        previous_epoch: i64 [0..],
        max_feature_level: i16 [0..],
        min_in_sync: i32 [0..],
        offline: Vec<Partition> [0..],
    }

    Partition {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
    }

    Replicas(0..=0, flexible 0) {
        node_id: NodeId [0..],
        epoch: i64 [0..],
        partitions: Vec<Partition> [0..],
    }

    Proposals(0..=0, flexible 0) {
        node_id: NodeId [0..],
        epoch: i64 [0..],
        changes: Vec<Proposal> [0..],
    }

    Proposal {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
        partition_epoch: i32 [0..],
        in_sync: Vec<NodeId> [0..],
        joining: Vec<Joining> [0..],
    }

    Joining {
        node_id: NodeId [0..],
        epoch: i64 [0..],
    }

    Reports(0..=0, flexible 0) {
        node_id: NodeId [0..],
        epoch: i64 [0..],
        ends: Vec<Report> [0..],
    }

    Report {
        topic_id: Uuid [0..],
        index: PartitionIndex [0..],
        leader_epoch: LeaderEpoch [0..],
        last_epoch: i32 [0..],
        end: Offset [0..],
    }

    Outcome(0..=0, flexible 0) {
        code: ErrorCode [0..],
        message: String [0..],
        /// Of a new registration.
        epoch: i64 [0..],
    }

    ProducerIds(0..=0, flexible 0) {
        start: ProducerId [0..],
        end: ProducerId [0..],
    }
}

fn pack_partitions(partitions: &[(Uuid, PartitionIndex)]) -> Vec<Partition> {
    partitions.iter().map(|&(topic_id, index)| Partition { topic_id, index }).collect()
}

fn unpack_partitions(partitions: Vec<Partition>) -> Vec<(Uuid, PartitionIndex)> {
    partitions.into_iter().map(|it| (it.topic_id, it.index)).collect()
}

impl Carried for RegisterBroker {
    type Message = Registration;

    fn pack(&self) -> Registration {
        Registration {
            node_id: self.node_id,
            incarnation: self.incarnation,
            endpoints: EndpointEntry::list(self.endpoints.clone()),
            rack: self.rack.clone(),
            directories: self.directories.clone(),
            clean_epoch: self.clean_epoch.unwrap_or(-1),
            previous_epoch: self.previous_epoch.unwrap_or(-1),
            max_feature_level: self.max_feature_level,
            min_in_sync: self.min_in_sync,
            offline: pack_partitions(&self.offline),
        }
    }

    fn unpack(message: Registration, _: i16) -> RegisterBroker {
        let epoch = |epoch: i64| (epoch >= 0).then_some(epoch);
        RegisterBroker {
            node_id: message.node_id,
            incarnation: message.incarnation,
            endpoints: EndpointEntry::map(message.endpoints),
            rack: message.rack,
            directories: message.directories,
            clean_epoch: epoch(message.clean_epoch),
            previous_epoch: epoch(message.previous_epoch),
            max_feature_level: message.max_feature_level,
            min_in_sync: message.min_in_sync,
            offline: unpack_partitions(message.offline),
        }
    }
}

macro_rules! carried_as_replicas {
    ($($command:ident),*) => {$(
        impl Carried for $command {
            type Message = Replicas;

            fn pack(&self) -> Replicas {
                let partitions = pack_partitions(&self.partitions);
                Replicas { node_id: self.node_id, epoch: self.epoch, partitions }
            }

            fn unpack(Replicas { node_id, epoch, partitions }: Replicas, _: i16) -> $command {
                $command { node_id, epoch, partitions: unpack_partitions(partitions) }
            }
        }
    )*};
}

carried_as_replicas!(Resign, ReplicasOffline);

impl Carried for AlterPartitions {
    type Message = Proposals;

    fn pack(&self) -> Proposals {
        let changes = self.changes.iter().map(|it| Proposal {
            topic_id: it.topic_id,
            index: it.index,
            partition_epoch: it.partition_epoch,
            in_sync: it.in_sync.clone(),
            joining: it
                .joining
                .iter()
                .map(|&(node_id, epoch)| Joining { node_id, epoch })
                .collect(),
        });
        Proposals { node_id: self.node_id, epoch: self.epoch, changes: changes.collect() }
    }

    fn unpack(Proposals { node_id, epoch, changes }: Proposals, _: i16) -> AlterPartitions {
        let changes = changes.into_iter().map(|it| InSyncChange {
            topic_id: it.topic_id,
            index: it.index,
            partition_epoch: it.partition_epoch,
            in_sync: it.in_sync,
            joining: it.joining.into_iter().map(|it| (it.node_id, it.epoch)).collect(),
        });
        AlterPartitions { node_id, epoch, changes: changes.collect() }
    }
}

impl Carried for ReportLogEnds {
    type Message = Reports;

    fn pack(&self) -> Reports {
        let ends = self.ends.iter().map(|&(topic_id, index, leader_epoch, last, end)| Report {
            topic_id,
            index,
            leader_epoch,
            last_epoch: LeaderEpoch::to_wire(last),
            end,
        });
        Reports { node_id: self.node_id, epoch: self.epoch, ends: ends.collect() }
    }

    fn unpack(Reports { node_id, epoch, ends }: Reports, _: i16) -> ReportLogEnds {
        let ends = ends.into_iter().map(|it| {
            (it.topic_id, it.index, it.leader_epoch, LeaderEpoch::from_wire(it.last_epoch), it.end)
        });
        ReportLogEnds { node_id, epoch, ends: ends.collect() }
    }
}

impl Carried for Result<i64, Refusal> {
    type Message = Outcome;

    fn pack(&self) -> Outcome {
        match self.clone() {
            Ok(epoch) => Outcome { epoch, ..Default::default() },
            Err(Refusal { code, message }) => Outcome { code, message, epoch: -1 },
        }
    }

    fn unpack(Outcome { code, message, epoch }: Outcome, _: i16) -> Result<i64, Refusal> {
        if code.is_error() { Err(code.because(message)) } else { Ok(epoch) }
    }
}

impl Carried for Result<(), Refusal> {
    type Message = Outcome;

    fn pack(&self) -> Outcome {
        self.clone().map(|()| -1_i64).pack()
    }

    fn unpack(message: Outcome, version: i16) -> Result<(), Refusal> {
        Result::<i64, Refusal>::unpack(message, version).map(drop)
    }
}

impl Carried for Range<ProducerId> {
    type Message = ProducerIds;

    fn pack(&self) -> ProducerIds {
        ProducerIds { start: self.start, end: self.end }
    }

    fn unpack(message: ProducerIds, _: i16) -> Range<ProducerId> {
        message.start..message.end
    }
}
