//! A listener's options, checked and with their defaults filled in.

use std::sync::Arc;
use std::time::Duration;

use klamm_client::consumer::ConsumerRecord;
use klamm_client::{Client, Error};

use super::builder::Source;
use super::clients::Layers;
use super::handler::Factory;
use super::options::{AssignedHook, LastResort, MakeSpan, Observer, Options, Order, Test};
use super::retry_topics::{RetryTopics, Stage};
use super::{AckMode, Backoff, Failure, Listener, ListenerType};
use crate::{FOREVER, misconfigured, refuse};

const MAX_CONSUMERS: usize = 1024;
const MAX_HANDLERS: usize = 65_536;
const DEAD_LETTER_SUFFIX: &str = "-dlt";

pub(super) struct Plan {
    pub(super) id: Arc<str>,
    pub(super) sets: Vec<String>,
    pub(super) group: String,
    pub(super) source: Source,
    pub(super) handler: Factory,
    pub(super) on_error: Option<Factory>,
    pub(super) is_batch: bool,
    /// Whether a call can send records, which are lost with it if it fails.
    pub(super) may_reply: bool,
    /// The most records in one call.
    pub(super) max_batch: usize,
    pub(super) forward_to: Option<String>,
    pub(super) auto_start: bool,
    pub(super) missing_topics_fatal: bool,
    pub(super) concurrency: usize,
    pub(super) order: Order,
    pub(super) max_pending: usize,
    pub(super) max_pending_bytes: usize,
    pub(super) idle_between_polls: Duration,
    pub(super) auth_exception_retry_interval: Option<Duration>,
    pub(super) ack_mode: AckMode,
    pub(super) ack_count: usize,
    pub(super) ack_time: Duration,
    pub(super) retry: Backoff,
    pub(super) retry_if: Option<Test<Failure>>,
    pub(super) retry_topics: Option<RetryTopics>,
    pub(super) last_resort: LastResort,
    pub(super) create_topics: bool,
    pub(super) drain_timeout: Duration,
    pub(super) idle_event_interval: Option<Duration>,
    pub(super) idle_partition_event_interval: Option<Duration>,
    pub(super) filter: Option<Test<ConsumerRecord>>,
    pub(super) on_assigned: Option<AssignedHook>,
    pub(super) span: Option<MakeSpan>,
    pub(super) observers: Vec<Observer>,
    pub(super) client: Client,
    pub(super) client_id_prefix: String,
    /// Set if it is transactional.
    pub(super) transaction_id_prefix: Option<String>,
    pub(super) consumer: Layers,
    pub(super) producer: Layers,
}

impl Plan {
    pub(super) fn new(
        id: &str,
        listener: Listener,
        defaults: &Options,
        client: &Client,
    ) -> Result<Plan, Error> {
        let Listener { sets, source, handler, on_error, forward_to, options, .. } = listener;
        let o = options.over(defaults);
        let (consumer, producer) =
            (Layers::new(client, o.consumer), Layers::new(client, o.producer));
        let group = o.group.or(consumer.get("group.id").map(str::to_owned));
        let prefix = o.client_id_prefix.or(consumer.get("client.id").map(str::to_owned));

        let is_timed = consumer.get("enable.auto.commit").is_some_and(|value| {
            ["true", "t", "1"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
        });
        let interval = consumer.get("auto.commit.interval.ms").and_then(|ms| ms.parse().ok());
        let interval =
            interval.filter(|_| is_timed).map(|ms: u64| Duration::from_millis(ms.max(1)));
        let ack_mode = o.ack_mode.unwrap_or(match (handler.needs.ack, is_timed) {
            (true, _) => AckMode::Manual,
            (false, true) => AckMode::Time,
            (false, false) => AckMode::Batch,
        });

        let is_batch = handler.needs.batch;
        let max_poll_records = consumer.get("max.poll.records").and_then(|n| n.parse().ok());
        let is_manual = matches!(ack_mode, AckMode::Manual | AckMode::ManualImmediate);
        refuse(handler.needs.ack && !is_manual, "a handler that takes an Ack needs a manual mode")?;
        refuse(
            is_batch && o.listener_type == Some(ListenerType::Single),
            "its type is single, but its handler takes a batch",
        )?;
        refuse(
            !is_batch && o.listener_type == Some(ListenerType::Batch),
            "its type is batch, but its handler takes neither a Batch nor Values",
        )?;
        refuse(
            is_batch && on_error.as_ref().is_some_and(|on_error| on_error.needs.record),
            "its handler takes a batch, so its error handler cannot take parts of one record",
        )?;

        let transaction_id_prefix = o.transaction_id_prefix.flatten();
        let is_transactional = transaction_id_prefix.is_some();
        let needs_one = on_error.iter().chain([&handler]).any(|it| it.needs.transaction);
        refuse(
            needs_one && !is_transactional,
            "a handler that takes a TransactionHandle needs a transactional listener",
        )?;
        refuse(is_transactional && is_timed, "enable.auto.commit=true cannot be transactional")?;

        let order = o.order.unwrap_or(Order::Partition);
        let suffix = o.retry_topic_suffix.as_deref().unwrap_or("-retry");
        refuse(suffix.is_empty(), "retry_topic_suffix is empty")?;
        let retry_topics =
            o.retry_topics.map(|waits| RetryTopics::new(waits, suffix)).transpose()?;
        let (retry, last_resort) = match retry_topics {
            Some(_) => (Backoff::none(), LastResort::DeadLetter(None)),
            None => (Backoff::default(), LastResort::Stop),
        };
        let plan = Plan {
            id: id.into(),
            sets,
            group: group
                .ok_or_else(|| misconfigured("it has no group, and there is no group.id"))?,
            source: source.unwrap_or(Source::Topics(Vec::new())),
            handler: handler.bind(&o.states)?,
            on_error: on_error.map(|on_error| on_error.bind(&o.states)).transpose()?,
            is_batch,
            may_reply: handler.needs.reply || is_transactional,
            max_batch: if is_batch { max_poll_records.unwrap_or(500) } else { 1 },
            forward_to,
            auto_start: o.auto_start.unwrap_or(true),
            missing_topics_fatal: o.missing_topics_fatal.unwrap_or(false),
            concurrency: o.concurrency.unwrap_or(1),
            order,
            max_pending: o.max_pending.unwrap_or(order.handlers().saturating_mul(16).max(2000)),
            max_pending_bytes: o.max_pending_bytes.unwrap_or(32 << 20),
            idle_between_polls: o.idle_between_polls.unwrap_or_default().min(FOREVER),
            auth_exception_retry_interval: o
                .auth_exception_retry_interval
                .map(|it| it.min(FOREVER)),
            ack_mode,
            ack_count: o.ack_count.unwrap_or(1),
            ack_time: o.ack_time.or(interval).unwrap_or(Duration::from_secs(5)).min(FOREVER),
            retry: o.retry.unwrap_or(retry),
            retry_if: o.retry_if,
            retry_topics,
            last_resort: o.last_resort.unwrap_or(last_resort),
            create_topics: o.create_topics.unwrap_or(true),
            drain_timeout: o.drain_timeout.unwrap_or(Duration::from_secs(10)).min(FOREVER),
            idle_event_interval: o.idle_event_interval,
            idle_partition_event_interval: o.idle_partition_event_interval,
            filter: o.filter,
            on_assigned: o.on_assigned,
            span: o.span,
            observers: o.observers,
            client: client.clone(),
            client_id_prefix: prefix.unwrap_or_else(|| id.to_owned()),
            transaction_id_prefix,
            consumer,
            producer,
        };
        plan.check().map(|()| plan)
    }

    fn check(&self) -> Result<(), Error> {
        self.retry.check()?;
        self.check_transactions()?;
        let counts = [
            ("concurrency", self.concurrency, MAX_CONSUMERS),
            ("the number of handlers at once", self.order.handlers(), MAX_HANDLERS),
            ("max_pending", self.max_pending, usize::MAX),
            ("max_pending_bytes", self.max_pending_bytes, usize::MAX),
            ("ack_count", self.ack_count, usize::MAX),
        ];
        for (name, count, most) in counts {
            refuse(count == 0, format_args!("{name} must be at least 1"))?;
            refuse(count > most, format_args!("{name} must be at most {most}"))?;
        }
        let intervals = [
            ("ack_time", Some(self.ack_time)),
            ("idle_event_interval", self.idle_event_interval),
            ("idle_partition_event_interval", self.idle_partition_event_interval),
        ];
        for (name, interval) in intervals {
            refuse(interval == Some(Duration::ZERO), format_args!("{name} must be more than 0"))?;
        }
        let (topics, is_pattern) = (self.topics(), matches!(self.source, Source::Pattern(_)));
        refuse(topics.is_empty() && !is_pattern, "it has no topics, pattern or partitions")?;
        refuse(is_pattern && self.retry_topics.is_some(), "a pattern cannot have retry topics")?;
        refuse(
            self.is_batch && matches!(self.order, Order::Key(_)),
            "batches cannot be handled in parallel by key",
        )?;
        for topic in &topics {
            let retries = self.stages().iter().map(|stage| format!("{topic}{}", stage.suffix));
            for target in retries.chain(self.dead_letter_topic(topic)) {
                let why =
                    format_args!("it would read {target:?}, to which it sends failed records");
                refuse(topics.contains(&target.as_str()), why)?;
            }
        }
        Ok(())
    }

    /// Each transaction commits the offset after its records, so all before them must be committed.
    fn check_transactions(&self) -> Result<(), Error> {
        refuse(
            self.producer.get("transactional.id").is_some_and(|id| !id.is_empty()),
            "its consumers cannot share a transactional.id: make it transactional, with a prefix",
        )?;
        let Some(prefix) = &self.transaction_id_prefix else { return Ok(()) };
        refuse(prefix.trim().is_empty(), "the prefix of its transactional ids is empty")?;
        let level = self.consumer.get("isolation.level");
        let obstacle = match (self.order, self.ack_mode) {
            (Order::Key(_), _) => "parallel_by_key, which finishes records out of order",
            (Order::None(_), _) => "parallel, which finishes records out of order",
            (_, AckMode::Manual | AckMode::ManualImmediate) => {
                "a manual ack_mode or an Ack, which settles records apart from their transaction"
            }
            (_, AckMode::Time | AckMode::Count | AckMode::CountTime) => {
                "an ack_mode by time or count, since each call commits its own offsets"
            }
            _ if level.is_some_and(|level| level.eq_ignore_ascii_case("read_uncommitted")) => {
                "isolation.level=read_uncommitted, which reads aborted records"
            }
            _ => return Ok(()),
        };
        Err(misconfigured(format!("it cannot be transactional with {obstacle}")))
    }

    /// Whether it joins its group.
    pub(super) fn subscribes(&self) -> bool {
        !matches!(self.source, Source::Partitions(_))
    }

    /// Those that it names, in order.
    pub(super) fn topics(&self) -> Vec<&str> {
        let mut topics: Vec<&str> = match &self.source {
            Source::Topics(topics) => topics.iter().map(String::as_str).collect(),
            Source::Partitions(partitions) => partitions.iter().map(|one| one.topic()).collect(),
            Source::Pattern(_) => Vec::new(),
        };
        topics.sort_unstable();
        topics.dedup();
        topics
    }

    pub(super) fn stages(&self) -> &[Stage] {
        self.retry_topics.as_ref().map_or(&[], |topics| &topics.stages)
    }

    pub(super) fn dead_letter_topic(&self, source: &str) -> Option<String> {
        let LastResort::DeadLetter(named) = &self.last_resort else { return None };
        Some(named.clone().unwrap_or_else(|| format!("{source}{DEAD_LETTER_SUFFIX}")))
    }

    /// Whether a pattern has caught its own dead letters, which would go round for ever.
    pub(super) fn ignores(&self, topic: &str) -> bool {
        match (&self.source, &self.last_resort) {
            (Source::Pattern(_), LastResort::DeadLetter(Some(named))) => topic == named,
            (Source::Pattern(_), LastResort::DeadLetter(None)) => {
                topic.ends_with(DEAD_LETTER_SUFFIX)
            }
            _ => false,
        }
    }
}

impl Order {
    pub(super) fn handlers(self) -> usize {
        match self {
            Order::Partition => 1,
            Order::Key(handlers) | Order::None(handlers) => handlers,
        }
    }
}
