//! Choosing requests, and what is to happen to them.

mod api;
mod requests;
mod rule;

pub use api::Api;
pub use requests::Requests;
pub use rule::Rule;
pub(crate) use rule::{Fault, Rules, Verdict};
