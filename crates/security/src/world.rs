//! What either end takes from the world around it. A node hands in its own.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use klamm_net::{Dialer, Tcp};
use klamm_protocol::Timestamp;
use tokio::sync::oneshot;
use zeroize::Zeroizing;

/// The largest file of keys, certificates or tokens, and the largest answer of a web server.
pub(crate) const MAX_FILE_BYTES: usize = 4 << 20;

/// A clock, randomness, threads and a way to reach web servers.
pub trait World: Debug + Send + Sync + 'static {
    fn now(&self) -> Timestamp;

    /// Bytes that nobody can guess.
    fn random(&self) -> [u8; 24];

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);

    fn dialer(&self) -> &dyn Dialer;
}

impl dyn World {
    pub(crate) fn nonce(&self) -> String {
        URL_SAFE_NO_PAD.encode(self.random())
    }

    /// Cancelling the wait does not stop the work.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (done, result) = oneshot::channel();
        self.spawn_blocking(Box::new(move || drop(done.send(work()))));
        match result.await {
            Ok(result) => result,
            // The work was discarded because the runtime is stopping, which also drops this task.
            Err(_) => std::future::pending().await,
        }
    }
}

/// The operating system's, with the blocking threads of whichever Tokio runtime calls.
#[derive(Debug)]
pub struct System;

impl World for System {
    fn now(&self) -> Timestamp {
        Timestamp(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    fn random(&self) -> [u8; 24] {
        rand::random()
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(work);
    }

    fn dialer(&self) -> &dyn Dialer {
        &Tcp
    }
}

/// Blocks.
pub(crate) fn read_file(path: &Path) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Zeroizing::new(Vec::new());
    if File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it has more than {MAX_FILE_BYTES} bytes")));
    }
    Ok(bytes)
}
