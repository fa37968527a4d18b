//! librdkafka's names, values and defaults, in Java's terms.

use super::table::{self, INT_MAX, Kind, Role, Setting, acts, ignored, refused};
use super::values::admit;
use crate::Error;

/// A setting that librdkafka names differently, or whose values differ.
pub(super) struct Alias {
    pub(super) theirs: &'static str,
    pub(super) java: &'static str,
    pub(super) values: Mapping,
}

#[derive(Clone, Copy)]
pub(super) enum Mapping {
    Same,
    Kibibytes,
    /// Each first stands for its second. Others are the same.
    Words(&'static [(&'static str, &'static str)]),
}

const fn alias(theirs: &'static str, java: &'static str, values: Mapping) -> Alias {
    Alias { theirs, java, values }
}

const NO_LIMIT: Mapping = Mapping::Words(&[("0", "2147483647")]);
const ZERO_IS_OFF: Mapping = Mapping::Words(&[("0", "-1")]);
const ACKS: Mapping = Mapping::Words(&[("-1", "all")]);

#[rustfmt::skip]
pub(super) const ALIASES: &[Alias] = &[
    alias("metadata.broker.list", "bootstrap.servers", Mapping::Same),
    alias("topic.metadata.refresh.interval.ms", "metadata.max.age.ms", Mapping::Words(&[("-1", "2147483647")])),
    alias("socket.timeout.ms", "default.api.timeout.ms", Mapping::Same),
    alias("socket.send.buffer.bytes", "send.buffer.bytes", ZERO_IS_OFF),
    alias("socket.receive.buffer.bytes", "receive.buffer.bytes", ZERO_IS_OFF),
    alias("connections.max.idle.ms", "connections.max.idle.ms", ZERO_IS_OFF),
    alias("acks", "acks", ACKS),
    alias("request.required.acks", "acks", ACKS),
    alias("message.max.bytes", "max.request.size", Mapping::Same),
    alias("max.in.flight", "max.in.flight.requests.per.connection", Mapping::Same),
    alias("queue.buffering.max.kbytes", "buffer.memory", Mapping::Kibibytes),
    alias("queue.buffering.max.ms", "linger.ms", Mapping::Same),
    alias("message.send.max.retries", "retries", Mapping::Same),
    alias("message.timeout.ms", "delivery.timeout.ms", NO_LIMIT),
    alias("delivery.timeout.ms", "delivery.timeout.ms", NO_LIMIT),
    alias("compression.codec", "compression.type", Mapping::Same),
    alias("auto.commit.enable", "enable.auto.commit", Mapping::Same),
    alias("auto.offset.reset", "auto.offset.reset", Mapping::Words(&[("smallest", "earliest"), ("beginning", "earliest"), ("largest", "latest"), ("end", "latest"), ("error", "none")])),
    alias("queued.max.messages.kbytes", "fetch.buffer.bytes", Mapping::Kibibytes),
    alias("fetch.wait.max.ms", "fetch.max.wait.ms", Mapping::Same),
    alias("fetch.message.max.bytes", "max.partition.fetch.bytes", Mapping::Same),
];

/// The defaults that are not Java's.
pub(super) const DEFAULTS: &[(Role, &str, &str)] = &[
    (Role::Client, "client.id", "rdkafka"),
    (Role::Client, "connections.max.idle.ms", "-1"),
    (Role::Client, "reconnect.backoff.ms", "100"),
    (Role::Client, "reconnect.backoff.max.ms", "10000"),
    (Role::Client, "socket.connection.setup.timeout.ms", "30000"),
    (Role::Producer, "partitioner", "consistent_random"),
    (Role::Producer, "enable.idempotence", "false"),
    (Role::Producer, "max.in.flight.requests.per.connection", "1000000"),
    (Role::Producer, "batch.size", "1000000"),
    (Role::Producer, "max.request.size", "1000000"),
    (Role::Producer, "buffer.memory", "1073741824"),
    (Role::Producer, "delivery.timeout.ms", "300000"),
    (Role::Consumer, "isolation.level", "read_committed"),
    (Role::Consumer, "partition.assignment.strategy", "range,roundrobin"),
    (Role::Consumer, "allow.auto.create.topics", "false"),
    (Role::Consumer, "check.crcs", "false"),
];

/// Settings whose absence would change behaviour, unless they have their default.
#[rustfmt::skip]
pub(super) const REFUSED: &[(Role, Setting)] = &[
    (Role::Client, refused("plugin.library.paths", "", Kind::Text, "Plugins cannot be loaded: give the builder an interceptor instead.")),
    (Role::Client, refused("topic.blacklist", "", Kind::Text, "Topics cannot be hidden: narrow the subscription instead.")),
    (Role::Producer, refused("enable.gapless.guarantee", "false", Kind::Bool, "The producer goes on after a record fails: stop at the first failed delivery instead.")),
    (Role::Producer, refused("queuing.strategy", "fifo", Kind::Text, "Records are sent in order.")),
    (Role::Consumer, refused("enable.partition.eof", "false", Kind::Bool, "The end of a partition is not an event: ask for the consumer's lag instead.")),
    (Role::Consumer, refused("offset.store.method", "broker", Kind::Text, "Give the consumer an offset store instead.")),
    (Role::Consumer, refused("group.protocol.type", "consumer", Kind::Text, "The consumer joins consumer groups only.")),
];

/// Settings that are harmless to do without, by the reason.
#[rustfmt::skip]
pub(super) const IGNORED: &[(&str, &[&str])] = &[
    ("Logs go to `tracing`, and metrics are read as a snapshot.", &["debug", "log_level", "log.queue", "log.thread.name", "log.connection.close", "statistics.interval.ms", "enabled_events"]),
    ("Buffers and batches are limited in bytes.", &["queue.buffering.max.messages", "batch.num.messages", "queued.min.messages", "queue.buffering.backpressure.threshold", "consume.callback.max.messages", "message.copy.max.bytes", "receive.message.max.bytes"]),
    ("Versions are always negotiated.", &["api.version.request", "api.version.request.timeout.ms", "api.version.fallback.ms", "broker.version.fallback"]),
    ("Metadata is refreshed by `topic.metadata.refresh.interval.ms`, and after failures by `retry.backoff.ms`.", &["metadata.max.age.ms", "topic.metadata.refresh.fast.interval.ms", "topic.metadata.refresh.fast.cnt", "topic.metadata.refresh.sparse", "topic.metadata.propagation.max.ms", "coordinator.query.interval.ms", "fetch.error.backoff.ms", "fetch.queue.backoff.ms"]),
    ("The client sets up its sockets in one way.", &["socket.keepalive.enable", "socket.nagle.disable", "socket.max.fails", "socket.blocking.max.ms", "broker.address.ttl", "broker.address.family", "reconnect.backoff.jitter.ms"]),
    ("No unsecured tokens are made.", &["enable.sasl.oauthbearer.unsecure.jwt"]),
    ("Set `compression.gzip.level` or `compression.zstd.level`.", &["compression.level"]),
    ("Records without keys stay with a partition for a batch.", &["sticky.partitioning.linger.ms"]),
    ("It concerns librdkafka's own workings.", &["builtin.features", "enable.random.seed", "internal.termination.signal", "delivery.report.only.error", "produce.offset.report", "offset.store.path", "offset.store.sync.interval.ms"]),
];

pub(super) enum Translation {
    /// It is to be read as Java's.
    Same,
    Java(&'static str, String),
    /// It has been dealt with, or is another role's.
    Nothing,
}

pub(super) fn translate(key: &str, written: &str, role: Role) -> Result<Translation, Error> {
    if let Some((why, _)) = IGNORED.iter().find(|(_, names)| names.contains(&key)) {
        if role == Role::Client {
            admit(&ignored("", "", Kind::Text, why), key, written)?;
        }
        return Ok(Translation::Nothing);
    }
    if let Some((owner, setting)) = REFUSED.iter().find(|(_, setting)| setting.name == key) {
        if role == *owner {
            admit(setting, key, &respell(setting, written))?;
        }
        return Ok(Translation::Nothing);
    }
    let alias = ALIASES.iter().find(|alias| alias.theirs == key);
    let name = alias.map_or(key, |alias| alias.java);
    let Some(setting) = role.find(name).filter(|setting| !setting.is_family()) else {
        return Ok(if alias.is_some() { Translation::Nothing } else { Translation::Same });
    };
    let value = match alias.map_or(Mapping::Same, |alias| alias.values) {
        Mapping::Same => respell(setting, written),
        Mapping::Words(words) => {
            let word = words.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(written));
            word.map_or(written, |(_, java)| java).to_owned()
        }
        Mapping::Kibibytes => {
            admit(&acts("", "", Kind::Number(1, INT_MAX), ""), key, written)?;
            (written.parse::<i64>().expect("the number was checked") * 1024).to_string()
        }
    };
    Ok(Translation::Java(setting.name, value))
}

/// librdkafka has more ways to write a flag, and takes a fraction for the linger.
fn respell(setting: &Setting, written: &str) -> String {
    match (setting.kind, written, written.parse::<f64>()) {
        (Kind::Bool, "1" | "t" | "T", _) => "true".to_owned(),
        (Kind::Bool, "0" | "f" | "F", _) => "false".to_owned(),
        (_, _, Ok(millis)) if setting.name == "linger.ms" && (0.0..1e9).contains(&millis) => {
            millis.ceil().to_string()
        }
        _ => written.to_owned(),
    }
}

pub(super) fn default(name: &str, role: Role) -> Option<&'static str> {
    DEFAULTS.iter().find(|(owner, java, _)| *owner == role && *java == name).map(|row| row.2)
}

/// Java's name for a setting that only librdkafka calls `key`.
pub(super) fn java_name(key: &str) -> Option<&'static str> {
    let alias = ALIASES.iter().find(|alias| alias.theirs == key)?;
    table::find(key).is_none().then_some(alias.java)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    let aliases = ALIASES.iter().map(|alias| alias.theirs);
    let refused = REFUSED.iter().map(|(_, setting)| setting.name);
    aliases.chain(refused).chain(IGNORED.iter().flat_map(|(_, names)| names.iter().copied()))
}
