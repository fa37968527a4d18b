// Written by `cargo xtask codegen`. Do not edit.

use bytes::Bytes;

use crate::ErrorCode;

crate::frame::messages! {
    SyncGroupRequest(0..=5, flexible 4) {
        group_id: String [0..],
        generation_id: i32 [0..],
        member_id: String [0..],
        group_instance_id: Option<String> [3..] null [3..],
        protocol_type: Option<String> [5..] null [5..],
        protocol_name: Option<String> [5..] null [5..],
        assignments: Vec<SyncGroupRequestAssignment> [0..],
    }

    SyncGroupRequestAssignment {
        member_id: String [0..],
        assignment: Bytes [0..],
    }

    SyncGroupResponse(0..=5, flexible 4) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [0..],
        protocol_type: Option<String> [5..] null [5..],
        protocol_name: Option<String> [5..] null [5..],
        assignment: Bytes [0..],
    }
}
