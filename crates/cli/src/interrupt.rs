//! Hearing that a long-running tool should end, even while its own thread is stuck in a write.

use std::future::pending;
use std::io;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};

use crate::output::note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Ctrl-C or SIGTERM.
    Signal,
    /// Nobody reads standard output any more.
    OutputClosed,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Watch {
    /// Whether to notice a closed pipe without writing to it.
    pub(crate) output: bool,
    /// How long the tool may take to end after a signal.
    pub(crate) grace: Option<Duration>,
}

impl Watch {
    /// Calls `stop` at the first cause, on a thread that lasts as long as the process. A signal
    /// after that ends the process at once.
    pub(crate) fn start(self, stop: impl FnOnce(Cause) + Send + 'static) -> Result<()> {
        self.spawn(stop).context("cannot listen for signals")
    }

    fn spawn(self, stop: impl FnOnce(Cause) + Send + 'static) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (mut terminate, mut interrupt) = {
            let _inside = runtime.enter();
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
        };
        let mut next_signal = async move || {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        };
        let listen = move || {
            runtime.block_on(async {
                tokio::select! {
                    () = next_signal() => stop(Cause::Signal),
                    () = output_closed(), if self.output => {
                        stop(Cause::OutputClosed);
                        // Ctrl-C reaches a whole pipeline, so this may be the first one.
                        next_signal().await;
                    }
                }
                tokio::select! {
                    () = next_signal() => {}
                    () = tokio::time::sleep(self.grace.unwrap_or_default()),
                        if self.grace.is_some() => {}
                }
            });
            note("error: stopped before all was finished");
            std::process::exit(1);
        };
        std::thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
    }
}

async fn output_closed() {
    // It is only watched, never read. A file cannot be watched, and needs no watching.
    let watched = io::stdout().as_fd().try_clone_to_owned();
    match watched.and_then(pipe::Receiver::from_owned_fd_unchecked) {
        Ok(output) if output.ready(Interest::ERROR).await.is_ok() => {}
        _ => pending().await,
    }
}
