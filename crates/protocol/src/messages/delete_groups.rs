// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    DeleteGroupsRequest(0..=3, flexible 2) {
        groups_names: Vec<String> [0..],
    }

    DeleteGroupsResponse(0..=3, flexible 2) {
        throttle_time_ms: i32 [0..],
        results: Vec<DeletableGroupResult> [0..],
    }

    DeletableGroupResult {
        group_id: String [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [3..] null [3..],
    }
}
