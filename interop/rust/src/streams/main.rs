//! Klamm's streams, as the programs that interop/README.md describes.

mod bench;
mod kills;
mod parity;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use klamm::admin::OffsetSpec;
use klamm::config::{IsolationLevel, OffsetReset};
use klamm::{Blocking, Client, TopicPartition};

const PATIENCE: Duration = Duration::from_secs(120);

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["bench"] => bench::run(),
        ["count", address, state] => kills::count(address, state),
        ["feed", address] => kills::feed(address),
        ["parity"] => parity::run(),
        _ => bail!("no such command: {arguments:?}"),
    }
}

/// Where a topic's partitions end, with what open transactions have written.
fn ends(client: &Client, topic: &str, partitions: i32) -> Result<Vec<(TopicPartition, i64)>> {
    let asked = (0..partitions).map(|partition| ((topic, partition), OffsetSpec::Latest));
    let listed = client.admin().list_offsets(asked, IsolationLevel::ReadUncommitted).wait();
    listed.into_iter().map(|(name, end)| Ok((name, end?.context("no end")?.offset()))).collect()
}

/// The last committed value of each key of a topic. None may be less than the one before it.
fn last_values(client: &Client, topic: &str, partitions: i32) -> Result<HashMap<String, i64>> {
    let (ends, mut values) = (ends(client, topic, partitions)?, HashMap::new());
    let consumer = client.consumer_builder().isolation_level(IsolationLevel::ReadCommitted);
    let consumer = consumer.auto_offset_reset(OffsetReset::Earliest).typed::<String, i64>();
    let mut consumer = consumer.assign(ends.iter().map(|(name, _)| name))?;
    let position = |at: Option<klamm::consumer::Offset>| at.map(|at| at.offset());
    while ends.iter().any(|(name, end)| position(consumer.known_position(name)) < Some(*end)) {
        let batch = consumer.recv_batch().wait_timeout(Duration::from_millis(50)).transpose()?;
        for record in batch.flatten().into_iter().flatten() {
            let (Some(key), Some(value)) = record.into_key_value() else { bail!("a null result") };
            if let Some(before) =
                values.insert(key.clone(), value).filter(|&before| before >= value)
            {
                bail!("{key} went from {before} to {value}");
            }
        }
    }
    Ok(values)
}
