//! Making a spout.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use klamm_client::config::{OffsetReset, Properties};
use klamm_client::consumer::store::OffsetStore;
use klamm_client::consumer::{Consumer, ConsumerBuilder, ConsumerRecord};
use klamm_client::{BoxError, Client, Error, TopicPartition};

use super::pending::Pending;
use super::placement::{Task, Topics, on_assigned};
use super::settings::Settings;
use super::{Backoff, FirstOffset, Guarantee, Spout};
use crate::pattern::Pattern;
use crate::{FOREVER, refuse};

const MAX_RUN_ID_BYTES: usize = 256;

/// The settings of a new [`Spout`]. It ends with [`subscribe`](Self::subscribe) or
/// [`subscribe_pattern`](Self::subscribe_pattern), neither of which waits for the network.
#[must_use]
pub struct SpoutBuilder {
    client: Client,
    consumer: ConsumerBuilder,
    /// It has a group or a store.
    can_commit: bool,
    settings: Settings,
    task: Option<(usize, usize)>,
    refresh_interval: Duration,
}

impl Spout {
    /// Starts a spout. It needs a [group](SpoutBuilder::group), or as a
    /// [task](SpoutBuilder::task) at least an [offset store](SpoutBuilder::offset_store).
    pub fn builder(client: &Client) -> SpoutBuilder {
        let settings = Settings {
            guarantee: Guarantee::default(),
            first_offset: FirstOffset::default(),
            run_id: String::new(),
            max_pending: 10_000,
            max_pending_bytes: 32 << 20,
            receipt_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(10),
            retry: Backoff::default().forever(),
            on_exhausted: None,
        };
        SpoutBuilder {
            client: client.clone(),
            consumer: crate::consumer_builder(client),
            can_commit: client.properties().get("group.id").is_some(),
            settings,
            task: None,
            refresh_interval: Duration::from_secs(10),
        }
    }
}

impl SpoutBuilder {
    /// `group.id`: the group that shares out the partitions, and keeps the offsets.
    pub fn group(self, id: impl AsRef<str>) -> Self {
        self.consumer_properties([("group.id", id.as_ref())])
    }

    /// Keeps the offsets here, and not in Kafka. They are then saved only inside `recv` and `close`.
    pub fn offset_store(self, store: impl OffsetStore) -> Self {
        SpoutBuilder { consumer: self.consumer.offset_store(store), can_commit: true, ..self }
    }

    /// Lays these settings over those that its consumer has so far, which start from the client's.
    /// The spout itself decides `auto.offset.reset`, `enable.auto.commit` and
    /// `enable.auto.offset.store`. Its `isolation.level` is `read_committed` by default.
    pub fn consumer_properties(self, properties: impl Into<Properties>) -> Self {
        let properties = properties.into();
        let can_commit = self.can_commit || properties.get("group.id").is_some();
        SpoutBuilder { consumer: self.consumer.properties(properties), can_commit, ..self }
    }

    /// `auto.commit.interval.ms`: how often what is settled is committed.
    pub fn commit_interval(self, interval: Duration) -> Self {
        // Under librdkafka's names, no time at all means never.
        let interval = interval.max(Duration::from_millis(1));
        SpoutBuilder { consumer: self.consumer.auto_commit_interval(interval), ..self }
    }

    /// Makes it the task of this index, from 0, out of `count`. It joins no group, and reads every
    /// `count`th partition. Each task must be given the same topics.
    pub fn task(self, index: usize, count: usize) -> Self {
        SpoutBuilder { task: Some((index, count)), ..self }
    }

    /// How often a [task](Self::task) looks for new partitions and topics, as it also does after an
    /// error. By default every 10 s. A group goes by the client's `metadata.max.age.ms`.
    pub fn refresh_interval(self, interval: Duration) -> Self {
        SpoutBuilder { refresh_interval: interval.min(FOREVER), ..self }
    }

    /// What it promises of each record.
    pub fn guarantee(mut self, guarantee: Guarantee) -> Self {
        self.settings.guarantee = guarantee;
        self
    }

    /// Where it starts. A partition that a task finds later is read from its commit or its start.
    pub fn first_offset(mut self, first: FirstOffset) -> Self {
        self.settings.first_offset = first;
        self
    }

    /// Names this run in its commits, in at most 256 bytes. By default each spout is a run of its
    /// own. Give all the spouts of a group the same one if their [`FirstOffset`] passes over commits.
    pub fn run_id(mut self, id: impl Into<String>) -> Self {
        self.settings.run_id = id.into();
        self
    }

    /// With this many records emitted and not acked, only failed ones are emitted. By default 10,000.
    pub fn max_pending(mut self, records: usize) -> Self {
        self.settings.max_pending = records;
        self
    }

    /// The same for the bytes of their keys, values and headers, which the last record may pass. By
    /// default 32 MiB.
    pub fn max_pending_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_pending_bytes = bytes;
        self
    }

    /// How long a receipt may go unused before its record has failed. By default 30 s.
    pub fn receipt_timeout(mut self, timeout: Duration) -> Self {
        self.settings.receipt_timeout = timeout.min(FOREVER);
        self
    }

    /// How long it waits for receipts when it closes or gives up partitions. By default 10 s.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.settings.drain_timeout = timeout.min(FOREVER);
        self
    }

    /// When a failed record is emitted again. By default for ever, after waits that double from
    /// 100 ms up to 10 s. Tries that can run out need [`on_exhausted`](Self::on_exhausted).
    pub fn retry(mut self, backoff: Backoff) -> Self {
        self.settings.retry = backoff;
        self
    }

    /// Runs, as a task, for each record that has run out of tries. The record is settled when this
    /// succeeds. If it fails, or takes longer than a receipt may, it is run again after a back-off.
    pub fn on_exhausted<F: Future<Output = Result<(), BoxError>> + Send + 'static>(
        mut self,
        hook: impl Fn(ConsumerRecord) -> F + Send + Sync + 'static,
    ) -> Self {
        self.settings.on_exhausted = Some(Box::new(move |record| Box::pin(hook(record))));
        self
    }

    /// Reads its share of these topics.
    pub fn subscribe(
        self,
        topics: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Spout, Error> {
        let mut names = Vec::from_iter(topics.into_iter().map(|name| name.as_ref().to_owned()));
        names.sort_unstable();
        names.dedup();
        refuse(names.is_empty(), "a spout needs at least one topic")?;
        self.build(Topics::Named(names.clone()), |consumer| consumer.subscribe(names))
    }

    /// Reads its share of the topics whose whole name matches a regular expression.
    pub fn subscribe_pattern(self, pattern: &str) -> Result<Spout, Error> {
        let topics = Topics::Matching(Pattern::new(pattern)?);
        self.build(topics, |consumer| consumer.subscribe_pattern(pattern))
    }

    fn check(&self) -> Result<(), Error> {
        let settings = &self.settings;
        settings.retry.check()?;
        refuse(!self.can_commit, "a spout needs a group or an offset store for its offsets")?;
        refuse(
            !settings.retry.is_endless() && settings.on_exhausted.is_none(),
            "a spout whose tries can run out needs on_exhausted, or it would drop records",
        )?;
        refuse(
            self.task.is_some_and(|(index, count)| index >= count),
            "a task's index must be less than the number of tasks",
        )?;
        refuse(
            settings.first_offset == FirstOffset::Latest
                && self.task.is_none()
                && settings.run_id.is_empty(),
            "with FirstOffset::Latest, a partition that moves to another spout of the group would \
             lose records: give all of them the same run_id, or use UncommittedLatest",
        )?;
        refuse(
            settings.max_pending.min(settings.max_pending_bytes) == 0,
            "a cap must be at least 1",
        )?;
        refuse(settings.receipt_timeout.is_zero(), "receipt_timeout must be more than 0")?;
        refuse(self.refresh_interval.is_zero(), "refresh_interval must be more than 0")?;
        refuse(
            settings.run_id.len() > MAX_RUN_ID_BYTES,
            format_args!("run_id must be at most {MAX_RUN_ID_BYTES} bytes"),
        )
    }

    fn build(
        self,
        topics: Topics,
        subscribe: impl FnOnce(ConsumerBuilder) -> Result<Consumer, Error>,
    ) -> Result<Spout, Error> {
        self.check()?;
        let SpoutBuilder { client, consumer, mut settings, task, refresh_interval, .. } = self;
        if settings.run_id.is_empty() && settings.first_offset.ignores_commits() {
            settings.run_id = format!("{:032x}", rand::random::<u128>());
        }
        let pending = Arc::new(Pending::new(settings));
        let consumer = consumer
            .auto_offset_reset(OffsetReset::Earliest)
            .enable_auto_commit(true)
            .enable_auto_offset_store(false);
        let consumer = match task {
            Some(_) => consumer.assign(Vec::<TopicPartition>::new())?,
            None => subscribe(with_hooks(consumer, &pending))?,
        };
        pending.consumer.get_or_init(|| consumer.handle());
        let task = task.map(|(index, count)| {
            Arc::new(Task { admin: client.admin(), topics, index, count, refresh_interval })
        });
        Ok(Spout::new(consumer, pending, task))
    }
}

fn with_hooks(consumer: ConsumerBuilder, pending: &Arc<Pending>) -> ConsumerBuilder {
    let [assigned, revoked, lost] = [(); 3].map(|()| pending.clone());
    consumer
        .on_assigned(move |_, gained| {
            let pending = assigned.clone();
            async move { Ok(on_assigned(&pending, gained).await?) }
        })
        // The consumer commits what is stored after this.
        .on_revoked(move |_, gone| {
            let pending = revoked.clone();
            async move {
                pending.give_up(&gone, pending.settings.drain_timeout).await;
                Ok(())
            }
        })
        .on_lost(move |_, gone| {
            lost.forget(&gone);
            async { Ok(()) }
        })
}

impl fmt::Debug for SpoutBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SpoutBuilder").field("consumer", &self.consumer).finish_non_exhaustive()
    }
}
