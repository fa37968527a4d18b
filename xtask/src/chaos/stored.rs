//! What a node has in its files, read without its help.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm_protocol::record::{Batch, Batches, MAX_DECOMPRESSED_BYTES, Marker, Verdict};

use super::audit::{Ledger, Leg};
use super::checker::{Replica, Value};
use super::clients::{PARTITIONS, TOPIC};
use super::tellers::BANK;
use crate::peers::segments;

pub(super) fn read(data_dir: &Path) -> Result<Replica> {
    let folders = (0..PARTITIONS).map(|index| data_dir.join(format!("{TOPIC}-{index}")));
    let values = |folder: &Path| {
        let mut values = Vec::new();
        each_record(folder, |_, value| {
            values.push(Value::parse(str::from_utf8(value)?)?);
            Ok(())
        })?;
        anyhow::Ok(values)
    };
    folders.map(|folder| values(&folder).with_context(|| format!("reading {folder:?}"))).collect()
}

/// Goes by the markers alone, so it is a check on the aborted index and the last stable offset.
pub(super) fn ledger(data_dir: &Path) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    for (index, committed) in ledger.committed.iter_mut().enumerate() {
        let (mut legs, mut open) = (Vec::new(), BTreeMap::<_, Vec<usize>>::new());
        let folder = data_dir.join(format!("{BANK}-{index}"));
        let visit = |batch: &Batch<'_>, value: &[u8]| {
            let own = open.entry(batch.header.producer_id).or_default();
            match Marker::parse(batch)?.map(|marker| marker.verdict) {
                Some(Verdict::Commit) => own.clear(),
                Some(Verdict::Abort) => own.drain(..).for_each(|at| legs[at] = None),
                None => {
                    own.push(legs.len());
                    legs.push(Some(Leg::parse(str::from_utf8(value)?)?));
                }
            }
            Ok(())
        };
        each_record(&folder, visit).with_context(|| format!("reading {folder:?}"))?;
        ledger.aborted += legs.iter().filter(|leg| leg.is_none()).count();
        ledger.open.extend(open.into_values().flatten().filter_map(|at| legs[at].take()));
        committed.extend(legs.into_iter().flatten());
    }
    Ok(ledger)
}

/// Shows `visit` each record's batch and value.
fn each_record(
    folder: &Path,
    mut visit: impl FnMut(&Batch<'_>, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut next, mut scratch) = (0, Vec::new());
    let segments = segments(folder)?;
    for (at, segment) in segments.iter().enumerate() {
        // Until the node's next start, a file may go on with batches that a truncation has dropped.
        let end = segments.get(at + 1).map_or(Ok(usize::MAX), |next| base_offset(next))?;
        let bytes = std::fs::read(segment)?;
        let mut batches = Batches(&bytes);
        while next < end
            && let Some(batch) = batches.next()
        {
            let batch = batch?;
            batch.verify_crc()?;
            for record in batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES)? {
                let record = record?;
                ensure!(
                    record.offset.0 == next as i64,
                    "{:?} is in place of {next}",
                    record.offset
                );
                visit(&batch, record.value.unwrap_or_default())?;
                next += 1;
            }
        }
    }
    Ok(())
}

fn base_offset(segment: &Path) -> Result<usize> {
    let name = segment.file_stem().and_then(|name| name.to_str()?.parse().ok());
    name.with_context(|| format!("{segment:?} is not named for an offset"))
}
