// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    LeaveGroupRequest(0..=5, flexible 4) {
        group_id: String [0..],
        member_id: String [0..=2],
        members: Vec<MemberIdentity> [3..],
    }

    MemberIdentity {
        member_id: String [3..],
        group_instance_id: Option<String> [3..] null [3..],
        reason: Option<String> [5..] null [5..],
    }

    LeaveGroupResponse(0..=5, flexible 4) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [0..],
        members: Vec<MemberResponse> [3..],
    }

    MemberResponse {
        member_id: String [3..],
        group_instance_id: Option<String> [3..] null [3..],
        error_code: ErrorCode [3..],
    }
}
