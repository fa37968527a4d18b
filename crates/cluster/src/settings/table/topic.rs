//! Topic settings, and the broker settings that give their defaults.

use super::{LONG_MAX, boolean, int, list, long};
use crate::settings::value::Value;
use crate::settings::{Key, Kind};

const NO_TIERS: &str = "No effect: there is no tiered storage.";
const CODECS: &[&str] = &["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"];
const REPLICAS: &str = "*, or a comma-separated list of partition:broker";

pub(super) const KEYS: &[Key] = &[
    Key::new("cleanup.policy", Kind::ListOf(&["compact", "delete"]))
        .or("delete")
        .inherits(&["log.cleanup.policy"])
        .acts(
            "With delete, segments go once they pass retention. With compact, the newest record \
             of each key stays. With neither, everything stays.",
        ),
    Key::new("compression.gzip.level", Kind::Int(-1, 9))
        .only("a whole number from 1 to 9, or -1", |value| *value != Value::Integer(0))
        .or("-1")
        .inherits(&["compression.gzip.level"])
        .acts("The level at which the broker compresses to gzip. -1 is the codec's own default."),
    Key::new("compression.lz4.level", Kind::Int(1, 17))
        .or("9")
        .inherits(&["compression.lz4.level"])
        .harmless("No effect: the broker compresses to lz4 at one level."),
    Key::new("compression.type", Kind::OneOf(CODECS))
        .or("producer")
        .inherits(&["compression.type"])
        .acts("The codec that batches are stored in. With producer, they stay as they came."),
    Key::new("compression.zstd.level", Kind::Int(-131_072, 22))
        .or("3")
        .inherits(&["compression.zstd.level"])
        .acts("The level at which the broker compresses to zstd."),
    long("delete.retention.ms", 0)
        .or("86400000")
        .inherits(&["log.cleaner.delete.retention.ms"])
        .acts("How long a tombstone stays readable after compaction has first passed over it."),
    boolean("errors.deadletterqueue.group.enable").or("false"),
    long("file.delete.delay.ms", 0)
        .or("60000")
        .inherits(&["log.segment.delete.delay.ms"])
        .harmless("No effect: a segment's files go at once, and reads under way still finish."),
    long("flush.messages", 1)
        .or(LONG_MAX)
        .inherits(&["log.flush.interval.messages"])
        .acts("A partition is synced to disk once it has this many unsynced records."),
    long("flush.ms", 0)
        .or(LONG_MAX)
        .inherits(&["log.flush.interval.ms", "log.flush.scheduler.interval.ms"])
        .acts("A partition is synced to disk once a record has been unsynced for this long."),
    list("follower.replication.throttled.replicas")
        .only(REPLICAS, names_replicas)
        .or("")
        .acts("The replicas that follower.replication.throttled.rate applies to."),
    int("index.interval.bytes", 0)
        .or("4096")
        .inherits(&["log.index.interval.bytes"])
        .acts("The bytes of log between two entries of a segment's index."),
    int("internal.segment.bytes", 1)
        .hidden()
        .acts("Replaces segment.bytes, and may be smaller than that allows. Meant for tests."),
    list("leader.replication.throttled.replicas")
        .only(REPLICAS, names_replicas)
        .or("")
        .acts("The replicas that leader.replication.throttled.rate applies to."),
    long("local.retention.bytes", -2)
        .or("-2")
        .inherits(&["log.local.retention.bytes"])
        .harmless(NO_TIERS),
    long("local.retention.ms", -2)
        .or("-2")
        .inherits(&["log.local.retention.ms"])
        .harmless(NO_TIERS),
    long("max.compaction.lag.ms", 1)
        .or(LONG_MAX)
        .inherits(&["log.cleaner.max.compaction.lag.ms"])
        .acts(
            "A record this old makes its partition due for compaction, whatever the dirty ratio.",
        ),
    Key::new("max.decompressed.message.bytes", Kind::Int(1, 2_147_483_639))
        .or("2147483639")
        .inherits(&["max.decompressed.message.bytes"])
        .acts("The most that a batch may hold once decompressed. Above 128 MiB it counts as that."),
    int("max.message.bytes", 0)
        .or("1048588")
        .inherits(&["message.max.bytes"])
        .acts("The largest batch that is accepted, measured after compression."),
    long("message.timestamp.after.max.ms", 0)
        .or("3600000")
        .inherits(&["log.message.timestamp.after.max.ms"])
        .acts("With CreateTime, how far ahead of the broker's clock a record's timestamp may be."),
    long("message.timestamp.before.max.ms", 0)
        .or(LONG_MAX)
        .inherits(&["log.message.timestamp.before.max.ms"])
        .acts("With CreateTime, how far behind the broker's clock a record's timestamp may be."),
    Key::new("message.timestamp.type", Kind::OneOf(&["CreateTime", "LogAppendTime"]))
        .or("CreateTime")
        .inherits(&["log.message.timestamp.type"])
        .acts("Whether records keep the producer's timestamp or get the broker's."),
    Key::new("min.cleanable.dirty.ratio", Kind::Double(0.0, 1.0))
        .or("0.5")
        .inherits(&["log.cleaner.min.cleanable.ratio"])
        .acts("A partition is due for compaction once this share of its bytes is uncompacted."),
    long("min.compaction.lag.ms", 0)
        .or("0")
        .inherits(&["log.cleaner.min.compaction.lag.ms"])
        .acts("Compaction leaves a record alone until it is this old."),
    int("min.insync.replicas", 1)
        .or("1")
        .inherits(&["min.insync.replicas"])
        .acts("The fewest in-sync replicas with which a write with acks=all is accepted."),
    boolean("preallocate").or("false").inherits(&["log.preallocate"]),
    long("remote.copy.lag.bytes", -1)
        .or("-1")
        .inherits(&["log.remote.copy.lag.bytes"])
        .harmless(NO_TIERS),
    long("remote.copy.lag.ms", -1).or("0").inherits(&["log.remote.copy.lag.ms"]).harmless(NO_TIERS),
    boolean("remote.log.copy.disable").or("false").harmless(NO_TIERS),
    boolean("remote.log.delete.on.disable").or("false").harmless(NO_TIERS),
    boolean("remote.storage.enable").or("false"),
    long("retention.bytes", i64::MIN)
        .or("-1")
        .inherits(&["log.retention.bytes"])
        .acts("Old segments go while a partition would still hold this much. -1 is no limit."),
    long("retention.ms", -1)
        .or("604800000")
        .inherits(&["log.retention.ms", "log.retention.minutes", "log.retention.hours"])
        .acts("A segment goes once its newest record is this old. -1 is no limit."),
    int("segment.bytes", 1 << 20)
        .or("1073741824")
        .inherits(&["log.segment.bytes"])
        .acts("A new segment starts when the current one would grow past this size."),
    int("segment.index.bytes", 4)
        .or("10485760")
        .inherits(&["log.index.size.max.bytes"])
        .acts("A new segment starts when an index of the current one reaches this size."),
    long("segment.jitter.ms", 0)
        .or("0")
        .inherits(&["log.roll.jitter.ms", "log.roll.jitter.hours"])
        .acts("Up to this much is taken off segment.ms at random, so that partitions roll apart."),
    long("segment.ms", 1)
        .or("604800000")
        .inherits(&["log.roll.ms", "log.roll.hours"])
        .acts("A new segment starts when the current one spans this much time."),
    boolean("unclean.leader.election.enable")
        .or("false")
        .inherits(&["unclean.leader.election.enable"])
        .acts(
            "Whether a replica that may lack committed records leads when no other can. Those \
             records are then lost.",
        ),
];

/// The broker settings for times that can be given in more than one way.
const TIMES: &[Key] = &[
    long("log.flush.interval.ms", 0).dynamic().acts(""),
    long("log.flush.scheduler.interval.ms", 0).or(LONG_MAX).acts(""),
    int("log.retention.hours", i32::MIN).only(NOT_ZERO, not_zero).or("168").acts(""),
    int("log.retention.minutes", i32::MIN).only(NOT_ZERO, not_zero).acts(""),
    long("log.retention.ms", i64::MIN).only(NOT_ZERO, not_zero).dynamic().acts(""),
    int("log.roll.hours", 1).or("168").acts(""),
    int("log.roll.jitter.hours", 0).or("0").acts(""),
    long("log.roll.jitter.ms", 0).dynamic().acts(""),
    long("log.roll.ms", 1).dynamic().acts(""),
];

/// The broker settings that give topics their defaults: those in [`TIMES`], and for the rest a
/// copy of the topic setting under its broker name.
pub(super) fn broker_keys() -> impl Iterator<Item = Key> {
    let copies = KEYS.iter().filter_map(|key| match key.broker_names {
        [name] => Some(key.on_broker(name)),
        _ => None,
    });
    copies.chain(TIMES.iter().copied())
}

const NOT_ZERO: &str = "a whole number, 1 or more, or -1 for no limit";

fn not_zero(value: &Value) -> bool {
    *value != Value::Integer(0)
}

fn names_replicas(value: &Value) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let is_pair =
        |item: &String| item.split_once(':').is_some_and(|(a, b)| is_number(a) && is_number(b));
    matches!(value, Value::List(items) if items == &["*"] || items.iter().all(is_pair))
}
