//! What the tools and the console both do to a cluster, through the client's public API.
//!
//! It is internal, and may change in any release.

pub mod partitions;
pub mod replay;
pub mod reset;

use klamm_client::{Error, ErrorCode, ErrorKind};

/// Whether there is no such topic, partition or group.
pub fn is_missing(error: &Error) -> bool {
    let codes = [ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, ErrorCode::GROUP_ID_NOT_FOUND];
    error.kind() == ErrorKind::Refused && error.code().is_some_and(|code| codes.contains(&code))
}
