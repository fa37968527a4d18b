// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    ListGroupsRequest(0..=5, flexible 3) {
        states_filter: Vec<String> [4..],
        types_filter: Vec<String> [5..],
    }

    ListGroupsResponse(0..=5, flexible 3) {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [0..],
        groups: Vec<ListedGroup> [0..],
    }

    ListedGroup {
        group_id: String [0..],
        protocol_type: String [0..],
        group_state: String [4..],
        group_type: String [5..],
    }
}
