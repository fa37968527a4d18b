//! A batch's callbacks, kept side by side instead of in a box each.

use std::any::{Any, TypeId};
use std::cell::Cell;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::delivery::{Completion, Place};
use super::{RecordMetadata, SendError};

/// What a run costs besides its entries: its box, its slot and the allocator's share.
const RUN_OVERHEAD_BYTES: usize = 112;
const MAX_RUN_BYTES: usize = 4096;

thread_local! {
    static IS_CALLING_BACK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is in a callback, which must not wait for other callbacks.
pub(super) fn is_calling_back() -> bool {
    IS_CALLING_BACK.get()
}

/// Runs the application's code, and logs a panic instead of passing it on.
pub(super) fn guarded<T>(what: &str, code: impl FnOnce() -> T) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(code));
    result.inspect_err(|_| tracing::error!("{what} panicked, and is skipped")).ok()
}

/// The application's stages, without their types.
pub(super) trait Hooks: Send + Sync {
    fn acknowledge(&self, result: &Result<RecordMetadata, SendError>);

    fn close(&self);
}

pub(super) trait Callback: Send + 'static {
    /// Whether the application learns of a failure this way.
    const TELLS: bool = true;
    /// Whether its record passed other stages than those of the producer that sends it.
    const IS_FOREIGN: bool = false;

    fn call(self, result: Result<RecordMetadata, SendError>);
}

impl<F: FnOnce(Result<RecordMetadata, SendError>) + Send + 'static> Callback for F {
    fn call(self, result: Result<RecordMetadata, SendError>) {
        self(result);
    }
}

/// Holds the place of a record that only the interceptors listen for.
pub(super) struct NoCallback;

impl Callback for NoCallback {
    const TELLS: bool = false;

    fn call(self, _: Result<RecordMetadata, SendError>) {}
}

/// The callback of a record that passed these stages, which hear of it in place of its producer's.
pub(super) struct Foreign<C>(pub(super) Arc<dyn Hooks>, pub(super) C);

impl<C: Callback> Callback for Foreign<C> {
    const TELLS: bool = C::TELLS;
    const IS_FOREIGN: bool = true;

    fn call(self, result: Result<RecordMetadata, SendError>) {
        self.0.acknowledge(&result);
        self.1.call(result);
    }
}

/// Callbacks of one type, in a vector that never grows.
trait Run: Any + Send {
    fn call_all(self: Box<Self>, completion: &Completion, hooks: &dyn Hooks);
}

impl<C: Callback> Run for Vec<(Place, C)> {
    fn call_all(self: Box<Self>, completion: &Completion, hooks: &dyn Hooks) {
        for (place, callback) in *self {
            let result = completion.result(place);
            if !C::IS_FOREIGN {
                hooks.acknowledge(&result);
            }
            if C::TELLS && result.is_err() {
                completion.failures_told.fetch_add(1, Relaxed);
            }
            guarded("a callback", || callback.call(result));
        }
    }
}

#[derive(Default)]
pub(super) struct Callbacks {
    runs: Vec<Box<dyn Run>>,
    /// The type of the last run's callbacks, and how many it has room for in all.
    last: Option<(TypeId, usize)>,
    /// For how many more.
    room: usize,
}

impl Callbacks {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The entries of the run that one more callback needs; None if the last run has room.
    #[inline(always)]
    fn next_run<C: Callback>(&self) -> Option<usize> {
        let most = (MAX_RUN_BYTES / size_of::<(Place, C)>()).max(1);
        match self.last.filter(|(kind, _)| *kind == TypeId::of::<C>()) {
            Some(_) if self.room > 0 => None,
            Some((_, entries)) => Some((4 * entries).min(most)),
            None => Some(4.min(most)),
        }
    }

    /// The memory that [`push`](Self::push) would take, which is mostly none.
    #[inline(always)]
    pub(super) fn cost<C: Callback>(&self) -> usize {
        self.next_run::<C>().map_or(0, |run| run * size_of::<(Place, C)>() + RUN_OVERHEAD_BYTES)
    }

    #[inline(always)]
    pub(super) fn push<C: Callback>(&mut self, place: Place, callback: C) {
        if let Some(entries) = self.next_run::<C>() {
            self.begin_run::<C>(entries);
        }
        let run = self.runs.last_mut().and_then(|run| (&mut **run as &mut dyn Any).downcast_mut());
        Vec::<_>::push(run.expect("the last run is of this type"), (place, callback));
        self.room -= 1;
    }

    #[cold]
    fn begin_run<C: Callback>(&mut self, entries: usize) {
        self.runs.push(Box::new(Vec::<(Place, C)>::with_capacity(entries)));
        (self.last, self.room) = (Some((TypeId::of::<C>(), entries)), entries);
    }

    /// Tells the interceptors and then the callback of each record, in order.
    pub(super) fn call_all(self, completion: &Completion, hooks: &dyn Hooks) {
        IS_CALLING_BACK.set(true);
        self.runs.into_iter().for_each(|run| run.call_all(completion, hooks));
        IS_CALLING_BACK.set(false);
    }
}

impl fmt::Debug for Callbacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} runs of callbacks", self.runs.len())
    }
}
