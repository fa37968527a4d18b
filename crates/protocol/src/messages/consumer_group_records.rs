// Written by `cargo xtask codegen`. Do not edit.

use bytes::Bytes;

use crate::Uuid;

crate::frame::messages! {
    ConsumerGroupMetadataKey(0..=0, flexible i16::MAX) {
        group_id: String [0],
    }

    ConsumerGroupMetadataValue(0..=0, flexible 0) {
        epoch: i32 [0..],
        metadata_hash: i64 [0..] tag 0,
    }

    ConsumerGroupPartitionMetadataKey(0..=0, flexible i16::MAX) {
        group_id: String [0],
    }

    ConsumerGroupPartitionMetadataValue(0..=0, flexible 0) {
        topics: Vec<TopicMetadata> [0..],
    }

    TopicMetadata {
        topic_id: Uuid [0..],
        topic_name: String [0..],
        num_partitions: i32 [0..],
        partition_metadata: Vec<PartitionMetadata> [0..],
    }

    PartitionMetadata {
        partition: i32 [0..],
        racks: Vec<String> [0..],
    }

    ConsumerGroupMemberMetadataKey(0..=0, flexible i16::MAX) {
        group_id: String [0],
        member_id: String [0],
    }

    ConsumerGroupMemberMetadataValue(0..=0, flexible 0) {
        instance_id: Option<String> [0..] null [0..],
        rack_id: Option<String> [0..] null [0..],
        client_id: String [0..],
        client_host: String [0..],
        subscribed_topic_names: Vec<String> [0..],
        subscribed_topic_regex: Option<String> [0..] null [0..],
        rebalance_timeout_ms: i32 [0..] = -1,
        server_assignor: Option<String> [0..] null [0..],
        classic_member_metadata: Option<ClassicMemberMetadata> [0..] null [0..] tag 0 = Some(Default::default()),
    }

    ClassicMemberMetadata {
        session_timeout_ms: i32 [0..],
        supported_protocols: Vec<ClassicProtocol> [0..],
    }

    ClassicProtocol {
        name: String [0..],
        metadata: Bytes [0..],
    }

    ConsumerGroupTargetAssignmentMetadataKey(0..=0, flexible i16::MAX) {
        group_id: String [0],
    }

    ConsumerGroupTargetAssignmentMetadataValue(0..=0, flexible 0) {
        assignment_epoch: i32 [0..],
        assignment_timestamp: i64 [0..] tag 0,
    }

    ConsumerGroupTargetAssignmentMemberKey(0..=0, flexible i16::MAX) {
        group_id: String [0],
        member_id: String [0],
    }

    ConsumerGroupTargetAssignmentMemberValue(0..=0, flexible 0) {
        topic_partitions: Vec<TopicPartition> [0..],
    }

    TopicPartition {
        topic_id: Uuid [0..],
        partitions: Vec<i32> [0..],
    }

    ConsumerGroupCurrentMemberAssignmentKey(0..=0, flexible i16::MAX) {
        group_id: String [0],
        member_id: String [0],
    }

    ConsumerGroupCurrentMemberAssignmentValue(0..=0, flexible 0) {
        member_epoch: i32 [0..],
        previous_member_epoch: i32 [0..],
        state: i8 [0..],
        assigned_partitions: Vec<TopicPartitions> [0..],
        partitions_pending_revocation: Vec<TopicPartitions> [0..],
    }

    TopicPartitions {
        topic_id: Uuid [0..],
        partitions: Vec<i32> [0..],
        assignment_epochs: Option<Vec<i32>> [0..] null [0..] tag 0,
    }

    ConsumerGroupRegularExpressionKey(0..=0, flexible i16::MAX) {
        group_id: String [0],
        regular_expression: String [0],
    }

    ConsumerGroupRegularExpressionValue(0..=0, flexible 0) {
        topics: Vec<String> [0..],
        version: i64 [0..],
        timestamp: i64 [0..],
    }
}
