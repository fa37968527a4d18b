//! The broker settings that act, apart from those for a cluster and topics' defaults.

use super::{INT_MAX, boolean, int, list, long, text};
use crate::settings::broker::parse_address_limits;
use crate::settings::startup::parse_cluster_id;
use crate::settings::value::Value;
use crate::settings::{Key, Kind, parse_address};

const THREADS: Kind = Kind::Int(1, 1024);
const DIRECTORIES: &str = "a comma-separated list of one or more directories, without quotes";

pub(super) const KEYS: &[Key] =
    &[
        // The node.
        int("node.id", 0).or("1").acts("This node's number in the cluster."),
        int("broker.id", -1)
            .or("-1")
            .acts("Another name for node.id. If both are set, they must agree."),
        text("cluster.id")
            .only("an id of 22 characters of URL-safe base64", is_cluster_id)
            .hidden()
            .acts("The id that a new cluster gets. Without it, the id is random."),
        text("broker.rack")
            .acts("This node's rack. A partition's replicas are spread over as many as can be."),
        list("log.dirs")
            .only(DIRECTORIES, is_directories)
            .acts("The directories that hold partitions. Without it, log.dir applies."),
        list("log.dir")
            .only(DIRECTORIES, is_directories)
            .or("./klamm-data")
            .acts("The directories that hold partitions, unless log.dirs is set."),
        text("metadata.log.dir")
            .only("a directory, without quotes", is_directories)
            .acts("The directory for the cluster's metadata. Without it, the first log directory."),
        // Listeners.
        list("listeners").or("PLAINTEXT://127.0.0.1:9092").acts(
            "Where to accept connections, each as NAME://host:port. An empty host is every \
         interface, and port 0 is any free port.",
        ),
        list("advertised.listeners")
            .acts("The addresses that clients are told to use, where they differ from listeners."),
        text("listener.security.protocol.map")
            .or("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT")
            .acts("Each listener's protocol, as NAME:PROTOCOL."),
        list("controller.listener.names").or("CONTROLLER").acts(
            "The listeners that are for controllers. A controller opens the first that it has.",
        ),
        text("inter.broker.listener.name")
            .acts("The listener that brokers use among themselves. It must be one of listeners."),
        text("http.listener")
            .only("HOST:PORT, such as 127.0.0.1:9404", is_address)
            .hidden()
            .acts("Where to serve /metrics, /healthz and /readyz. Without it, nowhere."),
        // Threads.
        Key::new("num.network.threads", THREADS)
            .or("3")
            .acts("The threads that serve connections; always more than there are log.dirs."),
        Key::new("num.io.threads", THREADS)
            .or("8")
            .acts("How many queued writes, syncs and cold reads each directory may run at once."),
        Key::new("num.recovery.threads.per.data.dir", THREADS)
            .or("2")
            .acts("How many partitions of each directory are recovered at once at start."),
        // Connections.
        int("socket.send.buffer.bytes", -1)
            .or("102400")
            .acts("Each connection's send buffer, until it grows. -1 leaves it to the system."),
        int("socket.receive.buffer.bytes", -1)
            .or("102400")
            .acts("Each connection's receive buffer, until it grows. -1 leaves it to the system."),
        int("socket.max.large.buffers", 0).or("32").hidden().needs_linux().acts(
            "How many of a listener's send and receive buffers may grow to 1 MiB. One \
             of 64 KiB or more grows when it is found full, until its connection ends. Only on Linux.",
        ),
        int("socket.request.max.bytes", 1)
            .or("104857600")
            .acts("The largest request. A larger one closes its connection."),
        int("socket.listen.backlog.size", 1)
            .or("50")
            .acts("How many connections the system holds until the broker accepts them."),
        int("queued.max.requests", 1)
            .or("500")
            .acts("How many requests may wait for one group coordinator."),
        long("queued.max.request.bytes", i64::MIN).or("-1").acts(
            "The memory that all waiting requests may take. -1 is 200 MiB, or twice \
         socket.request.max.bytes if that is more. Replies that peers do not take get a quarter as much.",
        ),
        int("request.timeout.ms", 1)
            .or("30000")
            .acts("How long a client may take over sending a request, once it has begun."),
        long("connections.max.idle.ms", i64::MIN)
            .or("600000")
            .acts("A connection that is idle for this long is closed. -1 is never."),
        int("max.connections", 0).or(INT_MAX).dynamic().acts("The most connections at once."),
        int("max.connections.per.ip", 0)
            .or(INT_MAX)
            .dynamic()
            .acts("The most connections at once from one address."),
        text("max.connections.per.ip.overrides")
            .only("a comma-separated list of host:count", is_address_limits)
            .or("")
            .dynamic()
            .acts("Hosts that have a limit of their own in place of max.connections.per.ip."),
        // Requests.
        int("fetch.max.bytes", 1024).or("57671680").acts(
            "The most record data in one fetch reply. A first batch that is larger still goes.",
        ),
        int("max.incremental.fetch.session.cache.slots", 0)
            .or("1000")
            .acts("The most fetch sessions at once."),
        int("max.request.partition.size.limit", 1)
            .or("2000")
            .acts("The most partitions in one DescribeTopicPartitions reply."),
        Key::new("quota.window.num", Kind::Int(1, 1000))
            .or("11")
            .acts("Over how many windows a client's rate is measured against its quota."),
        Key::new("quota.window.size.seconds", Kind::Int(1, 86_400))
            .or("1")
            .acts("The length of each of those windows."),
        // Topics.
        int("num.partitions", 1)
            .or("1")
            .acts("The partitions of a topic that is made without a count."),
        Key::new("default.replication.factor", Kind::Int(1, i16::MAX as i32))
            .or("1")
            .acts("The replicas of a topic that is made without a count."),
        boolean("auto.create.topics.enable")
            .or("true")
            .acts("Whether a client that asks about a missing topic may thereby make it."),
        boolean("delete.topic.enable").or("true").acts("Whether topics may be deleted."),
        // Logs.
        long("log.retention.check.interval.ms", 1)
            .or("300000")
            .acts("How often the broker looks for segments that have passed retention."),
        int("log.flush.offset.checkpoint.interval.ms", 0).or("60000").acts(
            "How often the broker notes how far each log is synced, which shortens recovery.",
        ),
        boolean("log.cleaner.enable").or("true").acts("Whether topics are compacted at all."),
        long("log.cleaner.backoff.ms", 0)
            .or("15000")
            .dynamic()
            .acts("How long compaction rests when no partition is due."),
        long("log.cleaner.dedupe.buffer.size", 1 << 20).or("134217728").dynamic().acts(
            "The most memory that compaction takes for keys. With less, it needs more passes.",
        ),
        int("producer.id.expiration.ms", 1).or("86400000").dynamic().acts(
            "How long a partition remembers an idempotent producer that has stopped writing.",
        ),
        long("replica.alter.log.dirs.io.max.bytes.per.second", 0)
            .dynamic()
            .harmless("No effect: replicas are not moved between one broker's directories."),
        // Groups and their offsets.
        int("offsets.topic.num.partitions", 1)
            .or("50")
            .acts("The partitions that the offsets topic is made with."),
        Key::new("offsets.topic.replication.factor", Kind::Short(1, i16::MAX)).or("3").acts(
            "The replicas of the offsets topic. With fewer brokers it starts with fewer, and grows \
             as brokers appear.",
        ),
        int("offsets.topic.segment.bytes", 1)
            .or("104857600")
            .acts("The segment size that the offsets topic is made with."),
        Key::new("offsets.topic.compression.codec", Kind::Int(0, 4))
            .or("0")
            .acts("The offsets topic's codec: 0 is none, 1 gzip, 2 snappy, 3 lz4 and 4 zstd."),
        int("offsets.retention.minutes", 1)
            .or("10080")
            .acts("How long committed offsets stay once their group no longer uses them."),
        long("offsets.retention.check.interval.ms", 1)
            .or("600000")
            .acts("How often the broker looks for committed offsets that have expired."),
        int("offsets.commit.timeout.ms", 1)
            .or("5000")
            .acts("How long a commit may wait to be stored before it fails."),
        int("offset.metadata.max.bytes", 0)
            .or("4096")
            .acts("The longest text that a client may commit along with an offset."),
        int("group.initial.rebalance.delay.ms", 0)
            .or("3000")
            .acts("How long an empty group waits for more members before its first assignment."),
        int("group.min.session.timeout.ms", 0)
            .or("6000")
            .acts("The shortest session timeout that a member may ask for."),
        int("group.max.session.timeout.ms", 0)
            .or("1800000")
            .acts("The longest session timeout that a member may ask for."),
        int("group.max.size", 1).or(INT_MAX).acts("The most members in one group."),
    ];

/// Quotes are not syntax in a properties file, so `"/data"` would be a new, relative directory.
fn is_directories(value: &Value) -> bool {
    let is_bare = |path: &String| !path.starts_with(['"', '\'']);
    match value {
        Value::List(paths) => !paths.is_empty() && paths.iter().all(is_bare),
        Value::Text(path) => is_bare(path),
        _ => false,
    }
}

fn is_address(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.is_empty() || parse_address(text).is_some())
}

fn is_address_limits(value: &Value) -> bool {
    matches!(value, Value::Text(text) if parse_address_limits(text).is_some())
}

fn is_cluster_id(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.is_empty() || parse_cluster_id(text).is_some())
}
