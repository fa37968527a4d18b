use std::future::IntoFuture;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The blocking API: waits on the calling thread for any of Klamm's futures. No runtime is needed.
///
/// ```no_run
/// use klamm_client::{Blocking, Client};
///
/// let client = Client::connect("localhost:9092").wait()?;
/// # Ok::<(), klamm_client::Error>(())
/// ```
pub trait Blocking: IntoFuture + Sized {
    /// Blocks until the result is there.
    fn wait(self) -> Self::Output {
        block_on(self, None).expect("only a deadline ends the wait early")
    }

    /// Blocks for at most `timeout`. If that runs out, the future is cancelled, with the effect that
    /// its method documents, and the result is `None`.
    fn wait_timeout(self, timeout: Duration) -> Option<Self::Output> {
        block_on(self, Instant::now().checked_add(timeout))
    }
}

impl<F: IntoFuture> Blocking for F {}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn block_on<F: IntoFuture>(future: F, deadline: Option<Instant>) -> Option<F::Output> {
    thread_local! {
        static WAKER: Waker = Arc::new(Unpark(thread::current())).into();
    }
    // Inside a Tokio task, its budget would otherwise run out and never be renewed.
    let mut future = pin!(tokio::task::coop::unconstrained(future.into_future()));
    WAKER.with(|waker| {
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(waker)) {
                return Some(output);
            }
            match deadline {
                None => thread::park(),
                Some(deadline) => {
                    thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
                }
            }
        }
    })
}
