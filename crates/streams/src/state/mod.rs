//! State, as sorted bytes.
//!
//! A [`Shelf`] holds what has been committed, in memory or on disk. A task reads and writes it
//! through a [`State`], whose cache keeps every write until the commit that covers it. A full cache
//! therefore brings on a commit, and nothing is ever undone on a shelf.

mod cache;
mod disk;
mod options;
mod reader;
mod shelf;
mod store;
#[cfg(test)]
mod tests;
mod upkeep;

pub(crate) use cache::{Slot, Usage};
pub(crate) use disk::Disk;
pub use options::Store;
pub(crate) use options::{Shape, StoreSpec};
pub use reader::StoreReader;
pub(crate) use reader::{SharedCatalogue, span_of};
pub(crate) use shelf::{Checkpoint, Shelf};
pub(crate) use store::{Row, State, timed_key};
