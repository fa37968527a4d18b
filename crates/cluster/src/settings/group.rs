//! The settings of the consumer protocol.

use super::value::Values;
use crate::group::{Assignor, ConsumerConfig, MigrationPolicy, Timing};

pub(super) const MIGRATION_POLICIES: [&str; 4] =
    ["bidirectional", "upgrade", "downgrade", "disabled"];

pub(super) fn consumer_config(values: &Values) -> ConsumerConfig {
    let timing = |bound: &str| {
        let millis = |name: &str| values.millis(&format!("group.consumer.{bound}{name}"));
        Timing {
            session_timeout: millis("session.timeout.ms"),
            heartbeat_interval: millis("heartbeat.interval.ms"),
            assignment_interval: millis("assignment.interval.ms"),
        }
    };
    let names = values.list("group.consumer.assignors");
    let policy = values.text("group.consumer.migration.policy").unwrap_or_default().to_lowercase();
    let protocols = values.list("group.coordinator.rebalance.protocols");
    ConsumerConfig {
        is_enabled: protocols.iter().any(|protocol| protocol == "consumer"),
        assignors: match (Assignor::named(&names[0]), names.len()) {
            (Some(Assignor::Range), 1) => &[Assignor::Range],
            (Some(Assignor::Range), _) => &[Assignor::Range, Assignor::Uniform],
            (_, 1) => &[Assignor::Uniform],
            _ => &Assignor::ALL,
        },
        max_size: values.integer("group.consumer.max.size"),
        migration: MigrationPolicy {
            upgrade: matches!(&*policy, "bidirectional" | "upgrade"),
            downgrade: matches!(&*policy, "bidirectional" | "downgrade"),
        },
        timing: timing(""),
        min_timing: timing("min."),
        max_timing: timing("max."),
    }
}

/// Checks times against their bounds, and against each other. Their names start with `prefix`.
pub(super) fn check_timing(
    config: &ConsumerConfig,
    timing: Timing,
    prefix: &str,
) -> Result<(), String> {
    let each = |it: Timing| [it.session_timeout, it.heartbeat_interval, it.assignment_interval];
    let names = ["session.timeout.ms", "heartbeat.interval.ms", "assignment.interval.ms"];
    for (place, name) in names.into_iter().enumerate() {
        let [min, value, max] =
            [config.min_timing, timing, config.max_timing].map(|it| each(it)[place].as_millis());
        if !(min..=max).contains(&value) {
            return Err(format!(
                "{prefix}{name} is {value}, but must be from {min} (group.consumer.min.{name}) to \
                 {max} (group.consumer.max.{name})"
            ));
        }
    }
    if timing.heartbeat_interval >= timing.session_timeout {
        return Err(format!(
            "{prefix}heartbeat.interval.ms must be less than {prefix}session.timeout.ms"
        ));
    }
    Ok(())
}
