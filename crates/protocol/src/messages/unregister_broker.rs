// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    UnregisterBrokerRequest(0..=0, flexible 0) {
        broker_id: i32 [0..],
    }

    UnregisterBrokerResponse(0..=0, flexible 0) {
        throttle_time_ms: i32 [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
    }
}
