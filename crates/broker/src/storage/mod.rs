//! A node's data directories: opening them, the threads that use them, and their upkeep.

mod directory;
mod folders;
mod open;
mod pulse;
mod trouble;
mod upkeep;

pub(crate) use directory::Directory;
pub(crate) use open::claim_directories;
pub(crate) use upkeep::start_upkeep;
