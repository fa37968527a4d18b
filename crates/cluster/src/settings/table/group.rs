//! The settings of groups in the consumer protocol.

use super::super::group::MIGRATION_POLICIES;
use super::super::value::Value;
use super::{INT_MAX, Key, Kind, boolean, int, text};

pub(super) const KEYS: &[Key] = &[
    Key::new(
        "group.coordinator.rebalance.protocols",
        Kind::ListOf(&["classic", "consumer", "share", "streams"]),
    )
    .or("classic,consumer,streams")
    .only("a list of classic and any of consumer, share, streams", lists_classic)
    .acts("Without consumer, only the classic protocol is served. Share and streams never are."),
    Key::new("group.consumer.assignors", Kind::ListOf(&["uniform", "range"]))
        .or("uniform,range")
        .only("uniform, range, or both", |value| *value != Value::List(Vec::new()))
        .acts("The assignors that members may ask for. The first is the default."),
    int("group.consumer.max.size", 1).or(INT_MAX).acts("The most members in one consumer group."),
    text("group.consumer.migration.policy")
        .or("bidirectional")
        .only("one of bidirectional, upgrade, downgrade, disabled", is_policy)
        .acts("Whether a group with members may move to the consumer protocol, and back."),
    int("group.consumer.session.timeout.ms", 1)
        .or("45000")
        .acts("How long a member of a consumer group stays without a heartbeat."),
    int("group.consumer.min.session.timeout.ms", 1)
        .or("45000")
        .acts("The shortest session timeout that a consumer group may be given."),
    int("group.consumer.max.session.timeout.ms", 1)
        .or("60000")
        .acts("The longest session timeout that a consumer group may be given."),
    int("group.consumer.heartbeat.interval.ms", 1)
        .or("5000")
        .acts("How often the members of a consumer group are told to send heartbeats."),
    int("group.consumer.min.heartbeat.interval.ms", 1)
        .or("5000")
        .acts("The shortest heartbeat interval that a consumer group may be given."),
    int("group.consumer.max.heartbeat.interval.ms", 1)
        .or("15000")
        .acts("The longest heartbeat interval that a consumer group may be given."),
    int("group.consumer.assignment.interval.ms", 0)
        .or("1000")
        .acts("The least time between two assignments in one consumer group."),
    int("group.consumer.min.assignment.interval.ms", 0)
        .or("0")
        .acts("The shortest assignment interval that a consumer group may be given."),
    int("group.consumer.max.assignment.interval.ms", 0)
        .or("15000")
        .acts("The longest assignment interval that a consumer group may be given."),
    int("group.consumer.regex.refresh.interval.ms", 1)
        .or("600000")
        .harmless("Regular expressions are matched again whenever topics or permissions change."),
    boolean("group.consumer.assignor.offload.enable")
        .or("true")
        .dynamic()
        .harmless("An assignment is always computed in the heartbeat that calls for it."),
];

/// What one group may set for itself, in order of name.
pub(super) const OWN_KEYS: &[Key] = &[
    int("consumer.assignment.interval.ms", 0)
        .inherits(&["group.consumer.assignment.interval.ms"])
        .acts("The least time between two of the group's assignments."),
    int("consumer.heartbeat.interval.ms", 1)
        .inherits(&["group.consumer.heartbeat.interval.ms"])
        .acts("How often the group's members are told to send heartbeats."),
    int("consumer.session.timeout.ms", 1)
        .inherits(&["group.consumer.session.timeout.ms"])
        .acts("How long a member of the group stays without a heartbeat."),
];

fn lists_classic(value: &Value) -> bool {
    matches!(value, Value::List(protocols) if protocols.iter().any(|it| it == "classic"))
}

fn is_policy(value: &Value) -> bool {
    matches!(value, Value::Text(text) if MIGRATION_POLICIES.contains(&&*text.to_lowercase()))
}
