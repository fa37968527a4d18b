//! One session's client, and what it has lately seen. Nothing here is shared between users, since
//! ACLs let each see a different cluster.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use klamm_client::admin::{Admin, LogDir, OffsetSpec};
use klamm_client::config::{IsolationLevel, OffsetReset};
use klamm_client::consumer::Consumer;
use klamm_client::{Client, Cluster, TopicMetadata, TopicPartition};
use tokio::time::Instant;

use crate::problem::Result;

/// For figures that a page can do without, so that one dead broker does not blank it.
const BRIEFLY: Duration = Duration::from_secs(5);
/// So that typing into a filter does not list thousands of topics for each key.
const TOPICS_AGE: Duration = Duration::from_secs(1);
const DISKS_AGE: Duration = Duration::from_secs(5);

pub(crate) type Offsets = BTreeMap<TopicPartition, i64>;
/// By broker. It lacks those that did not tell, or that the user may not ask.
pub(crate) type Disks = BTreeMap<i32, Vec<LogDir>>;

pub(crate) struct Link {
    pub(crate) client: Client,
    pub(crate) admin: Admin,
    /// The same, with less patience.
    pub(crate) hasty: Admin,
    reader: Cell<Option<Consumer>>,
    topics: Kept<Vec<TopicMetadata>>,
    disks: Kept<Disks>,
}

impl Link {
    pub(crate) fn new(client: Client) -> Link {
        let admin = client.admin();
        let (hasty, reader) = (admin.with_timeout(BRIEFLY), Cell::new(None));
        Link { client, admin, hasty, reader, topics: Kept::new(), disks: Kept::new() }
    }

    /// In the order of their names.
    pub(crate) async fn topics(&self) -> Result<Rc<Vec<TopicMetadata>>> {
        match self.topics.get(TOPICS_AGE) {
            Some(topics) => Ok(topics),
            None => Ok(self.topics.put(self.admin.list_topics().await?)),
        }
    }

    pub(crate) async fn topic(&self, name: &str) -> Result<TopicMetadata> {
        Ok(self.admin.describe_topics([name]).await.all()?.remove(0))
    }

    pub(crate) async fn disks(&self, cluster: &Cluster) -> Rc<Disks> {
        if let Some(disks) = self.disks.get(DISKS_AGE) {
            return disks;
        }
        let found = self.hasty.describe_log_dirs(cluster.brokers().map(|broker| broker.id())).await;
        self.disks.put(found.into_iter().filter_map(|(id, dirs)| Some((id, dirs.ok()?))).collect())
    }

    /// Leaves out the partitions that give no answer. Ask only about those that have a leader.
    pub(crate) async fn offsets(&self, partitions: &[TopicPartition], spec: OffsetSpec) -> Offsets {
        let queries = partitions.iter().map(|partition| (partition, spec));
        let found = self.hasty.list_offsets(queries, IsolationLevel::ReadUncommitted).await;
        found.into_iter().filter_map(|(name, it)| Some((name, it.ok()??.offset()))).collect()
    }

    /// A consumer without a group or partitions.
    pub(crate) fn reader(&self) -> Result<Consumer> {
        if let Some(reader) = self.reader.take() {
            return Ok(reader);
        }
        let builder = self.client.consumer_builder().enable_auto_commit(false);
        let builder = builder.auto_offset_reset(OffsetReset::Earliest).fetch_buffer_bytes(16 << 20);
        let builder =
            builder.set("fetch.max.bytes", 4 << 20).set("allow.auto.create.topics", false);
        // Most of a larger fetch would go unread.
        let builder = builder.set("max.partition.fetch.bytes", 256 << 10);
        Ok(builder.assign(Vec::<TopicPartition>::new())?)
    }

    /// Keeps its connections for the next call, which a tail makes every second.
    pub(crate) fn keep(&self, reader: Consumer) {
        if reader.assign(Vec::<TopicPartition>::new()).is_ok() {
            self.reader.set(Some(reader));
        }
    }
}

/// The partitions of a topic that have a leader. Asking about another would wait for one.
pub(crate) fn led(topic: &TopicMetadata) -> impl Iterator<Item = TopicPartition> {
    let led = topic.partitions().iter().filter(|partition| partition.leader().is_some());
    led.map(|partition| TopicPartition::new(topic.name(), partition.partition()))
}

struct Kept<T>(RefCell<Option<(Instant, Rc<T>)>>);

impl<T> Kept<T> {
    fn new() -> Kept<T> {
        Kept(RefCell::new(None))
    }

    fn get(&self, max_age: Duration) -> Option<Rc<T>> {
        self.0.borrow().as_ref().filter(|(at, _)| at.elapsed() < max_age).map(|(_, it)| it.clone())
    }

    fn put(&self, value: T) -> Rc<T> {
        self.0.borrow_mut().insert((Instant::now(), Rc::new(value))).1.clone()
    }
}
