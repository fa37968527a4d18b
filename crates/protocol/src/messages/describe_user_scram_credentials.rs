// Written by `cargo xtask codegen`. Do not edit.

use crate::ErrorCode;

crate::frame::messages! {
    DescribeUserScramCredentialsRequest(0..=0, flexible 0) {
        users: Option<Vec<UserName>> [0..] null [0..],
    }

    UserName {
        name: String [0..],
    }

    DescribeUserScramCredentialsResponse(0..=0, flexible 0) {
        throttle_time_ms: i32 [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
        results: Vec<DescribeUserScramCredentialsResult> [0..],
    }

    DescribeUserScramCredentialsResult {
        user: String [0..],
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
        credential_infos: Vec<CredentialInfo> [0..],
    }

    CredentialInfo {
        mechanism: i8 [0..],
        iterations: i32 [0..],
    }
}
