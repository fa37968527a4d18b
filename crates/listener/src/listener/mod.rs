//! Async functions that handle records.

pub use crate::header_names;
