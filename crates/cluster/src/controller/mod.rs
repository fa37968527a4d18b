//! The controller's decisions. A [`Command`] looks at the latest image and yields records and a
//! reply. It changes nothing: the quorum appends the records, applies them, and only then replies.

mod brokers;
mod configs;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod placement;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use klamm_protocol::{ErrorCode, NodeId, Refusal};
use rand::rngs::StdRng;

pub use brokers::{AllocateProducerIds, PRODUCER_ID_BLOCK, RegisterBroker, ReplicasOffline};
pub use configs::{AlterConfigs, IncrementalAlterConfigs};
pub use create_partitions::CreatePartitions;
pub use create_topics::CreateTopics;
pub use delete_topics::DeleteTopics;
pub use placement::{MAX_PARTITIONS_IN_CLUSTER, MAX_PARTITIONS_PER_REQUEST};

use crate::metadata::{Image, Record};
use crate::settings::{BrokerSettings, Settings};

/// A request to the controller.
pub trait Command: Send + 'static {
    type Reply: Send + 'static;

    /// Whether it may use the disk space that is held back, because a node whose disk is full
    /// needs it to start or to recover.
    const ESSENTIAL: bool = false;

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

fn named_twice() -> Refusal {
    ErrorCode::INVALID_REQUEST.because("The request names this more than once.")
}

fn unknown_topic() -> Refusal {
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.because("No topic has this name.")
}
