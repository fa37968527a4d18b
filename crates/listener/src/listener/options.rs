//! What can be set on one listener, or on [`Listeners`] for all of them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use klamm_client::config::Properties;
use klamm_client::consumer::ConsumerRecord;
use klamm_client::{BoxError, TopicPartition};
use tracing::Span;

use super::handler::States;
use super::{Backoff, Control, Event, Failure, Listener, Listeners};

/// When settled records are committed. No mode commits a record that is not settled, and each
/// commits when partitions are given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AckMode {
    /// After each call of the handler. The next call waits for the commit.
    Record,
    /// After the records that were received together, and at least once a second. The default.
    Batch,
    /// Once every [`ack_time`](Listener::ack_time).
    Time,
    /// Once [`ack_count`](Listener::ack_count) records have been settled.
    Count,
    /// At whichever of those two comes first.
    CountTime,
    /// The handler settles records with an [`Ack`](super::Ack), and they are committed as in
    /// `Batch`. The default for a handler that takes one.
    Manual,
    /// As `Manual`, but each ack starts a commit. If the handler has acked by the time it returns,
    /// the next call waits for that commit.
    ManualImmediate,
}

/// Whether a handler takes one record or many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ListenerType {
    /// One record in each call.
    Single,
    /// A [`Batch`](super::Batch) or [`Values`](super::Values).
    Batch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Partition,
    /// With how many handlers run at once.
    Key(usize),
    None(usize),
}

/// What becomes of a record that has run out of tries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum LastResort {
    Stop,
    Skip,
    /// To this topic, or to one named after the record's.
    DeadLetter(Option<String>),
}

pub(super) type Test<T> = Arc<dyn Fn(&T) -> bool + Send + Sync>;
pub(super) type Observer = Arc<dyn Fn(&Event) + Send + Sync>;
pub(super) type MakeSpan = Arc<dyn Fn(&ConsumerRecord) -> Span + Send + Sync>;
pub(super) type AssignedHook = Arc<
    dyn Fn(Control, Vec<TopicPartition>) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync,
>;

/// Declares the options: those that a listener's own replace, and those that they add to.
macro_rules! options {
    ($($one:ident: $One:ty,)* ; $($many:ident: $Many:ty,)*) => {
        #[derive(Clone, Default)]
        pub(super) struct Options {
            $(pub(super) $one: Option<$One>,)*
            $(pub(super) $many: $Many,)*
        }

        impl Options {
            pub(super) fn over(self, defaults: &Options) -> Options {
                let mut all = defaults.clone();
                $(all.$one = self.$one.or(all.$one);)*
                $(all.$many.extend(self.$many);)*
                all
            }
        }
    };
}

options! {
    group: String,
    client_id_prefix: String,
    transaction_id_prefix: Option<String>,
    auto_start: bool,
    missing_topics_fatal: bool,
    listener_type: ListenerType,
    concurrency: usize,
    order: Order,
    max_pending: usize,
    max_pending_bytes: usize,
    idle_between_polls: Duration,
    auth_exception_retry_interval: Duration,
    ack_mode: AckMode,
    ack_count: usize,
    ack_time: Duration,
    retry: Backoff,
    retry_if: Test<Failure>,
    retry_topics: Backoff,
    retry_topic_suffix: String,
    last_resort: LastResort,
    create_topics: bool,
    drain_timeout: Duration,
    idle_event_interval: Duration,
    idle_partition_event_interval: Duration,
    filter: Test<ConsumerRecord>,
    on_assigned: AssignedHook,
    span: MakeSpan,
    ;
    observers: Vec<Observer>,
    consumer: Vec<Properties>,
    producer: Vec<Properties>,
    states: States,
}

/// Gives [`Listener`] and [`Listeners`] the same methods.
macro_rules! on_both {
    ($($method:item)*) => {
        /// Options. Each replaces what [`Listeners`] was given, unless it says otherwise.
        impl Listener {
            $($method)*
        }

        /// Options for all the listeners, in whatever order they are added.
        impl Listeners {
            $($method)*
        }
    };
}

on_both! {
    /// The consumer group, in place of any `group.id`.
    pub fn group(mut self, id: impl Into<String>) -> Self {
        self.options.group = Some(id.into());
        self
    }

    /// Its consumers' `client.id`s are this with `-0`, `-1` and so on. By default it is the
    /// `client.id` that was set, or else the listener's id.
    pub fn client_id_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.options.client_id_prefix = Some(prefix.into());
        self
    }

    /// Makes each call of the handler a transaction, which commits its replies, what it sends through
    /// a [`TransactionHandle`](klamm_client::producer::TransactionHandle) or a
    /// [`TransactionalTemplate`](crate::template::TransactionalTemplate), and its offsets. So is the
    /// move of a failed record. A consumer then runs one handler at a time.
    ///
    /// Its `transactional.id`s start with `prefix`, which **each instance of the application needs
    /// its own of**, and should keep across restarts. It does not start if it is parallel, has an ack
    /// mode other than `Record` or `Batch`, or reads uncommitted records.
    pub fn transactional(mut self, prefix: impl Into<String>) -> Self {
        self.options.transaction_id_prefix = Some(Some(prefix.into()));
        self
    }

    /// Undoes [`transactional`](Self::transactional). The default.
    pub fn non_transactional(mut self) -> Self {
        self.options.transaction_id_prefix = Some(None);
        self
    }

    /// Whether it starts by itself, as by default, or waits for the [registry](super::Registry).
    pub fn auto_start(mut self, is_automatic: bool) -> Self {
        self.options.auto_start = Some(is_automatic);
        self
    }

    /// Whether it fails to start if one of its topics or partitions does not exist, or its pattern
    /// matches none. By default it waits for them.
    pub fn missing_topics_fatal(mut self, is_fatal: bool) -> Self {
        self.options.missing_topics_fatal = Some(is_fatal);
        self
    }

    /// Refuses to start with a handler of the other type. By default its arguments decide.
    pub fn listener_type(mut self, listener_type: ListenerType) -> Self {
        self.options.listener_type = Some(listener_type);
        self
    }

    /// How many consumers it has, from 1 (the default) to 1,024. They share its partitions.
    pub fn concurrency(mut self, consumers: usize) -> Self {
        self.options.concurrency = Some(consumers);
        self
    }

    /// Handles each partition's records one after another. The default.
    pub fn ordered(mut self) -> Self {
        self.options.order = Some(Order::Partition);
        self
    }

    /// Runs up to this many handlers at once in each partition, but one at a time and in order for
    /// each key. Records without a key have no order. Not for batches.
    pub fn parallel_by_key(mut self, handlers: usize) -> Self {
        self.options.order = Some(Order::Key(handlers));
        self
    }

    /// Runs up to this many handlers at once in each partition, in no order.
    pub fn parallel(mut self, handlers: usize) -> Self {
        self.options.order = Some(Order::None(handlers));
        self
    }

    /// A partition with this many unsettled records gets no more. By default 2,000, or 16 for each
    /// handler that may run at once if that is more. It may be exceeded by up to `max.poll.records`.
    pub fn max_pending(mut self, records: usize) -> Self {
        self.options.max_pending = Some(records);
        self
    }

    /// The same for their bytes, shared out evenly among a consumer's partitions. By default 32 MiB.
    pub fn max_pending_bytes(mut self, bytes: usize) -> Self {
        self.options.max_pending_bytes = Some(bytes);
        self
    }

    /// How long a consumer waits after it has received records, before it takes more. Keep it well
    /// under `max.poll.interval.ms`.
    pub fn idle_between_polls(mut self, wait: Duration) -> Self {
        self.options.idle_between_polls = Some(wait);
        self
    }

    /// How long it waits before it tries again, when the ACLs refuse it its group or one of its
    /// topics. Without this it fails then. Keep it well under `max.poll.interval.ms`.
    pub fn auth_exception_retry_interval(mut self, wait: Duration) -> Self {
        self.options.auth_exception_retry_interval = Some(wait);
        self
    }

    /// When it commits. Without this, `enable.auto.commit=true` means [`AckMode::Time`] at
    /// `auto.commit.interval.ms`.
    pub fn ack_mode(mut self, mode: AckMode) -> Self {
        self.options.ack_mode = Some(mode);
        self
    }

    /// For [`AckMode::Count`] and [`AckMode::CountTime`]. By default 1.
    pub fn ack_count(mut self, records: usize) -> Self {
        self.options.ack_count = Some(records);
        self
    }

    /// For [`AckMode::Time`] and [`AckMode::CountTime`]. By default 5 s.
    pub fn ack_time(mut self, interval: Duration) -> Self {
        self.options.ack_time = Some(interval);
        self
    }

    /// How a failed record is tried again in place, while those that must follow it wait. By
    /// default [`Backoff::default`], or not at all if there are retry topics.
    pub fn retry(mut self, backoff: Backoff) -> Self {
        self.options.retry = Some(backoff);
        self
    }

    /// Tries again only after the failures that pass this test. One that is
    /// [permanent](Failure::permanent) is never retried.
    pub fn retry_if(mut self, test: impl Fn(&Failure) -> bool + Send + Sync + 'static) -> Self {
        self.options.retry_if = Some(Arc::new(test));
        self
    }

    /// Moves a failed record to a retry topic and tries it again from there, so that it holds up no
    /// other, and loses its order. Not for a pattern.
    ///
    /// `orders` gets `orders-retry` if all waits are equal, and otherwise `orders-retry-1000` and so
    /// on, by the wait in milliseconds. The group with the same suffix reads each. What runs out of
    /// tries is [dead-lettered](Self::dead_letter) unless something else was chosen.
    pub fn retry_topics(mut self, backoff: Backoff) -> Self {
        self.options.retry_topics = Some(backoff);
        self
    }

    /// Takes the place of `-retry`. Groups that read the same topic each need their own, or they
    /// handle each other's retries too.
    pub fn retry_topic_suffix(mut self, suffix: impl Into<String>) -> Self {
        self.options.retry_topic_suffix = Some(suffix.into());
        self
    }

    /// Moves a record that has run out of tries to the topic of its own topic's name and `-dlt`.
    pub fn dead_letter(mut self) -> Self {
        self.options.last_resort = Some(LastResort::DeadLetter(None));
        self
    }

    /// Moves a record that has run out of tries to this topic.
    pub fn dead_letter_to(mut self, topic: impl Into<String>) -> Self {
        self.options.last_resort = Some(LastResort::DeadLetter(Some(topic.into())));
        self
    }

    /// Logs a record that has run out of tries, and **drops** it.
    pub fn skip_failed(mut self) -> Self {
        self.options.last_resort = Some(LastResort::Skip);
        self
    }

    /// Stops the partition of a record that has run out of tries, while the others go on. The
    /// default. Resuming the partition or the listener tries that record afresh.
    pub fn stop_at_failed(mut self) -> Self {
        self.options.last_resort = Some(LastResort::Stop);
        self
    }

    /// Whether retry and dead-letter topics that are missing at the start are created, as by
    /// default, or keep it from starting.
    pub fn create_topics(mut self, may_create: bool) -> Self {
        self.options.create_topics = Some(may_create);
        self
    }

    /// How long running handlers and outstanding acks get when it stops, seeks or gives up
    /// partitions. They are then cancelled, and their records are not committed. By default 10 s.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.options.drain_timeout = Some(timeout);
        self
    }

    /// Sends [`Idle`](super::EventKind::Idle) this often while a consumer has nothing to do.
    pub fn idle_event_interval(mut self, interval: Duration) -> Self {
        self.options.idle_event_interval = Some(interval);
        self
    }

    /// The same for [`PartitionIdle`](super::EventKind::PartitionIdle).
    pub fn idle_partition_event_interval(mut self, interval: Duration) -> Self {
        self.options.idle_partition_event_interval = Some(interval);
        self
    }

    /// Handles only the records for which this is **true**. The others count as settled.
    pub fn filter(
        mut self,
        keep: impl Fn(&ConsumerRecord) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.options.filter = Some(Arc::new(keep));
        self
    }

    /// Runs when it gains partitions, before any record of theirs is handled. This is the place to
    /// seek. If it fails, that is reported and the partitions are read all the same.
    pub fn on_assigned<F: Future<Output = Result<(), BoxError>> + Send + 'static>(
        mut self,
        hook: impl Fn(Control, Vec<TopicPartition>) -> F + Send + Sync + 'static,
    ) -> Self {
        self.options.on_assigned = Some(Arc::new(move |control, gained| Box::pin(hook(control, gained))));
        self
    }

    /// Adds an observer of events to any others. It runs in the listener's tasks, and must not block.
    pub fn on_event(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.options.observers.push(Arc::new(observer));
        self
    }

    /// Makes the span in which a record, or the batch that it leads, is handled, in place of the
    /// built-in one. Use it to give OpenTelemetry the parent, or give [`Span::none`] for no spans.
    pub fn span(mut self, make: impl Fn(&ConsumerRecord) -> Span + Send + Sync + 'static) -> Self {
        self.options.span = Some(Arc::new(make));
        self
    }

    /// Lays these settings over those that its consumers have so far, which start from the client's.
    /// `isolation.level` is `read_committed` by default.
    pub fn consumer_properties(mut self, properties: impl Into<Properties>) -> Self {
        self.options.consumer.push(properties.into());
        self
    }

    /// The same for the producer of its replies, retries and dead letters. `acks` is always `all`,
    /// and `compression.type` is `lz4` by default.
    pub fn producer_properties(mut self, properties: impl Into<Properties>) -> Self {
        self.options.producer.push(properties.into());
        self
    }

    /// Gives handlers a clone of this as [`State<T>`](super::State). There is one for each type.
    pub fn with_state<T: Clone + Send + Sync + 'static>(mut self, state: T) -> Self {
        self.options.states.insert(std::any::TypeId::of::<T>(), Arc::new(state));
        self
    }
}
