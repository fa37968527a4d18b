//! Appending a coordinator's records, and holding back what rests on them until they are committed.

use std::collections::VecDeque;
use std::future::pending;

use bytes::Bytes;
use klamm_cluster::replica::Acks;
use klamm_cluster::stored::Encoded;
use klamm_cluster::transaction::Producer;
use klamm_protocol::record::{
    Attributes, BatchBuilder, BatchHeader, Compression, Rules, ValidBatch,
};
use klamm_protocol::{ErrorCode, Timestamp};
use tokio::time::{Instant, timeout_at};

use super::Tenure;
use crate::partition::Written;

/// The most that a record takes besides its key and value.
const RECORD_OVERHEAD_BYTES: usize = 23;

/// An `E` is an effect, such as a reply. After any error the coordinator must be loaded again.
#[derive(Debug)]
pub(crate) struct Journal<E> {
    tenure: Tenure,
    codec: Compression,
    uncommitted: VecDeque<Uncommitted<E>>,
}

/// Effects that wait for a batch to be committed.
#[derive(Debug)]
struct Uncommitted<E> {
    written: Written,
    deadline: Instant,
    effects: Vec<E>,
}

impl<E> Journal<E> {
    pub(crate) fn new(tenure: Tenure, codec: Compression) -> Journal<E> {
        Journal { tenure, codec, uncommitted: VecDeque::new() }
    }

    /// Appends runs of records. Each shares a batch if it can, so that a crash keeps all or none.
    pub(crate) async fn append(&mut self, runs: &[&[Encoded]]) -> Result<(), ErrorCode> {
        let Tenure { partition, epoch, .. } = &self.tenure;
        partition.leading(Some(*epoch))?;
        if runs.iter().all(|run| run.is_empty()) {
            return Ok(());
        }
        let now = self.tenure.node.host.clock.now();
        for batch in pack(runs, self.tenure.max_batch_bytes(), now) {
            let (Tenure { partition, epoch, .. }, batch) = (&self.tenure, self.seal(batch, now)?);
            let written = partition.append(batch, Some(*epoch), Acks::AllInSync).await;
            self.note(written.map_err(|refusal| refusal.code)?);
        }
        Ok(())
    }

    /// Appends records, which fit one batch, as part of a producer's transaction.
    pub(crate) async fn append_for(
        &mut self,
        producer: Producer,
        records: &[Encoded],
    ) -> Result<(), ErrorCode> {
        if records.is_empty() {
            return Ok(());
        }
        let Tenure { node, partition, epoch, .. } = &self.tenure;
        let now = node.host.clock.now();
        let mut batch = BatchBuilder::new(BatchHeader {
            attributes: Attributes::default().with_transactional(true),
            producer_id: Some(producer.id),
            producer_epoch: producer.epoch,
            base_sequence: 0,
            ..BatchHeader::new(now)
        });
        records.iter().for_each(|(key, value)| batch.append(now, Some(key), value.as_deref()));
        let written = partition.append_offsets(self.seal(batch, now)?, *epoch).await;
        self.note(written.map_err(|refusal| refusal.code)?);
        Ok(())
    }

    /// Takes note of a batch that the coordinator has appended by other means.
    pub(crate) fn note(&mut self, written: Written) {
        let deadline = Instant::now() + self.tenure.node.view().settings.offsets_commit_timeout;
        self.uncommitted.push_back(Uncommitted { written, deadline, effects: Vec::new() });
    }

    /// An effect may rest on any record before it, and so waits for them all. It is given back if
    /// they are committed already.
    pub(crate) fn hold(&mut self, effect: E) -> Option<E> {
        let Some(newest) = self.uncommitted.back_mut() else { return Some(effect) };
        newest.effects.push(effect);
        None
    }

    /// Waits for the oldest batch to be committed, and gives its effects. Safe to cancel.
    pub(crate) async fn committed(&mut self) -> Result<Vec<E>, ErrorCode> {
        let Some(Uncommitted { written, deadline, .. }) = self.uncommitted.front() else {
            return pending().await;
        };
        let committed = timeout_at(*deadline, self.tenure.partition.acknowledged(written)).await;
        committed.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT))?;
        Ok(self.uncommitted.pop_front().expect("it was waited for").effects)
    }

    fn seal(&self, batch: BatchBuilder, now: Timestamp) -> Result<ValidBatch, ErrorCode> {
        let Rules { compression, timestamp_type, .. } = self.tenure.partition.settings().rules();
        let rules = Rules { compression, timestamp_type, ..Rules::default() };
        ValidBatch::check(&batch.finish(self.codec, None), &rules, now).map_err(|why| why.code())
    }
}

fn pack(runs: &[&[Encoded]], max_batch_bytes: usize, now: Timestamp) -> Vec<BatchBuilder> {
    let size = |(key, value): &Encoded| {
        RECORD_OVERHEAD_BYTES + key.len() + value.as_ref().map_or(0, Bytes::len)
    };
    let mut batches: Vec<BatchBuilder> = Vec::new();
    for &records in runs {
        let mut needed_bytes = records.iter().map(size).sum::<usize>();
        for record in records {
            needed_bytes = needed_bytes.max(size(record) - RECORD_OVERHEAD_BYTES);
            if batches.last().is_none_or(|last| last.size_bytes() + needed_bytes > max_batch_bytes)
            {
                batches.push(BatchBuilder::new(BatchHeader::new(now)));
            }
            let batch = batches.last_mut().expect("a batch was started");
            batch.append(now, Some(&record.0), record.1.as_deref());
            needed_bytes = 0;
        }
    }
    batches
}
