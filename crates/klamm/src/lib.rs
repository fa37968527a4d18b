//! A Kafka client for Rust: producer, consumer and admin, for brokers from Apache Kafka 2.8 to 4.4
//! and for Klamm. Start with [`Client`].
//!
//! Its futures work on any executor, and [`Blocking`] waits for them without one.
//!
//! On top of it, a [`listener`] calls an async function for each record, with commits, retries and
//! dead letters seen to, and a [`spout`] emits records with receipts. Those two need Tokio.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `json` | on | JSON keys and values, through serde |
//! | `tls` | on | TLS, by rustls, which needs a C compiler. SASL works without it |
//! | `uuid` | on | UUID keys and values |
//! | `zstd` | on | The zstd codec, which needs a C compiler |
//! | `streams` | off | `klamm::streams`: stream processing with fault-tolerant state |
//! | `testing` | off | `klamm::testing`: a real broker inside a test, on Linux and macOS |
//!
//! What these pages show is the API. Hidden items and the `klamm-*` crates may change in any release.
//! The API uses types and traits of `bytes` 1, `serde` 1, `uuid` 1, `futures-core` 0.3 and
//! `tracing` 0.1.

#![warn(missing_docs)]

pub use klamm_client::*;
pub use klamm_listener::{listener, spout, spring, template};

/// Stream processing in the manner of Kafka Streams. Its guide is `docs/streams.md` in Klamm's
/// repository.
///
/// Describe the work as a [`Topology`](streams::Topology), try it in a
/// [`TestDriver`](streams::TestDriver), and run it as [`Streams`](streams::Streams).
#[cfg(feature = "streams")]
pub mod streams {
    pub use klamm_streams::*;
}

/// A real cluster inside a test, with faults on demand.
///
/// ```
/// use klamm::testing::{Api, TestCluster};
/// use klamm::{Blocking, ErrorCode};
///
/// let cluster = TestCluster::builder().set("num.partitions", 3).start().wait()?;
/// let client = cluster.client().wait()?; // or give cluster.bootstrap_servers() to any client
///
/// cluster.on(Api::Produce).topic("orders").times(2).fail(ErrorCode::NOT_LEADER_OR_FOLLOWER);
/// cluster.crash(1).wait()?;
/// cluster.restart(1).wait()?;
/// # Ok::<(), klamm::BoxError>(())
/// ```
#[cfg(feature = "testing")]
pub mod testing {
    pub use klamm_testing::{Api, ClusterError, Requests, Rule, TestCluster, TestClusterBuilder};
}

/// Compiles the README's example as a whole program. `tests/docs` runs it.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
