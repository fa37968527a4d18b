//! The settings of the consumer protocol.

use std::time::Duration;

use klamm_protocol::{ErrorCode, Refusal};

use super::Configs;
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

/// The times of a group with `own` settings. They are held to the bounds, which may have changed.
pub fn group_timing(config: &ConsumerConfig, own: &Configs) -> Timing {
    let (wanted, min, max) = (overridden(config.timing, own), config.min_timing, config.max_timing);
    let bounded = |time: fn(Timing) -> Duration| time(wanted).max(time(min)).min(time(max));
    match own.is_empty() {
        true => config.timing,
        false => Timing {
            session_timeout: bounded(|it| it.session_timeout),
            heartbeat_interval: bounded(|it| it.heartbeat_interval),
            assignment_interval: bounded(|it| it.assignment_interval),
        },
    }
}

/// Checks a group's `own` settings against the broker's bounds.
pub fn check_group(config: &ConsumerConfig, own: &Configs) -> Result<(), Refusal> {
    check_timing(config, overridden(config.timing, own), "consumer.")
        .map_err(|message| ErrorCode::INVALID_CONFIG.because(message))
}

fn overridden(default: Timing, own: &Configs) -> Timing {
    let millis = |name: &str| own.get(name)?.trim().parse().ok().map(Duration::from_millis);
    Timing {
        session_timeout: millis("consumer.session.timeout.ms").unwrap_or(default.session_timeout),
        heartbeat_interval: millis("consumer.heartbeat.interval.ms")
            .unwrap_or(default.heartbeat_interval),
        assignment_interval: millis("consumer.assignment.interval.ms")
            .unwrap_or(default.assignment_interval),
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
