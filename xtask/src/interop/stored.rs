//! What a broker has in its files.

use std::path::PathBuf;

use anyhow::Result;
use klamm_protocol::record::{BatchHeader, Batches, MAX_DECOMPRESSED_BYTES};

use super::record::CODECS;
use super::stage::Stage;

#[derive(Debug)]
pub(super) struct StoredBatch {
    pub(super) header: BatchHeader,
    pub(super) codec: &'static str,
    /// Each record's offset and timestamp.
    pub(super) records: Vec<(i64, i64)>,
}

/// A partition's `.log` files, oldest first.
pub(super) fn segments(stage: &Stage, topic: &str, partition: usize) -> Result<Vec<PathBuf>> {
    crate::peers::segments(&stage.broker.data_dir().join(format!("{topic}-{partition}")))
}

pub(super) fn batches(stage: &Stage, topic: &str, partition: usize) -> Result<Vec<StoredBatch>> {
    let mut stored = Vec::new();
    let mut scratch = Vec::new();
    for segment in segments(stage, topic, partition)? {
        for batch in Batches(&std::fs::read(segment)?) {
            let batch = batch?;
            let records = batch
                .records(&mut scratch, MAX_DECOMPRESSED_BYTES)?
                .map(|record| record.map(|record| (record.offset.0, record.timestamp.0)))
                .collect::<Result<_, _>>()?;
            let codec = CODECS[batch.header.attributes.compression()? as usize];
            stored.push(StoredBatch { header: batch.header, codec, records });
        }
    }
    Ok(stored)
}
