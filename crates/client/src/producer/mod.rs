//! Writing records.
//!
//! ```no_run
//! # use klamm_client::Client;
//! # use klamm_client::producer::Record;
//! # async fn example() -> Result<(), klamm_client::Error> {
//! let client = Client::connect("localhost:9092").await?;
//! let producer = client.producer::<String, String>().build()?;
//! let stored = producer.send(Record::to("orders").key("17").value("two pears")).await?;
//! println!("partition {}, offset {:?}", stored.partition(), stored.offset());
//! # Ok(())
//! # }
//! ```
//!
//! A record passes the [`Interceptor`]s, the serializers and the [`Partitioner`], and joins a batch,
//! all on the thread that sends it. The client's I/O thread takes the batches to the brokers.
//! Compression and callbacks run on other threads.
//!
//! A [`TransactionalProducer`] writes records that take effect together, and [`ExactlyOnce`] commits
//! a consumer's offsets with them.

mod accumulator;
mod batch;
mod builder;
mod callbacks;
mod delivery;
mod driver;
mod handle;
mod hashes;
mod interceptor;
mod ledger;
mod metrics;
mod outcome;
mod partitioner;
mod record;
mod sender;
mod shared;
mod stages;
#[cfg(test)]
mod tests;
mod transaction;
mod wire;

pub use builder::ProducerBuilder;
pub use delivery::Delivery;
pub use handle::Producer;
pub use hashes::partition_for_key;
pub use interceptor::{Interceptor, Verdict};
pub use metrics::ProducerMetrics;
pub use outcome::{RecordMetadata, SendError};
pub use partitioner::{PartitionContext, Partitioner};
pub use record::Record;
pub use transaction::{
    ExactlyOnce, Recovery, Round, Transaction, TransactionError, TransactionHandle,
    TransactionalProducer,
};
