//! Why a transaction failed, and what to do next.

use std::fmt;

use crate::{Error, ErrorCode, ErrorKind};

/// What the application does about a [`TransactionError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Recovery {
    /// `max.block.ms` ran out, and the producer keeps trying. Call again. After a commit or an
    /// abort, that means [`outcome`](super::TransactionHandle::outcome).
    Retry,
    /// Nothing of this transaction will be committed. Drop it, and do its work again in a new one.
    Abort,
    /// The producer cannot go on: most often, another has taken its `transactional.id`.
    Fatal,
    /// The call was a mistake, such as adding to a transaction that already commits. It has added
    /// nothing, and the transaction goes on as it would have.
    Misuse,
}

/// Why a step of a transaction failed.
#[derive(Clone)]
pub struct TransactionError {
    error: Error,
    recovery: Recovery,
    may_have_committed: bool,
}

impl TransactionError {
    pub(super) fn aborted(cause: &Error) -> TransactionError {
        let error = match cause.kind() {
            ErrorKind::Aborted => cause.clone(),
            _ => cause.prefaced("the transaction is aborted"),
        };
        TransactionError { error, recovery: Recovery::Abort, may_have_committed: false }
    }

    pub(super) fn late(error: Error, may_have_committed: bool) -> TransactionError {
        let error = if may_have_committed {
            error.prefaced("the transaction may yet commit")
        } else {
            error
        };
        TransactionError { error, recovery: Recovery::Retry, may_have_committed }
    }

    /// What was to be added is no part of the transaction, and needs one of its own.
    pub(super) fn misuse(message: &str) -> TransactionError {
        let error = Error::new(ErrorKind::Usage, message);
        TransactionError { error, recovery: Recovery::Misuse, may_have_committed: false }
    }

    pub(super) fn fatal(cause: &Error, may_have_committed: bool) -> TransactionError {
        let error = cause.prefaced(match may_have_committed {
            true => "the producer cannot go on, and its transaction may have been committed",
            false => "the producer cannot go on",
        });
        TransactionError { error, recovery: Recovery::Fatal, may_have_committed }
    }

    /// What to do next.
    pub fn recovery(&self) -> Recovery {
        self.recovery
    }

    /// Whether a commit has been asked for, and its fate is unknown. If this is false, the call has
    /// committed nothing and never will, so doing its work again makes no duplicate.
    pub fn may_have_committed(&self) -> bool {
        self.may_have_committed
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// The broker's error code, if it refused. After a timeout, that of its last refusal.
    pub fn code(&self) -> Option<ErrorCode> {
        self.error.code()
    }
}

impl fmt::Display for TransactionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl fmt::Debug for TransactionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {:?}", self.recovery, self.error)
    }
}

impl std::error::Error for TransactionError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.error.source()
    }
}

impl From<TransactionError> for Error {
    fn from(failed: TransactionError) -> Error {
        failed.error
    }
}
