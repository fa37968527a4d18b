//! One partition's share of a fetch response, and the walk over its batches.
//!
//! The I/O thread reads only the batches' headers. Checksums and decompression are the reader's.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use klamm_protocol::LeaderEpoch;
use klamm_protocol::messages::fetch::AbortedTransaction;
use klamm_protocol::record::{
    self, Batch, BatchError, BatchHeader, Batches, Decompressor, MAX_DECOMPRESSED_BYTES,
    RecordCursor,
};

use super::buffer::Charge;
use super::{Position, Ticket};
use crate::consumer::TimestampType;
use crate::consumer::record::Origin;

/// The key of a marker that aborts, after its version.
const ABORT: [u8; 2] = [0, 0];
const MAX_MARKER_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Chunk {
    pub(crate) ticket: Ticket,
    /// Which response it came in.
    pub(crate) response: u64,
    pub(crate) first_epoch: Option<LeaderEpoch>,
    /// Follows the last offset that its last batch declares.
    pub(super) end: Position,
    pub(crate) record_count: u64,
    /// The batch that is being read, and the offset that follows it and what was skipped after it.
    /// It stays packed, so a chunk that is parked holds no decompressed bytes.
    current: Option<(Bytes, i64)>,
    /// The whole batches after that.
    rest: Bytes,
    aborted: Aborted,
    charge: Arc<Charge>,
    /// That of the last batch, which most often serves for the next.
    origin: Option<Arc<Origin>>,
}

/// A batch whose records can be read.
#[derive(Debug)]
pub(crate) struct OpenBatch {
    pub(crate) header: BatchHeader,
    pub(crate) origin: Arc<Origin>,
    pub(crate) body: Bytes,
    pub(crate) cursor: RecordCursor,
    /// Where reading resumes after its last record: past markers and what compaction removed.
    pub(crate) resume_at: i64,
    /// The first `body`, once there has been another.
    source: Option<Bytes>,
    _unpacked: Option<Charge>,
}

impl OpenBatch {
    /// Gives the records that follow reference counts of their own. Otherwise a thread that drops
    /// earlier records would fight over the same counts with the one that makes these.
    pub(crate) fn count_afresh(&mut self) {
        let source = self.source.get_or_insert_with(|| self.body.clone());
        self.body = Bytes::from_owner(source.clone());
        self.origin = Arc::new(Origin::clone(&self.origin));
    }
}

/// A batch that cannot be read.
#[derive(Debug)]
pub(crate) struct Damage {
    pub(crate) header: BatchHeader,
    pub(crate) bytes: Bytes,
    pub(crate) cause: BatchError,
}

impl Chunk {
    /// None if `records` hold no whole batch.
    pub(super) fn new(
        ticket: Ticket,
        mut records: Bytes,
        mut aborted: Vec<AbortedTransaction>,
        response: u64,
        charge: Arc<Charge>,
    ) -> Result<Option<Chunk>, BatchError> {
        let (mut first, mut end, mut whole_bytes, mut record_count) = (None, None, 0, 0);
        for batch in Batches(&records) {
            let header = match batch {
                Ok(batch) => batch.header,
                Err(cause) if first.is_none() => return Err(cause),
                // The next fetch starts with it.
                Err(_) => break,
            };
            first.get_or_insert(header.leader_epoch);
            end = Some(Position { offset: header.next_offset().0, epoch: header.leader_epoch });
            whole_bytes += header.size_bytes;
            record_count += u64::try_from(header.record_count).unwrap_or(0);
        }
        let (Some(first_epoch), Some(end)) = (first, end) else { return Ok(None) };
        records.truncate(whole_bytes);
        // Brokers list them in the order of their aborts.
        aborted.sort_by_key(|transaction| Reverse(transaction.first_offset));
        Ok(Some(Chunk {
            ticket,
            response,
            first_epoch,
            end,
            record_count,
            current: None,
            rest: records,
            aborted: Aborted { ahead: aborted, open: BTreeSet::new() },
            charge,
            origin: None,
        }))
    }

    /// Opens the batch that is being read, or else the next that may have records from `from` on.
    pub(crate) fn open(
        &mut self,
        from: i64,
        check_crcs: bool,
        decompressor: &mut Decompressor,
    ) -> Result<Option<OpenBatch>, Box<Damage>> {
        while self.current.is_none() {
            let Ok(batch) = Batch::parse(&self.rest) else { return Ok(None) };
            let header = batch.header;
            let is_hidden = self.aborted.hides(&batch, check_crcs);
            let bytes = self.rest.split_to(header.size_bytes);
            match is_hidden {
                Err(cause) => return Err(Box::new(Damage { header, bytes, cause })),
                Ok(false) if header.next_offset().0 > from => {
                    self.current = Some((bytes, self.skip_hidden(&header, check_crcs)));
                }
                Ok(_) => {}
            }
        }
        let (bytes, resume_at) = self.current.as_ref().expect("the loop has found one");
        let batch = Batch::parse(bytes).expect("it has been parsed before");
        let (header, epoch) = (batch.header, batch.header.leader_epoch);
        let timestamp_type = match header.attributes.timestamp_type() {
            record::TimestampType::CreateTime => TimestampType::CreateTime,
            record::TimestampType::LogAppendTime => TimestampType::LogAppendTime,
        };
        self.origin.take_if(|last| (last.epoch, last.timestamp_type) != (epoch, timestamp_type));
        let partition = &self.ticket.partition;
        let new = || Arc::new(Origin { partition: partition.clone(), epoch, timestamp_type });
        let origin = self.origin.get_or_insert_with(new).clone();
        let opened = RecordCursor::new(&header).and_then(|cursor| {
            let unpacked = batch.unpack(decompressor, MAX_DECOMPRESSED_BYTES)?;
            let _unpacked = unpacked.as_ref().map(|body| self.charge.also(body.capacity()));
            let body = unpacked.map_or_else(|| bytes.slice(BatchHeader::SIZE..), Bytes::from);
            let resume_at = *resume_at;
            Ok(OpenBatch { header, origin, body, cursor, resume_at, source: None, _unpacked })
        });
        opened.map(Some).map_err(|cause| self.damage(cause))
    }

    /// Goes on from the batch that is being read.
    pub(crate) fn close_batch(&mut self) {
        self.current = None;
    }

    /// Blames the batch that is being read.
    pub(crate) fn damage(&self, cause: BatchError) -> Box<Damage> {
        let (bytes, _) = self.current.as_ref().expect("a batch is being read");
        let header = BatchHeader::parse(bytes).expect("it has been parsed before");
        Box::new(Damage { header, bytes: bytes.clone(), cause })
    }

    /// Skips what follows a batch and has nothing to show, so that a commit after its last record
    /// reaches the end of a log that ends in a marker. Gives the offset after that.
    fn skip_hidden(&mut self, after: &BatchHeader, check_crcs: bool) -> i64 {
        let mut resume_at = after.next_offset().0;
        while let Ok(batch) = Batch::parse(&self.rest)
            && batch.header.leader_epoch == after.leader_epoch
            && self.aborted.may_hide(&batch.header)
            && self.aborted.hides(&batch, check_crcs) == Ok(true)
        {
            let header = batch.header;
            resume_at = resume_at.max(header.next_offset().0);
            self.rest.advance(header.size_bytes);
        }
        resume_at
    }
}

/// Follows the aborted transactions through a chunk. Empty under `read_uncommitted`.
#[derive(Debug)]
struct Aborted {
    /// Those that have not begun, the next one last.
    ahead: Vec<AbortedTransaction>,
    /// The producers that are in one.
    open: BTreeSet<i64>,
}

impl Aborted {
    /// Whether the header says that the batch has nothing for the application.
    fn may_hide(&mut self, header: &BatchHeader) -> bool {
        while let Some(begun) = self.ahead.pop_if(|t| t.first_offset <= header.last_offset().0) {
            self.open.insert(begun.producer_id);
        }
        let is_aborted = header.attributes.is_transactional()
            && header.producer_id.is_some_and(|producer| self.open.contains(&producer.0));
        is_aborted || header.attributes.is_control() || header.record_count == 0
    }

    /// Checks the batch, and takes note if it ends a transaction.
    fn hides(&mut self, batch: &Batch<'_>, check_crcs: bool) -> Result<bool, BatchError> {
        if check_crcs {
            batch.verify_crc()?;
        }
        let is_hidden = self.may_hide(&batch.header);
        if batch.header.attributes.is_control()
            && let Some(producer) = batch.header.producer_id
            && self.open.contains(&producer.0)
        {
            let mut scratch = Vec::new();
            let marker = batch.records(&mut scratch, MAX_MARKER_BYTES)?.next().transpose()?;
            if marker.and_then(|marker| marker.key?.get(2..4)) == Some(&ABORT) {
                self.open.remove(&producer.0);
            }
        }
        Ok(is_hidden)
    }
}
