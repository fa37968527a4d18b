use std::time::Duration;

use proptest::prelude::*;

use super::table::Role;
use super::*;
use crate::{Error, ErrorKind};

/// From `name=value` pairs with spaces between.
fn java(text: &str) -> Properties {
    let mut properties = Properties::from([("bootstrap.servers", "broker:9092")]);
    properties.extend(text.split_whitespace().map(|pair| pair.split_once('=').unwrap()));
    properties
}

fn rdkafka(text: &str) -> Properties {
    java(text).librdkafka()
}

fn producer(properties: Properties) -> ProducerConfig {
    ProducerConfig::resolve(&properties).unwrap()
}

fn consumer(properties: Properties) -> ConsumerConfig {
    ConsumerConfig::resolve(&properties).unwrap()
}

fn resolve_both(properties: &Properties) -> Result<(), Error> {
    ProducerConfig::resolve(properties).and(ConsumerConfig::resolve(properties)).map(drop)
}

#[track_caller]
fn refuses(properties: Properties, words: &str) {
    let error = resolve_both(&properties).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains(words), "{error}");
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[test]
fn the_defaults_are_javas() {
    let p = producer(java(""));
    assert_eq!((p.acks, p.enable_idempotence, p.linger), (Acks::All, true, ms(5)));
    assert_eq!((p.batch_size, p.partitioner), (16384, PartitionerChoice::Default));
    let c = consumer(java("group.id=g"));
    assert_eq!(c.assignors, [AssignorChoice::Range, AssignorChoice::CooperativeSticky]);
    assert_eq!((c.isolation_level, c.enable_auto_commit), (IsolationLevel::ReadUncommitted, true));
}

#[test]
fn every_default_and_alias_fits_the_table() {
    for setting in table::all() {
        values::admit(setting, setting.name, setting.default).unwrap();
    }
    for (role, name, default) in librdkafka::DEFAULTS {
        assert!(values::admit(role.find(name).unwrap(), name, default).unwrap().is_some());
    }
    for alias in librdkafka::ALIASES {
        assert!(Role::ALL.iter().any(|role| role.find(alias.java).is_some()), "{}", alias.java);
    }
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    refuses(java("lingre.ms=5"), "lingre.ms is not a setting: did you mean linger.ms?");
    refuses(java("GROUP_ID=g"), "did you mean group.id?");
    refuses(rdkafka("message.timeout.m=5"), "did you mean message.timeout.ms?");
    refuses(java("message.timeout.ms=5"), "use delivery.timeout.ms, or the librdkafka preset");
}

#[test]
fn other_peoples_settings_pass() {
    let text = "schema.registry.url=x application.id=a partitions=3 topic=t ssl.keystore.type=PEM \
                key.serializer=org.apache.kafka.common.serialization.StringSerializer \
                value.deserializer=com.example.Avro metric.reporters=a.B serializer.encoding=UTF8";
    resolve_both(&java(text)).unwrap();
}

#[test]
fn another_roles_settings_are_not_even_checked() {
    assert!(producer(java("group.protocol=consumer max.poll.records=x")).enable_idempotence);
    assert!(producer(java("allow.auto.create.topics=false")).allow_auto_create_topics);
    assert!(!producer(rdkafka("allow.auto.create.topics=false")).allow_auto_create_topics);
    assert_eq!(consumer(java("transactional.id=t acks=7")).group_id, None);
}

#[test]
fn a_bad_value_is_named() {
    refuses(java("linger.ms=5s"), "linger.ms=5s is not valid: it must be a whole number");
    refuses(java("batch.size=2147483648"), "from 0 to 2147483647");
    refuses(java("ssl.keystore.key=-----BEGIN +MIIE= -----END=KEY"), "needs a backslash");
    refuses(java("acks=2"), "one of all, -1, 0, 1");
    refuses(java("check.crcs=yes"), "one of true, false");
    refuses(java("group.id="), "group.id= is not valid");
    refuses(java("compression.gzip.level=0"), "from 1 to 9");
    refuses(java(&format!("client.id={}", "x".repeat(32768))), "x... is not valid");
    refuses(rdkafka("queue.buffering.max.kbytes=0"), "queue.buffering.max.kbytes=0");
}

#[test]
fn what_cannot_be_honoured_is_an_error() {
    for setting in [
        "enable.ssl.certificate.verification=false",
        "transaction.two.phase.commit.enable=true",
        "partitioner.class=com.example.Mine",
        "interceptor.classes=com.example.Mine",
        "partition.assignment.strategy=com.example.Mine",
        "value.serializer.encoding=UTF-16",
    ] {
        refuses(java(setting), setting);
    }
    refuses(rdkafka("enable.partition.eof=true"), "enable.partition.eof=true is not supported");
    refuses(rdkafka("bootstrap.servers=SASL_SSL://a:1"), "contradicts security.protocol=PLAINTEXT");
    resolve_both(&rdkafka("security.protocol=plaintext enable.partition.eof=0 debug=all")).unwrap();
}

#[test]
fn contradictions_are_errors() {
    refuses(java("enable.idempotence=true acks=1"), "enable.idempotence=true contradicts acks=1");
    refuses(java("enable.idempotence=true retries=0"), "contradicts retries=0");
    refuses(java("max.in.flight.requests.per.connection=6"), "at most 5");
    refuses(java("delivery.timeout.ms=30004"), "linger.ms (5) plus request.timeout.ms (30000)");
    refuses(java("group.id=g session.timeout.ms=3000"), "heartbeat.interval.ms=3000 (the default)");
    refuses(java("enable.auto.commit=true"), "no group.id");
    let classic_only = [
        "session.timeout.ms=45000",
        "heartbeat.interval.ms=9",
        "partition.assignment.strategy=range",
    ];
    for setting in classic_only {
        let both = format!("group.protocol=CONSUMER {setting}");
        refuses(java(&both), &format!("{setting} contradicts group.protocol=CONSUMER"));
    }
    refuses(java("group.remote.assignor=range"), "range contradicts group.protocol=classic (the");
    resolve_both(&rdkafka("group.protocol=consumer group.remote.assignor=range")).unwrap();
    refuses(rdkafka("linger.ms=1 queue.buffering.max.ms=2"), "they are one setting");
}

#[test]
fn defaults_give_way_as_in_java() {
    assert!(!producer(java("acks=1 retries=10")).enable_idempotence);
    assert!(!producer(java("retries=0")).enable_idempotence);
    assert_eq!(producer(java("linger.ms=100000")).delivery_timeout, ms(130_000));
    assert_eq!(producer(java("reconnect.backoff.ms=70")).client.reconnect_backoff_max, ms(70));
    assert_eq!(producer(java("request.timeout.ms=90000")).client.default_api_timeout, ms(90_000));
    assert!(!consumer(java("")).enable_auto_commit);
}

#[test]
fn javas_class_names_are_understood() {
    let p = "partitioner.class=org.apache.kafka.clients.producer.RoundRobinPartitioner";
    assert_eq!(producer(java(p)).partitioner, PartitionerChoice::RoundRobin);
    let c = "partition.assignment.strategy=org.apache.kafka.clients.consumer.StickyAssignor,range";
    assert_eq!(consumer(java(c)).assignors, [AssignorChoice::Sticky, AssignorChoice::Range]);
}

#[test]
fn the_preset_takes_librdkafkas_names_and_defaults() {
    let p = producer(rdkafka("message.timeout.ms=5000 queue.buffering.max.kbytes=2 linger.ms=0.5"));
    assert_eq!((p.delivery_timeout, p.buffer_memory, p.linger), (ms(5000), 2048, ms(1)));
    assert_eq!((p.partitioner, p.enable_idempotence), (PartitionerChoice::ConsistentRandom, false));
    assert_eq!(p.client.connections_max_idle, None);
    assert_eq!(producer(rdkafka("enable.idempotence=1")).max_in_flight_requests_per_connection, 5);
    let c = consumer(rdkafka("auto.offset.reset=smallest enable.auto.offset.store=false"));
    assert_eq!((c.auto_offset_reset, c.enable_auto_offset_store), (OffsetReset::Earliest, false));
    assert_eq!(c.isolation_level, IsolationLevel::ReadCommitted);
    assert!(!consumer(rdkafka("group.id=g auto.commit.interval.ms=0")).enable_auto_commit);
}

#[test]
fn typed_methods_override_either_name_under_the_preset() {
    let mut properties = rdkafka("queue.buffering.max.ms=7 metadata.max.age.ms=1");
    properties.put_duration("linger.ms", Duration::from_micros(1500));
    properties.put_duration("metadata.max.age.ms", ms(9));
    properties.put_duration("delivery.timeout.ms", Duration::MAX);
    properties.put("acks", Acks::Leader);
    properties.put("compression.type", Compression::Lz4);
    let p = producer(properties);
    assert_eq!((p.linger, p.client.metadata_max_age, p.acks), (ms(2), ms(9), Acks::Leader));
    assert_eq!(p.delivery_timeout, ms(i32::MAX as u64));
    assert_eq!(p.compression, klamm_protocol::record::Compression::Lz4);
}

#[test]
fn bootstrap_servers_come_in_several_spellings() {
    let text = "PLAINTEXT://a:1, b ,[::1]:3,[::2],::3:4,";
    let config = ClientConfig::resolve(&Properties::from([("bootstrap.servers", text)])).unwrap();
    let expected = [("a", 1), ("b", 9092), ("::1", 3), ("::2", 9092), ("::3", 4)];
    assert_eq!(config.bootstrap_servers, expected.map(|(host, port)| (host.to_owned(), port)));
    for bad in ["", "a:0", "a:65536", ":1", "a:1;b:2", "\"a:1\"", "::1"] {
        refuses(java(&format!("bootstrap.servers={bad}")), "bootstrap.servers");
    }
}

#[test]
fn a_reset_by_duration_is_iso_8601() {
    let age = |text: &str| OffsetReset::parse(&format!("by_duration:{text}"));
    assert_eq!(age("P1DT2H3M4.5S"), Some(OffsetReset::ByDuration(ms(93_784_500))));
    assert_eq!(age("pt90m"), Some(OffsetReset::ByDuration(ms(5_400_000))));
    for bad in ["", "P", "PT", "P1M", "PT-1S", "PT1S1H", "1h", "P99999999999999999D"] {
        assert_eq!(age(bad), None, "{bad}");
    }
    let reset = OffsetReset::ByDuration(Duration::new(7, 42));
    assert_eq!(OffsetReset::parse(&reset.to_string()), Some(reset));
}

#[test]
fn debug_hides_what_may_be_secret() {
    let text = "acks=1 sasl.jaas.config=hunter2 ssl.key.password=hunter2 basic.auth.info=hunter2";
    let shown = format!("{:?}", java(text));
    assert!(shown.contains(r#""acks": "1""#) && !shown.contains("hunter2"), "{shown}");
    let text = "sasl.password=hunter2 ssl.key.pem=hunter2 sasl.oauthbearer.client.secret=hunter2";
    let shown = format!("{:?} {:?}", rdkafka(text), producer(rdkafka(text)));
    assert!(shown.contains("sasl.password") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_file_from_windows_reads_like_a_clean_one() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("client.properties");
    assert!(Properties::from_file(&path).unwrap_err().to_string().contains("client.properties"));
    std::fs::write(&path, "\u{feff}bootstrap.servers = a:1 \r\n# note\r\nacks: 1\t\r\n").unwrap();
    assert_eq!(producer(Properties::from_file(&path).unwrap()).acks, Acks::Leader);
}

proptest! {
    #[test]
    fn any_value_resolves_or_is_a_config_error(
        name in prop::sample::select(
            table::all().map(|s| s.name).chain(librdkafka::names()).collect::<Vec<_>>()
        ),
        value in "-?[0-9]{1,20}|9223372036854775807|.{0,8}|by_duration:P[0-9DTHMS.é]{0,24}",
        preset: bool,
    ) {
        let mut properties = if preset { rdkafka("") } else { java("") };
        properties.set(name, value);
        if let Err(error) = resolve_both(&properties) {
            prop_assert_eq!(error.kind(), ErrorKind::Config);
        }
    }
}
