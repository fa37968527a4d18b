use klamm_protocol::messages::incremental_alter_configs::AlterableConfig;
use klamm_protocol::{ErrorCode, Refusal};

use super::configs;
use crate::settings::Resource::{Broker, ClusterDefault, Topic};
use crate::settings::{Configs, MAX_VALUE_BYTES, Resource, alter, validate};

/// Each change is `set`, `delete`, `append` or `subtract`, a colon, and `name=value` or `name`.
fn change(resource: Resource, current: &str, changes: &str) -> Result<Configs, Refusal> {
    let parse = |text: &str| {
        let (operation, rest) = text.split_once(':').unwrap();
        let known = ["set", "delete", "append", "subtract"].iter().position(|&op| op == operation);
        let mut parts = rest.splitn(2, '=').map(str::to_owned);
        AlterableConfig {
            name: parts.next().unwrap(),
            config_operation: known.unwrap_or(9) as i8,
            value: parts.next(),
        }
    };
    alter(resource, &configs(current), &changes.split_whitespace().map(parse).collect::<Vec<_>>())
}

#[track_caller]
fn refused(resource: Resource, changes: &str, code: ErrorCode, cause: &str) {
    let refusal = change(resource, "", changes).unwrap_err();
    assert_eq!(refusal.code, code, "{changes}");
    assert!(refusal.message.contains(cause), "{changes}: {}", refusal.message);
}

#[test]
fn set_and_delete_leave_other_settings_alone() {
    let result =
        change(Topic, "flush.ms=1 segment.ms=2", "set:retention.ms=3 delete:flush.ms delete:x");
    assert_eq!(result.unwrap(), configs("segment.ms=2 retention.ms=3"));
}

#[test]
fn append_and_subtract_start_from_the_default() {
    let policy =
        |current, changes| change(Topic, current, changes).unwrap()["cleanup.policy"].clone();
    assert_eq!(policy("", "append:cleanup.policy=compact"), "delete,compact");
    assert_eq!(policy("cleanup.policy=compact", "append:cleanup.policy=compact"), "compact");
    assert_eq!(policy("", "subtract:cleanup.policy=compact"), "delete");
    assert_eq!(policy("", "subtract:cleanup.policy=compact,delete"), "");
}

#[test]
fn a_malformed_change_is_an_invalid_request() {
    let code = ErrorCode::INVALID_REQUEST;
    refused(Topic, "set:flush.ms=1 delete:flush.ms", code, "twice");
    refused(Topic, "set:flush.ms", code, "needs a value");
    refused(Topic, "append:cleanup.policy", code, "needs a value");
    refused(Topic, "other:flush.ms=1", code, "unknown operation 9");
}

#[test]
fn a_bad_topic_setting_is_an_invalid_config() {
    let code = ErrorCode::INVALID_CONFIG;
    refused(Topic, "set:retension.ms=1", code, "did you mean retention.ms?");
    refused(Topic, "set:log.retention.hours=1", code, "did you mean retention.ms?");
    refused(Topic, "set:retention.ms=", code, "whole number");
    refused(Topic, "set:segment.bytes=1000", code, "from 1048576");
    refused(Topic, "set:compression.gzip.level=0", code, "or -1");
    refused(Topic, "set:compression.type=none", code, "uncompressed");
    refused(Topic, "set:cleanup.policy=compact,", code, "list of compact, delete");
    refused(Topic, "set:leader.replication.throttled.replicas=x", code, "partition:broker");
    refused(Topic, "append:retention.ms=1", code, "not a list");
    refused(Topic, "set:min.compaction.lag.ms=9 set:max.compaction.lag.ms=5", code, "more than");
    let long = "0".repeat(MAX_VALUE_BYTES + 1);
    refused(Topic, &format!("set:retention.ms={long}"), code, "over 32767 bytes");
}

#[test]
fn harmless_topic_settings_pass_and_unsupported_ones_do_not() {
    let usual = configs(
        "file.delete.delay.ms=1 unclean.leader.election.enable=true preallocate=false
         leader.replication.throttled.replicas=0:1,1:1 remote.storage.enable=false",
    );
    assert_eq!(validate(Topic, &usual), Ok(()));
    refused(Topic, "set:remote.storage.enable=true", ErrorCode::INVALID_CONFIG, "not supported");
}

#[test]
fn only_dynamic_broker_settings_that_act_can_change() {
    for resource in [Broker, ClusterDefault] {
        assert!(change(resource, "", "set:log.retention.ms=5 set:max.connections=5").is_ok());
        let code = ErrorCode::INVALID_REQUEST;
        refused(resource, "set:log.retention.hours=5", code, "while the broker runs");
        refused(resource, "set:num.io.threads=5", code, "while the broker runs");
        refused(resource, "set:log.retention.ms=0", code, "-1 for no limit");
        refused(resource, "set:max.connections=0", code, "shuts everyone out");
        refused(resource, "set:max.connections.per.ip=0", code, "shuts everyone out");
        refused(resource, "set:max.connections.per.ip.overrides=x", code, "host:count");
        let code = ErrorCode::INVALID_CONFIG;
        refused(resource, "set:log.cleaner.threads=5", code, "not supported");
        refused(resource, "set:max.conections=5", code, "did you mean max.connections?");
    }
}

#[test]
fn a_secret_is_refused_and_not_repeated() {
    for resource in [Topic, Broker, ClusterDefault] {
        for name in ["ssl.key.password", "listener.name.a.ssl.key.password"] {
            let refusal = change(resource, "", &format!("set:{name}=hunter2")).unwrap_err();
            assert_eq!(refusal.code, ErrorCode::INVALID_CONFIG);
            assert!(!refusal.message.contains("hunter2"));
        }
    }
}
