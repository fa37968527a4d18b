//! The transaction that the code which is running now is part of, for templates to join.

use bytes::Bytes;
use klamm_client::producer::TransactionHandle;

/// A transaction, whatever its types.
pub(crate) type Joined = TransactionHandle<Bytes, Bytes>;

tokio::task_local! {
    /// Set while a transactional listener's handler, or the body of a template's transaction, is
    /// polled. It needs no runtime.
    pub(crate) static TRANSACTION: Joined;
}
