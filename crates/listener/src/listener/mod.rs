//! Async functions that handle records, with commits, retries and dead letters seen to.
//!
//! ```no_run
//! # use klamm_client::Client;
//! # use klamm_listener::listener::{Failure, Key, Listeners, State, Value, listen};
//! # #[derive(Clone)] struct Db;
//! # impl Db { async fn add(&self, _: &str, _: i64) -> std::io::Result<()> { Ok(()) } }
//! async fn bill(
//!     State(db): State<Db>,
//!     Key(customer): Key<String>,
//!     Value(cents): Value<i64>,
//! ) -> Result<(), Failure> {
//!     Ok(db.add(&customer, cents).await?)
//! }
//!
//! # async fn run(db: Db, shutdown: impl Future) -> Result<(), klamm_client::Error> {
//! let client = Client::connect("localhost:9092").await?;
//! Listeners::new("billing")
//!     .topic("charges", listen(bill).parallel_by_key(64).dead_letter())
//!     .with_state(db)
//!     .run(&client, shutdown)
//!     .await
//! # }
//! ```
//!
//! [`Handler`] lists what a function may take and return, [`Listener`] has the options, and
//! [`Registry`] steers listeners that run. Handlers run as tasks of the Tokio runtime in which the
//! listeners were started, which needs its timer. The guide is `docs/listeners.md` in
//! Klamm's repository.

mod builder;
mod clients;
mod control;
mod dead_letter;
mod event;
mod failure;
mod handler;
mod health;
mod options;
mod plan;
mod registry;
mod reply;
mod retry_topics;
mod running;
mod trace;

pub use builder::{Listener, Listeners, listen};
pub use control::Control;
pub use dead_letter::DeadLetter;
pub use event::{Event, EventKind};
pub use failure::Failure;
pub use handler::{
    Ack, Batch, ByType, Extractor, Handler, Key, Metadata, Outcome, State, Value, Values,
};
pub use health::{ListenerHealth, ListenerState, PartitionHealth, PauseReason, Unacked};
pub use options::{AckMode, ListenerType};
pub use registry::Registry;
pub use reply::Reply;
pub use trace::TraceParent;

pub use crate::backoff::Backoff;
pub use crate::header_names;
