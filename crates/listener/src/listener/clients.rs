//! The consumers and producers of a listener, from its settings.

use klamm_client::config::{Acks, Compression, OffsetReset, Properties};
use klamm_client::consumer::ConsumerBuilder;
use klamm_client::producer::{ProducerBuilder, TransactionalProducer};
use klamm_client::serialization::Bytes;
use klamm_client::{Client, Error};

use super::plan::Plan;
use super::retry_topics::Stage;

/// Settings in the order in which they are laid over each other, the client's first.
pub(super) struct Layers(Vec<Properties>);

impl Layers {
    pub(super) fn new(client: &Client, others: Vec<Properties>) -> Layers {
        Layers(std::iter::once(client.properties().clone()).chain(others).collect())
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|layer| layer.get(key))
    }
}

impl Plan {
    /// Whether a partition without a commit may start past its first record.
    pub(super) fn may_skip_ahead(&self) -> bool {
        self.consumer.get("auto.offset.reset").is_some_and(|reset| reset != "earliest")
    }

    /// The consumer of this number, for the listener's own topics or for a stage of retries.
    pub(super) fn consumer(&self, stage: Option<&Stage>, number: usize) -> ConsumerBuilder {
        let suffix = stage.map_or("", |stage| &stage.suffix);
        let mut builder = crate::consumer_builder(&self.client);
        for layer in &self.consumer.0 {
            builder = builder.properties(layer);
        }
        // Kafka's default would pass over what was written before the group first came.
        if stage.is_some() || self.consumer.get("auto.offset.reset").is_none() {
            builder = builder.auto_offset_reset(OffsetReset::Earliest);
        }
        // Two members of one name would fence each other.
        if let Some(instance) = self.consumer.get("group.instance.id") {
            let id = self.id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            builder = builder.group_instance_id(format!("{instance}-{id}-{number}"));
        }
        builder
            .set("group.id", format_args!("{}{suffix}", self.group))
            .set("client.id", format_args!("{}{suffix}-{number}", self.client_id_prefix))
            .enable_auto_commit(false)
    }

    pub(super) fn producer(&self) -> ProducerBuilder<Bytes, Bytes> {
        let mut builder = self.client.producer();
        for layer in &self.producer.0 {
            builder = builder.properties(layer);
        }
        // A dead letter is larger than the record that it was, which a broker has taken.
        if ["max.request.size", "message.max.bytes"].iter().all(|k| self.producer.get(k).is_none())
        {
            builder = builder.max_request_size(16 << 20);
        }
        // The record may have fitted its topic only because it was compressed.
        if ["compression.type", "compression.codec"].iter().all(|k| self.producer.get(k).is_none())
        {
            builder = builder.compression(Compression::Lz4);
        }
        // A record is committed on the strength of this write.
        builder.acks(Acks::All)
    }

    /// The producer of that consumer's transactions, if the listener has any. Its id is the same at
    /// each start, so that it aborts what the run before has left open.
    pub(super) async fn transactional_producer(
        &self,
        stage: Option<&Stage>,
        number: usize,
    ) -> Result<Option<TransactionalProducer<Bytes, Bytes>>, Error> {
        let Some(prefix) = &self.transaction_id_prefix else { return Ok(None) };
        let suffix = stage.map_or("", |stage| &stage.suffix);
        let id = format!("{prefix}{}{suffix}.{}.{number}", self.group, self.id);
        self.producer().transactional(id).await.map(Some)
    }
}
