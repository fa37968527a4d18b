//! A topic, and the rules for its name.

use std::collections::BTreeMap;

use klamm_protocol::{ErrorCode, PartitionIndex, Refusal, Uuid};

use super::PartitionState;

/// Holds committed offsets and group memberships.
pub const CONSUMER_OFFSETS_TOPIC: &str = "__consumer_offsets";
/// Kafka's name for the topic that holds the state of transactions.
pub const TRANSACTION_STATE_TOPIC: &str = "__transaction_state";
/// Kafka's name for the topic that holds the state of share groups.
pub const SHARE_GROUP_STATE_TOPIC: &str = "__share_group_state";
/// Kafka's name for the metadata log. No topic may have it.
pub const METADATA_TOPIC: &str = "__cluster_metadata";

/// Leaves room for a dash and a partition's number in a file name of 255 bytes.
pub const MAX_TOPIC_NAME_BYTES: usize = 249;

/// A topic as the controller knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    /// Tells it from an earlier topic of the same name.
    pub id: Uuid,
    /// The settings that were given for this topic; the rest come from the broker's.
    pub configs: BTreeMap<String, String>,
    /// In the order of their indexes, from 0.
    pub partitions: Vec<PartitionState>,
}

impl Topic {
    pub fn is_internal(&self) -> bool {
        is_internal_topic(&self.name)
    }

    pub fn partition(&self, index: PartitionIndex) -> Option<&PartitionState> {
        self.partitions.get(usize::try_from(index.0).ok()?)
    }

    pub fn indexed_partitions(&self) -> impl Iterator<Item = (PartitionIndex, &PartitionState)> {
        (0..).map(PartitionIndex).zip(&self.partitions)
    }
}

/// Whether the name is that of a topic which only the brokers write.
pub fn is_internal_topic(name: &str) -> bool {
    matches!(name, CONSUMER_OFFSETS_TOPIC | TRANSACTION_STATE_TOPIC | SHARE_GROUP_STATE_TOPIC)
}

/// Checks that a topic could have this name. A legal name is safe as part of a file name.
pub fn validate_topic_name(name: &str) -> Result<(), Refusal> {
    let legal = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    let cause = if name.is_empty() {
        "A topic needs a name.".to_owned()
    } else if name == "." || name == ".." {
        format!("A topic cannot be named {name:?}.")
    } else if let Some(illegal) = name.chars().find(|c| !legal(c)) {
        format!("A topic's name may hold ASCII letters, digits, '.', '_' and '-', not {illegal:?}.")
    } else if name.len() > MAX_TOPIC_NAME_BYTES {
        let len = name.len();
        format!("A topic's name may have {MAX_TOPIC_NAME_BYTES} characters, and this has {len}.")
    } else {
        return Ok(());
    };
    Err(ErrorCode::INVALID_TOPIC_EXCEPTION.because(cause))
}
