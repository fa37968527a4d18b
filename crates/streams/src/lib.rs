//! Topologies, tasks and state stores. Internal to Klamm.
