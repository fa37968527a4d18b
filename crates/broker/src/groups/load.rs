//! Rebuilding a coordinator from its partition.

use klamm_cluster::group::{Coordinator, GroupConfig};
use klamm_cluster::settings::BrokerSettings;
use klamm_protocol::record::{Batches, MAX_DECOMPRESSED_BYTES};
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};

use crate::node::Node;
use crate::partition::Partition;

/// How much is replayed before other tasks get a turn.
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(super) enum LoadError {
    /// The partition is not led here, or could not be read just now.
    Unavailable,
    /// It holds something that this release does not understand.
    Unreadable(Box<dyn std::error::Error + Send + Sync>),
}

impl From<ErrorCode> for LoadError {
    fn from(_: ErrorCode) -> LoadError {
        LoadError::Unavailable
    }
}

/// Replays the whole log as it is in `epoch`, once all of it is committed.
pub(super) async fn load(
    node: &Node,
    partition: &Partition,
    epoch: LeaderEpoch,
) -> Result<Coordinator, LoadError> {
    let end = partition.reader()?.end_offset();
    let committed = || match partition.leading(Some(epoch)) {
        Ok(leading) if leading.high_watermark < end => None,
        leading => Some(leading),
    };
    let mut next = partition.wait_until(committed).await?.log_start;

    let config = config(&node.view().settings, partition.settings().max_message_bytes);
    let mut coordinator = Coordinator::new(config, node.host.rng());
    while let Some(slice) = partition.read(next, end, CHUNK_BYTES, true).await? {
        let bytes = partition.search(move |_| slice.read_to_vec()).await?;
        next = replay(&mut coordinator, &bytes).map_err(LoadError::Unreadable)?;
    }
    Ok(coordinator)
}

/// Gives the offset that follows the last whole batch.
fn replay(
    coordinator: &mut Coordinator,
    bytes: &[u8],
) -> Result<Offset, Box<dyn std::error::Error + Send + Sync>> {
    let (mut next, mut scratch) = (None, Vec::new());
    for batch in Batches(bytes) {
        let batch = batch?;
        batch.verify_crc()?;
        for record in batch.records(&mut scratch, MAX_DECOMPRESSED_BYTES)? {
            coordinator.replay(&record?)?;
        }
        next = Some(batch.header.next_offset());
    }
    Ok(next.ok_or("a batch is cut short")?)
}

fn config(settings: &BrokerSettings, max_batch_bytes: usize) -> GroupConfig {
    GroupConfig {
        initial_rebalance_delay: settings.group_initial_rebalance_delay,
        min_session_timeout: settings.group_min_session_timeout,
        max_session_timeout: settings.group_max_session_timeout,
        max_size: settings.group_max_size,
        offsets_retention: settings.offsets_retention,
        offsets_retention_check_interval: settings.offsets_retention_check_interval,
        offset_metadata_max_bytes: settings.offset_metadata_max_bytes,
        max_batch_bytes: max_batch_bytes.min(MAX_DECOMPRESSED_BYTES),
        consumer: settings.group_consumer,
    }
}
