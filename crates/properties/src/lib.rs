//! Java `.properties` files, and suggestions for misspelt keys.
//!
//! Internal to Klamm: this API may change in any release.

mod suggest;

pub use suggest::suggest;
