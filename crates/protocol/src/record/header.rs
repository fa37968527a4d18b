use bytes::{Buf, BufMut};
use crc_fast::{CrcAlgorithm, Digest};

use super::{BatchError, Compression};
use crate::{LeaderEpoch, Offset, ProducerId, Timestamp};

const MAGIC: i8 = 2;
const MAGIC_AT: usize = 16;
/// The length field counts the bytes from here.
const LENGTH_FROM: usize = 12;
/// The CRC covers the bytes from here, so a broker can stamp the offset and epoch without it.
pub(super) const CRC_FROM: usize = 21;

/// Who set the timestamps of a batch's records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimestampType {
    /// The producer, for each record.
    #[default]
    CreateTime,
    /// The broker, once for the whole batch.
    LogAppendTime,
}

/// A batch's flags.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes(pub u16);

impl Attributes {
    const COMPRESSION: u16 = 0x07;
    const LOG_APPEND_TIME: u16 = 0x08;
    const TRANSACTIONAL: u16 = 0x10;
    const CONTROL: u16 = 0x20;
    const DELETE_HORIZON: u16 = 0x40;

    pub fn compression(self) -> Result<Compression, BatchError> {
        Compression::from_id((self.0 & Self::COMPRESSION) as u8)
    }

    pub fn with_compression(self, compression: Compression) -> Attributes {
        Attributes(self.0 & !Self::COMPRESSION | compression as u16)
    }

    #[inline]
    pub fn timestamp_type(self) -> TimestampType {
        match self.0 & Self::LOG_APPEND_TIME {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        }
    }

    pub fn with_timestamp_type(self, kind: TimestampType) -> Attributes {
        match kind {
            TimestampType::CreateTime => Attributes(self.0 & !Self::LOG_APPEND_TIME),
            TimestampType::LogAppendTime => Attributes(self.0 | Self::LOG_APPEND_TIME),
        }
    }

    pub fn is_transactional(self) -> bool {
        self.0 & Self::TRANSACTIONAL != 0
    }

    pub fn with_transactional(self, present: bool) -> Attributes {
        Attributes(self.0 & !Self::TRANSACTIONAL | if present { Self::TRANSACTIONAL } else { 0 })
    }

    /// The flags of a transaction's marker.
    pub(super) const MARKER: Attributes = Attributes(Self::TRANSACTIONAL | Self::CONTROL);

    /// Whether the batch is a broker's marker, which applications never see.
    pub fn is_control(self) -> bool {
        self.0 & Self::CONTROL != 0
    }

    /// Whether the base timestamp is the time from which compaction may drop the tombstones.
    pub fn has_delete_horizon(self) -> bool {
        self.0 & Self::DELETE_HORIZON != 0
    }

    pub fn with_delete_horizon(self, present: bool) -> Attributes {
        Attributes(self.0 & !Self::DELETE_HORIZON | if present { Self::DELETE_HORIZON } else { 0 })
    }
}

/// The fixed fields at the start of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchHeader {
    pub base_offset: Offset,
    /// The size of the whole batch, this header included.
    pub size_bytes: usize,
    pub leader_epoch: Option<LeaderEpoch>,
    pub crc: u32,
    pub attributes: Attributes,
    /// Stays as it was written when compaction removes the last records.
    pub last_offset_delta: i32,
    /// What the records' timestamps are counted from; -1 if they have none.
    pub base_timestamp: Timestamp,
    /// -1 if the records have no timestamps.
    pub max_timestamp: Timestamp,
    pub producer_id: Option<ProducerId>,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub record_count: i32,
}

impl BatchHeader {
    pub const SIZE: usize = 61;

    /// The header of an empty batch at offset 0, from no producer.
    pub fn new(base_timestamp: Timestamp) -> BatchHeader {
        BatchHeader {
            base_offset: Offset(0),
            size_bytes: BatchHeader::SIZE,
            leader_epoch: None,
            crc: 0,
            attributes: Attributes::default(),
            last_offset_delta: 0,
            base_timestamp,
            max_timestamp: base_timestamp,
            producer_id: None,
            producer_epoch: -1,
            base_sequence: -1,
            record_count: 0,
        }
    }

    /// Reads the header at the start of `bytes`. The rest of the batch need not be there.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<BatchHeader, BatchError> {
        // Older formats have shorter headers, with the length and the magic in the same places.
        let start: &[u8; MAGIC_AT + 1] = bytes.first_chunk().ok_or(BatchError::Truncated)?;
        let length = (&start[8..]).get_i32();
        if start[MAGIC_AT] as i8 != MAGIC {
            return Err(BatchError::Magic(start[MAGIC_AT] as i8));
        }
        if length < (BatchHeader::SIZE - LENGTH_FROM) as i32 {
            return Err(BatchError::Length(length));
        }
        let all: &[u8; BatchHeader::SIZE] = bytes.first_chunk().ok_or(BatchError::Truncated)?;
        let mut rest = &all[MAGIC_AT + 1..];
        Ok(BatchHeader {
            base_offset: Offset((&all[..]).get_i64()),
            size_bytes: length as usize + LENGTH_FROM,
            leader_epoch: LeaderEpoch::from_wire((&all[LENGTH_FROM..]).get_i32()),
            crc: rest.get_u32(),
            attributes: Attributes(rest.get_u16()),
            last_offset_delta: rest.get_i32(),
            base_timestamp: Timestamp(rest.get_i64()),
            max_timestamp: Timestamp(rest.get_i64()),
            producer_id: ProducerId::from_wire(rest.get_i64()),
            producer_epoch: rest.get_i16(),
            base_sequence: rest.get_i32(),
            record_count: rest.get_i32(),
        })
    }

    #[inline]
    pub fn encode(&self) -> [u8; BatchHeader::SIZE] {
        let mut bytes = [0; BatchHeader::SIZE];
        let mut out = &mut bytes[..];
        out.put_i64(self.base_offset.0);
        out.put_i32((self.size_bytes - LENGTH_FROM) as i32);
        out.put_i32(LeaderEpoch::to_wire(self.leader_epoch));
        out.put_i8(MAGIC);
        out.put_u32(self.crc);
        out.put_u16(self.attributes.0);
        out.put_i32(self.last_offset_delta);
        out.put_i64(self.base_timestamp.0);
        out.put_i64(self.max_timestamp.0);
        out.put_i64(ProducerId::to_wire(self.producer_id));
        out.put_i16(self.producer_epoch);
        out.put_i32(self.base_sequence);
        out.put_i32(self.record_count);
        bytes
    }

    /// Sets the size and the CRC for `body`, the bytes that follow the header.
    pub fn seal(&mut self, body: &[u8]) {
        self.size_bytes = BatchHeader::SIZE + body.len();
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        digest.update(&self.encode()[CRC_FROM..]);
        digest.update(body);
        self.crc = digest.finalize() as u32;
    }

    /// The last offset that the batch declares. Saturates, since the base is outside the CRC.
    #[inline]
    pub fn last_offset(&self) -> Offset {
        Offset(self.base_offset.0.saturating_add(self.last_offset_delta.into()))
    }

    /// The offset that follows the batch.
    #[inline]
    pub fn next_offset(&self) -> Offset {
        Offset(self.last_offset().0.saturating_add(1))
    }

    /// The sequence number of the last declared offset. After `i32::MAX` comes 0.
    pub fn last_sequence(&self) -> i32 {
        self.base_sequence.wrapping_add(self.last_offset_delta) & i32::MAX
    }

    /// The time from which compaction may drop the batch's tombstones, once it has set one.
    pub fn delete_horizon(&self) -> Option<Timestamp> {
        self.attributes.has_delete_horizon().then_some(self.base_timestamp)
    }
}
