//! The settings in force for this broker.

use std::path::PathBuf;
use std::time::Duration;

use klamm_protocol::NodeId;
use klamm_protocol::record::Compression;

use super::layers::{Layers, topic_values};
use super::quorum::Place;
use super::value::{Values, items};
use super::{Configs, ControllerAddress, Listener, SecuritySettings, TopicSettings, parse_address};

pub(super) const RACK_AWARE_SELECTOR: &str =
    "org.apache.kafka.common.replica.RackAwareReplicaSelector";

/// The least request memory when `queued.max.request.bytes` does not say.
const REQUEST_MEMORY_BYTES: usize = 200 << 20;

/// A broker's settings, static and dynamic together.
///
/// Fields are named after their keys, which the table describes. `None` is "no limit" or "never".
/// Only those marked as dynamic can change while the node runs.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokerSettings {
    pub node_id: NodeId,
    pub broker_rack: Option<String>,
    pub is_broker: bool,
    pub is_controller: bool,
    is_alone: bool,
    /// None on a node that is no controller, and on a lone node that lists none.
    pub controller_listener: Option<Listener>,
    /// Empty on a lone node that lists none. This node may be among them.
    pub controllers: Vec<ControllerAddress>,
    /// All listeners but the controller's. Empty just if the node is no broker.
    pub client_listeners: Vec<Listener>,
    /// The name of one of `client_listeners`, if there are any.
    pub inter_broker_listener_name: String,
    /// The listener at which this node calls on controllers, and its protocol.
    pub controller_listener_name: String,
    pub controller_protocol: &'static str,
    pub security: SecuritySettings,
    /// Never empty.
    pub log_dirs: Vec<PathBuf>,
    pub metadata_log_dir: PathBuf,
    /// A host, which is empty for every interface, and a port.
    pub http_listener: Option<(String, u16)>,

    pub quorum_auto_join: bool,
    pub quorum_election_timeout: Duration,
    pub quorum_request_timeout: Duration,
    pub broker_heartbeat_interval: Duration,
    pub broker_session_timeout: Duration,
    pub initial_broker_registration_timeout: Duration,
    pub controlled_shutdown_enable: bool,
    pub auto_leader_rebalance_enable: bool,
    pub leader_imbalance_check_interval: Duration,
    pub log_dir_failure_timeout: Duration,

    pub replica_lag_time_max: Duration,
    pub replica_fetch_wait_max: Duration,
    pub replica_fetch_max_bytes: usize,
    pub replica_fetch_response_max_bytes: usize,
    pub replica_fetch_backoff: Duration,
    pub replica_socket_timeout: Duration,
    /// Whether `replica.selector.class` sends consumers to a replica in their rack.
    pub reads_from_rack: bool,
    /// Dynamic. Bytes a second; may be zero.
    pub leader_replication_throttled_rate: Option<u64>,
    /// Dynamic. Bytes a second; may be zero.
    pub follower_replication_throttled_rate: Option<u64>,

    pub num_network_threads: usize,
    pub num_io_threads: usize,
    pub num_recovery_threads_per_data_dir: usize,

    /// None leaves it to the system.
    pub socket_send_buffer_bytes: Option<usize>,
    /// None leaves it to the system.
    pub socket_receive_buffer_bytes: Option<usize>,
    pub socket_max_large_buffers: usize,
    pub socket_request_max_bytes: usize,
    pub socket_listen_backlog_size: u32,
    pub queued_max_requests: usize,
    /// Never less than `socket_request_max_bytes`.
    pub queued_max_request_bytes: usize,
    pub request_timeout: Duration,
    pub connections_max_idle: Option<Duration>,
    /// Dynamic.
    pub max_connections: Option<usize>,
    /// Dynamic.
    pub max_connections_per_ip: Option<usize>,
    /// Dynamic. Each host is a name or an address without brackets.
    pub max_connections_per_ip_overrides: Vec<(String, usize)>,

    /// None lets everybody do everything.
    pub authorizer: Option<crate::acl::Authorizer>,

    pub fetch_max_bytes: usize,
    pub max_incremental_fetch_session_cache_slots: usize,
    pub max_request_partition_size_limit: usize,
    pub quota_window_num: u32,
    pub quota_window_size: Duration,

    pub num_partitions: i32,
    pub default_replication_factor: i16,
    pub auto_create_topics_enable: bool,
    pub delete_topic_enable: bool,

    pub log_retention_check_interval: Duration,
    /// May be zero.
    pub log_flush_offset_checkpoint_interval: Duration,
    pub log_cleaner_enable: bool,
    /// Dynamic. May be zero.
    pub log_cleaner_backoff: Duration,
    /// Dynamic.
    pub log_cleaner_dedupe_buffer_size: usize,
    /// Dynamic.
    pub producer_id_expiration: Duration,

    pub transactions: super::TransactionSettings,
    pub offsets_topic_num_partitions: i32,
    /// May be more than there are brokers.
    pub offsets_topic_replication_factor: i16,
    /// May be less than a topic's `segment.bytes` allows: give it as `internal.segment.bytes` then.
    pub offsets_topic_segment_bytes: u64,
    pub offsets_topic_compression_codec: Compression,
    pub offsets_retention: Duration,
    pub offsets_retention_check_interval: Duration,
    pub offsets_commit_timeout: Duration,
    pub offset_metadata_max_bytes: usize,
    pub group_initial_rebalance_delay: Duration,
    pub group_min_session_timeout: Duration,
    pub group_max_session_timeout: Duration,
    pub group_max_size: usize,
    pub group_consumer: crate::group::ConsumerConfig,

    /// Dynamic.
    topic_defaults: Values,
}

impl BrokerSettings {
    pub(super) fn new(
        layers: Layers<'_>,
        place: &Place,
        security: &SecuritySettings,
    ) -> BrokerSettings {
        let values = layers.broker_values();
        let positive = |name: &str| values.integer_if::<usize>(name, |number| number > 0);
        let count_limit = |name: &str| values.integer_if(name, |count| count < i32::MAX.into());
        let log_dirs: Vec<PathBuf> = match values.list("log.dirs") {
            [] => values.list("log.dir").iter().map(PathBuf::from).collect(),
            dirs => dirs.iter().map(PathBuf::from).collect(),
        };
        let socket_request_max_bytes: usize = values.integer("socket.request.max.bytes");
        BrokerSettings {
            node_id: NodeId(values.integer("node.id")),
            broker_rack: values.text("broker.rack").map(str::to_owned),
            is_broker: place.is_broker,
            is_controller: place.is_controller,
            is_alone: place.is_alone,
            controller_listener: place.controller_listener.clone(),
            controllers: place.controllers.clone(),
            client_listeners: place.client_listeners.clone(),
            inter_broker_listener_name: place.inter_broker_listener_name.clone(),
            controller_listener_name: place.controller_listener_name.clone(),
            controller_protocol: place.controller_protocol,
            security: security.clone(),
            metadata_log_dir: values
                .text("metadata.log.dir")
                .map_or_else(|| log_dirs[0].clone(), PathBuf::from),
            log_dirs,
            http_listener: (values.text("http.listener").and_then(parse_address))
                .map(|(host, port)| (host.unwrap_or_default().to_owned(), port)),

            quorum_auto_join: values.boolean("controller.quorum.auto.join.enable"),
            quorum_election_timeout: values.millis("controller.quorum.election.timeout.ms"),
            quorum_request_timeout: values.millis("controller.quorum.request.timeout.ms"),
            broker_heartbeat_interval: values.millis("broker.heartbeat.interval.ms"),
            broker_session_timeout: values.millis("broker.session.timeout.ms"),
            initial_broker_registration_timeout: values
                .millis("initial.broker.registration.timeout.ms"),
            controlled_shutdown_enable: values.boolean("controlled.shutdown.enable"),
            auto_leader_rebalance_enable: values.boolean("auto.leader.rebalance.enable"),
            leader_imbalance_check_interval: Duration::from_secs(
                values.integer("leader.imbalance.check.interval.seconds"),
            ),
            log_dir_failure_timeout: values.millis("log.dir.failure.timeout.ms"),

            replica_lag_time_max: values.millis("replica.lag.time.max.ms"),
            replica_fetch_wait_max: values.millis("replica.fetch.wait.max.ms"),
            replica_fetch_max_bytes: values.integer("replica.fetch.max.bytes"),
            replica_fetch_response_max_bytes: values.integer("replica.fetch.response.max.bytes"),
            replica_fetch_backoff: values.millis("replica.fetch.backoff.ms"),
            replica_socket_timeout: values.millis("replica.socket.timeout.ms"),
            reads_from_rack: values.text("replica.selector.class") == Some(RACK_AWARE_SELECTOR),
            leader_replication_throttled_rate: values.limit("leader.replication.throttled.rate"),
            follower_replication_throttled_rate: values
                .limit("follower.replication.throttled.rate"),

            num_network_threads: values.integer("num.network.threads"),
            num_io_threads: values.integer("num.io.threads"),
            num_recovery_threads_per_data_dir: values.integer("num.recovery.threads.per.data.dir"),

            socket_send_buffer_bytes: positive("socket.send.buffer.bytes"),
            socket_receive_buffer_bytes: positive("socket.receive.buffer.bytes"),
            socket_max_large_buffers: values.integer("socket.max.large.buffers"),
            socket_request_max_bytes,
            socket_listen_backlog_size: values.integer("socket.listen.backlog.size"),
            queued_max_requests: values.integer("queued.max.requests"),
            queued_max_request_bytes: positive("queued.max.request.bytes")
                .unwrap_or(REQUEST_MEMORY_BYTES.max(2 * socket_request_max_bytes)),
            request_timeout: values.millis("request.timeout.ms"),
            connections_max_idle: values.millis_limit("connections.max.idle.ms"),
            max_connections: count_limit("max.connections"),
            max_connections_per_ip: count_limit("max.connections.per.ip"),
            max_connections_per_ip_overrides: values
                .text("max.connections.per.ip.overrides")
                .and_then(parse_address_limits)
                .unwrap_or_default(),

            authorizer: super::authorizer::read(&values),

            fetch_max_bytes: values.integer("fetch.max.bytes"),
            max_incremental_fetch_session_cache_slots: values
                .integer("max.incremental.fetch.session.cache.slots"),
            max_request_partition_size_limit: values.integer("max.request.partition.size.limit"),
            quota_window_num: values.integer("quota.window.num"),
            quota_window_size: Duration::from_secs(values.integer("quota.window.size.seconds")),

            num_partitions: values.integer("num.partitions"),
            default_replication_factor: values.integer("default.replication.factor"),
            auto_create_topics_enable: values.boolean("auto.create.topics.enable"),
            delete_topic_enable: values.boolean("delete.topic.enable"),

            log_retention_check_interval: values.millis("log.retention.check.interval.ms"),
            log_flush_offset_checkpoint_interval: values
                .millis("log.flush.offset.checkpoint.interval.ms"),
            log_cleaner_enable: values.boolean("log.cleaner.enable"),
            log_cleaner_backoff: values.millis("log.cleaner.backoff.ms"),
            log_cleaner_dedupe_buffer_size: positive("log.cleaner.dedupe.buffer.size")
                .unwrap_or(usize::MAX),
            producer_id_expiration: values.millis("producer.id.expiration.ms"),

            transactions: super::TransactionSettings::new(&values),
            offsets_topic_num_partitions: values.integer("offsets.topic.num.partitions"),
            offsets_topic_replication_factor: values.integer("offsets.topic.replication.factor"),
            offsets_topic_segment_bytes: values.integer("offsets.topic.segment.bytes"),
            offsets_topic_compression_codec: Compression::ALL
                [values.integer::<usize>("offsets.topic.compression.codec")],
            offsets_retention: Duration::from_mins(values.integer("offsets.retention.minutes")),
            offsets_retention_check_interval: values.millis("offsets.retention.check.interval.ms"),
            offsets_commit_timeout: values.millis("offsets.commit.timeout.ms"),
            offset_metadata_max_bytes: values.integer("offset.metadata.max.bytes"),
            group_initial_rebalance_delay: values.millis("group.initial.rebalance.delay.ms"),
            group_min_session_timeout: values.millis("group.min.session.timeout.ms"),
            group_max_session_timeout: values.millis("group.max.session.timeout.ms"),
            group_max_size: values.integer("group.max.size"),
            group_consumer: super::group::consumer_config(&values),

            topic_defaults: layers.topic_defaults(),
        }
    }

    /// Whether this node is a controller, and its settings list no other.
    pub fn is_alone(&self) -> bool {
        self.is_alone
    }

    /// The settings of a topic that sets `overrides` itself.
    pub fn topic(&self, overrides: &Configs) -> TopicSettings {
        TopicSettings::new(
            &topic_values(&self.topic_defaults, overrides),
            self.producer_id_expiration,
        )
    }
}

/// Reads `max.connections.per.ip.overrides`.
pub(super) fn parse_address_limits(text: &str) -> Option<Vec<(String, usize)>> {
    let limit = |item: &str| {
        let (host, count) = item.rsplit_once(':')?;
        let host = host.trim().trim_start_matches('[').trim_end_matches(']');
        (!host.is_empty()).then_some((host.to_owned(), count.trim().parse().ok()?))
    };
    items(text).map(limit).collect()
}
