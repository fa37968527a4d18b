use bytes::Bytes;

use crate::listener::{Failure, Reply};

/// What a [`Handler`](super::Handler) may return.
///
/// | Type | Means |
/// |---|---|
/// | `()` | It is handled |
/// | [`Reply`], `Vec<Reply>` | It is handled once these are stored |
/// | `String`, `&'static str`, `Bytes`, `Vec<u8>` | The same, for a reply with this value |
/// | `Option<T>` | As `T`, or as `()` |
/// | `Result<T, E>` | As `T`, or it has failed. `E` is [`Failure`], any error, or text |
#[diagnostic::on_unimplemented(
    message = "a handler cannot return `{Self}`",
    note = "return `()`, or `Result<(), Failure>`; to reply with a value, wrap it in `Reply::json`"
)]
pub trait Outcome: Sized {
    /// Whether it can hold a reply. If so, no record is settled before the handler has returned one.
    const MAY_REPLY: bool = true;

    /// The records to store before it counts as handled, or why it failed. Implement this to return
    /// a type of your own.
    fn into_replies(self) -> Result<Vec<Reply>, Failure>;
}

impl Outcome for () {
    const MAY_REPLY: bool = false;

    #[inline]
    fn into_replies(self) -> Result<Vec<Reply>, Failure> {
        Ok(Vec::new())
    }
}

impl Outcome for Reply {
    fn into_replies(self) -> Result<Vec<Reply>, Failure> {
        Ok(vec![self])
    }
}

impl Outcome for Vec<Reply> {
    fn into_replies(self) -> Result<Vec<Reply>, Failure> {
        Ok(self)
    }
}

impl<T: Outcome> Outcome for Option<T> {
    const MAY_REPLY: bool = T::MAY_REPLY;

    fn into_replies(self) -> Result<Vec<Reply>, Failure> {
        self.map_or(Ok(Vec::new()), T::into_replies)
    }
}

impl<T: Outcome, E: Into<Failure>> Outcome for Result<T, E> {
    const MAY_REPLY: bool = T::MAY_REPLY;

    fn into_replies(self) -> Result<Vec<Reply>, Failure> {
        self.map_err(E::into)?.into_replies()
    }
}

macro_rules! values {
    ($($type:ty),*) => {$(
        impl Outcome for $type {
            fn into_replies(self) -> Result<Vec<Reply>, Failure> {
                Reply::new(self).into_replies()
            }
        }
    )*};
}

values!(String, &'static str, Bytes, Vec<u8>);
