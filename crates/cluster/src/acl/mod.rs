//! Access control lists, with Kafka's model.
//!
//! An [`Acl`] allows or denies one operation, to a principal at a host, on the resources that a
//! pattern covers. The metadata holds them all as [`Acls`]. A node's [`Authorizer`] turns those into
//! one caller's [`Rights`].

mod binding;
mod filter;
mod rights;
mod store;
mod terms;
#[cfg(test)]
mod tests;

pub use binding::{Acl, Entry, MAX_ACL_TEXT_BYTES, Pattern};
pub use filter::{Filter, describe};
pub use rights::{Authorizer, Denial, Resource, Rights};
pub use store::{Acls, MAX_ACLS};
pub use terms::{Operation, PatternType, Permission, ResourceType};

/// The name of the one resource of the type [`ResourceType::Cluster`].
pub const CLUSTER_NAME: &str = "kafka-cluster";
/// As a literal name, every resource of its type. As a host, every address.
const WILDCARD: &str = "*";
/// Every principal.
const EVERYONE: &str = "User:*";
