//! The simulated faults.
