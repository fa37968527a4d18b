//! `--replay`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use bytes::Bytes;
use klamm::config::Acks;
use klamm::consumer::{ConsumerHandle, ConsumerRecord};
use klamm::listener::DeadLetter;
use klamm::producer::{Delivery, Producer, Record};
use klamm::{Blocking, Client};
use serde_json::json;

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
        let letter = DeadLetter::read(dead);
        let topic = self.args.to.as_deref().or(letter.map(|letter| letter.topic()));
        let topic = topic.context("its headers name no original topic: give one with --to")?;
        if !self.partition_counts.contains_key(topic) {
            let count = self.consumer.partitions(topic).wait()?.len();
            self.partition_counts.insert(topic.to_owned(), count);
        }
        let mut record = letter.map_or_else(|| copy(dead), |letter| letter.replay());
        let stays = |&partition: &i32| {
            self.args.to.is_none() && (partition as usize) < self.partition_counts[topic]
        };
        record.set_partition(record.get_partition().filter(stays));
        record.set_topic(topic);
        Ok(self.producer.enqueue(record).wait()?)
    }
}

/// Anyone can write to a dead-letter topic, with any headers.
fn copy(stray: &ConsumerRecord) -> Record<'_, [u8], [u8]> {
    let mut record = Record::to(stray.topic()).headers(stray.headers().clone());
    record.set_key(stray.key().map(|key| key[..].into()));
    record.set_value(stray.value().map(|value| value[..].into()));
    record
}
