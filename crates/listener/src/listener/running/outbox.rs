//! A listener's producer, and the topics that its failed records go to.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::admin::{Admin, ConfigResource, NewTopic};
use klamm_client::producer::{Delivery, Producer, Record, SendError};
use klamm_client::{Error, ErrorCode, Headers, TopicMetadata};
use parking_lot::Mutex;

use crate::ambient::Joined;
use crate::listener::builder::Source;
use crate::listener::plan::Plan;
use crate::misconfigured;
use crate::pattern::Pattern;

/// What a topic for failed records takes beyond its source, for the headers that they gain.
const HEADER_ROOM_BYTES: i32 = 16 << 10;

pub(in crate::listener) struct Outgoing {
    pub(in crate::listener) topic: String,
    pub(in crate::listener) partition: Option<i32>,
    pub(in crate::listener) key: Option<Bytes>,
    pub(in crate::listener) value: Option<Bytes>,
    pub(in crate::listener) headers: Headers,
}

pub(super) struct Outbox {
    producer: Producer<Bytes, Bytes>,
    admin: Admin,
    /// The topics for failed records that are known to exist, with how many partitions they have at
    /// least.
    targets: Mutex<HashMap<String, i32>>,
}

impl Outgoing {
    pub(super) fn record(&self) -> Record<'_, [u8], [u8]> {
        let mut record = Record::to(&self.topic).headers(self.headers.clone());
        record.set_partition(self.partition);
        record = self.key.iter().fold(record, |record, key| record.key(key));
        self.value.iter().fold(record, |record, value| record.value(value))
    }
}

impl Outbox {
    /// Checks the listener's topics, and sees to those for its failed records.
    pub(super) async fn open(plan: &Plan) -> Result<Outbox, Error> {
        let (producer, admin) = (plan.producer().build()?, plan.client.admin());
        let outbox = Outbox { producer, admin, targets: Mutex::default() };
        let mut sources: Vec<String> = plan.topics().into_iter().map(str::to_owned).collect();
        if let Source::Pattern(text) = &plan.source {
            let pattern = Pattern::new(text)?;
            if plan.missing_topics_fatal || plan.dead_letter_topic("").is_some() {
                let matches = pattern.topics(&outbox.admin).await?;
                sources.extend(matches.iter().map(|topic| topic.name().to_owned()));
                sources.retain(|topic| !plan.ignores(topic));
            }
            if plan.missing_topics_fatal && sources.is_empty() {
                return Err(misconfigured(format!("no topic matches {text:?}")));
            }
        } else if plan.missing_topics_fatal {
            outbox.check_sources(plan).await?;
        }
        for source in &sources {
            outbox.provide_for(plan, source).await?;
        }
        Ok(outbox)
    }

    async fn check_sources(&self, plan: &Plan) -> Result<(), Error> {
        for topic in plan.topics() {
            let Some(count) = self.partitions(topic).await? else {
                return Err(misconfigured(format!("the topic {topic:?} does not exist")));
            };
            if let Source::Partitions(all) = &plan.source
                && let Some(missing) =
                    all.iter().find(|p| p.topic() == topic && p.partition() >= count)
            {
                return Err(misconfigured(format!("the partition {missing} does not exist")));
            }
        }
        Ok(())
    }

    /// Makes sure of the retry and dead-letter topics of `source`.
    pub(super) async fn provide_for(&self, plan: &Plan, source: &str) -> Result<(), Error> {
        let retries = plan.stages().iter().map(|stage| format!("{source}{}", stage.suffix));
        for target in Vec::from_iter(retries.chain(plan.dead_letter_topic(source))) {
            self.provide(plan, source, &target).await?;
        }
        Ok(())
    }

    /// Gives how many partitions `target` has at least.
    async fn provide(&self, plan: &Plan, source: &str, target: &str) -> Result<i32, Error> {
        if let Some(&count) = self.targets.lock().get(target) {
            return Ok(count);
        }
        let count = match self.partitions(target).await? {
            Some(count) => count,
            None if plan.create_topics => self.create(source, target).await?,
            None => {
                let why = format!("the topic {target:?}, for failed records, does not exist");
                return Err(misconfigured(why));
            }
        };
        self.targets.lock().insert(target.to_owned(), count);
        Ok(count)
    }

    async fn create(&self, source: &str, target: &str) -> Result<i32, Error> {
        let mut topic = NewTopic::new(target);
        if let Some(source) = self.describe(source).await? {
            topic = topic.partitions(source.partitions().len() as i32);
            // The least, since a partition has more while it is being moved.
            let replicas = source.partitions().iter().map(|one| one.replicas().len()).min();
            if let Some(replicas @ 1..) = replicas.and_then(|count| i16::try_from(count).ok()) {
                topic = topic.replication_factor(replicas);
            }
        }
        // The client may well not be allowed to ask, and most records are far below the limit.
        let configs = self.admin.describe_configs([ConfigResource::topic(source)]).await.all();
        let limit =
            configs.ok().and_then(|all| all[0].get("max.message.bytes")?.value()?.parse().ok());
        if let Some(limit) = limit {
            topic = topic.config("max.message.bytes", HEADER_ROOM_BYTES.saturating_add(limit));
        }
        match self.admin.create_topics([topic]).await.all() {
            Ok(created) => Ok(created[0].partitions().unwrap_or(0)),
            // Another instance has just made it.
            Err(error) if error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => {
                Ok(self.partitions(target).await?.unwrap_or(0))
            }
            Err(error) => Err(error),
        }
    }

    /// None if the topic does not exist.
    async fn partitions(&self, topic: &str) -> Result<Option<i32>, Error> {
        Ok(self.describe(topic).await?.map(|found| found.partitions().len() as i32))
    }

    async fn describe(&self, topic: &str) -> Result<Option<TopicMetadata>, Error> {
        match self.admin.describe_topics([topic]).await.all() {
            Ok(mut found) => Ok(found.pop()),
            Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn enqueue(
        &self,
        record: Record<'_, [u8], [u8]>,
        transaction: Option<&Joined>,
    ) -> Result<Delivery, SendError> {
        match transaction {
            Some(transaction) => transaction.enqueue(record).await,
            None => self.producer.enqueue(record).await,
        }
    }

    /// Buffers a failed record of `source`, for the partition of its number if there is one.
    pub(super) async fn enqueue_letter(
        &self,
        plan: &Plan,
        source: &str,
        letter: &Outgoing,
        transaction: Option<&Joined>,
    ) -> Result<Delivery, Error> {
        let count = self.provide(plan, source, &letter.topic).await?;
        let mut record = letter.record();
        record.set_partition(letter.partition.filter(|&number| number < count));
        Ok(self.enqueue(record, transaction).await?)
    }

    /// A letter has failed. Its topic may have been deleted, or made anew with fewer partitions.
    pub(super) fn doubt(&self, letter: &Outgoing) {
        self.targets.lock().remove(&letter.topic);
    }

    /// What is still buffered belongs to records that were not committed, and will come again.
    pub(super) async fn close(&self) {
        _ = self.producer.close(Duration::ZERO).await;
    }
}
