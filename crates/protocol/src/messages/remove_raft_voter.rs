// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;
use crate::Uuid;

crate::frame::messages! {
    RemoveRaftVoterRequest(0..=0, flexible 0) {
        cluster_id: Option<String> [0..] null [0..],
        voter_id: i32 [0..],
        voter_directory_id: Uuid [0..],
    }

    RemoveRaftVoterResponse(0..=0, flexible 0) {
        throttle_time_ms: i32 [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
    }
}
