//! Rebuilding a coordinator from its partition.

use klamm_protocol::record::Batches;
use klamm_protocol::{ErrorCode, Offset};

use super::{BoxError, Shard, Tenure};

/// How much is replayed before other tasks get a turn.
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(super) enum LoadError {
    /// The partition is not led here, or could not be read just now.
    Unavailable,
    /// It holds something that this release does not understand.
    Unreadable(BoxError),
}

impl From<ErrorCode> for LoadError {
    fn from(_: ErrorCode) -> LoadError {
        LoadError::Unavailable
    }
}

/// Replays the whole log, once all of it is committed.
pub(super) async fn load<S: Shard>(tenure: &Tenure) -> Result<S, LoadError> {
    let Tenure { partition, epoch, .. } = tenure;
    let end = partition.reader()?.end_offset();
    let committed = || match partition.leading(Some(*epoch)) {
        Ok(leading) if leading.high_watermark < end => None,
        leading => Some(leading),
    };
    let mut next = partition.wait_until(committed).await?.log_start;

    let mut shard = S::new(tenure.clone());
    while let Some(slice) = partition.read(next, end, CHUNK_BYTES, true).await? {
        let bytes = partition.search(move |_| slice.read_to_vec()).await?;
        next = replay(&mut shard, &bytes).map_err(LoadError::Unreadable)?;
    }
    Ok(shard)
}

/// Gives the offset that follows the last whole batch.
fn replay(shard: &mut impl Shard, bytes: &[u8]) -> Result<Offset, BoxError> {
    let (mut next, mut scratch) = (None, Vec::new());
    for batch in Batches(bytes) {
        let batch = batch?;
        batch.verify_crc()?;
        shard.replay(&batch, &mut scratch)?;
        next = Some(batch.header.next_offset());
    }
    Ok(next.ok_or("a batch is cut short")?)
}
