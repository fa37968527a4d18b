//! Broker and topic settings, under Kafka's names.
//!
//! One [`table`] says what each setting is. Everything else reads it: [`Settings::parse`] for what
//! a node starts with, [`validate`] and [`alter`] for changes at run time, the `describe_*`
//! functions for DescribeConfigs, and the reference page.
//!
//! A value comes from the first of these that has one: the topic, this broker's dynamic settings,
//! the cluster's dynamic settings, the node's static settings, the default.

mod authorizer;
mod broker;
mod change;
mod describe;
mod group;
mod key;
mod layers;
mod listeners;
mod local;
mod quorum;
mod security;
mod startup;
pub mod table;
#[cfg(test)]
mod tests;
mod topic;
mod transactions;
mod value;

pub use broker::BrokerSettings;
pub use change::{MAX_VALUE_BYTES, Resource, alter, validate};
pub use describe::{
    DescribeOptions, describe_broker, describe_cluster_default, describe_group, describe_new_topic,
    describe_topic,
};
pub use group::{check_group, group_timing};
pub use key::{Key, Support};
pub use listeners::{Listener, parse_address};
pub use local::{is_placement, local_replication};
pub use quorum::ControllerAddress;
pub use security::SecuritySettings;
pub use startup::{Settings, SettingsError, Warning};
pub use topic::{CleanupPolicy, ElectionPolicy, ThrottledReplicas, TopicSettings};
pub use transactions::TransactionSettings;
pub use value::Kind;

/// The settings that were given to one topic or broker, as text.
pub type Configs = std::collections::BTreeMap<String, String>;

/// Someone's text for a message: in quotes, on one line, and of bounded length.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 100;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
