//! A list of records that says what a log may hold, and random work that is done to both.

mod follower;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::follower::Shortening;
use super::*;

/// One batch that was handed to the log.
struct Sent {
    batch: ValidBatch,
    rows: Vec<Row>,
    epoch: LeaderEpoch,
    marker: Option<Marker>,
}

impl Sent {
    fn is_from(&self, producer: i64) -> bool {
        self.batch.header().producer_id == Some(ProducerId(producer))
    }

    fn end(&self) -> i64 {
        self.rows[self.rows.len() - 1].offset + 1
    }
}

pub(super) struct World {
    pub(super) rig: Rig,
    rng: StdRng,
    /// The last may be some whose append failed, with their fate unknown.
    sent: Vec<Sent>,
    epoch: i32,
    producer: i64,
    /// One that a crash interrupted.
    unfinished: Option<Shortening>,
    acknowledged: i64,
    synced: i64,
    /// The start offset lies between what was promised and what was asked or allowed.
    min_start: i64,
    max_start: i64,
    /// Compaction has been allowed to look at the records before this.
    compactable: i64,
    /// The furthest that it has been allowed to drop tombstones.
    tombstone_bound: i64,
}

impl World {
    pub(super) fn new(seed: u64) -> World {
        let config = LogConfig {
            segment_bytes: 400,
            index_interval_bytes: 90,
            retention_bytes: Some([0, 500, 900][seed as usize % 3]),
            compact: !seed.is_multiple_of(4),
            min_cleanable_ratio: 0.1,
            delete_retention: ms(20),
            ..LogConfig::default()
        };
        World {
            rig: Rig::with_seed(config, seed, [1, 8][seed as usize % 2]),
            rng: StdRng::seed_from_u64(seed),
            sent: Vec::new(),
            epoch: 0,
            producer: 7,
            unfinished: None,
            acknowledged: 0,
            synced: 0,
            min_start: 0,
            max_start: 0,
            compactable: 0,
            tombstone_bound: 0,
        }
    }

    pub(super) fn step(&mut self) -> Result<(), LogError> {
        self.rig.now += 5;
        match self.rng.random_range(0..26) {
            0..2 => self.sync(SyncKind::Data),
            2..4 => self.sync(SyncKind::Checkpoint),
            4 => self.retain(),
            5 => self.advance_start(),
            6..8 => self.compact(),
            8..11 => self.truncate(),
            11 if self.rng.random() => self.reset(),
            12..16 => self.copy(),
            _ => self.append(),
        }
    }

    /// The next batch.
    fn invent(&mut self, base: i64) -> Sent {
        let rng = &mut self.rng;
        self.epoch += i32::from(rng.random_ratio(1, 6));
        let rows: Vec<Row> = (base..base + rng.random_range(1..4))
            .map(|offset| Row {
                offset,
                time: self.rig.now + rng.random_range(0..30),
                key: format!("k{}", rng.random_range(0..6)),
                value: rng.random_ratio(3, 4).then(|| rng.random::<u32>().to_string()),
            })
            .collect();
        let last = self.last_of(self.producer).map(|sent| sent.batch.header().last_sequence());
        let sender =
            self.rng.random::<bool>().then_some((self.producer, 0, last.map_or(0, |n| n + 1)));
        let records: Vec<_> =
            rows.iter().map(|row| (row.time, &*row.key, row.value.as_deref())).collect();
        let (batch, epoch) = (build(&records, sender, Compression::None), LeaderEpoch(self.epoch));
        let sent = Sent { batch, rows, epoch, marker: None };
        if self.rng.random() { self.transact(sent) } else { sent }
    }

    fn append(&mut self) -> Result<(), LogError> {
        self.sent.retain(|sent| sent.rows[0].offset < self.acknowledged);
        let sent = self.invent(self.acknowledged);
        let result = self.append_sent(&sent);
        self.sent.push(sent);
        match result {
            Ok(appended) => {
                assert_eq!(
                    (appended.base_offset.0, appended.duplicate),
                    (self.acknowledged, false)
                );
                self.acknowledged = appended.last_offset.0 + 1;
                Ok(())
            }
            Err(AppendError::Storage(error)) => Err(error),
            Err(refusal) => panic!("{refusal}"),
        }
    }

    fn last_of(&self, producer: i64) -> Option<&Sent> {
        self.sent.iter().rfind(|sent| sent.is_from(producer))
    }

    pub(super) fn sync(&mut self, kind: SyncKind) -> Result<(), LogError> {
        let covered = self.acknowledged;
        if let Some(job) = self.rig.log.start_sync(kind) {
            self.append()?;
            self.rig.log.finish_sync(job.run()?);
        }
        self.synced = covered;
        assert_eq!(self.rig.log.synced_offset().0, covered);
        Ok(())
    }

    fn retain(&mut self) -> Result<(), LogError> {
        let high_watermark = (self.acknowledged - self.rng.random_range(0..3) * 6).max(0);
        let (before, old_start) = (self.max_start, self.rig.log.start_offset().0);
        self.max_start = before.max(high_watermark);
        self.rig.log.enforce_retention(Offset(high_watermark), Timestamp(self.rig.now))?;
        let start = self.rig.log.start_offset().0;
        assert!(start <= self.max_start);
        self.max_start = before.max(start);
        if start > old_start {
            self.min_start = start;
        }
        Ok(())
    }

    fn advance_start(&mut self) -> Result<(), LogError> {
        let start = (self.min_start + self.rng.random_range(0..5)).min(self.acknowledged);
        self.max_start = self.max_start.max(start);
        self.rig.log.advance_start(Offset(start))?;
        self.min_start = start;
        Ok(())
    }

    fn compact(&mut self) -> Result<(), LogError> {
        self.sync(SyncKind::Checkpoint)?;
        let now = Timestamp(self.rig.now);
        let bound = self.synced - self.rng.random_range(0..3) * 8;
        self.tombstone_bound = self.tombstone_bound.max(bound);
        self.rig.log.allow_tombstone_removal(Offset(bound));
        let Some(job) = self.rig.log.start_compaction(Offset(self.synced), now) else {
            return Ok(());
        };
        self.compactable = self.synced;
        let memory_bytes = [400, 1 << 20][self.rng.random_range(0..2)];
        let compacted = job.run(memory_bytes, &AtomicBool::new(false))?;
        self.append()?;
        if self.rng.random() {
            self.sync(SyncKind::Checkpoint)?;
        }
        self.rig.log.finish_compaction(compacted)
    }

    /// Checks the log after a restart, and makes the model go on from what is there.
    pub(super) fn check_recovered(&mut self, lost_power: bool) {
        self.settle_unfinished();
        let (start, end) = (self.rig.log.start_offset().0, self.rig.log.end_offset().0);
        let promised = if lost_power { self.synced } else { self.acknowledged };
        assert!(end >= promised, "the log ends at {end}, and {promised} was promised");
        let is_boundary = end == self.min_start || self.sent.iter().any(|sent| sent.end() == end);
        assert!(is_boundary || end == 0, "{end} ends no batch");
        if lost_power && self.synced <= self.min_start {
            // Nothing that is left was synced, so the first segments' names may be lost too.
            self.max_start = self.max_start.max(start);
        }
        self.sent.retain(|sent| sent.rows[0].offset < end);
        self.acknowledged = end;
        self.check();
        let is_staged = |name: &String| name.ends_with(".compacted") || name == "klamm.truncation";
        assert!(!self.rig.names().iter().any(is_staged));

        if let Some(last) = self.last_of(self.producer).filter(|sent| sent.rows[0].offset >= start)
        {
            let (batch, offset) = (last.batch.clone(), last.rows[0].offset);
            let again = self.rig.append(&batch).unwrap();
            assert_eq!((again.base_offset.0, again.duplicate), (offset, true));
        }
    }

    pub(super) fn check(&mut self) {
        let reader = self.rig.log.reader();
        let (start, end) = (reader.start_offset().0, reader.end_offset().0);
        assert!((self.min_start..=self.max_start).contains(&start), "it starts at {start}");
        assert_eq!(end, self.acknowledged);
        let held = self.rig.rows();
        let (bound, compacted) =
            (self.rig.log.tombstone_bound().0, self.rig.log.compacted_offset().0);
        assert!(bound <= self.tombstone_bound && compacted <= end);
        let transactions = self.transactions();
        let counts =
            |row: &&Row| !row.is_marker() && !transactions.iter().any(|it| it.has_aborted(row));
        let clean = held.iter().filter(|row| row.offset < compacted && !row.is_marker());
        let clean: Vec<_> = clean.collect();
        assert!(clean.iter().all(counts), "aborted records outlived compaction");
        assert_eq!(clean.iter().map(|row| &row.key).collect::<BTreeSet<_>>().len(), clean.len());
        let last = self.sent.iter().rfind(|sent| sent.end() <= end).map(|sent| sent.epoch);
        let last_epoch = self.rig.log.last_epoch();
        assert!(last_epoch == last || last_epoch.is_none() && start == end, "{last_epoch:?}");
        let sent = self.sent.iter().flat_map(|sent| sent.rows.iter().map(|row| (row, sent.epoch)));
        let sent: Vec<_> = sent.filter(|(row, _)| (start..end).contains(&row.offset)).collect();

        // What is held was sent; what is not was superseded or aborted, or is a tombstone or marker
        // with nothing under it.
        let mut rest = held.iter().peekable();
        for (row, epoch) in &sent {
            if rest.next_if_eq(row).is_some() {
                assert_eq!(reader.epoch_at(Offset(row.offset)), Some(*epoch));
                continue;
            }
            let later = |other: &Row| other.key == row.key && other.offset > row.offset;
            let mut seen = sent.iter().map(|(other, _)| *other).filter(counts);
            let is_superseded = seen.any(|other| later(other) && other.offset < self.compactable);
            let is_past = row.offset < self.compactable.min(bound);
            let may_go = match row.is_marker() {
                true => is_past && !transactions.iter().any(|it| it.needs(row, &held)),
                false if !counts(row) => row.offset < self.compactable,
                false => is_superseded || row.value.is_none() && is_past,
            };
            assert!(may_go, "{row:?}");
        }
        assert_eq!(rest.next(), None);
        assert_eq!(
            table(held.iter().filter(counts)),
            table(sent.iter().map(|(row, _)| *row).filter(counts))
        );
        self.check_transactions(&held);

        let below = self.rng.random_range(start..=end);
        let visible = || held.iter().filter(|row| row.offset < below);
        let plain = |found: Option<TimedOffset>| found.map(|at| (at.offset.0, at.timestamp.0));
        let latest = visible().min_by_key(|row| -row.time).map(|row| (row.offset, row.time));
        assert_eq!(plain(reader.max_timestamp(Offset(below)).unwrap()), latest);
        for time in held.iter().step_by(5).map(|row| row.time + 1) {
            let first = visible().find(|row| row.time >= time).map(|row| (row.offset, row.time));
            let found = reader.offset_for_timestamp(Timestamp(time), Offset(below)).unwrap();
            assert_eq!(plain(found), first);
        }
    }
}

/// What a reader of the rows takes each key's value to be.
fn table<'a>(rows: impl Iterator<Item = &'a Row>) -> BTreeMap<&'a str, &'a str> {
    let latest: BTreeMap<_, _> = rows.map(|row| (&*row.key, row.value.as_deref())).collect();
    latest.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
