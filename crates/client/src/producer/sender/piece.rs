//! What is sent as one batch: a batch of the accumulator's, or a part of one that was split.

use bytes::Bytes;
use klamm_protocol::record::{Batch, BatchBuilder, BatchHeader, Compression, Compressor, Record};
use klamm_protocol::{Offset, ProducerId};
use tokio::time::Instant;

use super::identity::Stamp;
use crate::Error;
use crate::producer::batch::Key;
use crate::producer::delivery::Stored;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::producer) struct PieceId {
    pub(super) batch: u64,
    /// The index of its first record in that batch.
    pub(super) first: u32,
}

#[derive(Debug)]
pub(super) enum State {
    /// Needs a worker before it can be sent.
    Unready(Work),
    /// A worker has it.
    Away,
    Waiting,
    InFlight,
    Done(Result<Stored, Error>),
}

#[derive(Debug)]
pub(super) struct Piece {
    pub(super) id: PieceId,
    pub(super) count: u32,
    pub(super) is_last_of_batch: bool,
    pub(super) created: Instant,
    pub(super) state: State,
    /// Packed. Empty while it is unready or away.
    pub(super) bytes: Bytes,
    pub(super) raw_bytes: usize,
    /// Given when it is first sent, and kept through retries.
    pub(super) stamp: Option<Stamp>,
    pub(super) is_retry: bool,
    pub(super) failures: u32,
    /// An attempt ended without a word on whether it was stored.
    pub(super) may_be_written: bool,
    /// Even a refusal as out of order would not prove that it is not, and never will be, stored.
    pub(super) is_beyond_proof: bool,
}

impl Piece {
    pub(super) fn new(batch: u64, created: Instant, records: BatchBuilder, packs: bool) -> Piece {
        let (count, raw_bytes) = (records.record_count() as u32, records.size_bytes());
        let (state, bytes) = match packs {
            true => (State::Unready(Work::Pack(records)), Vec::new()),
            false => (State::Waiting, records.pack(&mut Compressor::new(Compression::None, None))),
        };
        Piece {
            id: PieceId { batch, first: 0 },
            count,
            is_last_of_batch: true,
            created,
            state,
            bytes: bytes.into(),
            raw_bytes,
            stamp: None,
            is_retry: false,
            failures: 0,
            may_be_written: false,
            is_beyond_proof: false,
        }
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.state, State::Done(_))
    }

    /// Writes the stamp and the CRC into its bytes.
    pub(super) fn seal(&mut self, is_transactional: bool) -> Bytes {
        let mut bytes = Vec::from(std::mem::take(&mut self.bytes));
        BatchBuilder::seal(&mut bytes, |header| {
            if let Some(Stamp { identity, sequence }) = self.stamp {
                header.producer_id = Some(ProducerId(identity.id));
                (header.producer_epoch, header.base_sequence) = (identity.epoch, sequence);
                header.attributes = header.attributes.with_transactional(is_transactional);
            }
        });
        self.bytes = bytes.into();
        self.bytes.clone()
    }

    /// What a worker made of it. Each keeps the sequence numbers that its records had.
    pub(super) fn replaced_by(self, packed: Vec<Packed>) -> impl Iterator<Item = Piece> {
        let mut before = 0;
        packed.into_iter().map(move |Packed { bytes, count, raw_bytes }| {
            let id = PieceId { first: self.id.first + before, ..self.id };
            let stamp = self.stamp.map(|stamp| stamp.after(before));
            before += count;
            let is_last_of_batch = self.is_last_of_batch && before == self.count;
            let (state, bytes) = (State::Waiting, bytes.into());
            Piece { id, count, is_last_of_batch, state, bytes, raw_bytes, stamp, ..self }
        })
    }
}

/// What may need a codec, and so is kept off the I/O thread.
#[derive(Debug)]
pub(super) enum Work {
    Pack(BatchBuilder),
    /// Halve a packed batch of two records or more.
    Split(Bytes),
}

#[derive(Debug)]
pub(super) struct Packed {
    bytes: Vec<u8>,
    count: u32,
    raw_bytes: usize,
}

#[derive(Debug)]
pub(in crate::producer) struct Job {
    pub(super) key: Key,
    pub(super) piece: PieceId,
    pub(super) work: Work,
}

#[derive(Debug)]
pub(in crate::producer) struct JobDone {
    pub(super) key: Key,
    pub(super) piece: PieceId,
    pub(super) packed: Vec<Packed>,
}

impl Job {
    pub(in crate::producer) fn run(self, compressor: &mut Compressor) -> JobDone {
        let mut pack = |records: BatchBuilder| Packed {
            count: records.record_count() as u32,
            raw_bytes: records.size_bytes(),
            bytes: records.pack(compressor),
        };
        let packed = match self.work {
            Work::Pack(records) => vec![pack(records)],
            Work::Split(bytes) => {
                let mut halves = Vec::from(halve(&bytes).map(pack));
                halves.iter_mut().for_each(|half| half.bytes.shrink_to_fit());
                halves
            }
        };
        compressor.trim();
        JobDone { key: self.key, piece: self.piece, packed }
    }
}

fn halve(packed: &[u8]) -> [BatchBuilder; 2] {
    const OURS: &str = "the producer can read its own batch";
    let (batch, mut scratch) = (Batch::parse(packed).expect(OURS), Vec::new());
    let middle = i64::from(batch.header.record_count / 2);
    let mut halves = [None, None];
    for record in batch.records(&mut scratch, usize::MAX).expect(OURS) {
        let record = record.expect(OURS);
        let half = halves[usize::from(record.offset.0 >= middle)]
            .get_or_insert_with(|| BatchBuilder::new(BatchHeader::new(record.timestamp)));
        half.push(&Record { offset: Offset(half.record_count().into()), ..record });
    }
    halves.map(|half| half.expect("only a batch of two records or more is split"))
}
