//! A partition on this node: its log, its replica's state, and those who wait for it.
//!
//! Locks are taken in this order: `cleaning`, `syncing`, the log, `state`. Only `state` is ever
//! waited for on a network thread, and it is never held across a call to the disk.

mod append;
mod clean;
mod read;
mod sync;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};

use klamm_cluster::metadata::{PartitionState, Topic};
use klamm_cluster::replica::Replica;
use klamm_cluster::settings::TopicSettings;
use klamm_log::{Log, LogConfig, LogError, LogReader};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, Uuid};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

pub(crate) use append::Written;

use crate::storage::Directory;

#[derive(Debug)]
pub(crate) struct Partition {
    pub(crate) topic: Arc<str>,
    pub(crate) topic_id: Uuid,
    pub(crate) index: PartitionIndex,
    pub(crate) directory: Arc<Directory>,
    node: NodeId,
    /// Empty until the folder has been made.
    stored: OnceLock<Stored>,
    state: Mutex<State>,
    /// The log has yet to hear of new settings or a new epoch, which come without waiting for it.
    is_log_stale: AtomicBool,
    /// Set when the partition is deleted or the node stops; ends a compaction.
    is_closing: AtomicBool,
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
    sync: sync::Progress,
    is_deleted: bool,
    /// Compaction has met damage, and waits for the next start.
    is_uncompactable: bool,
    /// Rises with every change that somebody might wait for.
    version: u64,
    watchers: Vec<Weak<Notify>>,
}

impl State {
    fn changed(&mut self) {
        self.version += 1;
        self.watchers.drain(..).filter_map(|watcher| watcher.upgrade()).for_each(|watcher| {
            watcher.notify_one();
        });
    }
}

impl Partition {
    /// A partition that serves nothing until it is [opened](Partition::open).
    pub(crate) fn new(
        node: NodeId,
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
            node,
            stored: OnceLock::new(),
            state: Mutex::new(State {
                replica: Replica::new(node, state, settings.min_insync_replicas),
                settings,
                sync: sync::Progress::default(),
                is_deleted: false,
                is_uncompactable: false,
                version: 0,
                watchers: Vec::new(),
            }),
            is_log_stale: AtomicBool::new(true),
            is_closing: AtomicBool::new(false),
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
        self.refresh(&mut log);
        self.note_progress(&log);
        let stored = Stored { folder, reader: log.reader(), log: Mutex::new(log) };
        assert!(self.stored.set(stored).is_ok(), "a partition is opened once");
        self.wake_watchers();
        Ok(())
    }

    /// Follows a change of leadership or of the topic's settings. Never waits for the disk.
    pub(crate) fn assign(self: &Arc<Self>, assigned: PartitionState, settings: Arc<TopicSettings>) {
        let mut state = self.state.lock();
        state.replica.assign(assigned, settings.min_insync_replicas);
        state.settings = settings;
        self.is_log_stale.store(true, SeqCst);
        self.follow_sync_policy(&mut state);
        state.changed();
        drop(state);
        if let Some(mut log) = self.stored.get().and_then(|stored| stored.log.try_lock()) {
            self.refresh(&mut log);
        }
    }

    /// Stops serving at once. The directory's task then closes the log and removes its folder.
    pub(crate) fn delete(self: &Arc<Self>) {
        self.is_closing.store(true, SeqCst);
        self.state.lock().is_deleted = true;
        self.wake_watchers();
        self.directory.folders.remove(self.clone());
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
        let watcher = Arc::new(Notify::new());
        loop {
            let version = self.state.lock().version;
            if self.stored.get().is_some() || self.is_deleted() {
                return;
            }
            self.watch(&watcher, version);
            tokio::select! {
                biased;
                () = watcher.notified() => {}
                _ = self.directory.failed() => return,
            }
        }
    }

    /// Notifies `watcher` once the partition is past `version`, which may be now.
    pub(crate) fn watch(&self, watcher: &Arc<Notify>, version: u64) {
        let mut state = self.state.lock();
        if state.version != version {
            return watcher.notify_one();
        }
        // An idle partition would otherwise collect every fetch that ever timed out on it.
        state.watchers.retain(|old| old.strong_count() > 0 && old.as_ptr() != Arc::as_ptr(watcher));
        state.watchers.push(Arc::downgrade(watcher));
    }

    pub(crate) fn wake_watchers(&self) {
        self.state.lock().changed();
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

    fn refresh(&self, log: &mut Log) {
        if self.is_log_stale.load(SeqCst) && self.is_log_stale.swap(false, SeqCst) {
            let state = self.state.lock();
            let (config, epoch) = (log_config(&state.settings), state.replica.leader_epoch());
            drop(state);
            log.set_config(config);
            log.begin_epoch(epoch);
        }
    }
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
