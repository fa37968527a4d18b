//! Tests that need the real `klamm` process.

mod admin;
mod console;
mod containers;
#[cfg(target_os = "linux")]
mod crowd;
mod data;
mod dead_letters;
mod descriptors;
mod kept;
mod kills;
mod lifecycle;
mod logs;
mod monitoring;
mod nodes;
mod server;
mod tool;

/// On a busy machine, a debug broker can stall for longer than the tools wait for a handshake.
const PATIENT: [&str; 2] = ["--command-property", "socket.connection.setup.timeout.ms=60000"];
