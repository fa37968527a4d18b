//! Working out a group's new offsets. Nothing here changes any, so all is safe to cancel.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::admin::{Admin, OffsetSpec};
use klamm_client::consumer::Offset;
use klamm_client::{Error, ErrorKind, TopicPartition};

use crate::partitions;

/// Where an offset is reset to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Earliest,
    Latest,
    Current,
    Offset(i64),
    Shift(i64),
    /// In milliseconds since 1970.
    Time(i64),
}

/// What a reset would do to one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub partition: TopicPartition,
    pub current: Option<i64>,
    pub offset: i64,
    pub end: i64,
    pub caveat: Option<Caveat>,
}

/// Why a step does not go where it was asked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caveat {
    /// The partition lacks this offset, so its nearest is taken.
    NoSuchOffset(i64),
    /// No record is as late as the time, so the end is taken.
    NothingSoLate,
}

/// A step for each partition, in their order.
pub async fn plan(
    admin: &Admin,
    group: &str,
    wanted: BTreeMap<TopicPartition, Position>,
) -> Result<Vec<Step>, Error> {
    let committed = committed(admin, group).await?;
    check_led(admin, &wanted).await?;
    let starts = partitions::offsets(admin, wanted.keys(), OffsetSpec::Earliest).await?;
    let mut by_time = BTreeMap::<i64, BTreeSet<&TopicPartition>>::new();
    for (partition, position) in &wanted {
        if let Position::Time(time) = position {
            by_time.entry(*time).or_default().insert(partition);
        }
    }
    let mut timed = BTreeMap::new();
    for (time, scope) in by_time {
        timed.extend(partitions::offsets(admin, scope, OffsetSpec::Timestamp(time)).await?);
    }
    let ends = partitions::offsets(admin, wanted.keys(), OffsetSpec::Latest).await?;

    let step = |(partition, position): (TopicPartition, Position)| {
        let range = starts.get(&partition).zip(ends.get(&partition));
        let (&start, &end) = range.ok_or_else(|| unfit(format!("{partition} has been deleted")))?;
        let current = committed.get(&partition).map(Offset::offset);
        let nearest = |asked: i64| {
            let offset = asked.max(start).min(end);
            (offset, (offset != asked).then_some(Caveat::NoSuchOffset(asked)))
        };
        let (offset, caveat) = match position {
            Position::Earliest => (start, None),
            Position::Latest => (end, None),
            Position::Current => (current.unwrap_or(end), None),
            Position::Offset(offset) => nearest(offset),
            Position::Shift(count) => nearest(count.saturating_add(current.ok_or_else(|| {
                unfit(format!(
                    "Cannot shift offset for partition {partition} since there is no current \
                     committed offset"
                ))
            })?)),
            Position::Time(_) => match timed.get(&partition) {
                Some(&offset) => (offset, None),
                None => (end, Some(Caveat::NothingSoLate)),
            },
        };
        Ok(Step { partition, current, offset, end, caveat })
    };
    wanted.into_iter().map(step).collect()
}

/// The offsets that a group has.
pub async fn committed(
    admin: &Admin,
    group: &str,
) -> Result<BTreeMap<TopicPartition, Offset>, Error> {
    Ok(admin.list_group_offsets([group]).await.all()?.remove(0))
}

async fn check_led(
    admin: &Admin,
    wanted: &BTreeMap<TopicPartition, Position>,
) -> Result<(), Error> {
    let led = partitions::led(admin, wanted.keys()).await?;
    for (state, fault) in [(None, "do not exist"), (Some(&false), "have no leader")] {
        let faulty = wanted.keys().filter(|partition| led.get(partition) == state);
        let faulty = Vec::from_iter(faulty.map(ToString::to_string)).join(",");
        if !faulty.is_empty() {
            return Err(unfit(format!("The partitions \"{faulty}\" {fault}")));
        }
    }
    Ok(())
}

fn unfit(why: String) -> Error {
    Error::new(ErrorKind::Usage, why)
}
