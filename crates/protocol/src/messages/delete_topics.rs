// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;
use crate::Uuid;

crate::frame::messages! {
    DeleteTopicsRequest(1..=6, flexible 4) {
        topics: Vec<DeleteTopicState> [6..],
        topic_names: Vec<String> [0..=5],
        timeout_ms: i32 [0..],
    }

    DeleteTopicState {
        name: Option<String> [6..] null [6..],
        topic_id: Uuid [6..],
    }

    DeleteTopicsResponse(1..=6, flexible 4) {
        throttle_time_ms: i32 [1..],
        responses: Vec<DeletableTopicResult> [0..],
    }

    DeletableTopicResult {
        name: Option<String> [0..] null [6..],
        topic_id: Uuid [6..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [5..] null [5..],
    }
}
