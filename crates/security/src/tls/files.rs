//! The files that TLS settings name, and noticing that they have changed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout};
use zeroize::Zeroizing;

use crate::world::read_file;
use crate::{ConfigError, Options, World};

/// The files are read again by a new connection, but no more often than this.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long that connection waits for them, before it makes do with what was read last.
const CHECK_PATIENCE: Duration = Duration::from_secs(1);

const SETTINGS: [&str; 5] = [
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.keystore.location",
    "ssl.truststore.location",
];

/// What each file held at one time, or why it could not be read, by the setting that names it.
pub(super) struct Files(BTreeMap<&'static str, Result<Zeroizing<Vec<u8>>, String>>);

impl Files {
    fn read(options: &Options) -> Files {
        let read = |path: &str| read_file(Path::new(path)).map_err(|cause| cause.to_string());
        Files(SETTINGS.into_iter().filter_map(|it| Some((it, read(options.get(it)?)))).collect())
    }

    pub(super) fn get(&self, setting: &str) -> Option<Result<&[u8], String>> {
        Some(self.0.get(setting)?.as_ref().map(|bytes| &bytes[..]).map_err(String::clone))
    }

    fn digest(&self) -> Vec<u8> {
        let contents = self.0.values().map(|read| read.as_ref().map_or(&[][..], |bytes| bytes));
        contents.fold(Sha256::new(), Digest::chain_update).finalize().to_vec()
    }
}

type Build<T> = Box<dyn Fn(&Options, &Files) -> Result<T, ConfigError> + Send + Sync>;

/// A configuration that follows its files. While they are not valid, the last good one serves.
pub(super) struct Reloading<T>(Arc<Shared<T>>);

struct Shared<T> {
    options: Options,
    build: Build<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    current: Arc<T>,
    /// Of the files as they were last seen, good or not.
    digest: Vec<u8>,
    /// None while a check runs, and if there are no files.
    next_check: Option<Instant>,
}

impl<T: Send + Sync + 'static> Reloading<T> {
    /// Blocks.
    pub(super) fn new(
        options: &Options,
        build: impl Fn(&Options, &Files) -> Result<T, ConfigError> + Send + Sync + 'static,
    ) -> Result<Reloading<T>, ConfigError> {
        let files = Files::read(options);
        let state = State {
            current: Arc::new(build(options, &files)?),
            digest: files.digest(),
            next_check: (!files.0.is_empty()).then(|| Instant::now() + CHECK_INTERVAL),
        };
        let (options, build) = (options.clone(), Box::new(build));
        Ok(Reloading(Arc::new(Shared { options, build, state: Mutex::new(state) })))
    }

    /// Safe to cancel.
    pub(super) async fn current(&self, world: &Arc<dyn World>) -> Arc<T> {
        let now = Instant::now();
        if self.0.state.lock().next_check.take_if(|due| *due <= now).is_some() {
            let shared = self.0.clone();
            let check = world.blocking(move || {
                shared.check();
                shared.state.lock().next_check = Some(now + CHECK_INTERVAL);
            });
            let _ = timeout(CHECK_PATIENCE, check).await;
        }
        self.0.state.lock().current.clone()
    }
}

impl<T> Shared<T> {
    fn check(&self) {
        let files = Files::read(&self.options);
        let digest = files.digest();
        if std::mem::replace(&mut self.state.lock().digest, digest.clone()) == digest {
            return;
        }
        match (self.build)(&self.options, &files) {
            Ok(built) => {
                self.state.lock().current = Arc::new(built);
                tracing::info!("loaded the changed certificates");
            }
            Err(why) => tracing::warn!("the old certificates serve on, since {why}"),
        }
    }
}
