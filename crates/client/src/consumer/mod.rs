//! Reading records, alone or in a group.

pub mod assignor;
pub mod store;

pub use store::Offset;
