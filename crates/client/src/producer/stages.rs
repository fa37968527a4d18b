//! A record's way from the application to the accumulator, all on the thread that sends it.

use std::cell::Cell;
use std::sync::Arc;

use klamm_protocol::Timestamp;
use klamm_protocol::record::Headers;
use tokio::time::Instant;

use super::accumulator::{Effects, Grant, Obstacle, Route, Serialized};
use super::callbacks::{Callback, Hooks, guarded};
use super::delivery::{Completion, Place};
use super::shared::{Patience, Shared, closed};
use super::transaction::Serial;
use super::{
    Interceptor, PartitionContext, Partitioner, Record, RecordMetadata, SendError, Verdict, hashes,
};
use crate::serialization::{Field, Preparation, SerializeContext, Serializer};
use crate::{BoxError, Cluster, Error, ErrorKind};

/// A thread does not keep a larger buffer for its serializers.
const MAX_SCRATCH_BYTES: usize = 64 << 10;

pub(super) type RecordFor<'a, K, V> = Record<'a, <K as Serializer>::Item, <V as Serializer>::Item>;

/// The application's part in sending.
pub(super) struct Stages<K: Serializer, V: Serializer> {
    pub(super) interceptors: Vec<Box<dyn Interceptor<K::Item, V::Item>>>,
    pub(super) keys: K,
    pub(super) values: V,
    pub(super) partitioner: Option<Box<dyn Partitioner<K::Item, V::Item>>>,
}

impl<K: Serializer, V: Serializer> Stages<K, V> {
    /// Buffers a record, and takes its callback unless it fails. Every wait is boxed, so that a
    /// record which has none pays for none.
    #[inline]
    pub(super) async fn submit<C: Callback, T>(
        &self,
        shared: &Shared,
        transaction: Serial,
        record: &mut RecordFor<'_, K, V>,
        callback: &mut Option<C>,
        added: impl Fn(&Arc<Completion>, Place) -> T + Copy,
    ) -> Result<T, Error> {
        if !self.interceptors.is_empty() {
            self.intercept(record)?;
        }
        let mut patience = Patience::default();
        let mut scratch = Scratch::take();
        let [key_buffer, value_buffer] = scratch.buffers();
        let (mut key, mut value) = (None, None);
        if let Some(item) = record.key.get() {
            let mut context = SerializeContext::new(&record.topic, Field::Key, &mut record.headers);
            if let Some(wait) = self.keys.prepare(item, &context) {
                Box::pin(prepare(shared, wait, Field::Key, &mut patience)).await?;
            }
            let bytes = self.keys.serialize(item, key_buffer, &mut context);
            key = bytes.map_err(|cause| unserializable(Field::Key, cause))?;
        }
        if let Some(item) = record.value.get() {
            let mut context =
                SerializeContext::new(&record.topic, Field::Value, &mut record.headers);
            if let Some(wait) = self.values.prepare(item, &context) {
                Box::pin(prepare(shared, wait, Field::Value, &mut patience)).await?;
            }
            let bytes = self.values.serialize(item, value_buffer, &mut context);
            value = bytes.map_err(|cause| unserializable(Field::Value, cause))?;
        }

        let mut partition = record.partition;
        if let (None, Some(partitioner)) = (partition, &self.partitioner) {
            let known = shared.accumulator.lock().cluster_with(&record.topic);
            let cluster = match known {
                Some(cluster) => cluster,
                None => Box::pin(shared.metadata(&record.topic, None, &mut patience)).await?,
            };
            partition = ask(&**partitioner, record, [key, value], &cluster)?;
        }
        let serialized = Serialized {
            topic: &record.topic,
            route: partition.map_or_else(|| hashes::route(&shared.config, key), Route::Partition),
            timestamp: match record.timestamp {
                None => shared.core.now(),
                Some(given) => Timestamp::from_wire(given).ok_or_else(negative_timestamp)?,
            },
            key,
            value,
            headers: Headers::from_encoded(record.headers.encoded()),
            transaction,
        };
        let obstacle = match self.append(shared, &serialized, callback, &mut None, added) {
            Ok(kept) => return Ok(kept),
            Err(obstacle) => obstacle,
        };
        Box::pin(self.overcome(shared, obstacle, serialized, callback, patience, added)).await
    }

    #[inline]
    fn append<C: Callback, T>(
        &self,
        shared: &Shared,
        record: &Serialized<'_>,
        callback: &mut Option<C>,
        grant: &mut Grant,
        added: impl FnOnce(&Arc<Completion>, Place) -> T,
    ) -> Result<T, Obstacle> {
        let mut effects = Effects::default();
        let mut accumulator = shared.accumulator.lock();
        let result = accumulator.append(record, callback, grant, &mut effects, Instant::now, added);
        drop(accumulator);
        if effects.wakes_driver {
            shared.wake.notify_one();
        }
        if let Some(partitioner) = &self.partitioner {
            for &partition in &effects.full {
                guarded("a partitioner", || partitioner.on_batch_full(record.topic, partition));
            }
        }
        result
    }

    #[cold]
    async fn overcome<C: Callback, T>(
        &self,
        shared: &Shared,
        mut obstacle: Obstacle,
        record: Serialized<'_>,
        callback: &mut Option<C>,
        mut patience: Patience,
        added: impl Fn(&Arc<Completion>, Place) -> T + Copy,
    ) -> Result<T, Error> {
        let partition = if let Route::Partition(given) = record.route { Some(given) } else { None };
        loop {
            let mut grant = None;
            match obstacle {
                Obstacle::Closed => return Err(closed()),
                // Whoever holds the transaction knows the reason, and puts it in.
                Obstacle::Ended => return Err(Error::new(ErrorKind::Aborted, "it has ended")),
                Obstacle::TooLarge => return Err(shared.too_large(&record)),
                Obstacle::Memory(bytes) => grant = Some(shared.memory(bytes, &mut patience).await?),
                Obstacle::Metadata => {
                    Box::pin(shared.metadata(record.topic, partition, &mut patience)).await?;
                }
            }
            match self.append(shared, &record, callback, &mut grant, added) {
                Ok(kept) => return Ok(kept),
                Err(next) => obstacle = next,
            }
        }
    }

    fn intercept(&self, record: &mut RecordFor<'_, K, V>) -> Result<(), Error> {
        for interceptor in &self.interceptors {
            let last_good = record.clone();
            match guarded("an interceptor", || interceptor.on_send(record)) {
                Some(Ok(Verdict::Send)) => continue,
                Some(Ok(Verdict::Filter)) => {
                    return Err(Error::new(ErrorKind::Filtered, "an interceptor filtered it out"));
                }
                Some(Err(error)) => {
                    tracing::warn!("an interceptor failed, and is skipped: {error}")
                }
                None => {}
            }
            *record = last_good;
        }
        Ok(())
    }

    /// Tells the interceptors and the callback of a record that was not buffered.
    #[cold]
    pub(super) fn refuse<C: Callback>(
        &self,
        shared: &Shared,
        record: &RecordFor<'_, K, V>,
        callback: Option<C>,
        error: Error,
    ) -> SendError {
        shared.meters.lock().failed += u64::from(error.kind() != ErrorKind::Filtered);
        let (topic, partition) = (Arc::from(&*record.topic), record.partition);
        let error = SendError { error, topic, partition, may_be_written: false };
        let result = Err(error.clone());
        self.acknowledge(&result);
        callback.map(|callback| guarded("a callback", || callback.call(result)));
        error
    }
}

impl<K: Serializer, V: Serializer> Hooks for Stages<K, V> {
    fn acknowledge(&self, result: &Result<RecordMetadata, SendError>) {
        for interceptor in &self.interceptors {
            guarded("an interceptor", || interceptor.on_acknowledgement(result.as_ref()));
        }
    }

    fn close(&self) {
        for interceptor in &self.interceptors {
            guarded("an interceptor's close", || interceptor.close());
        }
        guarded("a serializer's close", || self.keys.close());
        guarded("a serializer's close", || self.values.close());
        if let Some(partitioner) = &self.partitioner {
            guarded("a partitioner's close", || partitioner.close());
        }
    }
}

async fn prepare(
    shared: &Shared,
    wait: Preparation<'_>,
    field: Field,
    patience: &mut Patience,
) -> Result<(), Error> {
    match shared.within(patience, wait).await {
        Some(result) => result.map_err(|cause| unserializable(field, cause)),
        None => Err(shared.blocked(&format!("the {field}'s serializer"), None)),
    }
}

fn ask<K: ?Sized + 'static, V: ?Sized + 'static>(
    partitioner: &dyn Partitioner<K, V>,
    record: &Record<'_, K, V>,
    [key_bytes, value_bytes]: [Option<&[u8]>; 2],
    cluster: &Cluster,
) -> Result<Option<i32>, Error> {
    let topic = cluster.topic(&record.topic).expect("this cluster was chosen for having it");
    let context = PartitionContext { record, key_bytes, value_bytes, topic, cluster };
    match partitioner.partition(&context) {
        Ok(Some(chosen)) if topic.partition(chosen).is_none() => {
            let count = topic.partitions().len();
            let message = format!("the partitioner chose partition {chosen}, of {count}");
            Err(Error::new(ErrorKind::Application, message))
        }
        Ok(chosen) => Ok(chosen),
        Err(cause) => Err(Error::caused(ErrorKind::Application, "the partitioner failed", cause)),
    }
}

#[cold]
fn unserializable(field: Field, cause: BoxError) -> Error {
    Error::caused(ErrorKind::Serialization, format!("its {field} cannot be serialized"), cause)
}

#[cold]
fn negative_timestamp() -> Error {
    Error::new(ErrorKind::Usage, "a timestamp cannot be negative")
}

/// The serializers' buffers, for the key and for the value, which each thread keeps between records.
/// They are boxed so that taking them moves one word.
struct Scratch(Option<Box<[Vec<u8>; 2]>>);

thread_local! {
    static SCRATCH: Cell<Option<Box<[Vec<u8>; 2]>>> = const { Cell::new(None) };
}

impl Scratch {
    #[inline]
    fn take() -> Scratch {
        Scratch(SCRATCH.try_with(Cell::take).ok().flatten())
    }

    #[inline]
    fn buffers(&mut self) -> &mut [Vec<u8>; 2] {
        self.0.get_or_insert_default()
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        let Some(mut buffers) = self.0.take() else { return };
        if buffers.iter().map(Vec::capacity).sum::<usize>() <= MAX_SCRATCH_BYTES {
            buffers.iter_mut().for_each(Vec::clear);
            let _ = SCRATCH.try_with(|kept| kept.set(Some(buffers)));
        }
    }
}
