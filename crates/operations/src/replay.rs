//! Sending dead letters back to where they came from.

use std::collections::BTreeMap;

use bytes::Bytes;
use klamm_client::config::{Acks, Properties};
use klamm_client::consumer::{ConsumerHandle, ConsumerRecord};
use klamm_client::producer::{Delivery, Producer, Record};
use klamm_client::{Client, Error};
use klamm_listener::listener::DeadLetter;

/// Adds the defaults of a client that reads and replays dead letters.
pub fn add_defaults(properties: &mut Properties) {
    // Some have a second name in librdkafka.
    let defaults: [(&[&str], &str); 4] = [
        // A replay must take whatever a listener's producer did.
        (&["max.request.size", "message.max.bytes"], "16777216"),
        (&["compression.type", "compression.codec"], "lz4"),
        // A letter that an aborted transaction wrote is still in its own topic.
        (&["isolation.level"], "read_committed"),
        // Nothing is read that is not there already.
        (&["fetch.max.wait.ms"], "20"),
    ];
    for (names, value) in defaults {
        if names.iter().all(|name| properties.get(name).is_none()) {
            properties.set(names[0], value);
        }
    }
}

/// A producer of replays.
#[derive(Debug)]
pub struct Replayer {
    consumer: ConsumerHandle,
    producer: Producer<Bytes, Bytes>,
    to: Option<String>,
    /// Of each topic that has been written to.
    partition_counts: BTreeMap<String, usize>,
}

impl Replayer {
    /// Letters go `to` that topic, or else each to its own. `consumer` only looks topics up.
    pub fn new(
        client: &Client,
        consumer: ConsumerHandle,
        to: Option<String>,
    ) -> Result<Replayer, Error> {
        let producer = client.producer().acks(Acks::All).allow_auto_create_topics(false).build()?;
        Ok(Replayer { consumer, producer, to, partition_counts: BTreeMap::new() })
    }

    /// None if nothing says where it should go. If this is cancelled, it may still be sent.
    pub async fn enqueue(&mut self, dead: &ConsumerRecord) -> Result<Option<Delivery>, Error> {
        let letter = DeadLetter::read(dead);
        let Some(topic) = self.to.as_deref().or(letter.map(|letter| letter.topic())) else {
            return Ok(None);
        };
        if !self.partition_counts.contains_key(topic) {
            let count = self.consumer.partitions(topic).await?.len();
            self.partition_counts.insert(topic.to_owned(), count);
        }
        let mut record = letter.map_or_else(|| copy(dead), |letter| letter.replay());
        let stays = |&partition: &i32| {
            self.to.is_none() && (partition as usize) < self.partition_counts[topic]
        };
        record.set_partition(record.get_partition().filter(stays));
        record.set_topic(topic);
        Ok(Some(self.producer.enqueue(record).await?))
    }
}

/// Anyone can write to a dead-letter topic, with any headers.
fn copy(stray: &ConsumerRecord) -> Record<'_, [u8], [u8]> {
    let mut record = Record::to(stray.topic()).headers(stray.headers().clone());
    record.set_key(stray.key().map(|key| key[..].into()));
    record.set_value(stray.value().map(|value| value[..].into()));
    record
}
