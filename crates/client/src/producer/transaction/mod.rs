//! Transactions. `session` decides and does no I/O, `calls` sends what it asks for, and the rest is
//! what the application holds.

mod calls;
mod error;
mod exactly_once;
mod guard;
mod handle;
mod open;
mod producer;
mod session;

pub(super) use calls::{Answer, Ask, Call, Coordinators};
pub use error::{Recovery, TransactionError};
pub use exactly_once::{ExactlyOnce, Round};
pub use guard::Transaction;
pub use handle::TransactionHandle;
#[cfg(test)]
pub(super) use open::Outcome;
pub use producer::TransactionalProducer;
pub(super) use session::{Generation, Serial, Session};
