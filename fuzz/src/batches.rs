//! Record batches: decompression keeps to its limit, the broker's and the consumer's decoders
//! agree, and a batch that the broker accepts is stored with the very records that it came with.

use bytes::Bytes;
use klamm_protocol::record::{
    Batch, BatchBuilder, BatchHeader, Batches, Compression, Decompressor, Headers, Marker, Record,
    RecordCursor, Rules, TimestampType, ValidBatch, Verdict,
};
use klamm_protocol::{Offset, ProducerId, Timestamp};

use crate::within;

const LIMIT_BYTES: usize = 64 << 10;
/// The limit, and room for a few of LZ4's largest blocks.
const MEMORY_BYTES: usize = 32 << 20;
const NOW: Timestamp = Timestamp(1_000);

/// A byte that chooses the topic's rules and whether the batch is sealed anew, and then the batch.
pub(crate) fn check(input: &[u8]) {
    let Some((&choices, bytes)) = input.split_first() else { return };
    let mut bytes = bytes.to_vec();
    if let (Ok(header), 0) = (BatchHeader::parse(&bytes), choices & 0x80) {
        let mut header = BatchHeader { size_bytes: bytes.len(), ..header };
        header.seal(&bytes[BatchHeader::SIZE..]);
        bytes[..BatchHeader::SIZE].copy_from_slice(&header.encode());
    }
    let rules = Rules {
        max_decompressed_bytes: LIMIT_BYTES,
        compression: Compression::ALL.get(usize::from(choices & 0x0f)).copied(),
        timestamp_type: match choices & 0x10 {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        },
        needs_keys: choices & 0x20 != 0,
        ..Rules::default()
    };
    within(MEMORY_BYTES, || Batches(&bytes).flatten().for_each(|batch| consume(&batch)));
    within(MEMORY_BYTES, || produce(&bytes.into(), &rules));
}

fn consume(batch: &Batch<'_>) {
    let header = &batch.header;
    let _ = (header.next_offset(), header.last_sequence(), Marker::parse(batch));
    if header.attributes.compression() == Ok(Compression::Snappy) {
        // It states its size in advance, which must not be believed.
        within(100 * header.size_bytes, || batch.records(&mut Vec::new(), usize::MAX).is_ok());
    }
    let unpacked = batch.unpack(&mut Decompressor::default(), LIMIT_BYTES);
    let mut scratch = Vec::new();
    let Ok(records) = batch.records(&mut scratch, LIMIT_BYTES) else {
        assert!(!matches!(unpacked, Ok(Some(body)) if body.len() > LIMIT_BYTES));
        return;
    };
    let unpacked = unpacked.expect("a consumer can unpack whatever a broker can");
    assert!(unpacked.as_ref().is_none_or(|body| body.len() <= LIMIT_BYTES));
    let body = unpacked.as_deref().unwrap_or(&batch.as_bytes()[BatchHeader::SIZE..]);
    let mut cursor = RecordCursor::new(header).expect("the count was accepted");
    for record in records {
        let seen = cursor.peek(body).expect("the cursor goes as far as the iterator");
        assert_eq!(seen.clone().map(|(record, _)| record), record);
        let Ok((record, end)) = seen else { return };
        assert_eq!(Headers::from_encoded(record.headers.as_bytes()), record.headers);
        cursor.advance(end);
    }
    assert!(cursor.peek(body).is_none());
}

fn produce(bytes: &Bytes, rules: &Rules) {
    let Ok(valid) = ValidBatch::check(bytes, rules, NOW) else { return };
    let stored = [&valid.header().encode(), valid.body()].concat();
    let (sent, stored) = (Batch::only(bytes).unwrap(), Batch::only(&stored).unwrap());
    assert_eq!(stored.verify_crc(), Ok(()));
    assert!(!stored.header.attributes.is_control());
    assert_eq!(stored.header.next_offset().0, i64::from(sent.header.record_count));

    let (mut one, mut other) = (Vec::new(), Vec::new());
    let mut stored_records = stored.records(&mut other, LIMIT_BYTES).unwrap();
    for (offset, record) in (0..).map(Offset).zip(sent.records(&mut one, LIMIT_BYTES).unwrap()) {
        let kept = stored_records.next().unwrap().unwrap();
        assert_eq!(kept, Record { offset, timestamp: kept.timestamp, ..record.unwrap() });
        assert!(kept.timestamp <= stored.header.max_timestamp);
    }
    assert!(stored_records.next().is_none());
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut buffer = Vec::new();
    let headers = Headers::encode([(&b"a"[..], Some(&b"b"[..])), (b"a", None)], &mut buffer);
    let header = BatchHeader {
        producer_id: Some(ProducerId(5)),
        producer_epoch: 0,
        base_sequence: 0,
        ..BatchHeader::new(NOW)
    };
    let mut seeds = Vec::new();
    for &codec in Compression::ALL {
        for choices in [0x0f, 0x10, 0x23, 0x8f] {
            let mut batch = BatchBuilder::new(header);
            batch.append(NOW, Some(b"key"), Some(&[b'v'; 100]));
            let (offset, timestamp) = (Offset(1), Timestamp(3));
            batch.push(&Record { offset, timestamp, key: Some(b""), value: None, headers });
            seeds.push([&[choices], &batch.finish(codec, None)[..]].concat());
        }
    }
    let (producer_id, verdict) = (ProducerId(5), Verdict::Commit);
    let marker = Marker { producer_id, producer_epoch: 0, verdict, coordinator_epoch: 1 };
    seeds.push([&[0x0f], &marker.to_batch(NOW)[..]].concat());
    seeds
}
