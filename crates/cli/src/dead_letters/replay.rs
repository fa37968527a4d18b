//! `--replay`.

use anyhow::{Context, Result};
use klamm::consumer::{ConsumerHandle, ConsumerRecord};
use klamm::producer::Delivery;
use klamm::{Blocking, Client};
use klamm_operations::replay::Replayer;
use serde_json::json;

use super::{Args, reading};
use crate::output::Output;

struct Replay<'a> {
    args: &'a Args,
    consumer: ConsumerHandle,
    replayer: Replayer,
    replayed: u64,
}

pub(super) fn replay(client: &Client, topic: &str, args: &Args, out: &mut Output) -> Result<()> {
    let mut consumer = reading::consumer(client)?;
    let mut replay = Replay {
        args,
        consumer: consumer.handle(),
        replayer: Replayer::new(client, consumer.handle(), args.to.clone())?,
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
        let delivery = self.replayer.enqueue(dead).wait()?;
        delivery.context("its headers name no original topic: give one with --to")
    }
}
