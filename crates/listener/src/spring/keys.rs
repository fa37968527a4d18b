//! Every key under `spring.kafka`, and what is done with it.

use Use::{Client, Ignored, Own};
use tracing::Span;

use super::forms::{self, choice, count, duration, factor, flag};
use super::settings::Settings;
use crate::listener::{AckMode, ListenerType, Listeners};

/// Whose client settings a key gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    Common,
    Producer,
    Consumer,
    Admin,
}

type Str = &'static str;

#[derive(Clone, Copy)]
pub(super) enum Use {
    /// It is the client's setting of this name, once its value is in the client's form.
    Client(Str, fn(&str) -> Result<String, String>),
    Own(fn(&mut Settings, &str) -> Result<(), String>),
    /// Doing without is harmless. It is reported, unless it has the first text as its value.
    Ignored(Str, Str),
}

/// A name that ends in `.*` stands for all that start so.
pub(super) type Key = (Str, Use);

/// The start of each group's names, its scope if it has client settings, and its own keys.
pub(super) const GROUPS: [(Str, Option<Scope>, &[Key]); 7] = [
    ("producer", Some(Scope::Producer), PRODUCER),
    ("consumer", Some(Scope::Consumer), CONSUMER),
    ("admin", Some(Scope::Admin), ADMIN),
    ("listener", None, LISTENER),
    ("template", None, TEMPLATE),
    ("retry.topic", None, RETRY_TOPIC),
    ("", Some(Scope::Common), COMMON),
];

fn text(value: &str) -> Result<String, String> {
    Ok(value.to_owned())
}

/// One of Spring's resources.
fn file(value: &str) -> Result<String, String> {
    if value.starts_with("classpath:") {
        return Err("there is no class path, so name the file, as in file:/etc/kafka/ca.pem".into());
    }
    Ok(value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value).to_owned())
}

fn boolean(value: &str) -> Result<String, String> {
    Ok(flag(value)?.to_string())
}

fn millis(value: &str) -> Result<String, String> {
    Ok(duration(value)?.as_millis().to_string())
}

fn bytes(value: &str) -> Result<String, String> {
    Ok(forms::size(value)?.to_string())
}

fn isolation(value: &str) -> Result<String, String> {
    choice(value, &["read_committed", "read_uncommitted"].map(|name| (name, name))).map(Into::into)
}

fn set<T>(setting: &mut Option<T>, value: Result<T, String>) -> Result<(), String> {
    *setting = Some(value?);
    Ok(())
}

const JAAS: Str = "give the login module's entry as spring.kafka.properties.sasl.jaas.config";
const NO_POLLS: Str = "listeners do not poll";
const NO_JITTER: Str = "the waits of retry topics are exact";

/// In each group that has a scope, as is `properties.*`.
pub(super) const CONNECTION: &[Key] = &[
    ("bootstrap-servers", Client("bootstrap.servers", text)),
    ("client-id", Client("client.id", text)),
    ("security.protocol", Client("security.protocol", text)),
    ("ssl.bundle", Own(|_, _| Err("bundles are not supported: set the stores themselves".into()))),
    ("ssl.key-password", Client("ssl.key.password", text)),
    ("ssl.key-store-certificate-chain", Client("ssl.keystore.certificate.chain", text)),
    ("ssl.key-store-key", Client("ssl.keystore.key", text)),
    ("ssl.key-store-location", Client("ssl.keystore.location", file)),
    ("ssl.key-store-password", Client("ssl.keystore.password", text)),
    ("ssl.key-store-type", Client("ssl.keystore.type", text)),
    ("ssl.protocol", Ignored("TLSv1.3", "set ssl.enabled.protocols under `properties`")),
    ("ssl.trust-store-certificates", Client("ssl.truststore.certificates", text)),
    ("ssl.trust-store-location", Client("ssl.truststore.location", file)),
    ("ssl.trust-store-password", Client("ssl.truststore.password", text)),
    ("ssl.trust-store-type", Client("ssl.truststore.type", text)),
];

const COMMON: &[Key] = &[
    ("jaas.enabled", Own(|_, v| if flag(v)? { Err(JAAS.into()) } else { Ok(()) })),
    ("jaas.*", Ignored("", JAAS)),
    ("streams.*", Ignored("", "it is for Kafka Streams")),
];

const PRODUCER: &[Key] = &[
    ("acks", Client("acks", text)),
    ("batch-size", Client("batch.size", bytes)),
    ("buffer-memory", Client("buffer.memory", bytes)),
    ("compression-type", Client("compression.type", text)),
    ("key-serializer", Client("key.serializer", text)),
    ("retries", Client("retries", text)),
    ("transaction-id-prefix", Own(|s, v| set(&mut s.transaction_id_prefix, text(v)))),
    ("value-serializer", Client("value.serializer", text)),
];

const CONSUMER: &[Key] = &[
    ("auto-commit-interval", Client("auto.commit.interval.ms", millis)),
    ("auto-offset-reset", Client("auto.offset.reset", text)),
    ("enable-auto-commit", Client("enable.auto.commit", boolean)),
    ("fetch-max-wait", Client("fetch.max.wait.ms", millis)),
    ("fetch-min-size", Client("fetch.min.bytes", bytes)),
    ("group-id", Client("group.id", text)),
    ("heartbeat-interval", Client("heartbeat.interval.ms", millis)),
    ("isolation-level", Client("isolation.level", isolation)),
    ("key-deserializer", Client("key.deserializer", text)),
    ("max-poll-interval", Client("max.poll.interval.ms", millis)),
    ("max-poll-records", Client("max.poll.records", text)),
    ("value-deserializer", Client("value.deserializer", text)),
];

const ADMIN: &[Key] = &[
    ("auto-create", Own(|s, v| set(&mut s.auto_create, flag(v)))),
    ("close-timeout", Ignored("", "the admin client has nothing to wait for at its end")),
    ("fail-fast", Own(|s, v| set(&mut s.fail_fast, flag(v)))),
    ("modify-topic-configs", Own(|s, v| set(&mut s.modify_topic_configs, flag(v)))),
    ("operation-timeout", Client("default.api.timeout.ms", millis)),
];

const TEMPLATE: &[Key] = &[
    ("default-topic", Own(|s, v| set(&mut s.default_topic, text(v)))),
    ("observation-enabled", Ignored("false", "a template makes no spans")),
    ("transaction-id-prefix", Own(|s, v| set(&mut s.template_transaction_id_prefix, text(v)))),
];

const ACK_MODES: [(Str, AckMode); 7] = [
    ("record", AckMode::Record),
    ("batch", AckMode::Batch),
    ("time", AckMode::Time),
    ("count", AckMode::Count),
    ("count_time", AckMode::CountTime),
    ("manual", AckMode::Manual),
    ("manual_immediate", AckMode::ManualImmediate),
];

const TYPES: [(Str, ListenerType); 2] =
    [("single", ListenerType::Single), ("batch", ListenerType::Batch)];

fn observe(listeners: Listeners, is_enabled: bool) -> Listeners {
    if is_enabled { listeners } else { listeners.span(|_| Span::none()) }
}

#[rustfmt::skip]
const LISTENER: &[Key] = &[
    ("ack-count", Own(|s, v| s.listen(Listeners::ack_count, count(v)))),
    ("ack-mode", Own(|s, v| s.listen(Listeners::ack_mode, choice(v, &ACK_MODES)))),
    ("ack-time", Own(|s, v| s.listen(Listeners::ack_time, duration(v)))),
    ("async-acks", Ignored("true", "acks may always come in any order")),
    ("auth-exception-retry-interval", Own(|s, v| s.listen(Listeners::auth_exception_retry_interval, duration(v)))),
    ("auto-startup", Own(|s, v| s.listen(Listeners::auto_start, flag(v)))),
    ("change-consumer-thread-name", Ignored("false", "consumers have no threads of their own")),
    ("client-id", Own(|s, v| s.listen(Listeners::client_id_prefix, text(v)))),
    ("concurrency", Own(|s, v| s.listen(Listeners::concurrency, count(v)))),
    ("idle-between-polls", Own(|s, v| s.listen(Listeners::idle_between_polls, duration(v)))),
    ("idle-event-interval", Own(|s, v| s.listen(Listeners::idle_event_interval, duration(v)))),
    ("idle-partition-event-interval", Own(|s, v| s.listen(Listeners::idle_partition_event_interval, duration(v)))),
    ("immediate-stop", Ignored("true", "a listener that stops always starts no more handlers")),
    ("log-container-config", Ignored("false", "a listener's options are not logged")),
    ("missing-topics-fatal", Own(|s, v| s.listen(Listeners::missing_topics_fatal, flag(v)))),
    ("monitor-interval", Ignored("", NO_POLLS)),
    ("no-poll-threshold", Ignored("", NO_POLLS)),
    ("observation-enabled", Own(|s, v| s.listen(observe, flag(v)))),
    ("only-log-record-metadata", Ignored("true", "records are never logged")),
    ("poll-timeout", Ignored("", NO_POLLS)),
    ("type", Own(|s, v| s.listen(Listeners::listener_type, choice(v, &TYPES)))),
];

/// Those without `backoff` are Spring Boot's older names.
const RETRY_TOPIC: &[Key] = &[
    ("attempts", Own(|s, v| set(&mut s.retry.attempts, count(v)))),
    ("backoff.delay", Own(|s, v| set(&mut s.retry.delay, duration(v)))),
    ("backoff.jitter", Ignored("0", NO_JITTER)),
    ("backoff.max-delay", Own(|s, v| set(&mut s.retry.max_delay, duration(v)))),
    ("backoff.multiplier", Own(|s, v| set(&mut s.retry.multiplier, factor(v)))),
    ("backoff.random", Ignored("false", NO_JITTER)),
    ("delay", Own(|s, v| set(&mut s.retry.delay, duration(v)))),
    ("enabled", Own(|s, v| set(&mut s.retry.enabled, flag(v)))),
    ("max-delay", Own(|s, v| set(&mut s.retry.max_delay, duration(v)))),
    ("multiplier", Own(|s, v| set(&mut s.retry.multiplier, factor(v)))),
    ("random-back-off", Ignored("false", NO_JITTER)),
];
