//! The checks that a producer's batch passes once, before it is stored.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;

use super::skim::skim;
use super::{
    Batch, BatchBuilder, BatchError, BatchHeader, Batches, Compression, MAX_DECOMPRESSED_BYTES,
    Marker, Record, RecordIter, TimestampType,
};
use crate::{ErrorCode, Offset, Timestamp};

/// The most faulty records that a refusal names.
const MAX_FAULTS: usize = 1000;
const NO_TIMESTAMP: Timestamp = Timestamp(-1);

/// What a topic asks of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    pub max_batch_bytes: usize,
    pub max_decompressed_bytes: usize,
    /// The codec to store the batch in; none keeps the producer's.
    pub compression: Option<Compression>,
    pub compression_level: Option<i32>,
    pub timestamp_type: TimestampType,
    /// How far before the broker's clock a record's creation may lie.
    pub timestamp_before_max: Duration,
    /// How far after the broker's clock a record's creation may lie.
    pub timestamp_after_max: Duration,
    /// A compacted topic refuses a record without a key.
    pub needs_keys: bool,
}

/// Accepts every well-formed batch as it is.
impl Default for Rules {
    fn default() -> Rules {
        Rules {
            max_batch_bytes: i32::MAX as usize,
            max_decompressed_bytes: MAX_DECOMPRESSED_BYTES,
            compression: None,
            compression_level: None,
            timestamp_type: TimestampType::CreateTime,
            timestamp_before_max: Duration::MAX,
            timestamp_after_max: Duration::MAX,
            needs_keys: false,
        }
    }
}

/// Why a batch is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error(transparent)]
    Malformed(#[from] BatchError),
    #[error("{0}")]
    Shape(&'static str),
    #[error("the batch has {size} bytes, and max.message.bytes is {limit}")]
    TooLarge { size: usize, limit: usize },
    /// The faulty records, each by its place in the batch. Never empty.
    #[error("record {} of the batch is refused: {}", .0[0].0, .0[0].1)]
    Records(Vec<(i32, RecordFault)>),
}

/// What is wrong with one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordFault {
    #[error("a compacted topic needs a key in every record")]
    NoKey,
    #[error("its timestamp, {0}, is further from the broker's clock than the topic allows")]
    Timestamp(Timestamp),
}

impl Invalid {
    /// Kafka's code for this refusal.
    pub fn code(&self) -> ErrorCode {
        match self {
            Invalid::TooLarge { .. } | Invalid::Malformed(BatchError::DecompressedTooLarge(_)) => {
                ErrorCode::MESSAGE_TOO_LARGE
            }
            Invalid::Malformed(BatchError::Magic(0 | 1)) => ErrorCode::INVALID_RECORD,
            Invalid::Malformed(
                BatchError::Crc { .. } | BatchError::Length(_) | BatchError::Magic(_),
            ) => ErrorCode::CORRUPT_MESSAGE,
            Invalid::Malformed(
                BatchError::UnknownCompression(_) | BatchError::Decompression { .. },
            ) => ErrorCode::UNKNOWN_SERVER_ERROR,
            Invalid::Records(faults) if faults.iter().any(|(_, f)| *f != RecordFault::NoKey) => {
                ErrorCode::INVALID_TIMESTAMP
            }
            Invalid::Malformed(_) | Invalid::Shape(_) | Invalid::Records(_) => {
                ErrorCode::INVALID_RECORD
            }
        }
    }
}

/// A batch that lacks only its offset and leader epoch, which are outside its CRC.
///
/// It has at least one record, and its records' offsets count up from the base without a gap.
#[derive(Clone, Debug)]
pub struct ValidBatch {
    header: BatchHeader,
    body: Bytes,
}

impl ValidBatch {
    /// The batch that holds `marker`.
    pub fn marker(marker: &Marker, now: Timestamp) -> ValidBatch {
        let bytes = marker.to_batch(now);
        let header = BatchHeader::parse(&bytes).expect("it was just built");
        ValidBatch { header, body: bytes.slice(BatchHeader::SIZE..) }
    }

    /// Checks what a produce request holds for one partition.
    ///
    /// The records are copied only if their codec or their offsets have to change.
    pub fn check(bytes: &Bytes, rules: &Rules, now: Timestamp) -> Result<ValidBatch, Invalid> {
        let mut batch = Batch::only(bytes)?;
        check_header(&batch, rules)?;
        // Whatever the producer claims, the timestamps in its records are its own.
        batch.header.attributes =
            batch.header.attributes.with_timestamp_type(TimestampType::CreateTime);
        let mut scratch = Vec::new();
        let records = batch.records(&mut scratch, rules.max_decompressed_bytes)?;
        let found = match check_usual_records(&batch.header, records.as_bytes(), rules, now) {
            Some(found) => found,
            None => check_records(records.clone(), rules, now)?,
        };

        let mut header = batch.header;
        header.attributes = header.attributes.with_timestamp_type(rules.timestamp_type);
        header.max_timestamp = match rules.timestamp_type {
            TimestampType::CreateTime => found.max_timestamp,
            TimestampType::LogAppendTime => now,
        };
        // A horizon is compaction's to set: a producer's could make its tombstones vanish at once.
        header.attributes = header.attributes.with_delete_horizon(false);

        let source = header.attributes.compression()?;
        let target = rules.compression.unwrap_or(source);
        if target == source && found.offsets_count_up {
            let body = bytes.slice(BatchHeader::SIZE..header.size_bytes);
            // Any negative producer id reads as none but is written back as -1.
            if header.encode()[..] != bytes[..BatchHeader::SIZE] {
                header.seal(&body);
            }
            return Ok(ValidBatch { header, body });
        }

        let mut builder = BatchBuilder::new(header);
        for (index, record) in (0..).zip(records) {
            builder.push(&Record { offset: Offset(index), ..record? });
        }
        // New offsets may take more bytes, and what is stored must be readable within the limit.
        let limit = rules.max_decompressed_bytes;
        if target != Compression::None && builder.size_bytes() - BatchHeader::SIZE > limit {
            return Err(BatchError::DecompressedTooLarge(limit).into());
        }
        let rebuilt = builder.finish(target, rules.compression_level);
        let header = BatchHeader::parse(&rebuilt)?;
        check_size(&header, rules)?;
        Ok(ValidBatch { header, body: rebuilt.slice(BatchHeader::SIZE..) })
    }

    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// The bytes that follow the header.
    pub fn body(&self) -> &[u8] {
        &self.body
    }
}

impl<'a> Batch<'a> {
    /// The one batch that a produce request may hold for a partition.
    pub fn only(bytes: &'a [u8]) -> Result<Batch<'a>, Invalid> {
        let mut batches = Batches(bytes);
        let batch = batches.next().ok_or(Invalid::Shape("the request holds no whole batch"))??;
        match batches.next().transpose()? {
            Some(_) => Err(Invalid::Shape("a request may hold only one batch for a partition")),
            None => Ok(batch),
        }
    }
}

fn check_size(header: &BatchHeader, rules: &Rules) -> Result<(), Invalid> {
    if header.size_bytes > rules.max_batch_bytes {
        return Err(Invalid::TooLarge { size: header.size_bytes, limit: rules.max_batch_bytes });
    }
    Ok(())
}

fn check_header(batch: &Batch<'_>, rules: &Rules) -> Result<(), Invalid> {
    let header = &batch.header;
    if header.base_offset != Offset(0) {
        return Err(Invalid::Shape("a producer's batch must have base offset 0"));
    }
    check_size(header, rules)?;
    batch.verify_crc()?;
    let fault = if header.record_count <= 0 {
        "the batch has no records"
    } else if header.last_offset_delta != header.record_count - 1 {
        "the batch's last offset does not match its number of records"
    } else if header.attributes.is_control() {
        "only a broker may write a control batch"
    } else if header.producer_id.is_some() && header.base_sequence < 0 {
        "a batch with a producer id needs a sequence number"
    } else {
        return Ok(());
    };
    Err(Invalid::Shape(fault))
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Found {
    max_timestamp: Timestamp,
    offsets_count_up: bool,
}

/// The times of creation that a record may have.
fn allowed_times(rules: &Rules, now: Timestamp) -> RangeInclusive<Timestamp> {
    if rules.timestamp_type == TimestampType::LogAppendTime {
        return Timestamp(i64::MIN)..=Timestamp(i64::MAX);
    }
    let before_ms = i64::try_from(rules.timestamp_before_max.as_millis()).unwrap_or(i64::MAX);
    Timestamp(now.0.saturating_sub(before_ms))..=now + rules.timestamp_after_max
}

/// What [`check_records`] would find, if a quick look shows that nothing is amiss.
pub(super) fn check_usual_records(
    header: &BatchHeader,
    body: &[u8],
    rules: &Rules,
    now: Timestamp,
) -> Option<Found> {
    let seen = skim(body, header.record_count.try_into().ok()?)?;
    let time = |delta: i32| header.base_timestamp.0.checked_add(delta.into()).map(Timestamp);
    let (earliest, latest) = (time(seen.least_timestamp_delta)?, time(seen.most_timestamp_delta)?);
    let allowed = allowed_times(rules, now);
    let is_timely = allowed.contains(&earliest) && allowed.contains(&latest);
    (is_timely && !(rules.needs_keys && seen.lacks_a_key))
        .then(|| Found { max_timestamp: latest.max(NO_TIMESTAMP), offsets_count_up: true })
}

pub(super) fn check_records(
    records: RecordIter<'_>,
    rules: &Rules,
    now: Timestamp,
) -> Result<Found, Invalid> {
    let allowed = allowed_times(rules, now);
    let mut found = Found { max_timestamp: NO_TIMESTAMP, offsets_count_up: true };
    let mut faults = Vec::new();
    for (index, record) in (0..).zip(records) {
        let Record { offset, timestamp, key, .. } = record?;
        found.max_timestamp = found.max_timestamp.max(timestamp);
        found.offsets_count_up &= offset.0 == i64::from(index);
        let fault = if rules.needs_keys && key.is_none() {
            RecordFault::NoKey
        } else if timestamp != NO_TIMESTAMP && !allowed.contains(&timestamp) {
            RecordFault::Timestamp(timestamp)
        } else {
            continue;
        };
        if faults.len() < MAX_FAULTS {
            faults.push((index, fault));
        }
    }
    if faults.is_empty() { Ok(found) } else { Err(Invalid::Records(faults)) }
}
