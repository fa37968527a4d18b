use std::time::Duration;

use bytes::Bytes;
use proptest::collection::vec;
use proptest::option::of;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{ErrorCode, Offset, Timestamp};

const NOW: Timestamp = Timestamp(1_000_000);

type Maybe = Option<Vec<u8>>;
type Owned = (i64, Maybe, Maybe, Vec<(Vec<u8>, Maybe)>);

fn any_records() -> impl Strategy<Value = Vec<Owned>> {
    let bytes = || vec(any::<u8>(), 0..40);
    vec((0..i64::MAX, of(bytes()), of(bytes()), vec((bytes(), of(bytes())), 0..3)), 1..8)
}

fn any_codec() -> impl Strategy<Value = Compression> {
    proptest::sample::select(Compression::ALL)
}

fn build(records: &[Owned], codec: Compression) -> Bytes {
    let mut builder = BatchBuilder::new(BatchHeader::new(Timestamp(records[0].0)));
    let mut buffer = Vec::new();
    for (index, (timestamp, key, value, headers)) in (0..).zip(records) {
        let headers = headers.iter().map(|(name, value)| (&name[..], value.as_deref()));
        builder.push(&Record {
            offset: Offset(index),
            timestamp: Timestamp(*timestamp),
            key: key.as_deref(),
            value: value.as_deref(),
            headers: Headers::encode(headers, &mut buffer),
        });
    }
    builder.finish(codec, None)
}

fn read(bytes: &[u8]) -> Vec<Owned> {
    let batch = Batch::parse(bytes).unwrap();
    batch.verify_crc().unwrap();
    let own = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
    (batch.records(&mut Vec::new(), MAX_DECOMPRESSED_BYTES).unwrap().zip(0..))
        .map(|(record, index)| {
            let record = record.unwrap();
            assert_eq!(record.offset, Offset(index));
            let headers = record.headers.iter().map(|(name, value)| (name.to_vec(), own(value)));
            (record.timestamp.0, own(record.key), own(record.value), headers.collect())
        })
        .collect()
}

fn stored(batch: &ValidBatch) -> Vec<u8> {
    [&batch.header().encode()[..], batch.body()].concat()
}

/// Replaces a batch's header and body, with a CRC that fits them.
fn reseal(mut header: BatchHeader, body: &[u8]) -> Bytes {
    header.seal(body);
    [&header.encode()[..], body].concat().into()
}

fn value(timestamp: i64, value: &[u8]) -> Owned {
    (timestamp, None, Some(value.to_vec()), Vec::new())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_good_batch_is_stored_as_it_came(records in any_records(), codec in any_codec()) {
        let bytes = build(&records, codec);
        prop_assert_eq!(read(&bytes), records);
        let valid = ValidBatch::check(&bytes, &Rules::default(), NOW).unwrap();
        prop_assert_eq!(stored(&valid), bytes);
    }

    #[test]
    fn a_topics_codec_keeps_the_records(records in any_records(), from in any_codec(), to in any_codec()) {
        let rules = Rules { compression: Some(to), ..Rules::default() };
        let valid = ValidBatch::check(&build(&records, from), &rules, NOW).unwrap();
        prop_assert_eq!(valid.header().attributes.compression(), Ok(to));
        prop_assert_eq!(read(&stored(&valid)), records);
    }

    #[test]
    fn damage_under_a_good_crc_is_refused_or_readable(
        records in any_records(),
        codec in any_codec(),
        at in any::<proptest::sample::Index>(),
        byte in any::<u8>(),
    ) {
        let bytes = build(&records, codec);
        let mut body = bytes[BatchHeader::SIZE..].to_vec();
        *at.get_mut(&mut body) = byte;
        let damaged = reseal(BatchHeader::parse(&bytes).unwrap(), &body);
        if let Ok(valid) = ValidBatch::check(&damaged, &Rules::default(), NOW) {
            prop_assert_eq!(read(&stored(&valid)).len(), records.len());
        }
    }

    #[test]
    fn the_quick_check_passes_usual_records_and_nothing_that_the_full_one_would_not(
        mut records in any_records(),
        needs_keys in any::<bool>(),
    ) {
        records.iter_mut().for_each(|record| record.0 = NOW.0 - 50_000 + record.0 % 100_000);
        let bytes = build(&records, Compression::None);
        let (header, body) = (BatchHeader::parse(&bytes).unwrap(), &bytes[BatchHeader::SIZE..]);
        prop_assert!(validate::check_usual_records(&header, body, &Rules::default(), NOW).is_some());

        let span = Duration::from_secs(45);
        let strict = Rules { needs_keys, timestamp_before_max: span, timestamp_after_max: span, ..Rules::default() };
        let changed = (0..body.len()).flat_map(|at| {
            [0, 1, 2, 0x80, 0xff, body[at] ^ 1, body[at].wrapping_add(2), body[at].wrapping_sub(2)]
                .map(|byte| [&body[..at], &[byte], &body[at + 1..]].concat())
        });
        let resized = (0..=body.len()).map(|len| body[..len].to_vec()).chain([[body, &[0]].concat()]);
        for body in changed.chain(resized) {
            if let Some(quick) = validate::check_usual_records(&header, &body, &strict, NOW) {
                let (bytes, mut scratch) = (reseal(header, &body), Vec::new());
                let records = Batch::parse(&bytes).unwrap().records(&mut scratch, 0).unwrap();
                prop_assert_eq!(validate::check_records(records, &strict, NOW), Ok(quick));
            }
        }
    }
}

#[test]
fn a_compression_bomb_stops_at_the_limit() {
    let records = [value(0, &vec![0; 300_000])];
    let rules = Rules { max_decompressed_bytes: 100_000, ..Rules::default() };
    for &codec in &Compression::ALL[1..] {
        let refusal = ValidBatch::check(&build(&records, codec), &rules, NOW).unwrap_err();
        assert_eq!(refusal, BatchError::DecompressedTooLarge(100_000).into(), "{codec}");
    }
}

#[test]
fn a_batch_is_not_packed_into_one_that_could_not_be_unpacked() {
    let compression = Some(Compression::Lz4);
    let rules = Rules { max_decompressed_bytes: 100, compression, ..Rules::default() };
    let plain = build(&[value(0, &[0; 200])], Compression::None);
    let refusal = ValidBatch::check(&plain, &rules, NOW).unwrap_err();
    assert_eq!(refusal, BatchError::DecompressedTooLarge(100).into());
}

#[test]
fn snappy_is_read_raw_and_in_several_blocks() {
    let records = [value(0, &vec![7; 100_000])];
    let blocks = build(&records, Compression::Snappy);
    assert_eq!(read(&blocks), records);
    let plain = build(&records, Compression::None);
    let raw = snap::raw::Encoder::new().compress_vec(&plain[BatchHeader::SIZE..]).unwrap();
    assert_eq!(read(&reseal(BatchHeader::parse(&blocks).unwrap(), &raw)), records);
}

#[test]
fn the_library_reads_our_lz4_frames_with_stored_and_packed_blocks() {
    let mut compressor = Compressor::new(Compression::Lz4, None);
    let step = |x: &u64| Some(x.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let noise = std::iter::successors(Some(1), step).map(|x| (x >> 56) as u8).take(70_000);
    let content: Vec<u8> = noise.chain([7; 70_000]).collect();
    for len in [1, 64 << 10, content.len(), 300] {
        let (frame, mut read) = (compressor.compress(&content[..len]), Vec::new());
        assert!(frame.len() < len.min(72_000) + 16);
        std::io::copy(&mut lz4_flex::frame::FrameDecoder::new(frame), &mut read).unwrap();
        assert!(read == content[..len], "{len}");
    }
}

#[test]
fn a_batch_that_was_cut_or_too_large_does_not_spoil_the_next() {
    let content: Vec<u8> = (0..300_000u32).flat_map(|at| (at / 7).to_be_bytes()).collect();
    for &codec in &Compression::ALL[1..] {
        let (packed, mut out) = (Compressor::new(codec, None).compress(&content).to_vec(), vec![]);
        for (input, limit) in [(&packed[..packed.len() / 2], usize::MAX), (&packed[..], 1000)] {
            assert!(codec.decompress(input, &mut out, limit).is_err(), "{codec}");
            codec.decompress(&packed, &mut out, content.len()).unwrap();
            assert!(out == content, "{codec}");
        }
    }
}

#[test]
fn log_append_time_replaces_every_timestamp() {
    let rules = Rules { timestamp_type: TimestampType::LogAppendTime, ..Rules::default() };
    let bytes = build(&[value(1, b"a"), value(2, b"b")], Compression::Lz4);
    let valid = ValidBatch::check(&bytes, &rules, NOW).unwrap();
    assert_eq!(read(&stored(&valid)), [value(NOW.0, b"a"), value(NOW.0, b"b")]);
}

#[test]
fn a_wrong_largest_timestamp_is_corrected() {
    let bytes = build(&[value(9, b"a"), value(5, b"b")], Compression::None);
    let header =
        BatchHeader { max_timestamp: Timestamp(-1), ..BatchHeader::parse(&bytes).unwrap() };
    let wrong = reseal(header, &bytes[BatchHeader::SIZE..]);
    assert_eq!(stored(&ValidBatch::check(&wrong, &Rules::default(), NOW).unwrap()), bytes);
}

#[test]
fn each_fault_gets_kafkas_code() {
    let good = build(&[value(5, b"a"), value(5, b"b")], Compression::None);
    let (header, body) = (BatchHeader::parse(&good).unwrap(), &good[BatchHeader::SIZE..]);
    let mut flipped = good.to_vec();
    flipped[70] ^= 1;
    let any = Rules::default();
    let three = BatchHeader { record_count: 3, last_offset_delta: 2, ..header };
    let control = BatchHeader { attributes: Attributes(0x20), ..header };
    for (bytes, rules, code) in [
        (flipped.into(), any, ErrorCode::CORRUPT_MESSAGE),
        (Bytes::new(), any, ErrorCode::INVALID_RECORD),
        (good.repeat(2).into(), any, ErrorCode::INVALID_RECORD),
        (reseal(three, body), any, ErrorCode::INVALID_RECORD),
        (reseal(control, body), any, ErrorCode::INVALID_RECORD),
        (good.clone(), Rules { needs_keys: true, ..any }, ErrorCode::INVALID_RECORD),
        (good.clone(), Rules { max_batch_bytes: 70, ..any }, ErrorCode::MESSAGE_TOO_LARGE),
        (
            good.clone(),
            Rules { timestamp_before_max: Duration::from_secs(1), ..any },
            ErrorCode::INVALID_TIMESTAMP,
        ),
    ] {
        assert_eq!(ValidBatch::check(&bytes, &rules, NOW).unwrap_err().code(), code);
    }
}
