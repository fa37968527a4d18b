// Written by `cargo xtask codegen`. Do not edit.

use bytes::Bytes;

use crate::ErrorCode;

crate::frame::messages! {
    SaslAuthenticateRequest(0..=2, flexible 2) {
        auth_bytes: Bytes [0..],
    }

    SaslAuthenticateResponse(0..=2, flexible 2) {
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
        auth_bytes: Bytes [0..],
        session_lifetime_ms: i64 [1..],
    }
}
