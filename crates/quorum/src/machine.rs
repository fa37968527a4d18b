//! Raft's state machine: applies committed batches and publishes the images.

use std::io;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use klamm_cluster::metadata::{Batch, Image, MetadataError};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use tokio::sync::watch;

use super::change::Change;
use super::store::Store;
use super::types::{Applied, Entry, LogId, Snapshot, SnapshotMeta, StoredMembership, Types};

/// Lives in memory. A start rebuilds it from the store's snapshot and the entries after that.
pub(super) struct Machine {
    store: Store,
    applied: SnapshotMeta,
    images: watch::Sender<Arc<Image>>,
}

impl Machine {
    pub(super) fn new(store: Store) -> Machine {
        let snapshot = store.state().snapshot.clone();
        let (applied, image) = snapshot.map(|it| (it.meta, it.snapshot)).unwrap_or_default();
        Machine { store, applied, images: watch::Sender::new(image) }
    }

    pub(super) fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.subscribe()
    }

    fn apply_entry(&mut self, entry: Entry, image: &mut Image) -> Result<Applied, MetadataError> {
        self.applied.last_log_id = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Membership(members) => {
                self.applied.last_membership = StoredMembership::new(Some(entry.log_id), members);
            }
            EntryPayload::Normal(proposal) => {
                let batch = Batch::decode(&proposal.0)?;
                if batch.offset != image.offset() {
                    return Ok(Applied::Stale);
                }
                batch.records.into_iter().try_for_each(|record| image.apply(record))?;
            }
        }
        Ok(Applied::Yes)
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Arc<Image>;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        // One image for all the entries, or a long replay would copy the topics for each.
        let mut image = Image::clone(&self.images.borrow());
        let mut replies = Vec::new();
        while let Some((entry, responder)) = entries.try_next().await? {
            let applied = self.apply_entry(entry, &mut image);
            let applied = applied.map_err(|error| self.store.fail(error.into()))?;
            replies.extend(responder.map(|responder| (responder, applied)));
        }
        if image.offset() != self.images.borrow().offset() {
            self.images.send_replace(Arc::new(image));
        }
        replies.into_iter().for_each(|(responder, applied)| responder.send(applied));
        Ok(())
    }

    /// Raft offers a snapshot at every commit, and the journal's size decides.
    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<SnapshotBuilder> {
        if force || self.store.snapshot_is_due() {
            Some(self.get_snapshot_builder().await)
        } else {
            None
        }
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        let snapshot =
            Snapshot { meta: self.applied.clone(), snapshot: self.images.borrow().clone() };
        SnapshotBuilder { store: self.store.clone(), snapshot }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, image: Arc<Image>) -> io::Result<()> {
        let snapshot = Snapshot { meta: meta.clone(), snapshot: image.clone() };
        self.store.write(vec![Change::Snapshot(snapshot)]).await?;
        self.applied = meta.clone();
        self.images.send_replace(image);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.store.state().snapshot.clone())
    }
}

pub(super) struct SnapshotBuilder {
    store: Store,
    snapshot: Snapshot,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Arc<Image>;

    /// It reaches the disk with the purge that follows. Until then the journal has its entries.
    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        self.store.state().apply(Change::Snapshot(self.snapshot.clone()));
        Ok(self.snapshot.clone())
    }
}
