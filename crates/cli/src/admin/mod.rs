//! The tools that manage topics, groups, configs, offsets and nodes, and what they share.
//!
//! They print what Kafka's tools print. Where those follow a hash table's order, these sort.

pub(crate) mod acls;
pub(crate) mod cluster;
pub(crate) mod configs;
pub(crate) mod delete_records;
pub(crate) mod elect;
pub(crate) mod groups;
pub(crate) mod offsets;
pub(crate) mod reassign;
mod refusal;
mod text_file;
mod topic_pattern;
pub(crate) mod topics;
pub(crate) mod transactions;

use std::fmt::Display;

use klamm_operations::partitions;

fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(separator)
}
