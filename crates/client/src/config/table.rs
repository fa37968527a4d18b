//! Every setting: its name, whose it is, its default and range, and what Klamm does with it.

use Kind::{Bool, Choice, Number, Text};
use Role::{Client, Consumer, Producer};

/// Who reads a setting. The client's are also the admin's, the producer's and the consumer's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Client,
    Producer,
    Consumer,
}

/// The values that a setting takes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    Bool,
    /// From the first to the second.
    Number(i64, i64),
    /// One of these, in either case.
    Choice(&'static [&'static str]),
    Text,
    /// A text that is never shown.
    Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Support {
    Acts,
    /// Doing without is harmless, so a value other than the default is logged.
    Ignored,
    /// Doing without would change behaviour, so a value other than the default is an error.
    Refused,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    /// A name that ends in `*` stands for all that start so.
    pub(super) name: &'static str,
    pub(super) default: &'static str,
    pub(super) kind: Kind,
    pub(super) support: Support,
    /// What it does, or else why it does not.
    pub(super) about: &'static str,
}

impl Setting {
    pub(super) fn is_family(&self) -> bool {
        self.name.ends_with('*')
    }

    pub(super) fn matches(&self, key: &str) -> bool {
        self.name.strip_suffix('*').map_or(self.name == key, |prefix| key.starts_with(prefix))
    }
}

type Str = &'static str;

pub(super) const fn acts(name: Str, default: Str, kind: Kind, about: Str) -> Setting {
    Setting { name, default, kind, support: Support::Acts, about }
}

pub(super) const fn ignored(name: Str, default: Str, kind: Kind, about: Str) -> Setting {
    Setting { name, default, kind, support: Support::Ignored, about }
}

pub(super) const fn refused(name: Str, default: Str, kind: Kind, about: Str) -> Setting {
    Setting { name, default, kind, support: Support::Refused, about }
}

impl Role {
    pub(super) const ALL: [Role; 3] = [Client, Producer, Consumer];

    pub(super) fn settings(self) -> impl Iterator<Item = &'static Setting> {
        let parts = match self {
            Client => [CLIENT, super::security::SETTINGS],
            Producer => [PRODUCER, &[]],
            Consumer => [CONSUMER, &[]],
        };
        parts.into_iter().flatten()
    }

    pub(super) fn find(self, key: &str) -> Option<&'static Setting> {
        self.settings().find(|setting| setting.matches(key))
    }
}

pub(super) fn all() -> impl Iterator<Item = &'static Setting> {
    Role::ALL.into_iter().flat_map(Role::settings)
}

pub(super) fn find(key: &str) -> Option<&'static Setting> {
    all().find(|setting| setting.matches(key))
}

pub(super) const INT_MAX: i64 = i32::MAX as i64;
const INT: Kind = Number(0, INT_MAX);
const POSITIVE: Kind = Number(1, INT_MAX);
const LONG: Kind = Number(0, i64::MAX);

const NO_CLASSES: &str = "Java classes cannot be loaded: give the builder an interceptor instead.";
const SNAPSHOT: &str = "Metrics are read as a snapshot, and are sent nowhere.";
const UTF8: &str = "Strings are always UTF-8.";
const NO_SHARE: &str = "It is for share groups.";

#[rustfmt::skip]
const CLIENT: &[Setting] = &[
    acts("bootstrap.servers", "", Text, "The brokers to ask first, as `host:port` with commas between. Required. The port defaults to 9092."),
    acts("client.id", "klamm", Text, "The name that brokers log and apply quotas to."),
    acts("request.timeout.ms", "30000", INT, "How long to wait for the answer to one request."),
    acts("default.api.timeout.ms", "60000", INT, "How long a call of the admin or consumer may take, with its retries. Unless set, at least `request.timeout.ms`."),
    acts("metadata.max.age.ms", "300000", LONG, "How often metadata is refreshed when nothing fails."),
    acts("metadata.recovery.strategy", "rebootstrap", Choice(&["rebootstrap", "none"]), "Whether to go back to `bootstrap.servers` when no known broker answers."),
    acts("retry.backoff.ms", "100", LONG, "The first wait before a request is tried again."),
    acts("retry.backoff.max.ms", "1000", LONG, "The longest such wait."),
    acts("reconnect.backoff.ms", "50", LONG, "The first wait before a broker is dialled again."),
    acts("reconnect.backoff.max.ms", "1000", LONG, "The longest such wait. If only `reconnect.backoff.ms` is set, the wait does not grow."),
    acts("connections.max.idle.ms", "540000", Number(i64::MIN, i64::MAX), "When an unused connection is closed. Negative means never."),
    acts("socket.connection.setup.timeout.ms", "10000", LONG, "How long the first attempt to connect may take."),
    acts("socket.connection.setup.timeout.max.ms", "30000", LONG, "What that grows to after failures."),
    acts("send.buffer.bytes", "-1", Number(-1, INT_MAX), "The socket's send buffer. With -1 the system tunes it; Java's default is 131072."),
    acts("receive.buffer.bytes", "-1", Number(-1, INT_MAX), "The socket's receive buffer. With -1 the system tunes it; Java's default is 32768 or 65536."),
    acts("metrics.sample.window.ms", "30000", LONG, "The span over which rates are measured."),
    refused("bootstrap.controllers", "", Text, "The client speaks to brokers only: set `bootstrap.servers`."),
    refused("config.providers", "", Text, "Placeholders are not filled in: set the values themselves."),
    ignored("config.providers.*", "", Text, "There are no config providers."),
    ignored("bootstrap.resolve.timeout.ms", "0", LONG, "Names are looked up at each attempt to connect."),
    ignored("client.dns.lookup", "use_all_dns_ips", Choice(&["use_all_dns_ips", "resolve_canonical_bootstrap_servers_only"]), "Every address of a name is tried."),
    ignored("metadata.cluster.check.enable", "true", Bool, "Brokers are not asked to check whom a connection was meant for."),
    ignored("metadata.recovery.rebootstrap.trigger.ms", "300000", LONG, "The client goes back to `bootstrap.servers` when no known broker answers."),
    ignored("enable.metrics.push", "false", Bool, SNAPSHOT),
    ignored("metric.reporters", "", Text, SNAPSHOT),
    ignored("metrics.num.samples", "2", POSITIVE, "Only `metrics.sample.window.ms` shapes the rates."),
    ignored("metrics.recording.level", "INFO", Choice(&["INFO", "DEBUG", "TRACE"]), "Every metric is always kept."),
];

#[rustfmt::skip]
const PRODUCER: &[Setting] = &[
    acts("acks", "all", Choice(&["all", "-1", "0", "1"]), "Who must have a record before it counts as written: all in-sync replicas, nobody (0) or the leader (1)."),
    acts("enable.idempotence", "true", Bool, "Whether retries neither duplicate nor reorder. Needs `acks=all`, retries, and at most 5 requests in flight. Unless set, it goes off without the first two."),
    acts("batch.size", "16384", INT, "The bytes at which a partition's batch is full."),
    acts("linger.ms", "5", LONG, "How long a batch that is not full waits for more."),
    acts("buffer.memory", "33554432", LONG, "The bytes that unacknowledged records may take."),
    acts("max.block.ms", "60000", LONG, "How long a send may wait for metadata and memory together."),
    acts("max.request.size", "1048576", INT, "The most bytes in a request, and so in a record."),
    acts("max.in.flight.requests.per.connection", "5", POSITIVE, "The most unanswered requests to one broker."),
    acts("retries", "2147483647", INT, "How often a batch is sent again. The admin goes by `default.api.timeout.ms` alone."),
    acts("delivery.timeout.ms", "120000", INT, "How long a buffered record may take, with its retries. At least `linger.ms` plus `request.timeout.ms`, to which it rises unless set."),
    acts("compression.type", "none", Choice(&["none", "gzip", "snappy", "lz4", "zstd"]), "How batches are compressed."),
    acts("compression.gzip.level", "-1", Number(-1, 9), "1 to 9, or -1 for gzip's default."),
    acts("compression.zstd.level", "3", Number(-131_072, 22), "Higher is smaller and slower."),
    acts("partitioner.class", "", Text, "Java's `RoundRobinPartitioner`, `DefaultPartitioner` or `UniformStickyPartitioner`. Give any other to the builder."),
    acts("partitioner", "default", Choice(&["default", "consistent", "consistent_random", "murmur2", "murmur2_random", "fnv1a", "fnv1a_random", "random"]), "One of librdkafka's partitioners in place of Java's. Not a Java setting."),
    acts("partitioner.ignore.keys", "false", Bool, "Whether records with keys are spread like those without."),
    acts("partitioner.adaptive.partitioning.enable", "true", Bool, "Whether faster brokers get more of the records without keys."),
    acts("partitioner.availability.timeout.ms", "0", LONG, "How long a broker may stall before it gets none of them. 0 means for ever."),
    acts("metadata.max.idle.ms", "300000", Number(5000, i64::MAX), "When a topic that is no longer written to is forgotten."),
    acts("allow.auto.create.topics", "true", Bool, "Whether writing to a missing topic may create it. Only from the builder or the librdkafka preset: in Java it is the consumer's alone."),
    acts("transactional.id", "", Text, "The lasting name of a transactional producer, which fences any other of that name. Needs idempotence, and `build_transactional`."),
    acts("transaction.timeout.ms", "60000", POSITIVE, "How long a transaction may stay open before the broker aborts it."),
    ignored("key.serializer", "", Text, "The producer's key type chooses the serializer. Java's built-in classes pass without a warning."),
    ignored("value.serializer", "", Text, "The producer's value type chooses the serializer. Java's built-in classes pass without a warning."),
    refused("serializer.encoding", "UTF-8", Text, UTF8),
    refused("key.serializer.encoding", "UTF-8", Text, UTF8),
    refused("value.serializer.encoding", "UTF-8", Text, UTF8),
    refused("interceptor.classes", "", Text, NO_CLASSES),
    refused("transaction.two.phase.commit.enable", "false", Bool, "A transaction cannot be prepared for another system to decide."),
    ignored("compression.lz4.level", "9", Number(1, 17), "LZ4 has one level here."),
    ignored("buffer.memory.allocation.strategy", "full", Choice(&["full", "incremental"]), "There is one way to allocate batches."),
    ignored("partitioner.rack.aware", "false", Bool, "Records without keys go to leaders in any rack."),
];

#[rustfmt::skip]
const CONSUMER: &[Setting] = &[
    acts("group.id", "", Text, "The group to join and to commit offsets for."),
    acts("group.instance.id", "", Text, "A lasting name for this member, which lets it restart without a rebalance."),
    acts("group.protocol", "classic", Choice(&["classic", "consumer"]), "Whether the members share out the partitions, or the broker does (KIP-848, from Kafka 4.0)."),
    acts("group.remote.assignor", "", Text, "The broker's assignor to ask for, such as `uniform` or `range`. Only with `group.protocol=consumer`."),
    acts("partition.assignment.strategy", "range,cooperative-sticky", Text, "Assignors, best first: `range`, `roundrobin`, `sticky`, `cooperative-sticky`, or Java's classes for them. Give any other to the builder. Only with `group.protocol=classic`."),
    acts("session.timeout.ms", "45000", POSITIVE, "How long the group keeps a member that it does not hear from. Only with `group.protocol=classic`."),
    acts("heartbeat.interval.ms", "3000", POSITIVE, "How often a member reports. Less than `session.timeout.ms`. Only with `group.protocol=classic`."),
    acts("max.poll.interval.ms", "300000", POSITIVE, "How long the application may go without receiving before the member leaves."),
    acts("max.poll.records", "500", POSITIVE, "The most records in a batch that the application receives."),
    acts("enable.auto.commit", "true", Bool, "Whether offsets are committed on a timer. Needs a group; unless set, it goes off without one."),
    acts("auto.commit.interval.ms", "5000", INT, "That timer."),
    acts("enable.auto.offset.store", "true", Bool, "Whether receiving a record marks it for the next commit. If not, the application stores offsets. Not a Java setting."),
    acts("auto.offset.reset", "latest", Text, "Where to start without a valid offset: `earliest`, `latest`, `none`, or an age such as `by_duration:P1DT12H`."),
    acts("isolation.level", "read_uncommitted", Choice(&["read_uncommitted", "read_committed"]), "Whether records of open and aborted transactions are read."),
    acts("fetch.min.bytes", "1", INT, "The bytes that a broker waits for before it answers a fetch."),
    acts("fetch.max.wait.ms", "500", INT, "How long it waits for them."),
    acts("fetch.max.bytes", "52428800", INT, "The most bytes in a fetch. A larger first batch still comes."),
    acts("max.partition.fetch.bytes", "1048576", INT, "The same for each partition."),
    acts("fetch.buffer.bytes", "67108864", Number(1, i64::MAX), "The bytes that may be fetched ahead of the application. Not a Java setting."),
    acts("check.crcs", "true", Bool, "Whether each batch's checksum is checked."),
    acts("client.rack", "", Text, "Where this consumer runs, so that brokers can offer a nearby replica."),
    acts("allow.auto.create.topics", "true", Bool, "Whether reading a missing topic may create it."),
    acts("exclude.internal.topics", "true", Bool, "Whether patterns pass over Kafka's own topics."),
    ignored("key.deserializer", "", Text, "The consumer's key type chooses the deserializer. Java's built-in classes pass without a warning."),
    ignored("value.deserializer", "", Text, "The consumer's value type chooses the deserializer. Java's built-in classes pass without a warning."),
    refused("deserializer.encoding", "UTF-8", Text, UTF8),
    refused("key.deserializer.encoding", "UTF-8", Text, UTF8),
    refused("value.deserializer.encoding", "UTF-8", Text, UTF8),
    refused("interceptor.classes", "", Text, NO_CLASSES),
    ignored("internal.throw.on.fetch.stable.offset.unsupported", "false", Bool, "Every supported broker has stable offsets."),
    ignored("share.acknowledgement.mode", "implicit", Choice(&["implicit", "explicit"]), NO_SHARE),
    ignored("share.acquire.mode", "batch_optimized", Choice(&["batch_optimized", "record_limit"]), NO_SHARE),
];
