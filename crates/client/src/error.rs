use std::fmt;
use std::sync::Arc;

use klamm_protocol::ErrorCode;

/// An error from the application's own code, such as a serializer or an interceptor.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why an operation failed. Its text names the cause; [`kind`](Error::kind) is for programs.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    code: Option<ErrorCode>,
    message: String,
    reason: Option<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is misspelt, out of range, unsupported, or contradicts another.
    Config,
    /// The call makes no sense as it was made, such as a seek to a negative offset.
    Usage,
    /// The partition is not this consumer's, or no longer: a rebalance may have taken it.
    NotAssigned,
    /// A consumer has no offset for a partition, or one that is not in its log.
    Position,
    /// A broker could not be reached, or its connection broke.
    Network,
    /// The time allowed ran out. The text says what stood in the way.
    Timeout,
    /// A broker did not accept the client's login or certificate, or the client did not accept the
    /// broker's. It is not tried again within the call.
    Authentication,
    /// A broker refused. [`Error::code`] says why.
    Refused,
    /// A broker sent something that is not Kafka's protocol, or records that are damaged.
    Protocol,
    /// The broker is too old for this, or this build lacks the feature.
    Unsupported,
    /// A key or value could not be serialized or deserialized.
    Serialization,
    /// A partitioner, assignor, hook or offset store of the application's failed.
    Application,
    /// A stream's local state cannot be read or written.
    Storage,
    /// The producer or consumer has been closed.
    Closed,
    /// A record is larger than the producer's settings allow.
    RecordTooLarge,
    /// An interceptor kept a record from being sent.
    Filtered,
    /// A transaction was aborted by the application, or before this record of it was sent.
    Aborted,
}

impl Error {
    /// An error of this sort and text, for code that is built on the client.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Arc::new(Details {
            kind,
            code: None,
            message: message.into(),
            reason: None,
            source: None,
        }))
    }

    pub(crate) fn caused(kind: ErrorKind, message: impl Into<String>, cause: BoxError) -> Error {
        Error(Arc::new(Details {
            kind,
            code: None,
            message: message.into(),
            reason: None,
            source: Some(cause.into()),
        }))
    }

    /// A broker's refusal of `what`, such as `creating topic "orders"`, in its own words if any.
    pub(crate) fn refused(what: impl fmt::Display, code: ErrorCode, said: Option<&str>) -> Error {
        let said = said.filter(|said| !said.is_empty());
        let message = match said {
            Some(said) => format!("{what} failed with {code}: {}", on_one_line(said)),
            None => format!("{what} failed with {code}"),
        };
        Error(Arc::new(Details {
            kind: ErrorKind::Refused,
            code: Some(code),
            message,
            reason: said.map(str::to_owned),
            source: None,
        }))
    }

    pub(crate) fn authentication(message: String, code: Option<ErrorCode>) -> Error {
        let kind = ErrorKind::Authentication;
        Error(Arc::new(Details { kind, code, message, reason: None, source: None }))
    }

    /// The time for `what` ran out. It keeps the code of the last failure, if that had one.
    pub(crate) fn timeout(what: impl fmt::Display, last: Option<&Error>) -> Error {
        let message = match last {
            Some(last) => format!("{what} timed out: {last}"),
            None => format!("{what} timed out"),
        };
        let code = last.and_then(Error::code);
        Error(Arc::new(Details {
            kind: ErrorKind::Timeout,
            code,
            message,
            reason: None,
            source: None,
        }))
    }

    /// The same error, with `preface` before the text.
    #[must_use]
    pub fn prefaced(&self, preface: impl fmt::Display) -> Error {
        let Details { kind, code, .. } = *self.0;
        let (reason, source) = (self.0.reason.clone(), self.0.source.clone());
        Error(Arc::new(Details {
            kind,
            code,
            message: format!("{preface}: {self}"),
            reason,
            source,
        }))
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The broker's error code, if it refused. After a timeout, that of its last refusal.
    pub fn code(&self) -> Option<ErrorCode> {
        self.0.code
    }

    /// The words that came with a refusal, if any did. Unlike the error's text they are not
    /// escaped, so they may hold line ends.
    pub fn reason(&self) -> Option<&str> {
        self.0.reason.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// Readable, since this is what `main` prints when it returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)?;
        self.0.source.iter().try_for_each(|source| write!(f, ": {source}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Escapes what a terminal or a log would act on, and leaves quotes as they are.
fn on_one_line(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        match character {
            '"' | '\'' => line.push(character),
            _ => line.extend(character.escape_debug()),
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brokers_words_keep_their_quotes_and_stay_on_one_line() {
        let error = Error::refused("it", ErrorCode::INVALID_CONFIG, Some("\"x\" isn't\n\x1b"));
        assert_eq!(error.to_string(), r#"it failed with INVALID_CONFIG: "x" isn't\n\u{1b}"#);
    }
}
