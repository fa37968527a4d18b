//! Tests that need the real `klamm` process.

mod admin;
mod data;
mod dead_letters;
mod descriptors;
mod kills;
mod lifecycle;
mod nodes;
mod server;
