//! Stream processing, in the manner of Kafka Streams.
//!
//! Use it through the `klamm` crate, which re-exports it as `klamm::streams`.

#![warn(missing_docs)]

mod data;
mod driver;
mod dsl;
mod metrics;
mod processor;
mod record;
mod runtime;
mod state;
mod task;
#[cfg(test)]
mod tests;
mod topic;
mod topology;
mod windows;

pub use data::{Data, Format};
pub use driver::{TestDriver, TestDriverBuilder};
pub use dsl::{
    GlobalTable, GroupedStream, GroupedTable, SessionStream, Stream, Table, WindowedStream,
};
pub use metrics::StreamsMetrics;
pub use processor::{
    Clock, Context, KeyValueStore, Processor, SessionStore, StoreId, Timer, WindowStore,
};
pub use record::Record;
pub use runtime::{Restoration, Streams, StreamsBuilder};
pub use state::{Store, StoreReader};
pub use task::OnUndecodable;
pub use topic::Topic;
pub use topology::Topology;
pub use windows::{JoinWindow, SessionWindows, TimeWindows, Windowed, WindowedFormat};
