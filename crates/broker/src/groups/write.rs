//! Appending a coordinator's records to its partition.

use std::sync::Arc;

use bytes::Bytes;
use klamm_cluster::group::Outcome;
use klamm_cluster::replica::Acks;
use klamm_protocol::record::{BatchBuilder, BatchHeader, Rules, ValidBatch};
use klamm_protocol::{ErrorCode, LeaderEpoch, Timestamp};

use crate::node::Node;
use crate::partition::{Partition, Written};

/// The most that a record takes besides its key and value.
const RECORD_OVERHEAD_BYTES: usize = 23;

/// Appends the records of `outcomes`, and gives the last batch if there was one.
pub(super) async fn write(
    node: &Node,
    partition: &Arc<Partition>,
    epoch: LeaderEpoch,
    outcomes: &[Outcome],
) -> Result<Option<Written>, ErrorCode> {
    if outcomes.iter().all(|outcome| outcome.records.is_empty()) {
        return Ok(None);
    }
    let now = node.host.clock.now();
    let Rules { max_batch_bytes, compression, timestamp_type, .. } = partition.settings().rules();
    let rules = Rules { compression, timestamp_type, ..Rules::default() };
    let codec = node.view().settings.offsets_topic_compression_codec;
    let mut last = None;
    for batch in pack(outcomes, max_batch_bytes.min(rules.max_decompressed_bytes), now) {
        let batch = ValidBatch::check(&batch.finish(codec, None), &rules, now);
        let written =
            partition.append(batch.map_err(|why| why.code())?, Some(epoch), Acks::AllInSync).await;
        last = Some(written.map_err(|refusal| refusal.code)?);
    }
    Ok(last)
}

/// An outcome's records share a batch if they can, so that a crash keeps all of a commit or none.
fn pack(outcomes: &[Outcome], max_batch_bytes: usize, now: Timestamp) -> Vec<BatchBuilder> {
    let size = |(key, value): &(Bytes, Option<Bytes>)| {
        RECORD_OVERHEAD_BYTES + key.len() + value.as_ref().map_or(0, Bytes::len)
    };
    let mut batches: Vec<BatchBuilder> = Vec::new();
    for Outcome { records, .. } in outcomes {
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
