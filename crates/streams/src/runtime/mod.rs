//! Running a topology against a cluster.
//!
//! `supervisor` owns the threads. Each `worker` is a member of the group, with a consumer, a `writer`
//! and a `restorer` of its own, and has a `seat` for each task that the `assignor` gives it. The `sentry`
//! stops them all if a topic is deleted.
//!
//! There is one way to recover from a failure that may pass: the worker forgets what it has not
//! committed, and starts its tasks again from their shelves, changelogs and committed offsets.

mod assignor;
mod builder;
mod commit;
mod directory;
mod globals;
mod handle;
mod layout;
mod origin;
mod purger;
mod restorer;
mod seat;
mod sentry;
mod shared;
mod supervisor;
mod turn;
mod worker;
mod writer;

pub use builder::StreamsBuilder;
pub use handle::Streams;
pub use restorer::Restoration;
