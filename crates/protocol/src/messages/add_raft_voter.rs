// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;
use crate::Uuid;

crate::frame::messages! {
    AddRaftVoterRequest(0..=1, flexible 0) {
        cluster_id: Option<String> [0..] null [0..],
        timeout_ms: i32 [0..],
        voter_id: i32 [0..],
        voter_directory_id: Uuid [0..],
        listeners: Vec<Listener> [0..],
        ack_when_committed: bool [1..] = true,
    }

    Listener {
        name: String [0..],
        host: String [0..],
        port: u16 [0..],
    }

    AddRaftVoterResponse(0..=1, flexible 0) {
        throttle_time_ms: i32 [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
    }
}
