//! Where `--until-end` stops.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use klamm::consumer::{ConsumerHandle, ConsumerRecord};
use klamm::{Error, TopicPartition};

const LOOKUPS_AT_ONCE: usize = 32;

/// Each partition's end at the time when it was first assigned. Clones share them.
#[derive(Clone, Debug, Default)]
pub(super) struct Ends {
    shared: Arc<Mutex<Shared>>,
    /// Saves a lock and a search for each record.
    last: Option<(TopicPartition, i64)>,
}

#[derive(Debug, Default)]
struct Shared {
    ends: BTreeMap<TopicPartition, i64>,
    /// False during a rebalance, when having no partition does not mean that all is read.
    is_assigned: bool,
}

impl Ends {
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().expect("nothing panics under this lock")
    }

    pub(super) async fn on_assigned(self, consumer: ConsumerHandle) -> Result<(), Error> {
        let mut new = consumer.assignment();
        new.retain(|partition| !self.lock().ends.contains_key(partition));
        let look_up = |partition: TopicPartition| {
            let consumer = consumer.clone();
            async move { consumer.watermarks(&partition).await.map(|at| (partition, at.high)) }
        };
        let found: Vec<_> =
            stream::iter(new).map(look_up).buffer_unordered(LOOKUPS_AT_ONCE).try_collect().await?;
        let mut shared = self.lock();
        shared.ends.extend(found);
        shared.is_assigned = true;
        Ok(())
    }

    pub(super) fn on_revoked(&self) {
        self.lock().is_assigned = false;
    }

    /// Whether the record was written after the tool started.
    #[inline]
    pub(super) fn excludes(&mut self, record: &ConsumerRecord) -> bool {
        let partition = record.topic_partition();
        if self.last.as_ref().is_none_or(|(last, _)| last != partition) {
            let end = self.lock().ends.get(partition).copied();
            self.last = end.map(|end| (partition.clone(), end));
        }
        self.last.as_ref().is_some_and(|(_, end)| record.offset() >= *end)
    }

    /// It goes by positions, since a log may end in offsets that hold no record.
    pub(super) fn are_reached(&self, consumer: &ConsumerHandle) -> bool {
        let shared = self.lock();
        let is_reached = |partition: &TopicPartition| {
            let position = consumer.position(partition).now_or_never().and_then(Result::ok);
            position.zip(shared.ends.get(partition)).is_some_and(|(at, end)| at >= *end)
        };
        shared.is_assigned && consumer.assignment().iter().all(is_reached)
    }
}
