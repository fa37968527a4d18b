//! A partition on this node: its log, its replica's state, and those who wait for it.
//!
//! Locks are taken in this order: `cleaning`, `syncing`, the log, `state`. Only `state` is ever
//! waited for on a network thread, and it is never held across a call to the disk.

mod append;
mod clean;
mod follow;
mod lead;
mod read;
mod sync;
mod transactions;
mod watch;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use klamm_cluster::metadata::{PartitionState, Topic};
use klamm_cluster::replica::{Position, Replica};
use klamm_cluster::settings::TopicSettings;
use klamm_log::{Log, LogConfig, LogError, LogReader};
use klamm_protocol::{ErrorCode, NodeId, Offset, PartitionIndex, Refusal, Uuid};
use parking_lot::{Mutex, MutexGuard};

pub(crate) use append::Written;
pub(crate) use follow::{Marks, Want};
pub(crate) use lead::Need;
pub(crate) use transactions::{Attempt, Clearance};
pub(crate) use watch::{Changed, Key};

use crate::node::Node;
use crate::replication::Agenda;
use crate::storage::Directory;

#[derive(Debug)]
pub(crate) struct Partition {
    pub(crate) topic: Arc<str>,
    pub(crate) topic_id: Uuid,
    pub(crate) index: PartitionIndex,
    pub(crate) directory: Arc<Directory>,
    node: NodeId,
    agenda: Arc<Agenda>,
    /// Empty until the folder has been made.
    stored: OnceLock<Stored>,
    state: Mutex<State>,
    /// The log has yet to hear of new settings or a new epoch, which come without waiting for it.
    is_log_stale: AtomicBool,
    /// Ends a compaction, when the partition is deleted or truncated or the node stops.
    is_interrupted: AtomicBool,
    /// Held by whatever deletes or rewrites segments, for as long as it takes.
    cleaning: Arc<tokio::sync::Mutex<()>>,
    /// Held while the log is synced or its segments change.
    syncing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Debug)]
struct Stored {
    folder: PathBuf,
    log: Mutex<Log>,
    reader: LogReader,
}

#[derive(Debug)]
struct State {
    replica: Replica,
    settings: Arc<TopicSettings>,
    /// What the log last said of itself, for those who must not wait for its lock. The tombstone
    /// bound is the replica's, and only [`State::position`] fills it in.
    log: Position,
    sync: sync::Progress,
    /// The leader's start, while a task is moving this log's up to it.
    start_to_reach: Option<Offset>,
    is_deleted: bool,
    /// Compaction has met damage, and waits for the next start.
    is_uncompactable: bool,
    watchers: watch::Watchers,
}

impl State {
    fn position(&self) -> Position {
        Position { tombstone_bound: self.replica.tombstone_bound(), ..self.log }
    }
}

impl Partition {
    /// A partition that serves nothing until it is [opened](Partition::open).
    pub(crate) fn new(
        node: &Node,
        topic: &Topic,
        index: PartitionIndex,
        state: PartitionState,
        settings: Arc<TopicSettings>,
        directory: Arc<Directory>,
    ) -> Arc<Partition> {
        Arc::new(Partition {
            topic: topic.name.as_str().into(),
            topic_id: topic.id,
            index,
            directory,
            node: node.id,
            agenda: node.replication.agenda.clone(),
            stored: OnceLock::new(),
            state: Mutex::new(State {
                replica: Replica::new(node.id, state, settings.min_insync_replicas),
                settings,
                log: Position::default(),
                sync: sync::Progress::default(),
                start_to_reach: None,
                is_deleted: false,
                is_uncompactable: false,
                watchers: watch::Watchers::new((topic.id, index)),
            }),
            is_log_stale: AtomicBool::new(true),
            is_interrupted: AtomicBool::new(false),
            cleaning: Arc::default(),
            syncing: Arc::default(),
        })
    }

    /// Opens and recovers the log in `folder`. Blocks.
    pub(crate) fn open(self: &Arc<Self>, folder: PathBuf) -> Result<(), LogError> {
        let Directory { storage, host, .. } = &*self.directory;
        let settings = self.settings();
        let mut log = Log::open(storage, folder.clone(), log_config(&settings), host.clock.now())?;
        sync::after_recovery(&mut log, &settings)?;
        self.state.lock().replica.learn(log.high_watermark(), log.tombstone_bound());
        self.note_progress(&log);
        let stored = Stored { folder, reader: log.reader(), log: Mutex::new(log) };
        assert!(self.stored.set(stored).is_ok(), "a partition is opened once");
        self.refresh_soon();
        self.wake_watchers();
        Ok(())
    }

    /// Follows a change of leadership or of the topic's settings. Never waits for the disk.
    pub(crate) fn assign(self: &Arc<Self>, assigned: PartitionState, settings: Arc<TopicSettings>) {
        let mut state = self.state.lock();
        if *state.replica.state() == assigned && state.settings == settings {
            return;
        }
        state.replica.assign(assigned, settings.min_insync_replicas);
        state.settings = settings;
        self.is_log_stale.store(true, SeqCst);
        self.follow_sync_policy(&mut state);
        state.watchers.wake();
        drop(state);
        self.refresh_soon();
    }

    /// Stops serving at once. The directory's task then closes the log and removes its folder.
    pub(crate) fn delete(self: &Arc<Self>) {
        self.is_interrupted.store(true, SeqCst);
        self.state.lock().is_deleted = true;
        self.wake_watchers();
        self.directory.folders.remove(self.clone());
    }

    pub(crate) fn key(&self) -> Key {
        (self.topic_id, self.index)
    }

    pub(crate) fn settings(&self) -> Arc<TopicSettings> {
        self.state.lock().settings.clone()
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.state.lock().is_deleted
    }

    /// Waits until a deleted partition's files are no longer used, and gives their folder.
    pub(crate) async fn close(self: &Arc<Self>) -> Option<PathBuf> {
        let _cleaning = self.cleaning.lock().await;
        let _syncing = self.syncing.lock().await;
        let this = self.clone();
        let close = move || {
            let stored = this.stored.get()?;
            stored.log.lock().close();
            Some(stored.folder.clone())
        };
        self.directory.host.blocking(close).await
    }

    /// Waits until the partition is open, or never will be.
    pub(crate) async fn opened(&self) {
        let is_settled = || (self.stored.get().is_some() || self.is_deleted()).then_some(());
        tokio::select! {
            biased;
            () = self.wait_until(is_settled) => {}
            _ = self.directory.failed() => {}
        }
    }

    /// Waits until the partition has also taken up its role, or is out of service.
    pub(crate) async fn settled(&self) {
        self.opened().await;
        let is_waiting = || self.in_service().is_ok_and(|(_, state)| state.replica.is_waiting());
        self.wait_until(|| (!is_waiting()).then_some(())).await;
    }

    /// The log and the state, if the partition is in service.
    fn in_service(&self) -> Result<(&Stored, MutexGuard<'_, State>), ErrorCode> {
        let state = self.state.lock();
        match self.stored.get() {
            _ if state.is_deleted => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
            _ if self.directory.is_offline() => Err(ErrorCode::KAFKA_STORAGE_ERROR),
            None => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            Some(stored) => Ok((stored, state)),
        }
    }

    /// Takes the log of a partition that is in service. Blocks while another thread writes.
    fn lock_log(&self) -> Result<MutexGuard<'_, Log>, ErrorCode> {
        let stored = self.in_service()?.0;
        let mut log = stored.log.lock();
        drop(self.in_service()?);
        self.refresh(&mut log);
        Ok(log)
    }

    /// Tells the log of new settings, and lets the replica take up its role in a new epoch.
    fn refresh(&self, log: &mut Log) {
        if self.is_log_stale.load(SeqCst) && self.is_log_stale.swap(false, SeqCst) {
            let mut state = self.state.lock();
            log.set_config(log_config(&state.settings));
            if state.replica.is_waiting() {
                if state.replica.begin(log.end_offset()) {
                    log.begin_epoch(state.replica.state().leader_epoch);
                } else if state.replica.state().awaits_log_ends() {
                    self.agenda.review(self.key());
                }
                state.watchers.wake();
            }
        }
    }

    /// Refreshes now if the log is free, and else as soon as its writer is done.
    fn refresh_soon(self: &Arc<Self>) {
        let Some(stored) = self.stored.get() else { return };
        if let Some(mut log) = stored.log.try_lock() {
            return self.refresh(&mut log);
        }
        let this = self.clone();
        self.directory.tasks.spawn(async move {
            let (directory, refresh) = (this.directory.clone(), move || drop(this.lock_log()));
            directory.writes.run(refresh).await;
        });
    }
}

fn refusal(code: ErrorCode) -> Refusal {
    code.because("The partition takes no writes on this broker now.")
}

fn log_config(settings: &TopicSettings) -> LogConfig {
    LogConfig {
        segment_bytes: settings.segment_bytes,
        segment_time: settings.segment_age,
        segment_jitter: settings.segment_jitter,
        index_bytes: settings.segment_index_bytes,
        index_interval_bytes: settings.index_interval_bytes,
        retention_time: settings.retention,
        retention_bytes: settings.retention_bytes,
        delete: settings.cleanup_policy.delete,
        compact: settings.cleanup_policy.compact,
        delete_retention: settings.delete_retention,
        min_compaction_lag: settings.min_compaction_lag,
        max_compaction_lag: settings
            .max_compaction_lag
            .unwrap_or(LogConfig::default().max_compaction_lag),
        min_cleanable_ratio: settings.min_cleanable_dirty_ratio,
        producer_id_expiration: settings.producer_id_expiration,
    }
}
