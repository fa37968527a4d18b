//! Opening a log whose files were damaged: it is refused as damaged, or it opens with all that was
//! synced, takes appends, and is the same when it is opened again.

use std::io::IoSlice;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};

use klamm_log::disk::{Disk, OpenMode, SimDisk, read_file};
use klamm_log::{Log, LogConfig, LogError, ReadRequest, Storage, SyncKind, Wait};
use klamm_protocol::record::{
    BatchBuilder, BatchHeader, Batches, Compression, Marker, Rules, ValidBatch, Verdict,
};
use klamm_protocol::{LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::within;

const FOLDER: &str = "/data/orders-0";
const CHECKPOINT: &str = "klamm.checkpoint";
const END: Offset = Offset(i64::MAX);
const NOW: Timestamp = Timestamp(1_000);
/// Room for a few of LZ4's largest blocks, which a marker may claim to be made of.
const MEMORY_BYTES: usize = 32 << 20;

/// Names and contents.
type Files = Vec<(String, Vec<u8>)>;

/// Undamaged logs, each with the offset up to which its checkpoint vouches for it.
static LOGS: LazyLock<Vec<(Files, Offset)>> = LazyLock::new(|| {
    let logs = [(0, 3, false), (0, 11, false), (11, 0, false), (6, 7, false), (13, 3, true)];
    logs.map(|(synced, unsynced, compacted)| sound_log(synced, unsynced, compacted)).into()
});

/// A byte that chooses the log, and then edits, as `edit` reads them.
pub(crate) fn check(input: &[u8]) {
    let Some((&choice, mut edits)) = input.split_first() else { return };
    let (sound, synced) = &LOGS[usize::from(choice) % LOGS.len()];
    let mut files = sound.clone();
    while edit(&mut files, &mut edits).is_some() {}
    let disk = disk_with(&files);
    let mut log = match within(MEMORY_BYTES, || open(&disk)) {
        Ok(log) => log,
        Err(LogError::Damaged { .. } | LogError::NewerFormat { .. }) if files != *sound => return,
        Err(error) => panic!("{error}"),
    };
    let checkpoint = files.iter().find(|(name, _)| name == CHECKPOINT);
    if checkpoint.is_some_and(|file| sound.contains(file)) {
        assert!(log.end_offset() >= *synced, "synced records are gone without a word");
    }
    // Recovery does not read what the checkpoint covers, so only the rest must be sound.
    let before = consume(&log, checkpoint.is_none());
    let bounds = (log.start_offset(), log.end_offset());

    log.close();
    disk.kill();
    let mut log = open(&disk).expect("a log that was recovered opens");
    assert_eq!(log.recovery().cuts, []);
    assert_eq!((log.start_offset(), log.end_offset()), bounds);
    assert_eq!(consume(&log, checkpoint.is_none()), before);

    let epoch = LeaderEpoch(i32::MAX);
    if log.append(&batch(BatchHeader::new(NOW), Compression::None), epoch, NOW).is_ok() {
        log.sync(SyncKind::Checkpoint).expect("the disk works");
        log.close();
        disk.power_cut();
        assert_eq!(open(&disk).expect("it was closed cleanly").end_offset(), bounds.1 + 2);
    }
}

/// Takes a kind, a file, a position, a length and that many bytes.
fn edit(files: &mut Files, input: &mut &[u8]) -> Option<()> {
    let &[kind, file, high, low, len] = input.split_off(..5)? else { return None };
    let data = input.split_off(..usize::from(len).min(input.len()))?;
    let file = usize::from(file).checked_rem(files.len())?;
    let (name, bytes) = &mut files[file];
    let at = usize::from(u16::from_be_bytes([high, low])) % (bytes.len() + 1);
    let covered = at..bytes.len().min(at + data.len());
    match kind % 7 {
        0 => drop(bytes.splice(covered, data.iter().copied())),
        1 => drop(bytes.splice(at..at, data.iter().copied())),
        2 => drop(bytes.drain(covered)),
        3 => bytes.truncate(at),
        4 => reseal(bytes),
        5 => drop(files.remove(file)),
        _ => {
            let base = data.iter().take(8).fold(0, |base, &byte| base << 8 | u64::from(byte));
            let copy = (format!("{base:020}.{}", name.split_once('.')?.1), bytes.clone());
            files.retain(|(name, _)| *name != copy.0);
            files.push(copy);
        }
    }
    Some(())
}

/// Gives each batch a right CRC, so that damage gets past that check.
fn reseal(mut bytes: &mut [u8]) {
    while let Ok(mut header) = BatchHeader::parse(bytes) {
        let Some(batch) = bytes.split_off_mut(..header.size_bytes) else { return };
        header.seal(&batch[BatchHeader::SIZE..]);
        batch[..BatchHeader::SIZE].copy_from_slice(&header.encode());
    }
}

/// Reads as consumers do, until the end or an error, and gives the offsets of the batches.
fn consume(log: &Log, must_be_sound: bool) -> Vec<Offset> {
    let reader = log.reader();
    let _ = reader.offset_for_timestamp(Timestamp(5), END);
    let _ = (reader.max_timestamp(END), reader.end_of_epoch(LeaderEpoch(1)));
    let (mut offset, mut bases) = (log.start_offset(), Vec::new());
    loop {
        let (below, wait) = (END, Wait::ForDisk);
        let request = ReadRequest { offset, below, max_bytes: 1, at_least_one_batch: true, wait };
        let _ =
            reader.read_committed(ReadRequest { below: reader.last_stable_offset(END), ..request });
        let slice = reader.read(request).ok().flatten();
        let bytes = slice.and_then(|slice| slice.read_to_vec().ok()).unwrap_or_default();
        let batch = Batches(&bytes).flatten().find(|batch| batch.verify_crc().is_ok());
        let Some(batch) = batch.filter(|batch| batch.header.next_offset() > offset) else { break };
        bases.push(batch.header.base_offset);
        offset = batch.header.next_offset();
    }
    assert!(!must_be_sound || offset == log.end_offset(), "a consumer is stuck at {offset}");
    bases
}

fn disk_with(files: &Files) -> SimDisk {
    let (disk, folder) = (SimDisk::new(0), Path::new(FOLDER));
    disk.create_dir(folder).unwrap();
    for (name, bytes) in files {
        let file = disk.open(&folder.join(name), OpenMode::Create).unwrap();
        file.write_at(&[IoSlice::new(bytes)], 0).unwrap();
        file.sync().unwrap();
    }
    folder.ancestors().for_each(|folder| disk.sync_dir(folder).unwrap());
    disk
}

fn open(disk: &SimDisk) -> Result<Log, LogError> {
    let config =
        LogConfig { segment_bytes: 400, index_interval_bytes: 100, ..LogConfig::default() };
    Log::open(&Storage::new(Arc::new(disk.clone()), 8, 8), FOLDER.into(), config, NOW)
}

/// Two records.
fn batch(header: BatchHeader, codec: Compression) -> ValidBatch {
    let mut builder = BatchBuilder::new(header);
    builder.append(header.base_timestamp, Some(b"a"), Some(b"value"));
    builder.append(header.base_timestamp, Some(b"b"), None);
    ValidBatch::check(&builder.finish(codec, None), &Rules::default(), NOW).unwrap()
}

/// In turn a plain batch, a compressed one, a transaction's, and the marker that ends that.
fn nth_batch(number: i32) -> ValidBatch {
    let header = BatchHeader::new(Timestamp(number.into()));
    let producer_id = ProducerId((number / 4).into());
    let verdict = if number % 8 == 3 { Verdict::Abort } else { Verdict::Commit };
    let transactional = BatchHeader {
        attributes: header.attributes.with_transactional(true),
        producer_id: Some(producer_id),
        producer_epoch: 0,
        base_sequence: 0,
        ..header
    };
    let marker = Marker { producer_id, producer_epoch: 0, verdict, coordinator_epoch: 0 };
    match number % 4 {
        0 => batch(header, Compression::None),
        1 => batch(header, Compression::Snappy),
        2 => batch(transactional, Compression::None),
        _ => ValidBatch::marker(&marker, header.base_timestamp),
    }
}

fn sound_log(synced: i32, unsynced: i32, compacted: bool) -> (Files, Offset) {
    let disk = disk_with(&Files::new());
    let mut log = open(&disk).unwrap();
    let mut vouched = Offset(0);
    for number in 0..synced + unsynced {
        let batch = nth_batch(number);
        let (base_offset, leader_epoch) = (log.end_offset(), Some(LeaderEpoch(number / 3)));
        let header = BatchHeader { base_offset, leader_epoch, ..*batch.header() };
        log.append_copied(&[&header.encode(), batch.body()].concat(), NOW).unwrap();
        if number + 1 == synced {
            log.sync(SyncKind::Checkpoint).unwrap();
            vouched = log.end_offset();
            if compacted {
                log.set_config(LogConfig { compact: true, ..log.config().clone() });
                let job = log.start_compaction(vouched, NOW).expect("the whole log is dirty");
                log.finish_compaction(job.run(1 << 20, &AtomicBool::new(false)).unwrap()).unwrap();
            }
        }
    }
    log.close();
    let folder = Path::new(FOLDER);
    let files = disk.list(folder).unwrap().into_iter().map(|entry| {
        let bytes = read_file(&disk, &folder.join(&entry.name), u64::MAX).unwrap();
        (entry.name, bytes)
    });
    (files.collect(), vouched)
}

/// Each log as it is, and with each kind of edit to each of its files.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (log, (files, _)) in (0..).zip(LOGS.iter()) {
        seeds.push(vec![log]);
        for file in 0..files.len() as u8 {
            seeds.extend((0..7).map(|kind| vec![log, kind, file, 0, 100, 1, 30, 4, file, 0, 0, 0]));
        }
    }
    seeds
}
