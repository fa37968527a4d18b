//! The settings of the consumer protocol.

use std::time::Duration;

use klamm_protocol::{ErrorCode, Refusal};

use super::Assignor;

/// The default is Kafka's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerConfig {
    /// Whether `group.coordinator.rebalance.protocols` lists it.
    pub is_enabled: bool,
    /// `group.consumer.assignors`. There is at least one, and the first is the default.
    pub assignors: &'static [Assignor],
    /// `group.consumer.max.size`
    pub max_size: usize,
    /// `group.consumer.migration.policy`
    pub migration: MigrationPolicy,
    /// For a group without settings of its own.
    pub timing: Timing,
    /// The `group.consumer.min.*` settings.
    pub min_timing: Timing,
    /// The `group.consumer.max.*` settings.
    pub max_timing: Timing,
}

/// What a group may set for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    /// The least time between two runs of the assignor.
    pub assignment_interval: Duration,
}

/// The directions in which a group with members may change its protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MigrationPolicy {
    pub upgrade: bool,
    pub downgrade: bool,
}

impl Default for ConsumerConfig {
    fn default() -> ConsumerConfig {
        let seconds = |session, heartbeat, assignment| Timing {
            session_timeout: Duration::from_secs(session),
            heartbeat_interval: Duration::from_secs(heartbeat),
            assignment_interval: Duration::from_secs(assignment),
        };
        ConsumerConfig {
            is_enabled: true,
            assignors: &Assignor::ALL,
            max_size: i32::MAX as usize,
            migration: MigrationPolicy { upgrade: true, downgrade: true },
            timing: seconds(45, 5, 1),
            min_timing: seconds(45, 5, 0),
            max_timing: seconds(60, 15, 15),
        }
    }
}

impl ConsumerConfig {
    pub(super) fn check_enabled(&self) -> Result<(), Refusal> {
        match self.is_enabled {
            true => Ok(()),
            false => Err(ErrorCode::UNSUPPORTED_VERSION.because(
                "The broker's group.coordinator.rebalance.protocols does not list consumer.",
            )),
        }
    }
}
