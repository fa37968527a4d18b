//! Keeps Raft's state in memory and in the journal, with the disk work on blocking threads.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use klamm_log::disk::Disk;
use parking_lot::{Mutex, MutexGuard};
use rand::RngExt;
use tokio::sync::watch;

use super::change::{self, Change};
use super::frame::Salt;
use super::journal::{FILE_NAME, Journal, Trouble};
use super::state::State;
use super::types::{LogId, Voter};
use super::{QuorumConfig, QuorumError, Status};
use klamm_node::Host;

/// How often a write that Raft is waiting for is tried again while the disk is full.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// More than an entry adds to the batch in it.
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// A handle that Raft's log, the state machine and the driver share.
#[derive(Clone)]
pub(super) struct Store(Arc<Shared>);

struct Shared {
    host: Host,
    /// Held during disk work, so only blocking threads take it, and before `state`.
    journal: Mutex<Journal>,
    state: Mutex<State>,
    rewrite_is_due: AtomicBool,
    release_reserve: Arc<dyn Fn() + Send + Sync>,
    status: watch::Sender<Status>,
}

impl Store {
    /// Opens the journal, or founds a cluster of one if there is none.
    pub(super) async fn open(
        host: Host,
        config: &QuorumConfig,
        status: watch::Sender<Status>,
    ) -> Result<Store, QuorumError> {
        let voter = Voter { node_id: config.node_id, directory_id: config.directory_id };
        Store::open_or(host, config, status, State::empty(config.cluster_id, voter).founded()).await
    }

    /// Opens the journal, or starts one with `initial`, which also says whose it must be.
    pub(super) async fn open_or(
        host: Host,
        config: &QuorumConfig,
        status: watch::Sender<Status>,
        initial: State,
    ) -> Result<Store, QuorumError> {
        let (disk, folder) = (host.disk.clone(), config.folder.clone());
        let (release, salt) = (config.release_reserve.clone(), Salt(host.rng().random()));
        let opening = move || with_reserve(&*release, || load(&disk, &folder, salt, &initial));
        let (journal, state) = host.blocking(opening).await.map_err(Trouble::into_error)?;
        Ok(Store(Arc::new(Shared {
            host,
            rewrite_is_due: journal.rewrite_is_due().into(),
            journal: Mutex::new(journal),
            state: Mutex::new(state),
            release_reserve: config.release_reserve.clone(),
            status,
        })))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    pub(super) fn status(&self) -> &watch::Sender<Status> {
        &self.0.status
    }

    /// Stops the quorum, and gives the error in the form that openraft takes.
    pub(super) fn fail(&self, error: QuorumError) -> io::Error {
        self.0.status.send_modify(|status| status.fail(&error));
        io::Error::other(error)
    }

    /// Whether the journal has grown enough to be worth a snapshot.
    pub(super) fn snapshot_is_due(&self) -> bool {
        self.0.rewrite_is_due.load(Ordering::Relaxed)
    }

    /// Makes room for a batch before it is proposed, since Raft cannot take back an entry.
    pub(super) async fn make_room(
        &self,
        batch_bytes: usize,
        essential: bool,
    ) -> Result<(), Trouble> {
        let bytes = batch_bytes + ENTRY_OVERHEAD_BYTES;
        self.on_disk(move |shared, journal| {
            let mut attempt = || journal.make_room(bytes, essential);
            if essential { with_reserve(&*shared.release_reserve, attempt) } else { attempt() }
        })
        .await
    }

    /// Stores changes durably, all or none. While the disk is full it waits.
    pub(super) async fn write(&self, changes: Vec<Change>) -> io::Result<()> {
        let changes = Arc::<[Change]>::from(changes);
        loop {
            let changes = changes.clone();
            let attempt = self.on_disk(move |shared, journal| {
                let body = change::encode(&changes);
                with_reserve(&*shared.release_reserve, || journal.append(&body))?;
                let mut state = shared.state.lock();
                changes.iter().for_each(|change| state.apply(change.clone()));
                Ok(())
            });
            match attempt.await {
                Err(Trouble::Shortage(_)) if !self.0.status.borrow().stopping => {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                }
                outcome => {
                    return outcome.map_err(|trouble| io::Error::other(trouble.into_error()));
                }
            }
        }
    }

    /// Drops the entries that the snapshot covers, and rewrites the journal without them.
    pub(super) async fn purge(&self, last: LogId) -> io::Result<()> {
        if self.state().last_log_id() < Some(last) {
            // The next entry will leave a gap in the journal, which must say why.
            self.write(vec![Change::Purge(last)]).await?;
        }
        let rewritten = self.on_disk(move |shared, journal| {
            let mut state = shared.state.lock();
            state.apply(Change::Purge(last));
            let changes = state.changes();
            drop(state);
            journal.rewrite(&change::encode(&changes))
        });
        match rewritten.await {
            Ok(()) => Ok(()),
            // The old journal still has every entry, and the next snapshot tries again.
            Err(Trouble::Shortage(cause)) => {
                tracing::warn!(%cause, "the metadata log stays uncompacted for now");
                Ok(())
            }
            Err(Trouble::Fatal(error)) => Err(io::Error::other(error)),
        }
    }

    async fn on_disk(
        &self,
        work: impl FnOnce(&Shared, &mut Journal) -> Result<(), Trouble> + Send + 'static,
    ) -> Result<(), Trouble> {
        let store = self.clone();
        let work = move || {
            let shared = &*store.0;
            let mut journal = shared.journal.lock();
            if let Some(failure) = shared.status.borrow().failure.clone() {
                return Err(Trouble::Fatal(failure));
            }
            let outcome = work(shared, &mut journal);
            if let Err(Trouble::Fatal(error)) = &outcome {
                store.fail(error.clone());
            }
            shared.rewrite_is_due.store(journal.rewrite_is_due(), Ordering::Relaxed);
            outcome
        };
        self.0.host.blocking(work).await
    }
}

fn load(
    disk: &Arc<dyn Disk>,
    folder: &Path,
    salt: Salt,
    initial: &State,
) -> Result<(Journal, State), Trouble> {
    match Journal::open(disk, folder, |frames| initial.replay(&folder.join(FILE_NAME), frames))? {
        Some(opened) => Ok(opened),
        None => {
            let journal = Journal::create(disk, folder, salt, &change::encode(&initial.changes()))?;
            Ok((journal, initial.clone()))
        }
    }
}

/// Tries once more, with the reserve released, if the first attempt finds the disk full.
fn with_reserve<T>(
    release: &dyn Fn(),
    mut attempt: impl FnMut() -> Result<T, Trouble>,
) -> Result<T, Trouble> {
    match attempt() {
        Err(Trouble::Shortage(_)) => {
            release();
            attempt()
        }
        outcome => outcome,
    }
}
