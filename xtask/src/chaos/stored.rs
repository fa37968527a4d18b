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
    for segment in segments(folder)? {
        for batch in Batches(&std::fs::read(segment)?) {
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
