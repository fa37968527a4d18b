//! What the quorum and the broker share: the world around a node, its tasks, and its links to other
//! nodes.
//!
//! Internal to Klamm: this API may change in any release.

mod host;
pub mod link;
mod tasks;
mod throttle;

pub use host::{Clock, Host, Lane, Spawner, SystemClock, ThreadPool};
pub use tasks::Tasks;
pub use throttle::LogThrottle;
