use std::cell::Cell;
use std::future::IntoFuture;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// The blocking API: waits on the calling thread for any of Klamm's futures. No runtime is needed.
///
/// ```no_run
/// # use klamm_client::{Blocking, Client};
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

/// The thread's own token is not enough, since a future may park the thread while it is polled.
struct Signal {
    thread: Thread,
    is_set: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_set.store(true, Release);
        self.thread.unpark();
    }
}

fn block_on<F: IntoFuture>(future: F, deadline: Option<Instant>) -> Option<F::Output> {
    thread_local! {
        /// Empty during a wait, so that one inside it gets a signal of its own.
        static SPARE: Cell<Option<(Arc<Signal>, Waker)>> = const { Cell::new(None) };
    }
    let (signal, waker) = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(|| {
        let signal = Arc::new(Signal { thread: thread::current(), is_set: AtomicBool::new(false) });
        (signal.clone(), signal.into())
    });
    // Inside a Tokio task, its budget would otherwise run out and never be renewed.
    let mut future = pin!(tokio::task::coop::unconstrained(future.into_future()));
    let output = loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            break Some(output);
        }
        let left = match deadline.map(|at| at.checked_duration_since(Instant::now())) {
            Some(None) => break None,
            left => left.flatten(),
        };
        if !signal.is_set.swap(false, Acquire) {
            left.map_or_else(thread::park, thread::park_timeout);
            signal.is_set.swap(false, Acquire);
        }
    };
    let _ = SPARE.try_with(|spare| spare.set(Some((signal, waker))));
    output
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_wake_up_survives_a_wait_inside_the_future() {
        let mut polls = 0;
        let outer = poll_fn(|cx| {
            polls += 1;
            if polls > 1 {
                return Poll::Ready(());
            }
            cx.waker().wake_by_ref();
            // As an interceptor or a serializer might.
            std::future::pending::<()>().wait_timeout(Duration::from_millis(1));
            Poll::Pending
        });
        let (tell, told) = mpsc::channel();
        thread::scope(|scope| {
            let waiter = scope.spawn(move || {
                outer.wait();
                tell.send(())
            });
            let result = told.recv_timeout(Duration::from_secs(10));
            waiter.thread().unpark();
            result.unwrap();
        });
    }

    #[test]
    fn a_thread_local_may_wait_as_it_is_dropped() {
        struct Closer(mpsc::Sender<i32>);

        impl Drop for Closer {
            fn drop(&mut self) {
                self.0.send(async { 7 }.wait()).unwrap();
            }
        }

        thread_local!(static CLOSER: Cell<Option<Closer>> = const { Cell::new(None) });
        let (tell, told) = mpsc::channel();
        thread::spawn(|| {
            CLOSER.set(Some(Closer(tell)));
            async {}.wait();
        });
        assert_eq!(told.recv(), Ok(7));
    }
}
