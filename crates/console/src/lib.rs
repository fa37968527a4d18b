//! The web console: pages for any Kafka cluster, and the calls that those pages make.
//!
//! It is internal: use it through the `klamm` command. One thread serves it. That thread makes
//! no client until a page asks for something, and has no timer once the last session has ended.

mod api;
mod assets;
mod guard;
mod link;
mod login;
mod problem;
mod server;
mod sessions;

use std::io;
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

pub use login::Cluster;
use tokio::sync::oneshot;
use tokio::task::LocalSet;

/// What a console allows.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Refuses every call that would change the cluster.
    pub is_read_only: bool,
    /// The names that browsers may know it by, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
}

/// A running console. Dropping it closes its port, and ends its sessions.
#[derive(Debug)]
pub struct Console {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Console {
    /// Serves on a thread of its own.
    pub fn start(listener: TcpListener, cluster: Cluster, options: Options) -> io::Result<Console> {
        listener.set_nonblocking(true)?;
        let (stop, stopped) = oneshot::channel();
        let (tell, told) = std::sync::mpsc::channel();
        // The caller may be inside a runtime, where another can be neither run nor dropped.
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let made = runtime.and_then(|runtime| {
                let listener = runtime.block_on(async { listener.try_into() })?;
                Ok((runtime, listener))
            });
            let (runtime, listener) = match made {
                Ok(made) => made,
                Err(error) => return drop(tell.send(error)),
            };
            drop(tell);
            LocalSet::new().block_on(&runtime, async {
                tokio::select! {
                    () = server::serve(listener, cluster, options) => {}
                    _ = stopped => {}
                }
            });
        };
        let thread = thread::Builder::new().name("console".into()).spawn(run)?;
        let console = Console { running: Some((stop, thread)) };
        told.recv().map_or(Ok(console), Err)
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A panic there has been reported already.
            drop(thread.join());
        }
    }
}
