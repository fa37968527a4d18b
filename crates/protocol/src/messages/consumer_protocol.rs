// Written by `cargo xtask codegen`. Do not edit.

use bytes::Bytes;

crate::frame::messages! {
    ConsumerProtocolSubscription(0..=3, flexible i16::MAX) {
        topics: Vec<String> [0..],
        user_data: Option<Bytes> [0..] null [0..],
        owned_partitions: Vec<TopicPartition> [1..],
        generation_id: i32 [2..] = -1,
        rack_id: Option<String> [3..] null [3..],
    }

    TopicPartition {
        topic: String [1..],
        partitions: Vec<i32> [1..],
    }
}
