// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    CreateAclsRequest(1..=3, flexible 2) {
        creations: Vec<AclCreation> [0..],
    }

    AclCreation {
        resource_type: i8 [0..],
        resource_name: String [0..],
        resource_pattern_type: i8 [1..] = 3,
        principal: String [0..],
        host: String [0..],
        operation: i8 [0..],
        permission_type: i8 [0..],
    }

    CreateAclsResponse(1..=3, flexible 2) {
        throttle_time_ms: i32 [0..],
        results: Vec<AclCreationResult> [0..],
    }

    AclCreationResult {
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
    }
}
