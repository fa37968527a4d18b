//! Several nodes on one paused clock, taken step by step through the failures that replication
//! must survive. The simulation meets the same ones by chance.

mod authorization;
mod coordinators;
mod disks;
mod elections;
mod operations;
mod stage;
mod transactions;
