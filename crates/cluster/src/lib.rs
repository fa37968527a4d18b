//! The broker's decisions: settings, metadata, the controller, replicas and groups.
//! No I/O and no clock: time and randomness come in as arguments.
//!
//! Internal to Klamm: this API may change in any release.

pub mod acl;
pub mod controller;
mod deadlines;
pub mod group;
pub mod metadata;
mod pattern;
pub mod replica;
pub mod settings;
pub mod stored;
pub mod transaction;
