//! What a node has in its files, read without its help.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_protocol::record::{Batches, MAX_DECOMPRESSED_BYTES};

use super::checker::{Replica, Value};
use super::clients::{PARTITIONS, TOPIC};
use crate::peers::segments;

pub(super) fn read(data_dir: &Path) -> Result<Replica> {
    let folders = (0..PARTITIONS).map(|index| data_dir.join(format!("{TOPIC}-{index}")));
    folders.map(|folder| values(&folder).with_context(|| format!("reading {folder:?}"))).collect()
}

fn values(folder: &Path) -> Result<Vec<Value>> {
    let (mut values, mut scratch) = (Vec::new(), Vec::new());
    let segments = segments(folder)?;
    for (at, segment) in segments.iter().enumerate() {
        // Until the node's next start, a file may go on with batches that a truncation has dropped.
        let end = segments.get(at + 1).map_or(Ok(usize::MAX), |next| base_offset(next))?;
        let bytes = std::fs::read(segment)?;
        let mut batches = Batches(&bytes);
        while values.len() < end
            && let Some(batch) = batches.next()
        {
            let batch = batch?;
            batch.verify_crc()?;
            for record in batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES)? {
                let (record, next) = (record?, values.len());
                ensure!(
                    record.offset.0 == next as i64,
                    "{:?} is in place of {next}",
                    record.offset
                );
                values.push(Value::parse(str::from_utf8(record.value.unwrap_or_default())?)?);
            }
        }
    }
    Ok(values)
}

fn base_offset(segment: &Path) -> Result<usize> {
    let name = segment.file_stem().and_then(|name| name.to_str()?.parse().ok());
    name.with_context(|| format!("{segment:?} is not named for an offset"))
}
