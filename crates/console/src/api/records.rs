//! The record browser. It shows what a `read_committed` consumer would get.

use std::collections::BTreeMap;
use std::ops::Range;

use klamm_client::TopicPartition;
use klamm_client::admin::OffsetSpec;
use klamm_client::config::IsolationLevel::ReadCommitted;
use klamm_client::consumer::{Consumer, ConsumerRecord};
use klamm_listener::listener::DeadLetter;
use klamm_operations::partitions::offsets_for;
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::forms::{Big, payload};
use super::scan::Scan;
use crate::link::{Link, led};
use crate::problem::{Problem, Result};

const MAX_PARTITIONS: usize = 1000;
const MAX_FILTER_BYTES: usize = 1000;
/// Of a key, a value and a cause, in a list.
const EXCERPT_BYTES: usize = 300;
/// Of a key and a value, in a record that is opened.
const WHOLE_BYTES: usize = 1 << 20;
const MAX_HEADERS: usize = 200;
const HEADER_BYTES: usize = 16 << 10;

type Cursor = BTreeMap<i32, Big>;

/// Where a page starts, and which way it goes.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Start {
    Newest,
    Oldest,
    Offset(Big),
    Time(Big),
    /// Backwards from an earlier page's cursor.
    Before(Cursor),
    After(Cursor),
    /// The newest records that have come since an earlier page's ends.
    Since(Cursor),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    topic: String,
    partition: Option<i32>,
    start: Start,
    #[serde(default)]
    filter: String,
}

pub(super) async fn list(link: &Link, asked: List) -> Result {
    if asked.filter.len() > MAX_FILTER_BYTES {
        return Err(Problem::invalid(format!("a filter may have up to {MAX_FILTER_BYTES} bytes")));
    }
    let (partitions, unled) = choose(link, &asked.topic, asked.partition).await?;
    let look_up = |spec| offsets_for(&link.admin, &partitions, spec, ReadCommitted);
    let starts = look_up(OffsetSpec::Earliest).await?;
    let timed = match asked.start {
        Start::Time(Big(time)) => look_up(OffsetSpec::Timestamp(time.max(0))).await?,
        _ => BTreeMap::new(),
    };
    let ends = look_up(OffsetSpec::Latest).await?;
    let range = |(partition, &end): (&TopicPartition, &i64)| {
        let start = *starts.get(partition)?;
        let within = |offset: i64| offset.min(end).max(start);
        let at = |cursor: &Cursor| cursor.get(&partition.partition()).map(|it| within(it.0));
        let range = match &asked.start {
            Start::Newest | Start::Oldest => start..end,
            Start::Offset(Big(offset)) => within(*offset)..end,
            Start::Time(_) => timed.get(partition).map_or(end, |&offset| within(offset))..end,
            Start::Before(cursor) => start..at(cursor).unwrap_or(end),
            Start::After(cursor) | Start::Since(cursor) => at(cursor).unwrap_or(start)..end,
        };
        Some((partition.clone(), range))
    };
    let is_backwards = matches!(asked.start, Start::Newest | Start::Before(_) | Start::Since(_));

    let wanted = asked.filter.to_ascii_lowercase();
    let finder = Finder::new(&wanted);
    let pick = |record: &ConsumerRecord| mentions(record, &finder).then(|| excerpt(record));
    let scan = Scan::new(ends.iter().filter_map(range).collect(), is_backwards, pick);
    let mut reader = link.reader()?;
    let page = scan.run(&mut reader).await?;
    link.keep(reader);

    let edge = |rest: &Range<i64>| Big(if is_backwards { rest.end } else { rest.start });
    Ok(json!({
        "rows": page.items,
        "scanned": page.scanned,
        "more": page.rest.values().any(|rest| !rest.is_empty()),
        "cursor": Cursor::from_iter(page.rest.iter().map(|(&number, rest)| (number, edge(rest)))),
        "ends": Cursor::from_iter(ends.iter().map(|(name, &end)| (name.partition(), Big(end)))),
        "offline": unled,
    }))
}

/// The partitions to read, and how many more have no leader.
async fn choose(
    link: &Link,
    topic: &str,
    only: Option<i32>,
) -> Result<(Vec<TopicPartition>, usize)> {
    let topic = link.topic(topic).await?;
    let count = match only {
        Some(number) if topic.partition(number).is_none() => {
            return Err(Problem::missing(format!("{} has no partition {number}", topic.name())));
        }
        Some(_) => 1,
        None => topic.partitions().len(),
    };
    if count > MAX_PARTITIONS {
        let why = format!("{} has over {MAX_PARTITIONS} partitions: choose one", topic.name());
        return Err(Problem::invalid(why));
    }
    let led =
        Vec::from_iter(led(&topic).filter(|it| only.is_none_or(|only| only == it.partition())));
    let unled = count - led.len();
    Ok((led, unled))
}

/// Whether the key, the value or a header has the text, with ASCII's letters in either case.
fn mentions(record: &ConsumerRecord, finder: &Finder<'_>) -> bool {
    let has = |bytes: &[u8]| finder.find(&bytes.to_ascii_lowercase()).is_some();
    finder.needle().is_empty()
        || [record.key(), record.value()].into_iter().flatten().any(|bytes| has(bytes))
        || record.headers().iter().any(|it| has(it.name_bytes()) || it.value().is_some_and(has))
}

fn excerpt(record: &ConsumerRecord) -> Value {
    show(record, EXCERPT_BYTES, EXCERPT_BYTES)
}

fn show(record: &ConsumerRecord, field_bytes: usize, text_bytes: usize) -> Value {
    let text = |text: &str| text[..text.floor_char_boundary(text_bytes)].to_owned();
    let letter = DeadLetter::read(record).map(|letter| {
        json!({
            "topic": text(letter.topic()),
            "partition": letter.partition(),
            "offset": letter.offset().map(Big),
            "group": letter.group().map(text),
            "type": letter.failure_type().map(text),
            "message": letter.message().map(text),
            "trace": letter.trace().map(text),
        })
    });
    json!({
        "partition": record.partition(),
        "offset": Big(record.offset()),
        "timestamp": record.timestamp().map(Big),
        "key": payload(record.key().map(|bytes| &bytes[..]), field_bytes),
        "value": payload(record.value().map(|bytes| &bytes[..]), field_bytes),
        "header_count": record.headers().len(),
        "letter": letter,
    })
}

/// Where one record is.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Place {
    topic: String,
    partition: i32,
    offset: Big,
}

pub(super) async fn one(link: &Link, place: Place) -> Result {
    let mut reader = link.reader()?;
    let record = read(link, &mut reader, &place).await?;
    link.keep(reader);
    let headers = record.headers().iter().take(MAX_HEADERS).map(|header| {
        let name = &header.name()[..header.name().floor_char_boundary(EXCERPT_BYTES)];
        json!({ "name": name, "value": payload(header.value(), HEADER_BYTES) })
    });
    let mut shown = show(&record, WHOLE_BYTES, HEADER_BYTES);
    shown["headers"] = headers.collect();
    Ok(shown)
}

pub(super) async fn read(
    link: &Link,
    reader: &mut Consumer,
    place: &Place,
) -> Result<ConsumerRecord> {
    let (partitions, _) = choose(link, &place.topic, Some(place.partition)).await?;
    let (partition, Big(offset)) =
        (TopicPartition::new(&*place.topic, place.partition), place.offset);
    if partitions.is_empty() {
        return Err(Problem::missing(format!("{partition} has no leader")));
    }
    let ends = offsets_for(&link.admin, &partitions, OffsetSpec::Latest, ReadCommitted).await?;
    let end = ends.get(&partition).map_or(0, |&end| end.min(offset.saturating_add(1)));
    let ranges = vec![(partition.clone(), offset.max(0)..end)];
    let scan = Scan::new(ranges, false, |record: &ConsumerRecord| Some(record.detach()));
    let found = scan.run(reader).await?.items.pop();
    found.ok_or_else(|| Problem::missing(format!("{partition} has no record at offset {offset}")))
}
