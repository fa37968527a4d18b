//! The envelope of everything that Klamm's nodes say only to each other. The message follows it.

use crate::{ErrorCode, Uuid};

crate::frame::messages! {
    NodeRequest(0..=0, flexible 0) {
        cluster_id: Uuid [0..],
        kind: i16 [0..],
        version: i16 [0..],
    }

    NodeResponse(0..=0, flexible 0) {
        error_code: ErrorCode [0..],
        error_message: Option<String> [0..] null [0..],
    }
}
