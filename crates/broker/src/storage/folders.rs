//! Creating and removing the folders of partitions, by one task for each directory, so that a
//! slow or full disk holds up no other and a topic's removal comes before its re-creation.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::LogError;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Directory;
use crate::partition::Partition;

/// The pause before trying again on a disk that was full.
const RETRY: Duration = Duration::from_secs(1);

/// The work that waits for a directory's task.
#[derive(Debug, Default)]
pub(crate) struct Folders {
    to_create: Mutex<Vec<Arc<Partition>>>,
    to_remove: Mutex<Vec<Arc<Partition>>>,
    has_work: Notify,
}

impl Folders {
    pub(crate) fn create(&self, partition: Arc<Partition>) {
        self.to_create.lock().push(partition);
    }

    pub(crate) fn remove(&self, partition: Arc<Partition>) {
        self.to_remove.lock().push(partition);
    }

    /// Starts on what has been asked for. A whole change at once lets its syncs be shared.
    pub(crate) fn start(&self) {
        self.has_work.notify_one();
    }

    /// Forgets the waiting partitions, which hold on to their directory.
    pub(crate) fn clear(&self) {
        self.to_create.lock().clear();
        self.to_remove.lock().clear();
    }
}

pub(super) async fn run(directory: Arc<Directory>) {
    let folders = &directory.folders;
    // Those whose folder exists, but whose log could not be opened yet.
    let mut unopened = Vec::new();
    while !directory.is_offline() {
        let mut to_create = std::mem::take(&mut *folders.to_create.lock());
        let to_remove = std::mem::take(&mut *folders.to_remove.lock());
        for partition in to_remove {
            let folder = partition.close().await;
            let early = unopened.extract_if(.., |(other, _)| Arc::ptr_eq(other, &partition)).next();
            if let Some(folder) = folder.or(early.map(|(_, folder)| folder)) {
                directory.remove_folder(folder).await;
            }
        }
        to_create.retain(|partition| !partition.is_deleted());
        if !to_create.is_empty() || !unopened.is_empty() {
            let own = directory.clone();
            let work = move || create(&own, to_create, unopened);
            (to_create, unopened) = directory.host.blocking(work).await;
        }
        if to_create.is_empty() && unopened.is_empty() {
            folders.has_work.notified().await;
        } else {
            for partition in to_create.iter().chain(unopened.iter().map(|(it, _)| it)) {
                partition.resign();
            }
            folders.to_create.lock().append(&mut to_create);
            let _ = timeout(RETRY, folders.has_work.notified()).await;
        }
    }
}

impl Directory {
    pub(crate) async fn remove_folder(&self, folder: PathBuf) {
        let data = self.data.clone();
        let remove = move || data.remove_partition(&folder).map_err(|error| (folder, error));
        if let Err((folder, error)) = self.host.blocking(remove).await {
            tracing::warn!("{folder:?} cannot be removed, and stays until the next start: {error}");
        }
    }
}

type Unopened = Vec<(Arc<Partition>, PathBuf)>;

/// Returns those that still lack a folder, and those that have one but are not open.
fn create(
    directory: &Directory,
    mut partitions: Vec<Arc<Partition>>,
    mut unopened: Unopened,
) -> (Vec<Arc<Partition>>, Unopened) {
    let names: Vec<_> = partitions.iter().map(|p| (&*p.topic, p.topic_id, p.index)).collect();
    match directory.data.create_partitions(&names) {
        Ok(folders) => unopened.extend(partitions.drain(..).zip(folders)),
        Err(cause) => {
            let path = directory.data.path().to_owned();
            directory.report(&LogError::Io { action: "create a partition in", path, cause });
        }
    }
    unopened.retain(|(partition, folder)| {
        partition.open(folder.clone()).inspect_err(|error| drop(directory.report(error))).is_err()
    });
    (partitions, unopened)
}
