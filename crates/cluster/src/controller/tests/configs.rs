use klamm_protocol::config_resource::{BROKER, GROUP, TOPIC};
use klamm_protocol::messages::{
    AlterConfigsRequest, IncrementalAlterConfigsRequest, alter_configs as whole,
    incremental_alter_configs as incremental,
};

use super::*;
use crate::group::limits::{MAX_CONFIGURED_GROUP_ID_BYTES, MAX_CONFIGURED_GROUPS};

type Change<'a> = (i8, &'a str, &'a [(&'a str, Option<&'a str>)]);

fn replace(cluster: &mut Cluster, changes: &[Change<'_>], validate_only: bool) -> Vec<E> {
    let config = |&(name, value): &(&str, Option<&str>)| whole::AlterableConfig {
        name: name.into(),
        value: value.map(Into::into),
    };
    let resources =
        changes.iter().map(|&(resource_type, name, configs)| whole::AlterConfigsResource {
            resource_type,
            resource_name: name.into(),
            configs: configs.iter().map(config).collect(),
        });
    let request = AlterConfigsRequest { resources: resources.collect(), validate_only };
    cluster.send(AlterConfigs(request)).responses.iter().map(|it| it.error_code).collect()
}

fn edit(
    cluster: &mut Cluster,
    changes: &[Change<'_>],
    config_operation: i8,
    validate_only: bool,
) -> Vec<E> {
    let config = |&(name, value): &(&str, Option<&str>)| incremental::AlterableConfig {
        name: name.into(),
        config_operation,
        value: value.map(Into::into),
    };
    let resources =
        changes.iter().map(|&(resource_type, name, configs)| incremental::AlterConfigsResource {
            resource_type,
            resource_name: name.into(),
            configs: configs.iter().map(config).collect(),
        });
    let request = IncrementalAlterConfigsRequest { resources: resources.collect(), validate_only };
    cluster
        .send(IncrementalAlterConfigs(request))
        .responses
        .iter()
        .map(|it| it.error_code)
        .collect()
}

fn keys(cluster: &Cluster) -> Vec<&str> {
    cluster.image.topic("t").unwrap().configs.keys().map(String::as_str).collect()
}

#[test]
fn one_api_replaces_a_topics_settings_and_the_other_edits_them() {
    let cluster = &mut Cluster::new();
    cluster.create(&[with(topic("t", 1, 1), &[("retention.ms", Some("5"))])]);
    let change: Change<'_> = (TOPIC, "t", &[("segment.ms", Some("9"))]);
    assert_eq!(edit(cluster, &[change], 0, true), [E::NONE]);
    assert_eq!(replace(cluster, &[change], true), [E::NONE]);
    assert_eq!(keys(cluster), ["retention.ms"]);
    assert_eq!(edit(cluster, &[change], 0, false), [E::NONE]);
    assert_eq!(keys(cluster), ["retention.ms", "segment.ms"]);
    assert_eq!(replace(cluster, &[change], false), [E::NONE]);
    assert_eq!(keys(cluster), ["segment.ms"]);

    let offset = cluster.image.offset();
    assert_eq!(replace(cluster, &[change], false), [E::NONE]);
    assert_eq!(cluster.image.offset(), offset, "a change to nothing writes nothing");
    assert_eq!(edit(cluster, &[(TOPIC, "t", &[("segment.ms", None)])], 1, false), [E::NONE]);
    assert!(keys(cluster).is_empty());
}

#[test]
fn a_broker_has_its_own_settings_and_the_empty_name_means_all_brokers() {
    let cluster = &mut Cluster::new();
    let key = "log.retention.ms";
    let changes: [Change<'_>; 2] =
        [(BROKER, "", &[(key, Some("70000"))]), (BROKER, "1", &[(key, Some("80000"))])];
    assert_eq!(edit(cluster, &changes, 0, false), [E::NONE; 2]);
    assert_eq!(cluster.image.cluster_configs()[key], "70000");
    assert_eq!(cluster.image.broker_configs(NodeId(1))[key], "80000");
    assert_eq!(replace(cluster, &[(BROKER, "1", &[])], false), [E::NONE]);
    assert!(cluster.image.broker_configs(NodeId(1)).is_empty());
    let configs = cluster.create(&[topic("t", 1, 1)]).remove(0).configs.unwrap();
    let inherited = configs.iter().find(|config| config.name == "retention.ms").unwrap();
    assert_eq!(inherited.value.as_deref(), Some("70000"));
}

#[test]
fn a_mistake_gets_kafkas_code_from_both_apis_and_changes_nothing() {
    let cluster = &mut Cluster::new();
    cluster.create(&[topic("t", 1, 1)]);
    let offset = cluster.image.offset();
    let (good, bad, null) =
        (("retention.ms", Some("1")), ("retention.ms", Some("x")), ("retention.ms", None));
    let mistakes: &[(Change<'_>, E)] = &[
        ((TOPIC, "t", &[bad]), E::INVALID_CONFIG),
        ((TOPIC, "t", &[("nonsense", Some("1"))]), E::INVALID_CONFIG),
        ((TOPIC, "t", &[null]), E::INVALID_REQUEST),
        ((TOPIC, "t", &[good, good]), E::INVALID_REQUEST),
        ((TOPIC, "none", &[good]), E::UNKNOWN_TOPIC_OR_PARTITION),
        ((TOPIC, "none", &[]), E::UNKNOWN_TOPIC_OR_PARTITION),
        ((TOPIC, "none", &[bad]), E::INVALID_CONFIG),
        ((TOPIC, "none", &[null]), E::INVALID_REQUEST),
        ((TOPIC, "", &[good]), E::INVALID_REQUEST),
        ((TOPIC, "a/b", &[good]), E::INVALID_TOPIC_EXCEPTION),
        ((TOPIC, "a/b", &[bad]), E::INVALID_TOPIC_EXCEPTION),
        ((TOPIC, "a/b", &[null]), E::INVALID_REQUEST),
        ((BROKER, "2", &[]), E::INVALID_REQUEST),
        ((BROKER, "-1", &[]), E::INVALID_REQUEST),
        ((BROKER, "one", &[]), E::INVALID_REQUEST),
        ((BROKER, "1", &[("node.id", Some("2"))]), E::INVALID_REQUEST),
        ((BROKER, "", &[("log.retention.ms", Some("x"))]), E::INVALID_REQUEST),
        ((0, "t", &[good]), E::INVALID_REQUEST),
        ((99, "t", &[good]), E::INVALID_REQUEST),
    ];
    for &(change, code) in mistakes {
        assert_eq!(replace(cluster, &[change], false), [code], "{change:?}");
        assert_eq!(edit(cluster, &[change], 0, false), [code], "{change:?}");
    }
    let twice: [Change<'_>; 3] = [(TOPIC, "t", &[good]), (TOPIC, "none", &[]), (TOPIC, "t", &[])];
    let codes = [E::INVALID_REQUEST, E::UNKNOWN_TOPIC_OR_PARTITION, E::INVALID_REQUEST];
    // Kafka never answers this one.
    assert_eq!(replace(cluster, &twice, false), codes);
    assert_eq!(edit(cluster, &twice, 0, false), codes);
    assert_eq!(edit(cluster, &[(TOPIC, "t", &[good])], 2, false), [E::INVALID_CONFIG]);
    // Kafka fails on an unknown operation with UNKNOWN_SERVER_ERROR.
    assert_eq!(edit(cluster, &[(TOPIC, "t", &[good])], 9, false), [E::INVALID_REQUEST]);
    assert_eq!(cluster.image.offset(), offset);
}

#[test]
fn only_so_many_groups_have_settings() {
    let cluster = &mut Cluster::new();
    let setting: &[_] = &[("consumer.session.timeout.ms", Some("50000"))];
    let long = "g".repeat(MAX_CONFIGURED_GROUP_ID_BYTES + 1);
    assert_eq!(replace(cluster, &[(GROUP, &long, setting)], false), [E::INVALID_REQUEST]);
    let names: Vec<_> = (0..=MAX_CONFIGURED_GROUPS).map(|group| group.to_string()).collect();
    let changes: Vec<_> = names.iter().map(|name| (GROUP, name.as_str(), setting)).collect();
    assert_eq!(replace(cluster, &changes, false).pop(), Some(E::POLICY_VIOLATION));
    assert_eq!(cluster.image.configured_groups().len(), MAX_CONFIGURED_GROUPS);
    assert_eq!(replace(cluster, &[(GROUP, "0", &[])], false), [E::NONE]);
    assert_eq!(replace(cluster, &[(GROUP, "late", setting)], false), [E::NONE]);
}
