// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;
use crate::wire::Float;

crate::frame::messages! {
    DescribeClientQuotasRequest(0..=1, flexible 1) {
        components: Vec<ComponentData> [0..],
        strict: bool [0..],
    }

    ComponentData {
        entity_type: String [0..],
        match_type: i8 [0..],
        match_name: Option<String> [0..] null [0..],
    }

    DescribeClientQuotasResponse(0..=1, flexible 1) {
        throttle_time_ms: i32 [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
        entries: Option<Vec<EntryData>> [0..] null [0..],
    }

    EntryData {
        entity: Vec<EntityData> [0..],
        values: Vec<ValueData> [0..],
    }

    EntityData {
        entity_type: String [0..],
        entity_name: Option<String> [0..] null [0..],
    }

    ValueData {
        key: String [0..],
        value: Float [0..],
    }
}
