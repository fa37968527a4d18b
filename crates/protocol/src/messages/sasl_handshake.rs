// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    SaslHandshakeRequest(0..=1, flexible i16::MAX) {
        mechanism: String [0..],
    }

    SaslHandshakeResponse(0..=1, flexible i16::MAX) {
        error_code: ErrorCode [0..],
        mechanisms: Vec<String> [0..],
    }
}
