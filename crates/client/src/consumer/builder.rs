//! Making a consumer.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::Uuid;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::assignor::{Assignor, CooperativeSticky, Range, RoundRobin, Sticky};
use super::commit::MAX_QUEUED_COMMITS;
use super::decoder::Decoder;
use super::driver::drive;
use super::fetch::Fetcher;
use super::group::{Hook, Hooks, Membership, Rebalancer, Subscription};
use super::handle::checked;
use super::interceptor::Interceptors;
use super::reader::Reader;
use super::shared::{Shared, State};
use super::store::{OffsetStore, StoreCalls};
use super::{Consumer, ConsumerHandle, Interceptor};
use crate::config::{
    AssignorChoice, ConsumerConfig, GroupProtocol, IsolationLevel, OffsetReset, Properties,
};
use crate::serialization::Deserializer;
use crate::shared::Core;
use crate::{BoxError, Client, Error, ErrorKind, TopicPartition};

impl Client {
    /// Starts a consumer in the group of this id. It gives raw keys and values unless
    /// [`typed`](ConsumerBuilder::typed) says otherwise.
    pub fn consumer(&self, group_id: impl AsRef<str>) -> ConsumerBuilder {
        let mut builder = self.consumer_builder();
        builder.plain.properties.put("group.id", group_id.as_ref());
        builder
    }

    /// Starts a consumer that has no group, unless the client's properties have a `group.id`. End
    /// it with [`assign`](ConsumerBuilder::assign).
    pub fn consumer_builder(&self) -> ConsumerBuilder {
        let plain = Plain {
            core: self.core.clone(),
            properties: self.core.properties.clone(),
            assignors: Vec::new(),
            hooks: Hooks::default(),
            store: None,
            mistake: None,
        };
        let interceptors = Interceptors(Vec::new());
        ConsumerBuilder { plain, keys: Bytes::new(), values: Bytes::new(), interceptors }
    }
}

/// The settings of a new [`Consumer`]. It ends with [`subscribe`](Self::subscribe),
/// [`subscribe_pattern`](Self::subscribe_pattern) or [`assign`](Self::assign), none of which waits
/// for the network.
#[must_use]
pub struct ConsumerBuilder<K: Deserializer = Bytes, V: Deserializer = Bytes> {
    plain: Plain,
    keys: K,
    values: V,
    interceptors: Interceptors<K::Output, V::Output>,
}

/// All that does not depend on the types of keys and values.
struct Plain {
    core: Arc<Core>,
    properties: Properties,
    assignors: Vec<Box<dyn Assignor>>,
    hooks: Hooks,
    store: Option<StoreCalls>,
    mistake: Option<&'static str>,
}

impl ConsumerBuilder {
    /// Chooses the deserializers by their types, as in `.typed::<String, Json<Order>>()`.
    pub fn typed<K: Deserializer + Default, V: Deserializer + Default>(
        self,
    ) -> ConsumerBuilder<K, V> {
        self.deserializers(K::default(), V::default())
    }

    /// Chooses deserializers that have settings or state. Do so before adding interceptors.
    pub fn deserializers<K: Deserializer, V: Deserializer>(
        mut self,
        keys: K,
        values: V,
    ) -> ConsumerBuilder<K, V> {
        if !self.interceptors.0.is_empty() {
            self.plain.mistake = Some("choose the deserializers before adding an interceptor");
        }
        ConsumerBuilder { plain: self.plain, keys, values, interceptors: Interceptors(Vec::new()) }
    }
}

impl<K: Deserializer, V: Deserializer> ConsumerBuilder<K, V> {
    /// `auto.offset.reset`: where to start without a valid offset.
    pub fn auto_offset_reset(self, reset: OffsetReset) -> Self {
        self.put("auto.offset.reset", reset)
    }

    /// `enable.auto.commit`: whether what is finished is committed on a timer, before partitions are
    /// revoked, and at close.
    pub fn enable_auto_commit(self, is_enabled: bool) -> Self {
        self.put("enable.auto.commit", is_enabled)
    }

    /// `auto.commit.interval.ms`: that timer.
    pub fn auto_commit_interval(self, interval: Duration) -> Self {
        self.put_duration("auto.commit.interval.ms", interval)
    }

    /// `enable.auto.offset.store`: if false, only what the application
    /// [stores](ConsumerHandle::store_offset) counts as finished.
    pub fn enable_auto_offset_store(self, is_enabled: bool) -> Self {
        self.put("enable.auto.offset.store", is_enabled)
    }

    /// `isolation.level`: whether records of open and aborted transactions are read.
    pub fn isolation_level(self, level: IsolationLevel) -> Self {
        self.put("isolation.level", level)
    }

    /// `group.protocol`: whether the members share out the partitions, or the broker does.
    pub fn group_protocol(self, protocol: GroupProtocol) -> Self {
        self.put("group.protocol", protocol)
    }

    /// `group.instance.id`: makes it a static member, which can restart without a rebalance.
    pub fn group_instance_id(self, id: impl AsRef<str>) -> Self {
        self.put("group.instance.id", id.as_ref())
    }

    /// `session.timeout.ms`: how long the group keeps a member that it does not hear from. For the
    /// classic protocol only.
    pub fn session_timeout(self, timeout: Duration) -> Self {
        self.put_duration("session.timeout.ms", timeout)
    }

    /// `heartbeat.interval.ms`: how often it reports, and so how soon it hears of a rebalance. For
    /// the classic protocol only.
    pub fn heartbeat_interval(self, interval: Duration) -> Self {
        self.put_duration("heartbeat.interval.ms", interval)
    }

    /// `max.poll.interval.ms`: how long the application may go without asking for records.
    pub fn max_poll_interval(self, interval: Duration) -> Self {
        self.put_duration("max.poll.interval.ms", interval)
    }

    /// `max.poll.records`: the most records that [`Consumer::recv_batch`] gives.
    pub fn max_poll_records(self, records: usize) -> Self {
        self.put("max.poll.records", records)
    }

    /// `fetch.max.wait.ms`: how long a broker holds a fetch that finds too little.
    pub fn fetch_max_wait(self, wait: Duration) -> Self {
        self.put_duration("fetch.max.wait.ms", wait)
    }

    /// `fetch.buffer.bytes`: how much may be fetched ahead of the application.
    pub fn fetch_buffer_bytes(self, bytes: usize) -> Self {
        self.put("fetch.buffer.bytes", bytes)
    }

    /// Any setting, by its name.
    pub fn set(mut self, key: impl AsRef<str>, value: impl Display) -> Self {
        self.plain.properties.set(key, value);
        self
    }

    /// Lays these settings over the client's and those given so far.
    pub fn properties(mut self, properties: impl Into<Properties>) -> Self {
        self.plain.properties.merge(&properties.into());
        self
    }

    fn put(mut self, key: &'static str, value: impl Display) -> Self {
        self.plain.properties.put(key, value);
        self
    }

    fn put_duration(mut self, key: &'static str, value: Duration) -> Self {
        self.plain.properties.put_duration(key, value);
        self
    }

    /// Offers this assignor, after any that were given before. They take the place of
    /// `partition.assignment.strategy`. For the classic protocol only.
    pub fn assignor(mut self, assignor: impl Assignor) -> Self {
        self.plain.assignors.push(Box::new(assignor));
        self
    }

    /// Loads and commits offsets here, and not in Kafka. Automatic commits then need no group, and
    /// happen only inside `recv` and `close`.
    pub fn offset_store(mut self, store: impl OffsetStore) -> Self {
        self.plain.store = Some(StoreCalls::new(store));
        self
    }

    /// Adds an interceptor, after any that were added before.
    pub fn interceptor(mut self, interceptor: impl Interceptor<K::Output, V::Output>) -> Self {
        self.interceptors.0.push(Box::new(interceptor));
        self
    }

    /// Runs after each rebalance with the partitions that are new, which may be none, before any
    /// record of theirs is received. This is the place to seek.
    ///
    /// Hooks run inside `recv` and `close`. If one fails, the rebalance goes on and that call gives
    /// the error.
    pub fn on_assigned<F: Future<Output = Result<(), BoxError>> + Send + 'static>(
        mut self,
        hook: impl FnMut(ConsumerHandle, Vec<TopicPartition>) -> F + Send + 'static,
    ) -> Self {
        self.plain.hooks.assigned = Some(boxed(hook));
        self
    }

    /// Runs before partitions are given up, while they can still be committed. The automatic commit
    /// follows it.
    pub fn on_revoked<F: Future<Output = Result<(), BoxError>> + Send + 'static>(
        mut self,
        hook: impl FnMut(ConsumerHandle, Vec<TopicPartition>) -> F + Send + 'static,
    ) -> Self {
        self.plain.hooks.revoked = Some(boxed(hook));
        self
    }

    /// Runs when the group has gone on without this member. The partitions may be another's by now,
    /// and cannot be committed. Without this hook, the one for revoked partitions runs in its place.
    pub fn on_lost<F: Future<Output = Result<(), BoxError>> + Send + 'static>(
        mut self,
        hook: impl FnMut(ConsumerHandle, Vec<TopicPartition>) -> F + Send + 'static,
    ) -> Self {
        self.plain.hooks.lost = Some(boxed(hook));
        self
    }

    /// Reads the share of these topics that the group gives it. It joins at the first `recv`.
    pub fn subscribe(
        self,
        topics: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Consumer<K, V>, Error> {
        self.build(Some(Subscription::names(topics)?), &[])
    }

    /// As [`subscribe`](Self::subscribe), to the topics whose whole name matches a regular
    /// expression. New ones are noticed within `metadata.max.age.ms`.
    pub fn subscribe_pattern(self, pattern: &str) -> Result<Consumer<K, V>, Error> {
        self.build(Some(Subscription::pattern(pattern)?), &[])
    }

    /// Reads these partitions, and joins no group. If it has a group id, its offsets are kept there.
    pub fn assign(
        self,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Result<Consumer<K, V>, Error> {
        self.build(None, &checked(partitions)?)
    }

    fn build(
        self,
        subscription: Option<Subscription>,
        partitions: &[TopicPartition],
    ) -> Result<Consumer<K, V>, Error> {
        let (handle, reader) = self.plain.start(subscription, partitions)?;
        let decoder = Decoder::new(self.keys, self.values);
        Ok(Consumer { handle, reader, decoder, interceptors: self.interceptors })
    }
}

impl Plain {
    fn start(
        self,
        subscription: Option<Subscription>,
        partitions: &[TopicPartition],
    ) -> Result<(ConsumerHandle, Reader), Error> {
        let Plain { core, properties, mut assignors, hooks, store, mistake } = self;
        let config = Arc::new(ConsumerConfig::resolve_for(&properties, store.is_some())?);
        core.check_security(&config.client)?;
        let has_hooks = hooks.assigned.is_some() || hooks.revoked.is_some() || hooks.lost.is_some();
        let mistake = mistake.or(match subscription {
            Some(_) if config.group_id.is_none() => Some("subscribing needs a group.id"),
            Some(_) if config.group_protocol != GroupProtocol::Classic && !assignors.is_empty() => {
                Some("an assignor needs group.protocol=classic: otherwise the broker assigns")
            }
            None if has_hooks || !assignors.is_empty() => {
                Some("hooks and assignors need a subscription: assign never rebalances")
            }
            _ => None,
        });
        if let Some(mistake) = mistake {
            return Err(Error::new(ErrorKind::Config, mistake));
        }
        if assignors.is_empty() {
            assignors.extend(config.assignors.iter().copied().map(built_in));
        }

        let mut fetcher = Fetcher::new(config.clone(), store.is_some());
        fetcher.add(partitions);
        let membership = subscription.map(|subscription| {
            let id = Uuid::from_random(std::array::from_fn(|_| core.network.random() as u8));
            Membership::new(config.group_protocol, subscription, id)
        });
        let (commits, queue) = mpsc::channel(MAX_QUEUED_COMMITS);
        let shared = Arc::new(Shared {
            links: core.links(&config.client),
            state: Mutex::new(State::new(&config, fetcher, membership)),
            assignors: Mutex::new(assignors),
            progress: Default::default(),
            reader: Default::default(),
            replan: Default::default(),
            changed: Default::default(),
            core,
            config,
            store,
            commits,
        });
        shared.core.spawn(drive(shared.clone(), queue));
        let reader = Reader::new(shared.clone(), Rebalancer::new(shared.clone(), hooks));
        Ok((ConsumerHandle { shared }, reader))
    }
}

fn built_in(choice: AssignorChoice) -> Box<dyn Assignor> {
    match choice {
        AssignorChoice::Range => Box::new(Range::new()),
        AssignorChoice::RoundRobin => Box::new(RoundRobin::new()),
        AssignorChoice::Sticky => Box::new(Sticky::new()),
        AssignorChoice::CooperativeSticky => Box::new(CooperativeSticky::new()),
    }
}

fn boxed<F: Future<Output = Result<(), BoxError>> + Send + 'static>(
    mut hook: impl FnMut(ConsumerHandle, Vec<TopicPartition>) -> F + Send + 'static,
) -> Hook {
    Box::new(move |consumer, partitions| Box::pin(hook(consumer, partitions)))
}

impl<K: Deserializer, V: Deserializer> fmt::Debug for ConsumerBuilder<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let properties = &self.plain.properties;
        f.debug_struct("ConsumerBuilder").field("properties", properties).finish_non_exhaustive()
    }
}
