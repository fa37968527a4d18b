// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;
use crate::Uuid;

crate::frame::messages! {
    ConsumerGroupHeartbeatRequest(0..=1, flexible 0) {
        group_id: String [0..],
        member_id: String [0..],
        member_epoch: i32 [0..],
        instance_id: Option<String> [0..] null [0..],
        rack_id: Option<String> [0..] null [0..],
        rebalance_timeout_ms: i32 [0..] = -1,
        subscribed_topic_names: Option<Vec<String>> [0..] null [0..],
        subscribed_topic_regex: Option<String> [1..] null [1..],
        server_assignor: Option<String> [0..] null [0..],
        topic_partitions: Option<Vec<TopicPartitions>> [0..] null [0..],
    }

    TopicPartitions {
        topic_id: Uuid [0..],
        partitions: Vec<i32> [0..],
    }

    ConsumerGroupHeartbeatResponse(0..=1, flexible 0) {
        throttle_time_ms: i32 [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
        member_id: Option<String> [0..] null [0..],
        member_epoch: i32 [0..],
        heartbeat_interval_ms: i32 [0..],
        assignment: Option<Assignment> [0..] null [0..],
    }

    Assignment {
        topic_partitions: Vec<TopicPartitions> [0..],
    }
}
