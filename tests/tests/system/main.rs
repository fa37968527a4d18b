//! A whole node in this process, seen through its sockets and its disk.

mod bad_input;
mod connections;
mod disk_faults;
mod hung_disk;
mod protocol;
mod repetition;
mod restart;
mod rig;
mod simulation;
mod upkeep;
