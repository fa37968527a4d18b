//! `--list`.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use chrono::{DateTime, SecondsFormat};
use klamm::consumer::ConsumerRecord;
use klamm::listener::DeadLetter;
use klamm::{Blocking, Client};
use serde::Serialize;
use serde_json::json;

use super::{Args, reading};
use crate::output::{Format, Output, Table, Width, note, or_dash, plain};

/// Spring's suffix, and the one that it had before 3.3.
const SUFFIXES: [&str; 2] = ["-dlt", ".DLT"];
/// The most bytes of a key or value that are shown, other than as JSON.
const MAX_SHOWN_BYTES: usize = 200;

pub(super) fn topics(client: &Client, format: Format, out: &mut Output) -> Result<()> {
    let consumer = reading::consumer(client)?;
    let mut table = Table::new(["TOPIC", "STORED", "WAITING"].map(|t| (t, Width::AtLeast(0))));
    for topic in client.admin().list_topics().wait()? {
        let topic = topic.name();
        if !SUFFIXES.iter().any(|suffix| topic.ends_with(suffix)) {
            continue;
        }
        let extents = reading::extents(&consumer, topic, None)?;
        let stored: i64 = extents.iter().map(|it| it.stored.end - it.stored.start).sum();
        let waiting: i64 = extents.iter().map(|it| it.stored.end - it.waiting_from).sum();
        if format.json {
            out.json(&json!({ "topic": topic, "stored": stored, "waiting": waiting }))?;
        }
        table.row([topic, &stored.to_string(), &waiting.to_string()]);
    }
    if !format.json {
        table.print(out)?;
    }
    Ok(())
}

pub(super) fn letters(client: &Client, topic: &str, args: &Args, out: &mut Output) -> Result<()> {
    let (mut consumer, mut count) = (reading::consumer(client)?, 0);
    for extent in reading::extents(&consumer, topic, args.partition)? {
        reading::read(&mut consumer, &extent, args, |records| {
            count += records.len();
            records.iter().try_for_each(|record| match args.format.json {
                true => Ok(out.json(&Line::of(record))?),
                false => print(record, out),
            })
        })?;
    }
    if count == 0 && !args.format.json {
        let hint = if args.all { "" } else { " --all includes those that have been replayed." };
        note(format_args!("No dead letter is selected.{hint}"));
    }
    Ok(())
}

fn print(record: &ConsumerRecord, out: &mut Output) -> Result<()> {
    let letter = Line::of(record);
    let text = |text: Option<&str>| or_dash(text.map(plain));
    let time = record.timestamp().and_then(DateTime::from_timestamp_millis);
    let time = or_dash(time.map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true)));
    out.line(format_args!("{} offset {}, {time}", record.topic_partition(), record.offset()))?;
    out.line(format_args!(
        "  from:  {} partition {} offset {}, group {}",
        text(letter.original_topic),
        or_dash(letter.original_partition),
        or_dash(letter.original_offset),
        text(letter.group)
    ))?;
    out.line(format_args!("  cause: {}: {}", text(letter.failure_type), text(letter.message)))?;
    out.line(format_args!("  key:   {}", excerpt(record.key())))?;
    Ok(out.line(format_args!("  value: {}", excerpt(record.value())))?)
}

fn excerpt(bytes: Option<&Bytes>) -> String {
    let Some(bytes) = bytes else { return "null".to_owned() };
    let mut text = String::new();
    for chunk in bytes[..bytes.len().min(MAX_SHOWN_BYTES)].utf8_chunks() {
        text += &format!("{}{}", plain(chunk.valid()), chunk.invalid().escape_ascii());
    }
    if bytes.len() > MAX_SHOWN_BYTES {
        text += &format!("... ({} bytes)", bytes.len());
    }
    text
}

/// A letter as `--json` prints it.
#[derive(Serialize)]
struct Line<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    original_topic: Option<&'a str>,
    original_partition: Option<i32>,
    original_offset: Option<i64>,
    group: Option<&'a str>,
    failure_type: Option<&'a str>,
    message: Option<&'a str>,
    trace: Option<&'a str>,
    key: Option<Data<'a>>,
    value: Option<Data<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Data<'a> {
    Text(&'a str),
    Binary { base64: String },
}

impl<'a> Line<'a> {
    fn of(record: &'a ConsumerRecord) -> Line<'a> {
        let data = |bytes: &'a Bytes| match str::from_utf8(bytes) {
            Ok(text) => Data::Text(text),
            Err(_) => Data::Binary { base64: BASE64_STANDARD.encode(bytes) },
        };
        let letter = DeadLetter::read(record);
        Line {
            topic: record.topic(),
            partition: record.partition(),
            offset: record.offset(),
            timestamp: record.timestamp(),
            original_topic: letter.map(|letter| letter.topic()),
            original_partition: letter.and_then(|letter| letter.partition()),
            original_offset: letter.and_then(|letter| letter.offset()),
            group: letter.and_then(|letter| letter.group()),
            failure_type: letter.and_then(|letter| letter.failure_type()),
            message: letter.and_then(|letter| letter.message()),
            trace: letter.and_then(|letter| letter.trace()),
            key: record.key().map(data),
            value: record.value().map(data),
        }
    }
}
