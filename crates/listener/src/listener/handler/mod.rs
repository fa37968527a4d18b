//! From async functions to something that a listener can call, whatever their types.
//!
//! The items here that are `pub` but not exported appear in hidden parts of public traits, which
//! keeps other crates from implementing those.

mod ack;
mod by_type;
mod extract;
mod function;
mod outcome;

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Context, Poll};

pub use ack::Ack;
pub(super) use ack::Verdict;
pub use by_type::ByType;
pub use extract::{Batch, Extractor, Key, Metadata, State, Value, Values};
use futures_util::future::BoxFuture;
use klamm_client::Error;
use klamm_client::consumer::ConsumerRecord;
pub use outcome::Outcome;
use tokio::sync::oneshot;

use super::running::{Lane, caught};
use super::{Failure, Reply};
use crate::ambient::Joined;
use crate::tracker::Ticket;

/// An async function or closure that a listener can call. Only this crate implements it. It takes
/// up to 12 of these, in any order:
///
/// | Argument | Is |
/// |---|---|
/// | [`Key<D>`], [`Value<D>`] | The key or value, read by the deserializer `D` |
/// | `Option<Key<D>>`, `Option<Value<D>>` | The same where it may be null |
/// | [`Headers`](klamm_client::Headers), [`Metadata`] | The headers; the topic, offset, try and so on |
/// | [`ConsumerRecord`] | The whole record, undecoded |
/// | `Option<`[`TraceParent`](super::TraceParent)`>` | Its W3C trace |
/// | [`Batch<K, V>`], [`Values<D>`] | Many records of one partition, in place of all the above |
/// | [`State<T>`] | What the application shares |
/// | [`Ack`] | The means to settle by hand |
/// | [`TransactionHandle<K, V>`](klamm_client::producer::TransactionHandle) | The means to send in a [transactional](super::Listener::transactional) listener's transaction |
/// | [`Control`](super::Control) | The means to seek and pause |
/// | [`Failure`] | In an error handler, what went wrong |
///
/// It returns an [`Outcome`]. Anything else does not compile:
///
/// ```compile_fail,E0277
/// # use klamm_listener::listener::listen;
/// async fn handle(value: String) {} // It needs `Value(value): Value<String>`.
/// let _ = listen(handle);
/// ```
///
/// ```compile_fail,E0080
/// # use klamm_listener::listener::{Key, Values, listen};
/// async fn handle(_: Key<String>, _: Values<String>) {} // A batch has no one key.
/// let _ = listen(handle);
/// ```
#[diagnostic::on_unimplemented(
    message = "this function cannot be a listener's handler",
    label = "not a handler",
    note = "a handler is an `async fn`, or a closure that is `Clone` and gives a future",
    note = "each argument must be an extractor: `Key<D>`, `Value<D>`, an `Option` of either, \
            `Headers`, `Metadata`, `ConsumerRecord`, `Batch<K, V>`, `Values<D>`, `State<T>`, `Ack`, \
            `Control`, `TransactionHandle<K, V>` or `Option<TraceParent>`. `D` is a deserializer: write \
            `Value(order): Value<Json<Order>>`, not `order: Order` or `Value<Order>`",
    note = "it must return `()`, `Reply`, `String` or bytes, an `Option` of one, `Vec<Reply>`, or a \
            `Result` of any of those whose error is `Failure` or any error that is `Send + Sync`",
    note = "its future must be `Send`: hold no `Rc` or `std::sync::MutexGuard` across an `.await`"
)]
pub trait Handler<Arguments>: Sized {
    #[doc(hidden)]
    const NEEDS: Needs;

    #[doc(hidden)]
    fn erase(self) -> Erased;
}

/// What a handler's arguments and outcome ask of its listener.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub(super) record: bool,
    pub(super) batch: bool,
    pub(super) ack: bool,
    pub(super) failure: bool,
    pub(super) reply: bool,
    pub(super) transaction: bool,
}

impl Needs {
    const NOTHING: Needs = Needs {
        record: false,
        batch: false,
        ack: false,
        failure: false,
        reply: false,
        transaction: false,
    };
    const RECORD: Needs = Needs { record: true, ..Needs::NOTHING };
    const BATCH: Needs = Needs { batch: true, ..Needs::NOTHING };

    const fn and(self, other: Needs) -> Needs {
        let (record, batch) = (self.record || other.record, self.batch || other.batch);
        assert!(!(record && batch), "a handler takes a batch or parts of one record, not both");
        assert!(!(self.ack && other.ack), "a handler takes at most one `Ack`");
        let (ack, failure) = (self.ack || other.ack, self.failure || other.failure);
        let (reply, transaction) =
            (self.reply || other.reply, self.transaction || other.transaction);
        Needs { record, batch, ack, failure, reply, transaction }
    }
}

pub(super) type States = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;
pub(super) type Factory = Box<dyn Fn() -> Box<dyn Caller> + Send + Sync>;
type Bind = Arc<dyn Fn(&States) -> Result<Factory, Error> + Send + Sync>;

/// A handler without its types.
#[derive(Clone)]
#[expect(missing_debug_implementations, reason = "it cannot be named outside")]
pub struct Erased {
    pub(super) needs: Needs,
    bind: Bind,
}

impl Erased {
    /// Finds its state and makes its deserializers.
    pub(super) fn bind(&self, states: &States) -> Result<Factory, Error> {
        (self.bind)(states)
    }
}

/// Makes one call after another. It keeps the room for the future, so a call allocates nothing.
pub(super) trait Caller: Send {
    fn begin(&mut self, call: &mut Call<'_>) -> Result<(), Unready>;

    /// Drives the call that was begun.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<Reply>, Failure>>;

    /// Drops the future of a call that has panicked.
    fn abandon(&mut self);

    /// Begins a call and polls it once, with no dynamic dispatch in between. Gives nothing if it
    /// has succeeded and left nothing to do.
    fn start(&mut self, call: &mut Call<'_>, cx: &mut Context<'_>) -> Option<Progress> {
        if let Err(unready) = self.begin_caught(call) {
            return Some(Progress::Unready(unready));
        }
        match self.poll_caught(cx) {
            Poll::Ready(Ok(replies)) if replies.is_empty() && call.verdict.is_none() => None,
            Poll::Ready(outcome) => Some(Progress::Ended(outcome)),
            Poll::Pending => Some(Progress::Waiting),
        }
    }

    #[inline(always)]
    fn begin_caught(&mut self, call: &mut Call<'_>) -> Result<(), Unready> {
        caught(|| self.begin(call)).map_err(Unready::Failed)?
    }

    #[inline(always)]
    fn poll_caught(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<Reply>, Failure>> {
        caught(|| self.poll(cx)).unwrap_or_else(|failure| {
            _ = caught(|| self.abandon());
            Poll::Ready(Err(failure))
        })
    }
}

/// How far a call has come.
pub(super) enum Progress {
    Unbegun,
    Unready(Unready),
    /// It has just been polled, and must not be again until it wakes its task.
    Waiting,
    Running,
    Ended(Result<Vec<Reply>, Failure>),
}

/// What arguments are taken from.
#[expect(missing_debug_implementations, reason = "it cannot be named outside")]
pub struct Call<'a> {
    pub(super) lane: &'a Arc<Lane>,
    /// Never empty.
    pub(super) records: &'a [ConsumerRecord],
    pub(super) first: Ticket,
    pub(super) attempt: u32,
    pub(super) failure: Option<&'a Failure>,
    pub(super) transaction: Option<&'a Joined>,
    /// Set if the handler has taken an [`Ack`].
    pub(super) verdict: Option<oneshot::Receiver<Verdict>>,
}

/// Why a handler was not called.
#[expect(missing_debug_implementations, reason = "it cannot be named outside")]
pub enum Unready {
    /// A deserializer has this to await first.
    Prepare(BoxFuture<'static, Result<(), Failure>>),
    Failed(Failure),
}
