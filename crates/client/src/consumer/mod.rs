//! Reading records, alone or in a group.
//!
//! ```no_run
//! # async fn run() -> Result<(), klamm_client::Error> {
//! # use klamm_client::Client;
//! let client = Client::connect("localhost:9092").await?;
//! let mut consumer = client.consumer("billing").typed::<String, String>().subscribe(["orders"])?;
//! while let Some(record) = consumer.recv().await? {
//!     println!("{}: {:?}", record.offset(), record.value());
//! }
//! consumer.close(std::time::Duration::from_secs(30)).await
//! # }
//! ```

pub mod assignor;
mod builder;
mod commit;
mod decoder;
mod driver;
mod fetch;
mod group;
mod group_metadata;
mod handle;
mod interceptor;
mod lookups;
mod metrics;
mod reader;
mod receive;
mod record;
mod shared;
pub mod store;
mod troubles;
mod undecodable;

pub use builder::ConsumerBuilder;
pub use group_metadata::GroupMetadata;
pub use handle::ConsumerHandle;
pub(crate) use handle::committable;
pub use interceptor::{Interceptor, Verdict};
pub use lookups::Watermarks;
pub use metrics::ConsumerMetrics;
pub use receive::Consumer;
pub use record::{ConsumerRecord, TimestampType};
pub use store::Offset;
pub use undecodable::Undecodable;
