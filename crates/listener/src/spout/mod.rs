//! Records with receipts, for pipelines in which a record is done only much later, somewhere else.
//!
//! ```no_run
//! # use klamm_client::{Client, consumer::ConsumerRecord};
//! # use klamm_listener::spout::Spout;
//! # async fn index(_: ConsumerRecord) -> std::io::Result<()> { Ok(()) }
//! # async fn run(client: Client) -> Result<(), klamm_client::Error> {
//! let mut spout = Spout::builder(&client).group("indexer").subscribe(["pages"])?;
//! while let Some((record, receipt)) = spout.recv().await? {
//!     tokio::spawn(async move {
//!         match index(record).await {
//!             Ok(()) => receipt.ack(),
//!             Err(_) => receipt.fail(),
//!         }
//!     });
//! }
//! spout.close().await
//! # }
//! ```
//!
//! [`Spout::recv`] and [`Spout::close`] need a Tokio runtime with its timer. A [`Receipt`] needs
//! nothing. The guide is `docs/spout.md` in Klamm's repository.

mod builder;
mod emitter;
mod pending;
mod placement;
mod receipt;
mod settings;

pub use builder::SpoutBuilder;
pub use emitter::{Spout, SpoutHandle};
pub use receipt::Receipt;
pub use settings::{FirstOffset, Guarantee};

pub use crate::backoff::Backoff;
