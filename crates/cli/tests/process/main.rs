//! Tests that need the real `klamm` process.

mod descriptors;
mod kills;
mod lifecycle;
mod server;
