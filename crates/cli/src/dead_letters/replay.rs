//! `--replay`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bytes::Bytes;
use klamm::config::Acks;
use klamm::consumer::{ConsumerHandle, ConsumerRecord};
use klamm::producer::{Delivery, Producer, Record};
use klamm::{Blocking, Client};
use serde_json::json;

use super::letter::{Letter, original_headers};
use super::{Args, reading};
use crate::output::Output;

struct Replay<'a> {
    args: &'a Args,
    consumer: ConsumerHandle,
    producer: Producer<Bytes, Bytes>,
    /// Of each topic that has been written to.
    partition_counts: BTreeMap<String, usize>,
    replayed: u64,
}

pub(super) fn replay(client: &Client, topic: &str, args: &Args, out: &mut Output) -> Result<()> {
    let mut consumer = reading::consumer(client)?;
    let mut replay = Replay {
        args,
        consumer: consumer.handle(),
        producer: client.producer().acks(Acks::All).allow_auto_create_topics(false).build()?,
        partition_counts: BTreeMap::new(),
        replayed: 0,
    };
    for extent in reading::extents(&consumer, topic, args.partition)? {
        let read = reading::read(&mut consumer, &extent, args, |records| replay.send(records));
        read.with_context(|| format!("stopped after {}", letters(replay.replayed)))?;
    }
    if args.format.json {
        return Ok(out.json(&json!({ "topic": topic, "replayed": replay.replayed }))?);
    }
    Ok(out.line(format_args!("Replayed {} from {topic}.", letters(replay.replayed)))?)
}

fn letters(count: u64) -> String {
    format!("{count} dead letter{}", if count == 1 { "" } else { "s" })
}

impl Replay<'_> {
    /// The mark passes a letter only when it, and every one before it, has been acknowledged.
    fn send(&mut self, records: &[ConsumerRecord]) -> Result<()> {
        let mut deliveries = Vec::new();
        for record in records {
            deliveries.push(self.enqueue(record));
            if deliveries.last().is_some_and(Result::is_err) {
                break;
            }
        }
        let mut done = None;
        let outcome = records.iter().zip(deliveries).try_for_each(|(record, delivery)| {
            let (partition, offset) = (record.topic_partition(), record.offset());
            let sent = delivery.and_then(|delivery| Ok(delivery.wait()?));
            sent.with_context(|| format!("cannot replay {partition} offset {offset}"))?;
            self.replayed += 1;
            done = Some((partition, record.next_offset()));
            Ok(())
        });
        if done.is_some() && self.args.offset.is_none() && self.args.cause.is_none() {
            let noted = self.consumer.commit_offsets(done).wait();
            noted.context("cannot note how far the replay has got, so the next would repeat it")?;
        }
        outcome
    }

    fn enqueue(&mut self, dead: &ConsumerRecord) -> Result<Delivery> {
        let letter = Letter::of(dead.headers());
        let topic = self.args.to.as_deref().or(letter.original_topic.as_deref());
        let topic = topic.context("its headers name no original topic: give one with --to")?;
        if !self.partition_counts.contains_key(topic) {
            let count = self.consumer.partitions(topic).wait()?.len();
            self.partition_counts.insert(topic.to_owned(), count);
        }
        let exists = |&partition: &i32| {
            usize::try_from(partition).is_ok_and(|number| number < self.partition_counts[topic])
        };
        // It gets a new timestamp, since by its old one retention might delete it unread.
        let mut record = Record::to(topic).headers(original_headers(dead.headers()));
        if self.args.to.is_none() {
            record.set_partition(letter.original_partition.filter(exists));
        }
        if let Some(key) = dead.key() {
            record = record.key(key);
        }
        if let Some(value) = dead.value() {
            record = record.value(value);
        }
        Ok(self.producer.enqueue(record).wait()?)
    }
}
