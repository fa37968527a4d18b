//! The controller's decisions. A [`Command`] looks at the latest image and yields records and a
//! reply. It changes no metadata: the quorum appends the records, applies them, and only then
//! replies. What brokers send may be delayed or repeated, and is safe then.

mod acls;
mod brokers;
mod configs;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod draft;
mod elect_leaders;
mod forward;
mod longest_log;
mod placement;
mod placer;
mod quotas;
mod reassignments;
mod replicas;
mod scram;
mod sessions;
#[cfg(test)]
mod tests;
mod transition;
mod upkeep;

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, Refusal};
use rand::rngs::StdRng;

pub use acls::{CreateAcls, DeleteAcls, MAX_ACLS_PER_REQUEST};
pub use brokers::{
    AllocateProducerIds, Heartbeat, MAX_BROKERS, PRODUCER_ID_BLOCK, RegisterBroker, StopBroker,
    UnregisterBroker,
};
pub use configs::{AlterConfigs, IncrementalAlterConfigs};
pub use create_partitions::CreatePartitions;
pub use create_topics::CreateTopics;
pub use delete_topics::DeleteTopics;
pub use elect_leaders::ElectLeaders;
pub use forward::{Forwarded, Portable};
pub use placement::{
    MAX_PARTITIONS_IN_CLUSTER, MAX_PARTITIONS_PER_REQUEST, MAX_REPLICAS_IN_CLUSTER,
};
pub use placer::Placer;
pub use quotas::{AlterQuotas, MAX_QUOTA_ENTITIES, describe_quotas};
pub use reassignments::{AlterReassignments, ListReassignments};
pub use replicas::{AlterPartitions, InSyncChange, ReplicasOffline, ReportLogEnds, Resign};
pub use scram::{AlterScramUsers, MAX_SCRAM_CREDENTIALS};
pub use sessions::Sessions;
pub use upkeep::{Recovered, Upkeep};

use self::draft::Draft;
use self::transition::Transition;
use crate::metadata::{Image, Record};
use crate::settings::{BrokerSettings, Settings};

/// A request to the controller.
pub trait Command: Clone + Send + Sync + 'static {
    type Reply: Send + 'static;

    /// Whether it may use the disk space that is held back, because a node whose disk is full
    /// needs it to start or to recover.
    fn is_essential(&self) -> bool {
        false
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Self::Reply>;
}

/// All that a decision may depend on.
#[derive(Debug)]
pub struct Context<'a> {
    pub image: &'a Image,
    /// The node that decides.
    pub node_id: NodeId,
    /// That node's static settings.
    pub settings: &'a Settings,
    pub rng: &'a mut StdRng,
    pub sessions: &'a mut Sessions,
    /// On a clock that never goes back.
    pub now: Duration,
}

impl Context<'_> {
    fn settings_in_force(&self) -> BrokerSettings {
        self.settings.resolve(self.image.cluster_configs(), self.image.broker_configs(self.node_id))
    }
}

/// What a command comes to. The reply holds only once the records are committed.
#[derive(Debug)]
pub struct Decision<R> {
    pub records: Vec<Record>,
    pub reply: R,
}

impl<R> Decision<R> {
    fn only(reply: R) -> Decision<R> {
        Decision { records: Vec::new(), reply }
    }

    /// A request that asks only for validation gets the same reply, and changes nothing.
    fn unless(validate_only: bool, records: Vec<Record>, reply: R) -> Decision<R> {
        Decision { records: if validate_only { Vec::new() } else { records }, reply }
    }
}

/// The items that occur more than once.
fn repeated<T: Ord + Copy>(items: impl IntoIterator<Item = T>) -> BTreeSet<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(|item| !seen.insert(*item)).collect()
}

/// An outcome as a reply carries it.
fn code_and_message<T>(outcome: Result<T, Refusal>) -> (ErrorCode, Option<String>) {
    match outcome {
        Ok(_) => (ErrorCode::NONE, None),
        Err(refusal) => (refusal.code, Some(refusal.message)),
    }
}

/// Edits a partition that an admin request names.
fn edit_named(
    draft: &mut Draft<'_>,
    image: &Image,
    topic: &str,
    index: PartitionIndex,
    edit: impl FnOnce(&mut Transition<'_>) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    let topic = image.topic(topic).ok_or_else(unknown_topic)?;
    draft.edit(topic.id, index, edit).unwrap_or_else(|| {
        Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.because("The topic has no such partition."))
    })
}

fn named_twice() -> Refusal {
    ErrorCode::INVALID_REQUEST.because("The request names this more than once.")
}

fn unknown_topic() -> Refusal {
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.because("No topic has this name.")
}
