//! Keeps Raft's state in memory, where a change shows at once, and in the journal, which a
//! [`Writer`] brings up to date in the same order.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::disk::Disk;
use klamm_node::{Host, LogThrottle};
use parking_lot::{Mutex, MutexGuard};
use rand::RngExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use super::change::{self, Change};
use super::frame::Salt;
use super::journal::{FILE_NAME, Journal, Trouble};
use super::node::Status;
use super::state::State;
use super::types::LogId;
use super::{QuorumConfig, QuorumError};

/// How often a write that Raft is waiting for is tried again while the disk is full.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// More than an entry adds to the batch in it.
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// A handle that Raft's log, the state machine and the driver share.
#[derive(Clone)]
pub(super) struct Store {
    shared: Arc<Shared>,
    /// Bounded by its senders: a leader proposes one batch at a time, after waiting for room, and
    /// a follower takes no entries while its disk is stuck.
    orders: mpsc::UnboundedSender<Order>,
}

struct Shared {
    state: Mutex<State>,
    progress: Mutex<Progress>,
    status: watch::Sender<Status>,
}

#[derive(Default)]
struct Progress {
    rewrite_is_due: bool,
    rewrites_ordered: usize,
    /// When the writer began what it is doing.
    busy_since: Option<Instant>,
    is_full: bool,
}

enum Work {
    Append(Vec<Change>),
    Rewrite(Vec<Change>),
    MakeRoom { bytes: usize, essential: bool },
}

struct Order {
    work: Work,
    done: Box<dyn FnOnce(Result<(), Trouble>) + Send>,
}

/// Owns the journal. Nothing reaches the disk unless it runs.
pub(super) struct Writer {
    host: Host,
    journal: Journal,
    shared: Arc<Shared>,
    orders: mpsc::UnboundedReceiver<Order>,
    release_reserve: Arc<dyn Fn() + Send + Sync>,
}

impl Store {
    /// Opens the journal, or starts one with `initial`, which also says whose it must be.
    pub(super) async fn open(
        host: Host,
        config: &mut QuorumConfig,
        status: watch::Sender<Status>,
        initial: State,
    ) -> Result<(Store, Writer), QuorumError> {
        let (disk, folder) = (host.disk.clone(), config.folder.clone());
        let (release, salt) = (config.release_reserve.clone(), Salt(host.rng().random()));
        let (cluster_id, may_found) = (config.cluster_id, config.may_found);
        let opening = move || {
            let check = |frames| {
                let path = folder.join(FILE_NAME);
                let state = State::replay(&path, frames)?;
                state.check_owner(&path, initial.owner.voter, cluster_id).map(|()| state)
            };
            with_reserve(&*release, || match Journal::open(&disk, &folder, check)? {
                Some(opened) => Ok(opened),
                None => create(&disk, &folder, salt, &initial, may_found),
            })
        };
        let (journal, state) = host.blocking(opening).await.map_err(Trouble::into_error)?;
        let progress = Progress { rewrite_is_due: journal.rewrite_is_due(), ..Progress::default() };
        let shared = Arc::new(Shared { state: state.into(), progress: progress.into(), status });
        let (sender, orders) = mpsc::unbounded_channel();
        let store = Store { shared: shared.clone(), orders: sender };
        let release_reserve = config.release_reserve.clone();
        Ok((store, Writer { host, journal, shared, orders, release_reserve }))
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    /// Stops the quorum, and gives the error in the form that openraft takes.
    pub(super) fn fail(&self, error: QuorumError) -> io::Error {
        self.shared.status.send_modify(|status| status.fail(&error));
        io::Error::other(error)
    }

    /// Whether the journal has grown enough to be worth a snapshot.
    pub(super) fn snapshot_is_due(&self) -> bool {
        let progress = self.shared.progress.lock();
        progress.rewrite_is_due && progress.rewrites_ordered == 0
    }

    /// Whether a write is waiting for room, or has taken longer than `patience`.
    pub(super) fn is_stuck(&self, patience: Duration) -> bool {
        let progress = self.shared.progress.lock();
        progress.is_full || progress.busy_since.is_some_and(|since| since.elapsed() > patience)
    }

    /// Makes room for a batch before it is proposed, since Raft cannot take back an entry.
    pub(super) async fn make_room(&self, bytes: usize, essential: bool) -> Result<(), Trouble> {
        let (done, outcome) = oneshot::channel();
        let work = Work::MakeRoom { bytes: bytes + ENTRY_OVERHEAD_BYTES, essential };
        self.order(work, |outcome| drop(done.send(outcome)));
        outcome.await.unwrap_or_else(|_| Err(QuorumError::raft("it has stopped").into()))
    }

    /// Stores changes durably, all or none, after all earlier ones. While the disk is full it waits.
    pub(super) async fn write(&self, changes: Vec<Change>) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.write_then(changes, |outcome| drop(done.send(outcome)));
        outcome.await.map_err(io::Error::other)?
    }

    /// As [`write`](Self::write), but the caller goes on, and `done` gets the outcome.
    pub(super) fn write_then(
        &self,
        changes: Vec<Change>,
        done: impl FnOnce(io::Result<()>) + Send + 'static,
    ) {
        let mut state = self.state();
        changes.iter().for_each(|change| state.apply(change.clone()));
        self.order(Work::Append(changes), |outcome| {
            done(outcome.map_err(|trouble| io::Error::other(trouble.into_error())));
        });
    }

    /// Waits until the disk is left alone.
    pub(super) async fn settle(&self) {
        // A failure is in the status already.
        drop(self.write(Vec::new()).await);
    }

    /// Drops the entries that the snapshot covers, and has the journal rewritten without them.
    pub(super) fn purge(&self, last: LogId) {
        let mut state = self.state();
        if state.last_log_id() < Some(last) {
            // The next entry will leave a gap in the journal, which must say why.
            self.order(Work::Append(vec![Change::Purge(last)]), drop);
        }
        state.apply(Change::Purge(last));
        self.shared.progress.lock().rewrites_ordered += 1;
        self.order(Work::Rewrite(state.changes()), |outcome| {
            // The old journal still has every entry, and the next snapshot tries again.
            if let Err(Trouble::Shortage(cause)) = outcome {
                static WARNINGS: LogThrottle = LogThrottle::new();
                WARNINGS.warn(format_args!("the metadata log stays uncompacted for now: {cause}"));
            }
        });
    }

    fn order(&self, work: Work, done: impl FnOnce(Result<(), Trouble>) + Send + 'static) {
        drop(self.orders.send(Order { work, done: Box::new(done) }));
    }
}

impl Writer {
    /// Ends when no store is left.
    pub(super) async fn run(self) {
        let Writer { host, mut journal, shared, mut orders, release_reserve } = self;
        // Once something is missing from the journal, nothing may follow it.
        let mut broken: Option<Trouble> = None;
        while let Some(Order { mut work, done }) = orders.recv().await {
            if broken.is_some() || matches!(&work, Work::Append(changes) if changes.is_empty()) {
                done(broken.clone().map_or(Ok(()), Err));
                continue;
            }
            shared.progress.lock().busy_since = Some(Instant::now());
            let outcome = loop {
                let outcome;
                let release = release_reserve.clone();
                let attempt = move || (work.carry_out(&mut journal, &*release), journal, work);
                (outcome, journal, work) = host.blocking(attempt).await;
                match (outcome, &work) {
                    (Err(Trouble::Shortage(cause)), Work::Append(_)) => {
                        if shared.status.borrow().stopping {
                            break Err(broken.insert(Trouble::Shortage(cause)).clone());
                        }
                        if !std::mem::replace(&mut shared.progress.lock().is_full, true) {
                            tracing::warn!(%cause, "this controller's log waits for room");
                        }
                        tokio::time::sleep(RETRY_INTERVAL).await;
                    }
                    (Err(Trouble::Fatal(error)), _) => {
                        shared.status.send_modify(|status| status.fail(&error));
                        break Err(broken.insert(Trouble::Fatal(error)).clone());
                    }
                    (outcome, _) => break outcome,
                }
            };
            {
                let mut progress = shared.progress.lock();
                progress.rewrite_is_due = journal.rewrite_is_due();
                progress.rewrites_ordered -= usize::from(matches!(work, Work::Rewrite(_)));
                (progress.busy_since, progress.is_full) = (None, false);
            }
            done(outcome);
        }
    }
}

impl Work {
    fn carry_out(&self, journal: &mut Journal, release: &dyn Fn()) -> Result<(), Trouble> {
        match *self {
            Work::Append(ref changes) => {
                let body = change::encode(changes);
                with_reserve(release, || {
                    journal.keep_spare(body.len())?;
                    journal.append(&body)
                })
            }
            Work::Rewrite(ref changes) => journal.rewrite(&change::encode(changes)),
            Work::MakeRoom { bytes, essential: false } => journal.make_room(bytes, false),
            Work::MakeRoom { bytes, essential: true } => {
                with_reserve(release, || journal.make_room(bytes, true))
            }
        }
    }
}

fn create(
    disk: &Arc<dyn Disk>,
    folder: &Path,
    salt: Salt,
    initial: &State,
    may_found: bool,
) -> Result<(Journal, State), Trouble> {
    if !initial.is_empty() && !may_found {
        return Err(QuorumError::NoMetadata { folder: folder.to_owned() }.into());
    }
    Ok((Journal::create(disk, folder, salt, &change::encode(&initial.changes()))?, initial.clone()))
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
