//! The client suite. `docs/testing.md` says how to run it against another broker.

mod faults;
mod harness;
mod raw;
mod topics_for_tests;
