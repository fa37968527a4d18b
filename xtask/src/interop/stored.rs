//! What a broker has in its files.

use std::path::PathBuf;

use anyhow::{Context, Result};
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
    let folder = stage.broker.data_dir().join(format!("{topic}-{partition}"));
    let entries = folder.read_dir().with_context(|| format!("reading {}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
    paths.sort();
    Ok(paths)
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
