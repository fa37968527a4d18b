// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;
use crate::wire::Float;

crate::frame::messages! {
    AlterClientQuotasRequest(0..=1, flexible 1) {
        entries: Vec<EntryData> [0..],
        validate_only: bool [0..],
    }

    EntryData {
        entity: Vec<EntityData> [0..],
        ops: Vec<OpData> [0..],
    }

    EntityData {
        entity_type: String [0..],
        entity_name: Option<String> [0..] null [0..],
    }

    OpData {
        key: String [0..],
        value: Float [0..],
        remove: bool [0..],
    }

    AlterClientQuotasResponse(0..=1, flexible 1) {
        throttle_time_ms: i32 [0..],
        entries: Vec<EntryResult> [0..],
    }

    EntryResult {
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
        entity: Vec<EntityData> [0..],
    }
}
