use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, ProducerId, Uuid};

use super::record::*;
use super::*;

const A: Uuid = Uuid([1; 16]);
const B: Uuid = Uuid([2; 16]);

fn partition(topic_id: Uuid, index: i32) -> Record {
    let (index, replicas) = (PartitionIndex(index), vec![NodeId(1)]);
    let in_sync = replicas.clone();
    PartitionRecord { topic_id, index, replicas, in_sync, leader: 1, ..Default::default() }.into()
}

fn history() -> Vec<Record> {
    let configs = vec![ConfigEntry { name: "k".into(), value: "v".into() }];
    let endpoints = vec![EndpointEntry { listener: "L".into(), host: "h".into(), port: 9092 }];
    let (node_id, rack) = (NodeId(1), Some("r".into()));
    vec![
        ClusterRecord { cluster_id: Uuid([9; 16]), feature_level: 1 }.into(),
        BrokerRecord {
            node_id,
            epoch: 2,
            endpoints,
            rack,
            directories: vec![A],
            ..Default::default()
        }
        .into(),
        TopicRecord { name: "z".into(), topic_id: A }.into(),
        partition(A, 0),
        partition(A, 1),
        partition(A, 1),
        TopicRecord { name: "b".into(), topic_id: B }.into(),
        partition(B, 0),
        TopicConfigsRecord { topic_id: B, configs: configs.clone() }.into(),
        BrokerConfigsRecord { node_id: -1, configs: configs.clone() }.into(),
        BrokerConfigsRecord { node_id: 1, configs }.into(),
        ProducerIdsRecord { next: ProducerId(1000) }.into(),
    ]
}

fn image() -> Image {
    let mut image = Image::default();
    history().into_iter().for_each(|record| image.apply(record).unwrap());
    image
}

#[test]
fn records_yield_an_image() {
    let image = image();
    assert_eq!((image.offset(), image.partition_count()), (12, 3));
    assert_eq!(image.topics().map(|topic| &topic.name).collect::<Vec<_>>(), ["b", "z"]);
    assert_eq!(image.topic_by_id(B).unwrap().configs["k"], "v");
    assert_eq!(image.broker(NodeId(1)).unwrap().endpoints["L"].port, 9092);
    assert_eq!(image.cluster_configs()["k"], "v");
    assert!(image.broker_configs(NodeId(2)).is_empty());
}

#[test]
fn a_change_copies_only_its_own_topic_and_leaves_earlier_images_alone() {
    let before = image();
    let mut after = before.clone();
    after.apply(partition(A, 2)).unwrap();
    assert!(Arc::ptr_eq(before.topic("b").unwrap(), after.topic("b").unwrap()));
    assert_eq!(after.topic("z").unwrap().partitions.len(), 3);
    after.apply(RemoveTopicRecord { topic_id: A }).unwrap();
    assert_eq!((after.topic("z"), after.topic_by_id(A), after.partition_count()), (None, None, 1));
    assert_eq!(before, image());
}

#[test]
fn a_stored_snapshot_restores_the_same_image() {
    let stored = image().snapshot().encode();
    assert_eq!(Image::restore(Batch::decode(&stored).unwrap()), Ok(image()));
}

#[test]
fn the_stored_form_does_not_drift() {
    let batch = Batch { offset: 7, records: vec![partition(A, 3)] };
    let stored = [
        &[0, 0, 0, 0, 0, 0, 0, 7, 0, 3, 0, 0][..],
        &A.0,
        &[0, 0, 0, 3, 2, 0, 0, 0, 1, 2, 0, 0, 0, 1, 1, 0, 0, 0, 1],
        &[0; 12],
        &[1, 1, 1, 1, 1, 0],
    ];
    assert_eq!(batch.encode(), stored.concat());
}

#[test]
fn newer_metadata_is_refused() {
    let newer = ClusterRecord { cluster_id: A, feature_level: FEATURE_LEVEL + 1 };
    assert_eq!(image().apply(newer), Err(MetadataError::NewerFeatureLevel(FEATURE_LEVEL + 1)));
    for (kind, version) in [(99, 0), (2, 1)] {
        let stored = Bytes::from([&[0; 8][..], &[0, kind, 0, version]].concat());
        let refusal = MetadataError::NewerRecord { kind: kind.into(), version: version.into() };
        assert_eq!(Batch::decode(&stored), Err(refusal));
    }
}

#[test]
fn records_that_contradict_the_image_are_errors() {
    let unknown = Uuid([3; 16]);
    for record in [
        partition(A, 3),
        partition(A, -1),
        partition(unknown, 0),
        TopicRecord { name: "z".into(), topic_id: unknown }.into(),
        TopicRecord { name: "new".into(), topic_id: A }.into(),
        RemoveTopicRecord { topic_id: unknown }.into(),
    ] {
        assert!(matches!(image().apply(record), Err(MetadataError::Inconsistent(_))));
    }
}

#[test]
fn topic_names_follow_kafkas_rules() {
    for name in ["a", "...", "A-b_c.9", &"x".repeat(249)] {
        assert_eq!(validate_topic_name(name), Ok(()));
    }
    for name in ["", ".", "..", "a/b", "a b", "é", "a\0", &"x".repeat(250)] {
        assert_eq!(validate_topic_name(name).unwrap_err().code, ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
}
