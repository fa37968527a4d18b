//! Reading the letters that are in a topic now, and none that come meanwhile.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use klamm::config::OffsetReset;
use klamm::consumer::{Consumer, ConsumerRecord};
use klamm::listener::DeadLetter;
use klamm::{Blocking, Client, TopicPartition};

use super::Args;

/// How often to check whether the offsets that are left hold no record.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

/// The offsets of one partition of a dead-letter topic.
#[derive(Debug)]
pub(super) struct Extent {
    pub(super) partition: TopicPartition,
    pub(super) stored: Range<i64>,
    /// Where the letters start that have not been replayed.
    pub(super) waiting_from: i64,
}

pub(super) fn consumer(client: &Client) -> Result<Consumer> {
    let builder = client.consumer_builder().enable_auto_commit(false);
    let builder = builder.auto_offset_reset(OffsetReset::Earliest);
    Ok(builder.set("allow.auto.create.topics", false).assign(Vec::<TopicPartition>::new())?)
}

pub(super) fn extents(consumer: &Consumer, topic: &str, only: Option<i32>) -> Result<Vec<Extent>> {
    let mut partitions = consumer.partitions(topic).wait()?;
    if let Some(only) = only {
        partitions.retain(|partition| partition.partition() == only);
        ensure!(!partitions.is_empty(), "the topic {topic:?} has no partition {only}");
    }
    let marks = consumer.committed(&partitions).wait()?;
    let extent = |partition: TopicPartition| {
        let ends = consumer.watermarks(&partition).wait()?;
        // A mark past the end is that of an earlier topic of this name.
        let mark = marks.get(&partition).map(|mark| mark.offset()).filter(|&at| at <= ends.high);
        let waiting_from = mark.unwrap_or(0).max(ends.low);
        Ok(Extent { partition, stored: ends.low..ends.high, waiting_from })
    };
    partitions.into_iter().map(extent).collect()
}

/// Gives `take` the letters of a partition that the flags select, some at a time and in order.
pub(super) fn read(
    consumer: &mut Consumer,
    extent: &Extent,
    args: &Args,
    mut take: impl FnMut(&[ConsumerRecord]) -> Result<()>,
) -> Result<()> {
    let Extent { partition, stored, waiting_from } = extent;
    let wanted = match args.offset {
        Some(offset) => {
            ensure!(stored.contains(&offset), "{partition} has no letter at offset {offset}");
            offset..offset + 1
        }
        None if args.all => stored.clone(),
        None => *waiting_from..stored.end,
    };
    if wanted.is_empty() {
        return Ok(());
    }
    consumer.assign([partition])?;
    consumer.seek(partition, wanted.start)?;
    while consumer.position(partition).wait()? < wanted.end {
        let received = consumer.recv_batch().wait_timeout(LOOK_INTERVAL).transpose()?;
        let mut records = received.flatten().unwrap_or_default();
        records.retain(|record| {
            wanted.contains(&record.offset())
                && args.cause.as_ref().is_none_or(|text| mentions(record, text))
        });
        take(&records)?;
    }
    Ok(())
}

fn mentions(record: &ConsumerRecord, text: &str) -> bool {
    let parts = DeadLetter::read(record).map(|letter| [letter.failure_type(), letter.message()]);
    parts.into_iter().flatten().flatten().any(|part| part.contains(text))
}
