use klamm_protocol::messages::describe_configs::DescribeConfigsResourceResult as Entry;

use super::{NONE, configs, settings};
use crate::settings::{
    DescribeOptions, describe_broker, describe_cluster_default, describe_new_topic, describe_topic,
};

const FULL: DescribeOptions<'_> =
    DescribeOptions { keys: None, include_synonyms: true, include_documentation: true };

fn find<'a>(entries: &'a [Entry], name: &str) -> Option<&'a Entry> {
    entries.iter().find(|entry| entry.name == name)
}

/// An entry as `value@source`, and then its synonyms as `name=value@source`.
fn shown(entries: &[Entry], name: &str) -> String {
    let entry = find(entries, name).unwrap();
    let mut text = format!("{}@{}", entry.value.as_deref().unwrap_or("null"), entry.config_source);
    for synonym in &entry.synonyms {
        text +=
            &format!(" {}={}@{}", synonym.name, synonym.value.as_ref().unwrap(), synonym.source);
    }
    text
}

#[test]
fn a_topic_lists_every_setting_with_its_sources() {
    let entries = describe_topic(
        &settings("log.retention.bytes=4 log.retention.hours=1"),
        &configs("log.retention.bytes=3"),
        &configs("log.retention.bytes=2"),
        &configs("retention.bytes=1"),
        FULL,
    );
    assert_eq!(entries.len(), 37);
    assert_eq!(
        shown(&entries, "retention.bytes"),
        "1@1 retention.bytes=1@1 log.retention.bytes=2@2 log.retention.bytes=3@3 \
         log.retention.bytes=4@4 log.retention.bytes=-1@5"
    );
    assert_eq!(shown(&entries, "cleanup.policy"), "delete@5 log.cleanup.policy=delete@5");
    assert_eq!(shown(&entries, "retention.ms"), "3600000@5");
    assert!(
        entries.iter().all(|entry| entry.documentation.as_ref().is_some_and(|d| !d.is_empty()))
    );
}

#[test]
fn values_are_written_as_java_writes_them() {
    for (name, given, described) in [
        ("segment.ms", "+0100", "100"),
        ("preallocate", "FALSE", "false"),
        ("cleanup.policy", "compact,compact", "compact"),
        ("min.cleanable.dirty.ratio", "1", "1.0"),
        ("min.cleanable.dirty.ratio", "0.010", "0.01"),
        ("min.cleanable.dirty.ratio", "0.0001", "1.0E-4"),
        ("internal.segment.bytes", "100", "100"),
    ] {
        let overrides = configs(&format!("{name}={given}"));
        let entries = describe_new_topic(&settings(""), NONE, NONE, &overrides);
        let entry = entries.iter().find(|entry| entry.name == name).unwrap();
        assert_eq!((entry.value.as_deref(), entry.config_source), (Some(described), 1));
    }
}

#[test]
fn only_what_was_asked_for_is_described() {
    let describe = |keys: &[String]| {
        let options = DescribeOptions { keys: Some(keys), ..Default::default() };
        describe_topic(&settings(""), NONE, NONE, NONE, options)
    };
    let [entry] = &describe(&["cleanup.policy".into(), "other".into()])[..] else { panic!() };
    assert_eq!((entry.config_type, entry.synonyms.len(), &entry.documentation), (7, 0, &None));
    assert_eq!(describe(&[]).len(), 37);
}

#[test]
fn a_broker_lists_what_acts() {
    let settings = settings("node.id=3 background.threads=2 log.retention.minutes=5");
    let dynamic = configs("log.retention.ms=7 leader.replication.throttled.rate=9");
    let entries = describe_broker(&settings, NONE, &dynamic, FULL);
    assert_eq!(shown(&entries, "broker.id"), "3@4 broker.id=3@4 broker.id=-1@5");
    assert_eq!(shown(&entries, "log.roll.ms"), "null@5");
    assert_eq!(
        shown(&entries, "log.retention.ms"),
        "7@2 log.retention.ms=7@2 log.retention.minutes=5@4 log.retention.hours=168@5"
    );
    assert!(find(&entries, "num.partitions").unwrap().read_only);
    assert!(!find(&entries, "max.connections").unwrap().read_only);
    assert!(find(&entries, "leader.replication.throttled.rate").is_some());
    assert!(find(&entries, "background.threads").is_none());
}

#[test]
fn the_cluster_default_lists_only_what_was_set() {
    let entries = describe_cluster_default(&configs("max.connections=5"), FULL);
    assert_eq!(entries.len(), 1);
    assert_eq!(shown(&entries, "max.connections"), "5@3 max.connections=5@3");
}
