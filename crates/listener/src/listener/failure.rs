use std::any::{Any, type_name};
use std::error::Error;
use std::fmt;
use std::sync::Arc;

use klamm_client::BoxError;
use klamm_client::serialization::Field;

/// How far a chain of causes is followed, since one may be a circle.
const MAX_CAUSES: usize = 32;

/// Why a record was not handled. `?` makes one from any error, and so does `into` from text.
///
/// It is also an [extractor](super::Extractor), for a listener's
/// [error handler](super::Listener::on_error). Cheap to clone.
#[derive(Clone)]
pub struct Failure(Arc<Details>);

#[derive(Clone)]
struct Details {
    error: Arc<dyn Error + Send + Sync>,
    type_name: &'static str,
    is_permanent: bool,
    index: Option<usize>,
    field: Option<Field>,
}

impl Failure {
    /// A failure that another try may cure.
    pub fn new<E: Into<BoxError>>(error: E) -> Failure {
        Failure::named(type_name::<E>(), error.into())
    }

    /// A failure that is not retried, since it would only happen again.
    pub fn permanent(error: impl Into<Failure>) -> Failure {
        error.into().changed(|details| details.is_permanent = true)
    }

    /// Names the record of a batch that failed, by its index. Those before it count as handled, and
    /// those after it are delivered again. If the handler can return replies, those before it get a
    /// call of their own for that.
    #[must_use]
    pub fn at(self, index: usize) -> Failure {
        self.changed(|details| details.index = Some(index))
    }

    /// Whether it is not retried: it was made so, or a key or value could not be decoded.
    pub fn is_permanent(&self) -> bool {
        self.0.is_permanent
    }

    /// The error, or the first of its causes, that is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.chain().find_map(|error| error.downcast_ref())
    }

    pub(super) fn named(type_name: &'static str, error: BoxError) -> Failure {
        let error = error.into();
        Failure(Arc::new(Details {
            error,
            type_name,
            is_permanent: false,
            index: None,
            field: None,
        }))
    }

    #[cold]
    pub(super) fn undecodable(field: Field, cause: BoxError) -> Failure {
        let failure = Failure::named("klamm::Undecodable", Box::new(Undecodable { field, cause }));
        Failure::permanent(failure).changed(|details| details.field = Some(field))
    }

    #[cold]
    pub(super) fn panicked(panic: Box<dyn Any + Send>) -> Failure {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Failure::named("klamm::Panic", format!("panicked: {text}").into())
    }

    fn changed(mut self, change: impl FnOnce(&mut Details)) -> Failure {
        change(Arc::make_mut(&mut self.0));
        self
    }

    pub(super) fn index(&self) -> Option<usize> {
        self.0.index
    }

    /// What could not be decoded, if that was the trouble.
    pub(super) fn field(&self) -> Option<Field> {
        self.0.field
    }

    pub(super) fn type_name(&self) -> &'static str {
        self.0.type_name
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn Error + 'static)> {
        let first: &(dyn Error + 'static) = &*self.0.error;
        std::iter::successors(Some(first), |&error| error.source()).take(MAX_CAUSES)
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::new(error)
    }
}

/// The error's own message.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0.error, f)
    }
}

/// The error's type and message, and a line for each of its causes.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.0.type_name)?;
        self.chain().skip(1).try_for_each(|cause| write!(f, "\nCaused by: {cause}"))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the {field} cannot be read: {cause}")]
struct Undecodable {
    field: Field,
    #[source]
    cause: BoxError,
}
