//! Whole nodes in this process, seen through their sockets and their disks.

mod bad_input;
mod connections;
mod disk_faults;
mod hung_disk;
mod limits;
mod protocol;
mod quotas;
mod read_committed;
mod repetition;
mod replication;
mod restart;
mod rig;
mod simulation;
mod upkeep;
