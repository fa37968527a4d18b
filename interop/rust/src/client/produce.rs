//! The command `produce`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use klamm::producer::Record;
use klamm::{Client, Headers};

pub(crate) async fn run(client: &Client, topic: &str) -> Result<()> {
    let (mut producers, mut deliveries) = (BTreeMap::new(), Vec::new());
    for line in std::io::read_to_string(std::io::stdin())?.lines() {
        let (codec, record) = parse_record(topic, line)?;
        if !producers.contains_key(codec) {
            let producer = client.producer::<String, String>().set("compression.type", codec);
            producers.insert(codec.to_owned(), producer.build()?);
        }
        deliveries.push(producers[codec].enqueue(record).await?);
    }
    for delivery in deliveries {
        delivery.await?;
    }
    for producer in producers.into_values() {
        producer.close(Duration::from_secs(60)).await?;
    }
    Ok(())
}

/// Gives its codec too.
pub(crate) fn parse_record<'a>(
    topic: &'a str,
    line: &'a str,
) -> Result<(&'a str, Record<'a, str, str>)> {
    let fields: Vec<&str> = line.split('\t').collect();
    let [codec, partition, timestamp, key, value, headers] = fields[..] else {
        bail!("not six fields: {line}");
    };
    let mut record =
        Record::to(topic).timestamp(timestamp.parse()?).headers(parse_headers(headers)?);
    if partition != "-1" {
        record = record.partition(partition.parse()?);
    }
    if let Some(key) = parse(key) {
        record = record.key(key);
    }
    if let Some(value) = parse(value) {
        record = record.value(value);
    }
    Ok((codec, record))
}

fn parse(field: &str) -> Option<&str> {
    field.split_once(':').filter(|(length, _)| *length != "-1").map(|(_, text)| text)
}

fn parse_headers(field: &str) -> Result<Headers> {
    let mut headers = Headers::new();
    for header in field.split_terminator(',') {
        match header.split_once('=').context("a header has no value")? {
            (name, "NULL") => headers.push_null(name),
            (name, text) => headers.push(name, text),
        }
    }
    Ok(headers)
}
