//! Tests of whole logs, on a simulated disk unless they say otherwise.

mod append;
mod compaction;
mod copying;
mod crash;
mod model;
mod producers;
mod reading;
mod recovery;
mod retention;
mod transactions;
mod truncation;

use std::collections::BTreeSet;
use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use klamm_protocol::record::{
    Batch, BatchBuilder, BatchHeader, Batches, Compression, Marker, Rules, ValidBatch, Verdict,
};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset, ProducerId, Timestamp};

use crate::disk::{Disk, OpenMode, SimDisk, read_file};
use crate::*;

const FOLDER: &str = "/data/orders-0";
const END: Offset = Offset(i64::MAX);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A record as a test sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Row {
    offset: i64,
    time: i64,
    key: String,
    value: Option<String>,
}

impl Row {
    fn is_marker(&self) -> bool {
        self.key.starts_with('\0')
    }
}

fn rows_of(batch: &Batch<'_>) -> Vec<Row> {
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let mut scratch = Vec::new();
    let records = batch.records(&mut scratch, 1 << 20).unwrap().map(Result::unwrap);
    let rows = records.map(|record| {
        let (key, value) = (text(record.key.unwrap()), record.value.map(text));
        Row { offset: record.offset.0, time: record.timestamp.0, key, value }
    });
    rows.collect()
}

/// Producer id, epoch and first sequence.
type Sender = Option<(i64, i16, i32)>;

fn build(records: &[(i64, &str, Option<&str>)], sender: Sender, codec: Compression) -> ValidBatch {
    let mut header = BatchHeader::new(Timestamp(records[0].0));
    if let Some((id, epoch, sequence)) = sender {
        header.producer_id = Some(ProducerId(id));
        (header.producer_epoch, header.base_sequence) = (epoch, sequence);
    }
    let mut builder = BatchBuilder::new(header);
    for (time, key, value) in records {
        builder.append(Timestamp(*time), Some(key.as_bytes()), value.map(str::as_bytes));
    }
    ValidBatch::check(&builder.finish(codec, None), &Rules::default(), Timestamp(0)).unwrap()
}

fn in_transaction(batch: &ValidBatch, (id, epoch, sequence): (i64, i16, i32)) -> ValidBatch {
    let mut header = *batch.header();
    header.attributes = header.attributes.with_transactional(true);
    (header.producer_id, header.producer_epoch) = (Some(ProducerId(id)), epoch);
    header.base_sequence = sequence;
    header.seal(batch.body());
    let bytes = [&header.encode(), batch.body()].concat().into();
    ValidBatch::check(&bytes, &Rules::default(), Timestamp(0)).unwrap()
}

fn marker(id: i64, producer_epoch: i16, verdict: Verdict) -> Marker {
    Marker { producer_id: ProducerId(id), producer_epoch, verdict, coordinator_epoch: 0 }
}

/// The size of [`one`].
const ONE: u64 = 70;

fn one(time: i64) -> ValidBatch {
    build(&[(time, "k", Some("v"))], None, Compression::None)
}

/// A batch as a leader sends it.
fn stamped(batch: &ValidBatch, offset: i64, epoch: i32) -> Vec<u8> {
    let (base_offset, leader_epoch) = (Offset(offset), LeaderEpoch::from_wire(epoch));
    [&BatchHeader { base_offset, leader_epoch, ..*batch.header() }.encode(), batch.body()].concat()
}

/// Segments that hold `batches` of [`one`].
fn segments_of(batches: u64) -> LogConfig {
    LogConfig { segment_bytes: batches * ONE, index_interval_bytes: 100, ..LogConfig::default() }
}

fn request(offset: i64) -> ReadRequest {
    let (offset, wait) = (Offset(offset), Wait::ForDisk);
    ReadRequest { offset, below: END, max_bytes: 1 << 20, at_least_one_batch: true, wait }
}

/// Reads a whole log as a consumer would.
fn consume(reader: &LogReader) -> (Vec<BatchHeader>, Vec<Row>) {
    let (mut headers, mut rows) = (Vec::new(), Vec::new());
    let start = reader.start_offset().0;
    let mut next = start;
    while let Some(slice) = reader.read(ReadRequest { max_bytes: 500, ..request(next) }).unwrap() {
        for batch in Batches(&slice.read_to_vec().unwrap()).map(Result::unwrap) {
            batch.verify_crc().unwrap();
            assert!(batch.header.last_offset().0 >= next);
            rows.extend(rows_of(&batch));
            next = batch.header.next_offset().0;
            headers.push(batch.header);
        }
    }
    assert_eq!(Offset(next), reader.end_offset(), "a consumer reaches the log's end");
    rows.retain(|row| row.offset >= start);
    (headers, rows)
}

/// Reads from `from` on as a `read_committed` consumer does, which trusts each reply's list alone.
fn consume_committed(reader: &LogReader, from: i64) -> Vec<Row> {
    let (below, mut next, mut rows) =
        (reader.last_stable_offset(reader.end_offset()), from, Vec::new());
    let read = |next| reader.read_committed(ReadRequest { below, max_bytes: 250, ..request(next) });
    while let Some((slice, mut aborted)) = read(next).unwrap() {
        let mut skipped = BTreeSet::new();
        for batch in Batches(&slice.read_to_vec().unwrap()).map(Result::unwrap) {
            let header = batch.header;
            let begun = aborted.extract_if(.., |it| it.first_offset <= header.last_offset());
            skipped.extend(begun.map(|it| Some(it.producer_id)));
            if Marker::parse(&batch).unwrap().is_some_and(|it| it.verdict == Verdict::Abort) {
                skipped.remove(&header.producer_id);
            } else if !skipped.contains(&header.producer_id) {
                rows.extend(rows_of(&batch));
            }
            next = header.next_offset().0;
        }
    }
    rows.retain(|row| row.offset >= from && !row.is_marker());
    rows
}

struct Rig {
    disk: SimDisk,
    storage: Arc<Storage>,
    log: Log,
    now: i64,
}

impl Rig {
    fn new(config: LogConfig) -> Rig {
        Rig::with_seed(config, 0, 8)
    }

    fn with_seed(config: LogConfig, seed: u64, max_open: usize) -> Rig {
        let disk = SimDisk::new(seed);
        disk.create_dir(Path::new(FOLDER)).unwrap();
        disk.sync_dir(Path::new("/")).unwrap();
        disk.sync_dir(Path::new("/data")).unwrap();
        let storage = Storage::new(Arc::new(disk.clone()), max_open, max_open);
        let log = Log::open(&storage, FOLDER.into(), config, Timestamp(0)).unwrap();
        Rig { disk, storage, log, now: 0 }
    }

    fn try_reopen(&mut self) -> Result<(), LogError> {
        self.log.close();
        let config = self.log.config().clone();
        self.log = Log::open(&self.storage, FOLDER.into(), config, Timestamp(self.now))?;
        Ok(())
    }

    fn restart(&mut self) {
        self.disk.kill();
        self.try_reopen().unwrap();
    }

    fn append(&mut self, batch: &ValidBatch) -> Result<Appended, AppendError> {
        self.log.append(batch, LeaderEpoch(0), Timestamp(self.now))
    }

    /// Appends batches of one record, whose timestamps are their offsets.
    fn fill(&mut self, batches: usize) {
        for _ in 0..batches {
            self.append(&one(self.log.end_offset().0)).unwrap();
        }
    }

    fn checkpoint(&mut self) {
        self.log.sync(SyncKind::Checkpoint).unwrap();
    }

    fn retain(&mut self, high_watermark: Offset) {
        self.log.enforce_retention(high_watermark, Timestamp(self.now)).unwrap();
    }

    /// Runs a round, and says whether one was due.
    fn compact(&mut self, memory_bytes: usize) -> bool {
        self.checkpoint();
        let Some(job) = self.log.start_compaction(END, Timestamp(self.now)) else { return false };
        let compacted = job.run(memory_bytes, &AtomicBool::new(false)).unwrap();
        self.log.finish_compaction(compacted).unwrap();
        true
    }

    fn rows(&self) -> Vec<Row> {
        consume(&self.log.reader()).1
    }

    fn offsets(&self) -> Vec<i64> {
        self.rows().iter().map(|row| row.offset).collect()
    }

    fn names(&self) -> Vec<String> {
        self.disk.list(Path::new(FOLDER)).unwrap().into_iter().map(|entry| entry.name).collect()
    }

    fn bases(&self) -> Vec<i64> {
        self.names().iter().filter_map(|name| name.strip_suffix(".log")?.parse().ok()).collect()
    }

    fn bytes(&self, path: &Path) -> Vec<u8> {
        read_file(&self.disk, path, u64::MAX).unwrap()
    }

    fn edit(&self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.bytes(path);
        change(&mut bytes);
        let file = self.disk.open(path, OpenMode::Overwrite).unwrap();
        file.write_at(&[IoSlice::new(&bytes)], 0).unwrap();
    }

    /// The number of disk operations that `work` takes.
    fn count(&mut self, work: impl FnOnce(&mut Rig)) -> u64 {
        let before = self.disk.operations();
        work(self);
        self.disk.operations() - before
    }
}

fn file(base: i64, extension: &str) -> PathBuf {
    Path::new(FOLDER).join(format!("{base:020}.{extension}"))
}

fn checkpoint_file() -> PathBuf {
    Path::new(FOLDER).join("klamm.checkpoint")
}
