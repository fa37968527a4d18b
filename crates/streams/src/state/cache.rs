//! A store's recent reads, and all its writes since the last commit.
//!
//! Keys and values lie in one buffer, so an update allocates nothing.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashTable;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// What an entry takes besides its bytes: itself, and its places in the table and the lists.
const ENTRY_BYTES: usize = size_of::<Entry>() + 16;
/// What the sorted index takes for a key, besides its bytes.
const SORTED_BYTES: usize = 56;

/// The bytes that all the caches of one thread hold.
pub(crate) type Usage = Rc<Cell<usize>>;

/// Names an entry until the cache is cleared, which happens only between two records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot(u32);

#[derive(Debug)]
pub(super) struct Entry {
    /// Where its key starts. Its value follows.
    at: usize,
    value_bytes: u32,
    room_bytes: u32,
    /// Orders the entries by their last update.
    turn: u64,
    key_bytes: u16,
    /// If not, its value is only the time at which it was deleted.
    pub(super) is_present: bool,
    pub(super) may_be_shelved: bool,
    is_dirty: bool,
}

impl Entry {
    fn key(&self) -> Range<usize> {
        self.at..self.at + usize::from(self.key_bytes)
    }
}

#[derive(Debug)]
pub(super) struct Cache {
    table: HashTable<u32>,
    seed: u64,
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    dirty: Vec<Slot>,
    /// The first so many of `dirty`, by key. Only a scan brings it up to date.
    sorted: BTreeMap<Box<[u8]>, Slot>,
    turns: u64,
    charged_bytes: usize,
    usage: Usage,
}

impl Cache {
    pub(super) fn new(usage: Usage) -> Cache {
        Cache {
            table: HashTable::new(),
            seed: rand::random(),
            entries: Vec::new(),
            bytes: Vec::new(),
            dirty: Vec::new(),
            sorted: BTreeMap::new(),
            turns: 0,
            charged_bytes: 0,
            usage,
        }
    }

    fn charge(&mut self, bytes: usize) {
        self.charged_bytes += bytes;
        self.usage.set(self.usage.get() + bytes);
    }

    #[inline]
    pub(super) fn find(&self, key: &[u8]) -> Option<Slot> {
        let is_it = |&index: &u32| self.bytes[self.entries[index as usize].key()] == *key;
        self.table.find(xxh3_64_with_seed(key, self.seed), is_it).copied().map(Slot)
    }

    /// Adds a key that is not there, as a clean entry.
    pub(super) fn add(&mut self, key: &[u8], value: Option<&[u8]>, may_be_shelved: bool) -> Slot {
        let index = u32::try_from(self.entries.len()).expect("a cache is bounded");
        let value_bytes = value.map_or(0, <[u8]>::len) as u32;
        self.entries.push(Entry {
            at: self.bytes.len(),
            value_bytes,
            room_bytes: value_bytes,
            turn: 0,
            key_bytes: u16::try_from(key.len()).expect("its store checks a key's length"),
            is_present: value.is_some(),
            may_be_shelved,
            is_dirty: false,
        });
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value.unwrap_or_default());
        let Cache { table, entries, bytes, seed, .. } = self;
        let hash = |&index: &u32| xxh3_64_with_seed(&bytes[entries[index as usize].key()], *seed);
        table.insert_unique(hash(&index), index, hash);
        self.charge(ENTRY_BYTES + key.len() + value_bytes as usize);
        Slot(index)
    }

    #[inline]
    pub(super) fn entry(&self, slot: Slot) -> &Entry {
        &self.entries[slot.0 as usize]
    }

    #[inline]
    pub(super) fn key(&self, slot: Slot) -> &[u8] {
        &self.bytes[self.entry(slot).key()]
    }

    /// Its bytes, whether or not it is present.
    #[inline]
    pub(super) fn held(&self, slot: Slot) -> &[u8] {
        let entry = self.entry(slot);
        &self.bytes[entry.key().end..][..entry.value_bytes as usize]
    }

    #[inline]
    pub(super) fn value(&self, slot: Slot) -> Option<&[u8]> {
        self.entry(slot).is_present.then(|| self.held(slot))
    }

    #[inline]
    pub(super) fn set(&mut self, slot: Slot, value: &[u8], is_present: bool) {
        if value.len() > self.entry(slot).room_bytes as usize {
            self.make_room(slot, value.len());
        }
        let entry = &mut self.entries[slot.0 as usize];
        self.bytes[entry.key().end..][..value.len()].copy_from_slice(value);
        self.turns += 1;
        (entry.value_bytes, entry.is_present) = (value.len() as u32, is_present);
        entry.turn = self.turns;
        if !std::mem::replace(&mut entry.is_dirty, true) {
            self.dirty.push(slot);
        }
    }

    /// A value that has grown once gets room to grow again, or each update would leave a copy.
    fn make_room(&mut self, slot: Slot, needed: usize) {
        let (before, entry) = (self.bytes.len(), &mut self.entries[slot.0 as usize]);
        if entry.key().end + entry.room_bytes as usize != before {
            self.bytes.extend_from_within(entry.key());
            entry.at = before;
        }
        let room = if entry.room_bytes == 0 { needed } else { needed + needed / 2 };
        entry.room_bytes = room as u32;
        self.bytes.resize(entry.key().end + room, 0);
        self.charge(self.bytes.len() - before);
    }

    pub(super) fn dirty(&self) -> &[Slot] {
        &self.dirty
    }

    /// The dirty entries, in the order of their last updates.
    pub(super) fn by_turn(&self) -> Vec<Slot> {
        let mut slots = self.dirty.clone();
        slots.sort_unstable_by_key(|&slot| self.entry(slot).turn);
        slots
    }

    /// Brings [`sorted`](Self::sorted) up to date.
    pub(super) fn sort(&mut self) {
        for index in self.sorted.len()..self.dirty.len() {
            let slot = self.dirty[index];
            self.charge(SORTED_BYTES + self.key(slot).len());
            self.sorted.insert(self.key(slot).into(), slot);
        }
    }

    pub(super) fn sorted(&self) -> &BTreeMap<Box<[u8]>, Slot> {
        &self.sorted
    }

    /// All that was dirty is on the shelf.
    pub(super) fn mark_clean(&mut self) {
        let freed: usize = self.sorted.keys().map(|key| SORTED_BYTES + key.len()).sum();
        self.charged_bytes -= freed;
        self.usage.set(self.usage.get() - freed);
        self.sorted.clear();
        for slot in self.dirty.drain(..) {
            let entry = &mut self.entries[slot.0 as usize];
            (entry.is_dirty, entry.may_be_shelved) = (false, entry.is_present);
        }
    }

    /// Forgets everything, and gives its memory back.
    pub(super) fn clear(&mut self) {
        *self = Cache::new(self.usage.clone());
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.usage.set(self.usage.get() - self.charged_bytes);
    }
}
