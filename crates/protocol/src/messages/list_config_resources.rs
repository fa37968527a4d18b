// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    ListConfigResourcesRequest(0..=1, flexible 0) {
        resource_types: Vec<i8> [1..],
    }

    ListConfigResourcesResponse(0..=1, flexible 0) {
        throttle_time_ms: i32 [0..],
        error_code: ErrorCode [0..],
        config_resources: Vec<ConfigResource> [0..],
    }

    ConfigResource {
        resource_name: String [0..],
        resource_type: i8 [1..] = 16,
    }
}
