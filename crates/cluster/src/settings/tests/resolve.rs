use std::time::Duration;

use klamm_protocol::record::{Compression, MAX_DECOMPRESSED_BYTES, Rules, TimestampType};
use klamm_protocol::{NodeId, PartitionIndex};

use super::{NONE, broker, configs, settings};
use crate::settings::{Configs, Key, Kind, Resource, Settings, Support, table, validate};

/// Values at and around the edges of a kind, not all of them valid.
fn samples(key: &Key) -> Vec<String> {
    let integers = |min: i64, max: i64| {
        [min, max, -1, 0, 1, 2, 10_000, 50_000, 1 << 21].iter().map(ToString::to_string).collect()
    };
    let texts = |texts: &[&str]| texts.iter().map(ToString::to_string).collect();
    match key.kind {
        Kind::Short(min, max) => integers(min.into(), max.into()),
        Kind::Int(min, max) => integers(min.into(), max.into()),
        Kind::Long(min, max) => integers(min, max),
        Kind::Boolean => texts(&["true", "false"]),
        Kind::Double(..) => texts(&["0", "1", "NaN"]),
        Kind::OneOf(words) | Kind::ListOf(words) => texts(words),
        Kind::Text | Kind::List => texts(&["", "a", "a:1", "0:1", "disabled", "PLAINTEXT://a:1"]),
    }
}

fn one(key: &Key, text: String) -> Configs {
    Configs::from([(key.name.to_owned(), text)])
}

#[test]
fn every_default_is_valid() {
    for key in table::broker_keys().chain(table::topic_keys()) {
        assert!(key.default.is_none_or(|text| key.parse(text).is_ok()), "{}", key.name);
    }
}

#[test]
fn a_topic_setting_changes_the_result_just_if_it_is_said_to_act() {
    let broker = broker("");
    for key in table::topic_keys() {
        let results: Vec<_> = (samples(key).into_iter().map(|text| one(key, text)))
            .filter(|overrides| validate(Resource::Topic, overrides).is_ok())
            .map(|overrides| broker.topic(&overrides))
            .collect();
        let acts = results.iter().any(|topic| *topic != broker.topic(NONE));
        assert_eq!(acts, key.support == Support::Acts, "{}", key.name);
    }
}

#[test]
fn a_broker_setting_that_is_said_to_act_changes_the_result() {
    // These act only together with others.
    let checked_elsewhere = [
        "allow.everyone.if.no.acl.found",
        "authorizer.class.name",
        "cluster.id",
        "controller.quorum.bootstrap.servers",
        "controller.quorum.voters",
        "inter.broker.listener.name",
        "listener.security.protocol.map",
        "process.roles",
        "security.inter.broker.protocol",
        "super.users",
    ];
    let default = broker("");
    for key in table::broker_keys().filter(|key| key.support == Support::Acts) {
        let results: Vec<_> = (samples(key).into_iter())
            .filter_map(|text| Settings::parse(one(key, text)).ok())
            .map(|(settings, _)| settings.resolve(NONE, NONE))
            // Every topic default that is accepted must resolve, too.
            .inspect(|broker| assert!(broker.topic(NONE).segment_bytes > 0))
            .collect();
        let acts = results.iter().any(|broker| *broker != default);
        assert_eq!(acts, !checked_elsewhere.contains(&key.name), "{}", key.name);
    }
}

#[test]
fn the_nearest_source_wins() {
    let settings = settings("log.retention.bytes=4");
    let (cluster, this) = (configs("log.retention.bytes=3"), configs("log.retention.bytes=2"));
    let bytes = |cluster, this, topic| settings.resolve(cluster, this).topic(topic).retention_bytes;
    let topic = configs("retention.bytes=1");
    assert_eq!(bytes(&cluster, &this, &topic), Some(1));
    assert_eq!(bytes(&cluster, &this, NONE), Some(2));
    assert_eq!(bytes(&cluster, NONE, NONE), Some(3));
    assert_eq!(bytes(NONE, NONE, NONE), Some(4));
}

#[test]
fn milliseconds_beat_minutes_which_beat_hours() {
    let retention = |text| broker(text).topic(NONE).retention;
    assert_eq!(retention(""), Some(Duration::from_hours(168)));
    assert_eq!(retention("log.retention.hours=2"), Some(Duration::from_hours(2)));
    assert_eq!(
        retention("log.retention.hours=2 log.retention.minutes=3"),
        Some(Duration::from_mins(3))
    );
    assert_eq!(
        retention("log.retention.ms=4 log.retention.minutes=3"),
        Some(Duration::from_millis(4))
    );
    assert_eq!(retention("log.retention.hours=-1"), None);

    let flush = |text| broker(text).topic(NONE).flush_interval;
    assert_eq!(flush(""), None);
    assert_eq!(flush("log.flush.scheduler.interval.ms=1000"), Some(Duration::from_secs(1)));
}

#[test]
fn stored_settings_that_this_version_would_refuse_are_passed_over() {
    let stored = configs("log.retention.ms=soon num.partitions=9 from.the.future=1");
    let resolved = settings("log.retention.ms=5").resolve(&stored, &stored);
    assert_eq!(resolved, broker("log.retention.ms=5"));
    assert_eq!(resolved.topic(&configs("segment.bytes=1 new=1")), resolved.topic(NONE));
}

#[test]
fn request_memory_has_a_bound_even_when_none_is_set() {
    assert_eq!(broker("").queued_max_request_bytes, 200 << 20);
    assert_eq!(
        broker("socket.request.max.bytes=500000000").queued_max_request_bytes,
        1_000_000_000
    );
}

#[test]
fn connection_limits_change_at_run_time() {
    let limits = configs("max.connections=9 max.connections.per.ip.overrides=db:1,[::1]:2,::2:3");
    let broker = settings("").resolve(&limits, NONE);
    assert_eq!((broker.max_connections, broker.max_connections_per_ip), (Some(9), None));
    let expected = [("db".into(), 1), ("::1".into(), 2), ("::2".into(), 3)];
    assert_eq!(broker.max_connections_per_ip_overrides, expected);
}

#[test]
fn throttles_cover_the_listed_replicas_or_all() {
    let topic = broker("").topic(&configs(
        "leader.replication.throttled.replicas=0:1,2:3 follower.replication.throttled.replicas=*",
    ));
    let covers = |index, node| topic.leader_throttled.covers(PartitionIndex(index), NodeId(node));
    assert_eq!([covers(0, 1), covers(2, 3), covers(0, 3)], [true, true, false]);
    assert!(topic.follower_throttled.covers(PartitionIndex(7), NodeId(7)));
}

#[test]
fn a_topic_gives_the_rules_for_its_batches() {
    let topic = broker("compression.zstd.level=7").topic(&configs(
        "cleanup.policy=compact compression.type=zstd max.message.bytes=99
         message.timestamp.type=LogAppendTime",
    ));
    let expected = Rules {
        max_batch_bytes: 99,
        max_decompressed_bytes: MAX_DECOMPRESSED_BYTES,
        compression: Some(Compression::Zstd),
        compression_level: Some(7),
        timestamp_type: TimestampType::LogAppendTime,
        timestamp_before_max: Duration::MAX,
        timestamp_after_max: Duration::from_hours(1),
        needs_keys: true,
    };
    assert_eq!(topic.rules(), expected);
}
