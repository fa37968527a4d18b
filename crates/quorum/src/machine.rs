//! Raft's state machine: applies committed batches and publishes the images.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use klamm_cluster::metadata::{Batch, Image, MetadataError};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};

use super::change::Change;
use super::feed::{Feed, Step};
use super::store::Store;
use super::types::{
    Applied, Entry, LogId, Proposal, Snapshot, SnapshotMeta, StoredMembership, Types,
};

/// Lives in memory. A start rebuilds it from the store's snapshot and the entries after that.
pub(super) struct Machine {
    store: Store,
    applied: SnapshotMeta,
    feed: Arc<Feed>,
}

impl Machine {
    pub(super) fn new(store: Store, feed: Arc<Feed>) -> Machine {
        let snapshot = store.state().snapshot.clone();
        let (applied, image) = snapshot.map(|it| (it.meta, it.snapshot)).unwrap_or_default();
        feed.restart(applied.last_log_id, image);
        Machine { store, applied, feed }
    }

    fn apply_entry(
        &mut self,
        entry: Entry,
        image: &mut Image,
        steps: &mut Vec<Step>,
    ) -> Result<Applied, MetadataError> {
        self.applied.last_log_id = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Membership(members) => {
                self.applied.last_membership = StoredMembership::new(Some(entry.log_id), members);
            }
            EntryPayload::Normal(Proposal(batch)) => {
                let offset = image.offset();
                let Some(records) = apply_batch(image, &batch)? else { return Ok(Applied::Stale) };
                let leaps = image.offset() - offset != records as i64;
                steps.push(Step { index: entry.log_id.index, offset, batch, leaps });
            }
        }
        Ok(Applied::Yes)
    }
}

/// Gives the number of records, or `None` if the batch was decided on another image.
pub(super) fn apply_batch(
    image: &mut Image,
    batch: &Bytes,
) -> Result<Option<usize>, MetadataError> {
    let Batch { offset, records } = Batch::decode(batch)?;
    if offset != image.offset() {
        return Ok(None);
    }
    let count = records.len();
    records.into_iter().try_for_each(|record| image.apply(record))?;
    Ok(Some(count))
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
        let mut image = Image::clone(&self.feed.image());
        let (mut replies, mut steps) = (Vec::new(), Vec::new());
        while let Some((entry, responder)) = entries.try_next().await? {
            let applied = self.apply_entry(entry, &mut image, &mut steps);
            let applied = applied.map_err(|error| self.store.fail(error.into()))?;
            replies.extend(responder.map(|responder| (responder, applied)));
        }
        if !steps.is_empty() {
            self.feed.advance(steps, Arc::new(image));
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
        let snapshot = Snapshot { meta: self.applied.clone(), snapshot: self.feed.image() };
        SnapshotBuilder { store: self.store.clone(), snapshot }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, image: Arc<Image>) -> io::Result<()> {
        let snapshot = Snapshot { meta: meta.clone(), snapshot: image.clone() };
        self.store.write(vec![Change::Snapshot(snapshot)]).await?;
        self.applied = meta.clone();
        self.feed.restart(meta.last_log_id, image);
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
