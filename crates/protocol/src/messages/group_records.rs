// Written by `cargo xtask codegen`. Do not edit.

use bytes::Bytes;

use crate::Uuid;

crate::frame::messages! {
    OffsetCommitKey(0..=0, flexible i16::MAX) {
        group: String [0],
        topic: String [0],
        partition: i32 [0],
    }

    OffsetCommitValue(0..=4, flexible 4) {
        offset: i64 [0..],
        leader_epoch: i32 [3..] = -1,
        metadata: String [0..],
        commit_timestamp: i64 [0..],
        expire_timestamp: i64 [1] = -1,
        topic_id: Uuid [4..] tag 0,
    }

    GroupMetadataKey(0..=0, flexible i16::MAX) {
        group: String [0],
    }

    GroupMetadataValue(0..=4, flexible 4) {
        protocol_type: String [0..],
        generation: i32 [0..],
        protocol: Option<String> [0..] null [0..],
        leader: Option<String> [0..] null [0..],
        current_state_timestamp: i64 [2..] = -1,
        members: Vec<MemberMetadata> [0..],
    }

    MemberMetadata {
        member_id: String [0..],
        group_instance_id: Option<String> [3..] null [3..],
        client_id: String [0..],
        client_host: String [0..],
        rebalance_timeout: i32 [1..] = -1,
        session_timeout: i32 [0..],
        subscription: Bytes [0..],
        assignment: Bytes [0..],
    }
}
