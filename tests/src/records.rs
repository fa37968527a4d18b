//! Making batches, and reading them back.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::record::{
    Batch, BatchBuilder, BatchError, BatchHeader, Batches, Compression, MAX_DECOMPRESSED_BYTES,
    Marker, Verdict,
};
use klamm_protocol::{ProducerId, Timestamp};

/// The timestamp of records that are given none.
pub const TIME: Timestamp = Timestamp(1_700_000_000_000);

/// A record as the broker returned it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub offset: i64,
    pub key: Option<String>,
    pub value: Option<String>,
}

fn build(header: BatchHeader, values: &[impl AsRef<[u8]>], codec: Compression) -> Bytes {
    let mut batch = BatchBuilder::new(header);
    values.iter().for_each(|value| batch.append(TIME, None, Some(value.as_ref())));
    batch.finish(codec, None)
}

pub fn batch(values: &[impl AsRef<[u8]>]) -> Bytes {
    compressed(values, Compression::None)
}

pub fn compressed(values: &[impl AsRef<[u8]>], codec: Compression) -> Bytes {
    build(BatchHeader::new(TIME), values, codec)
}

/// A batch of one record whose value is `bytes` long.
pub fn filler(bytes: usize) -> Bytes {
    batch(&["x".repeat(bytes)])
}

/// A batch of one record, or of one tombstone.
pub fn keyed(key: &str, value: Option<&str>, time: Timestamp) -> Bytes {
    let mut batch = BatchBuilder::new(BatchHeader::new(time));
    batch.append(time, Some(key.as_bytes()), value.map(str::as_bytes));
    batch.finish(Compression::None, None)
}

/// An idempotent producer's batch.
pub fn sequenced(producer: i64, base_sequence: i32, values: &[impl AsRef<[u8]>]) -> Bytes {
    build(sequenced_header(producer, base_sequence), values, Compression::None)
}

/// An idempotent producer's batch of these keys and values.
pub fn sequenced_records(producer: i64, base_sequence: i32, records: &[Stored]) -> Bytes {
    let mut batch = BatchBuilder::new(sequenced_header(producer, base_sequence));
    for Stored { key, value, .. } in records {
        batch.append(TIME, key.as_deref().map(str::as_bytes), value.as_deref().map(str::as_bytes));
    }
    batch.finish(Compression::None, None)
}

fn sequenced_header(producer: i64, base_sequence: i32) -> BatchHeader {
    let producer_id = Some(ProducerId(producer));
    BatchHeader { producer_id, producer_epoch: 0, base_sequence, ..BatchHeader::new(TIME) }
}

/// Checks and reads the whole batches of a fetch, and gives the offset that follows them.
pub fn decode(bytes: &[u8]) -> (Vec<Stored>, Option<i64>) {
    decode_if(bytes, |_| true)
}

/// The same for a `read_committed` consumer, given each aborted transaction's producer and first
/// offset.
pub fn committed(
    bytes: &[u8],
    aborted: impl Iterator<Item = (i64, i64)>,
) -> (Vec<Stored>, Option<i64>) {
    let (mut aborted, mut skipped) = (aborted.collect::<Vec<_>>(), BTreeSet::new());
    decode_if(bytes, |batch| {
        let header = &batch.header;
        let begun = aborted.extract_if(.., |(_, first)| *first <= header.last_offset().0);
        skipped.extend(begun.map(|(producer, _)| Some(ProducerId(producer))));
        let marker = Marker::parse(batch).expect("a marker is well formed");
        if marker.is_some_and(|marker| marker.verdict == Verdict::Abort) {
            skipped.remove(&header.producer_id);
        }
        !header.attributes.is_control() && !skipped.contains(&header.producer_id)
    })
}

fn decode_if(
    bytes: &[u8],
    mut is_wanted: impl FnMut(&Batch<'_>) -> bool,
) -> (Vec<Stored>, Option<i64>) {
    let text = |bytes: Option<&[u8]>| bytes.map(|bytes| String::from_utf8_lossy(bytes).into());
    let (mut records, mut next, mut scratch) = (Vec::new(), None, Vec::new());
    for batch in Batches(bytes).take_while(|batch| !matches!(batch, Err(BatchError::Truncated))) {
        let batch = batch.expect("a batch is well formed");
        batch.verify_crc().expect("a batch is as it was written");
        next = Some(batch.header.next_offset().0);
        if !is_wanted(&batch) {
            continue;
        }
        for record in batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES).expect("it unpacks") {
            let record = record.expect("a record is well formed");
            let (key, value) = (text(record.key), text(record.value));
            records.push(Stored { offset: record.offset.0, key, value });
        }
    }
    (records, next)
}
