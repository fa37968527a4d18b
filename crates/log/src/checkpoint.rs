//! The file that says what is known to be on disk, so that opening a log need not read it.

use std::path::{Path, PathBuf};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{LeaderEpoch, Offset, wire_structs};

use crate::disk::read_file;
use crate::epochs::EpochStart;
use crate::error::{Context, LogError};
use crate::index::Summary;
use crate::producers::{NO_OFFSET, Producer};
use crate::storage::Storage;
use crate::transactions::Ended;

const MAGIC: &[u8; 8] = b"KLAMMLOG";
const VERSION: i16 = 0;
const CRC_BYTES: usize = 4;
/// Room for two million segments.
const MAX_BYTES: usize = 256 << 20;

pub(crate) const NO_EPOCH: LeaderEpoch = LeaderEpoch(-1);

wire_structs! {
    /// The state of a log at its recovery point, which is the end of the last segment listed.
    Checkpoint(0..=VERSION, flexible 0) {
        start_offset: Offset [0..],
        /// The first offset whose key compaction has not looked at.
        dirty_offset: Offset [0..],
        high_watermark: Offset [0..],
        /// Compaction may have dropped tombstones before this offset.
        tombstone_bound: Offset [0..],
        /// That of the last batch, which retention may have deleted.
        last_epoch: LeaderEpoch [0..] = NO_EPOCH,
        /// Retention may since have deleted some from the front.
        segments: Vec<Summary> [0..],
        epochs: Vec<EpochStart> [0..],
        producers: Vec<Producer> [0..],
        /// The offset of the latest marker whose producer has been forgotten.
        forgotten_marker: Offset [0..] = NO_OFFSET,
        /// The transactions whose markers the high watermark has not passed.
        unstable: Vec<Ended> [0..],
    }
}

impl Checkpoint {
    /// Where the first transaction begins that is open at the recovery point.
    pub(crate) fn first_open(&self) -> Option<Offset> {
        self.producers.iter().filter_map(Producer::transaction_start).min()
    }

    pub(crate) fn load(storage: &Storage, path: PathBuf) -> Result<Checkpoint, LogError> {
        let bytes = storage.with_descriptor(|disk| read_file(disk, &path, MAX_BYTES as u64));
        let bytes = Bytes::from(bytes.doing("read", &path)?);
        let damaged = |cause: &str| {
            let advice = "remove it, and it is rebuilt from the segments at the next start";
            LogError::damaged(&path, 0, format!("{cause}; {advice}"))
        };

        let head_bytes = MAGIC.len() + size_of::<i16>();
        if bytes.len() < head_bytes + CRC_BYTES || !bytes.starts_with(MAGIC) {
            return Err(damaged("it does not start as a checkpoint does"));
        }
        let found = (&bytes[MAGIC.len()..]).get_i16();
        if found > VERSION {
            return Err(LogError::NewerFormat { path, found, known: VERSION });
        }
        let (covered, mut crc) = bytes.split_at(bytes.len() - CRC_BYTES);
        if crc.get_u32() != crc_fast::crc32_iscsi(covered) {
            return Err(damaged("its CRC does not match its bytes"));
        }
        let body = bytes.slice(head_bytes..covered.len());
        Checkpoint::decode_from(&mut Reader::with_array_limit(&body, 2 * MAX_BYTES), found)
            .map_err(|error| damaged(&error.to_string()))
    }

    /// Replaces the file in one step. The new one is durable once the folder is synced.
    pub(crate) fn store(&self, storage: &Storage, path: &Path) -> Result<(), LogError> {
        let mut bytes = BytesMut::from(&MAGIC[..]);
        bytes.put_i16(VERSION);
        self.encode(VERSION, &mut bytes);
        bytes.put_u32(crc_fast::crc32_iscsi(&bytes));
        storage.replace(path, &bytes)
    }
}
