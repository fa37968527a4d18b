use std::time::Duration;

use klamm_client::Error;
use klamm_client::producer::{SendError, TransactionError};

/// Why a template's send or request failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TemplateError {
    /// Nothing was sent, since the template has no default topic.
    #[error("the template has no default topic: give it one, or name the record's")]
    NoDefaultTopic,
    /// The record was not acknowledged.
    #[error(transparent)]
    Send(#[from] SendError),
    /// The record's transaction could not be begun, joined or committed.
    #[error(transparent)]
    Transaction(#[from] TransactionError),
    /// The request was not sent, since its time ran out while it waited for room.
    #[error("the request was not sent: {max_pending} others waited for replies all the while")]
    #[non_exhaustive]
    TooManyPending {
        /// The limit.
        max_pending: usize,
    },
    /// The time ran out. The request may have been handled, or may still be.
    #[error("no reply came within {timeout:?}{}", obstacle(*.was_acknowledged, .trouble.as_ref()))]
    #[non_exhaustive]
    NoReply {
        /// The time that was allowed.
        timeout: Duration,
        /// Whether the request is known to be in its topic.
        was_acknowledged: bool,
        /// What last kept replies from being read, if none has been read since.
        trouble: Option<Error>,
    },
    /// The reply came, and could not be deserialized. [`Error::undecodable`] has its bytes.
    #[error(transparent)]
    BadReply(Error),
    /// Replies are no longer read. The request may have been sent.
    #[error("replies are no longer read: their runtime has ended, or their deserializer panicked")]
    Stopped,
}

fn obstacle(was_acknowledged: bool, trouble: Option<&Error>) -> String {
    match trouble {
        _ if !was_acknowledged => ", nor the acknowledgement of the request".to_owned(),
        Some(trouble) => format!(": {trouble}"),
        None => String::new(),
    }
}
