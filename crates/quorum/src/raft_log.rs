//! The store as openraft's log.

use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{EntryPayload, LogState, RaftLogReader};

use super::change::Change;
use super::messages::PART_BYTES;
use super::store::Store;
use super::types::{Entry, LogId, Types, Vote};

impl RaftLogReader<Types> for Store {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<Entry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        // A map's `range` panics if the bounds are in the wrong order, and Raft's may be.
        let from = (range.start_bound().cloned(), std::ops::Bound::Unbounded);
        let state = self.state();
        let entries = state.entries.range(from).take_while(|(index, _)| range.contains(index));
        Ok(entries.map(|(_, entry)| entry.clone()).collect())
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for (_, entry) in self.state().entries.range(start..end.max(start)) {
            if let EntryPayload::Normal(proposal) = &entry.payload {
                bytes += proposal.0.len();
            }
            if bytes > PART_BYTES && !entries.is_empty() {
                break;
            }
            entries.push(entry.clone());
        }
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.state().vote)
    }
}

impl RaftLogStorage<Types> for Store {
    type LogReader = Store;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let state = self.state();
        Ok(LogState { last_purged_log_id: state.purged, last_log_id: state.last_log_id() })
    }

    async fn get_log_reader(&mut self) -> Store {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.write(vec![Change::Vote(*vote)]).await
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let entries: Vec<Entry> = entries.into_iter().collect();
        let changes_members =
            entries.iter().any(|entry| matches!(entry.payload, EntryPayload::Membership(_)));
        let changes = entries.into_iter().map(Change::Entry).collect();
        if changes_members {
            // A node that finds itself alone in its log goes on in its old term. So nobody else
            // may get an entry before the one that names it is durable here.
            self.write(changes).await?;
            flushed.io_completed(Ok(()));
        } else {
            // Raft goes on meanwhile, so a slow sync holds up no heartbeat.
            self.write_then(changes, |outcome| flushed.io_completed(outcome));
        }
        Ok(())
    }

    async fn truncate_after(&mut self, last_kept: Option<LogId>) -> io::Result<()> {
        self.write(vec![Change::Truncate(last_kept)]).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        Store::purge(self, last);
        Ok(())
    }
}
