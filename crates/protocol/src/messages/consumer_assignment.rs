// Written by `cargo xtask codegen`. Do not edit.

use bytes::Bytes;

crate::frame::messages! {
    ConsumerProtocolAssignment(0..=3, flexible i16::MAX) {
        assigned_partitions: Vec<TopicPartition> [0..],
        user_data: Option<Bytes> [0..] null [0..],
    }

    TopicPartition {
        topic: String [0..],
        partitions: Vec<i32> [0..],
    }
}
