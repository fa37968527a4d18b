// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    HeartbeatRequest(0..=4, flexible 4) {
        group_id: String [0..],
        generation_id: i32 [0..],
        member_id: String [0..],
        group_instance_id: Option<String> [3..] null [3..],
    }

    HeartbeatResponse(0..=4, flexible 4) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [0..],
    }
}
