//! The assigned partitions, and what the application does to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::buffer::Buffer;
use super::partition::{Partition, Place};
use super::session::Session;
use super::{Position, Ticket};
use crate::cluster::OffsetQuery;
use crate::config::ConsumerConfig;
use crate::consumer::Offset;
use crate::consumer::commit::Entry;
use crate::consumer::troubles::Troubles;
use crate::{Error, ErrorKind, TopicPartition};

#[derive(Debug)]
pub(crate) struct Fetcher {
    pub(super) config: Arc<ConsumerConfig>,
    /// Committed offsets come from an offset store, which the application's thread asks.
    pub(super) has_store: bool,
    pub(super) partitions: BTreeMap<TopicPartition, Partition>,
    pub(super) buffer: Buffer,
    /// By broker. None while a fetch is under way, which has the session with it.
    pub(super) sessions: BTreeMap<i32, Option<Session>>,
    /// By broker, the id of the session that it last gave.
    pub(super) session_ids: BTreeMap<i32, i32>,
    /// Another fetch would open another session.
    pub(super) has_ended: bool,
    /// The partitions whose position may be ahead of what is finished.
    pub(super) moved: BTreeSet<TopicPartition>,
    pub(super) last_version: u64,
    /// The chunk that is being read may no longer count.
    pub(crate) is_disturbed: bool,
    pub(crate) troubles: Troubles,
}

impl Fetcher {
    pub(crate) fn new(config: Arc<ConsumerConfig>, has_store: bool) -> Fetcher {
        Fetcher {
            troubles: Troubles::new(config.client.default_api_timeout),
            config,
            has_store,
            partitions: BTreeMap::new(),
            buffer: Buffer::default(),
            sessions: BTreeMap::new(),
            session_ids: BTreeMap::new(),
            has_ended: false,
            moved: BTreeSet::new(),
            last_version: 0,
            is_disturbed: false,
        }
    }

    /// Plans no more fetches. Gives, by broker, the sessions that are still to be ended.
    pub(super) fn end(&mut self) -> BTreeMap<i32, i32> {
        self.has_ended = true;
        std::mem::take(&mut self.session_ids)
    }

    pub(crate) fn assigned(&self) -> impl Iterator<Item = &TopicPartition> {
        self.partitions.keys()
    }

    pub(crate) fn paused(&self) -> impl Iterator<Item = &TopicPartition> {
        self.partitions.iter().filter(|(_, state)| state.is_paused).map(|(name, _)| name)
    }

    pub(crate) fn tenure(&self, partition: &TopicPartition) -> Option<u64> {
        Some(self.partitions.get(partition)?.tenure)
    }

    /// Returns those that are new.
    pub(crate) fn add(&mut self, partitions: &[TopicPartition]) -> Vec<TopicPartition> {
        let mut added = Vec::new();
        for name in partitions {
            self.partitions.entry(name.clone()).or_insert_with(|| {
                added.push(name.clone());
                self.last_version += 1;
                let version = self.last_version;
                Partition { tenure: version, version, ..Partition::default() }
            });
        }
        added
    }

    pub(crate) fn remove(&mut self, partitions: &[TopicPartition]) {
        for name in partitions {
            self.buffer.end_lease_of(name);
            self.partitions.remove(name);
            self.moved.remove(name);
        }
        self.buffer.ready.retain(|chunk| self.partitions.contains_key(&chunk.ticket.partition));
    }

    pub(super) fn get(&mut self, name: &TopicPartition) -> Result<&mut Partition, Error> {
        self.partitions.get_mut(name).ok_or_else(|| {
            Error::new(ErrorKind::NotAssigned, format!("{name} is not assigned to this consumer"))
        })
    }

    pub(super) fn current(&mut self, ticket: &Ticket) -> Option<&mut Partition> {
        self.partitions.get_mut(&ticket.partition).filter(|state| state.version == ticket.version)
    }

    /// Forgets what was fetched or asked for an assigned partition.
    pub(super) fn restart(&mut self, name: &TopicPartition, place: Place) -> &mut Partition {
        self.last_version += 1;
        if self.buffer.end_lease_of(name) {
            self.is_disturbed = true;
            self.moved.insert(name.clone());
        }
        let state = self.partitions.get_mut(name).expect("the partition is assigned");
        state.restart(self.last_version, place);
        state
    }

    /// Starts an assigned partition afresh at `position`.
    pub(super) fn place(&mut self, name: &TopicPartition, position: Position) -> &mut Partition {
        self.moved.insert(name.clone());
        let state = self.restart(name, Place::Known);
        (state.position, state.next_fetch, state.is_chosen) = (position, position, false);
        state
    }

    pub(crate) fn seek(&mut self, name: &TopicPartition, to: Position) -> Result<(), Error> {
        if to.offset < 0 {
            let message = format!("cannot seek {name} to the negative offset {}", to.offset);
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let state = self.before_seek(name)?;
        let fetched = state.position.offset..=state.next_fetch.offset;
        if matches!(state.place, Place::Known) && state.chunks > 0 && fetched.contains(&to.offset) {
            state.position = to;
            self.buffer.end_lease_of(name);
            self.moved.insert(name.clone());
        } else {
            self.place(name, to).is_chosen = true;
        }
        Ok(())
    }

    pub(crate) fn seek_by(&mut self, name: &TopicPartition, to: OffsetQuery) -> Result<(), Error> {
        self.before_seek(name)?;
        self.restart(name, Place::Sought(to));
        Ok(())
    }

    /// What was finished may lie beyond where the seek goes, and must not be committed then.
    fn before_seek(&mut self, name: &TopicPartition) -> Result<&mut Partition, Error> {
        let is_automatic = self.config.enable_auto_offset_store;
        let state = self.get(name)?;
        state.finished.take_if(|_| is_automatic);
        Ok(state)
    }

    /// Changes nothing unless all are assigned.
    pub(crate) fn pause(&mut self, names: &[TopicPartition], is_paused: bool) -> Result<(), Error> {
        names.iter().try_for_each(|name| self.get(name).map(drop))?;
        for name in names {
            let state = self.get(name)?;
            state.is_paused = is_paused;
            if !is_paused {
                let parked = std::mem::take(&mut state.parked);
                parked.into_iter().rev().for_each(|chunk| self.buffer.ready.push_front(chunk));
            }
        }
        Ok(())
    }

    /// None while it is being looked up.
    pub(crate) fn position(&mut self, name: &TopicPartition) -> Result<Option<i64>, Error> {
        let state = self.get(name)?;
        match &state.place {
            Place::Stuck(error) => Err(error.clone()),
            _ => Ok(state.is_placed().then_some(state.position.offset)),
        }
    }

    pub(crate) fn known_position(&self, name: &TopicPartition) -> Option<Offset> {
        let state = self.partitions.get(name)?;
        matches!(state.place, Place::Known).then(|| state.position.into())
    }

    pub(crate) fn lag(&self, name: &TopicPartition) -> Option<i64> {
        self.partitions.get(name)?.lag()
    }

    /// The partitions whose committed offset has yet to be loaded.
    pub(crate) fn unloaded(&self) -> Vec<Ticket> {
        let unloaded = self.partitions.iter().filter(|(_, p)| matches!(p.place, Place::Committed));
        unloaded.map(|(name, p)| Ticket { partition: name.clone(), version: p.version }).collect()
    }

    /// The application has finished with all that it has received.
    pub(crate) fn finish_received(&mut self) {
        while let Some(name) = self.moved.pop_first() {
            if let Some(state) = self.partitions.get_mut(&name)
                && state.is_placed()
                && self.config.enable_auto_offset_store
            {
                state.finish_at(state.position);
            }
        }
    }

    pub(crate) fn store(&mut self, name: &TopicPartition, offset: Offset) -> Result<(), Error> {
        let state = self.get(name)?;
        state.finished = Some(offset);
        state.close_gap();
        Ok(())
    }

    /// What is finished: all of it, or only what no commit has covered.
    pub(crate) fn finished(&self, only_new: bool) -> BTreeMap<TopicPartition, Entry> {
        let wanted = self.partitions.iter().filter(|(_, p)| !only_new || p.finished != p.committed);
        let entry = |(name, state): (&TopicPartition, &Partition)| {
            Some((name.clone(), self.entry(name, state.finished.clone()?)))
        };
        wanted.filter_map(entry).collect()
    }

    pub(crate) fn entry(&self, name: &TopicPartition, offset: Offset) -> Entry {
        let state = self.partitions.get(name);
        let covers = state.and_then(|state| state.finished.clone());
        Entry { offset, tenure: state.map(|state| state.tenure), covers }
    }

    pub(crate) fn note_committed(&mut self, name: &TopicPartition, entry: &Entry) {
        if let Some(state) = self.partitions.get_mut(name)
            && Some(state.tenure) == entry.tenure
        {
            state.committed.clone_from(&entry.covers);
        }
    }

    /// The next error for the application, unless a seek or a rebalance has made it moot.
    pub(crate) fn take_trouble(&mut self) -> Option<Error> {
        loop {
            let (ticket, error) = self.troubles.pop()?;
            if ticket.is_none_or(|ticket| self.current(&ticket).is_some()) {
                return Some(error);
            }
        }
    }
}
