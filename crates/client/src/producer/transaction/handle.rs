//! Adding records and offsets to a transaction.

use std::fmt;
use std::sync::Arc;

use super::open::{Course, Offsets, Outcome};
use super::{Serial, Session, TransactionError};
use crate::consumer::{GroupMetadata, Offset, committable};
use crate::producer::callbacks::{Callback, Foreign, NoCallback};
use crate::producer::delivery::{Completion, Place};
use crate::producer::shared::{Patience, Shared};
use crate::producer::stages::{RecordFor, Stages};
use crate::producer::{Delivery, Record, RecordMetadata, SendError};
use crate::serialization::Serializer;
use crate::{Error, ErrorKind, TopicPartition};

/// Adds records and offsets to one [`Transaction`](super::Transaction), from any task. Cheap to
/// clone. Once that is being committed or aborted, all that is added fails.
///
/// A record that fails makes the transaction abort, unless it was the application's own interceptor,
/// serializer or partitioner that turned it away. So there is no need to await each [`Delivery`].
pub struct TransactionHandle<K: Serializer, V: Serializer> {
    pub(super) shared: Arc<Shared>,
    pub(super) stages: Arc<Stages<K, V>>,
    /// Those are not the stages of the transaction's own producer.
    pub(super) is_foreign: bool,
    pub(super) serial: Serial,
    pub(super) outcome: Outcome,
}

impl<K: Serializer, V: Serializer> TransactionHandle<K, V> {
    /// Sends a record and waits until it is stored, which takes at least `linger.ms`. Unless its
    /// offset is needed, [`enqueue`](Self::enqueue) is the quicker way.
    ///
    /// # Cancel safety
    ///
    /// As for [`Producer::send`](crate::producer::Producer::send).
    pub async fn send(
        &self,
        record: Record<'_, K::Item, V::Item>,
    ) -> Result<RecordMetadata, SendError> {
        self.enqueue(record).await?.await
    }

    /// Buffers a record, as [`Producer::enqueue`](crate::producer::Producer::enqueue) does.
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled, the record is not sent, and the transaction goes on without it.
    #[inline]
    pub async fn enqueue(
        &self,
        record: Record<'_, K::Item, V::Item>,
    ) -> Result<Delivery, SendError> {
        let callback = (!self.stages.interceptors.is_empty()).then_some(NoCallback);
        self.submit(record, callback, |batch, place| Delivery::new(batch.clone(), place)).await
    }

    /// Buffers a record, as [`Producer::enqueue_with`](crate::producer::Producer::enqueue_with)
    /// does. The callback hears that it is stored, which is before it is committed.
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled, the record is not sent, and the callback is dropped without a call.
    #[inline]
    pub async fn enqueue_with(
        &self,
        record: Record<'_, K::Item, V::Item>,
        callback: impl FnOnce(Result<RecordMetadata, SendError>) + Send + 'static,
    ) -> Result<(), SendError> {
        self.submit(record, Some(callback), |_, _| ()).await
    }

    #[inline]
    async fn submit<C: Callback, T>(
        &self,
        mut record: RecordFor<'_, K, V>,
        mut callback: Option<C>,
        added: impl Fn(&Arc<Completion>, Place) -> T + Copy,
    ) -> Result<T, SendError> {
        let TransactionHandle { shared, stages, serial, .. } = self;
        let result = match callback.take_if(|_| self.is_foreign) {
            None => stages.submit(shared, *serial, &mut record, &mut callback, added).await,
            Some(own) => {
                let mut foreign = Some(Foreign(stages.clone(), own));
                let submitted = stages.submit(shared, *serial, &mut record, &mut foreign, added);
                let result = Box::pin(submitted).await;
                callback = foreign.map(|Foreign(_, own)| own);
                result
            }
        };
        result.map_err(|mut error| {
            use ErrorKind::{Aborted, Application, Filtered, Serialization};
            match error.kind() {
                Aborted => error = shared.session(|session| self.failure(session)).into(),
                Filtered | Serialization | Application => {}
                _ => {
                    self.abort_for(&error.prefaced(format_args!("a record for {:?}", record.topic)))
                }
            }
            stages.refuse(shared, &record, callback, error)
        })
    }

    /// A handle to the same transaction whose serializers are of other types. The producer's
    /// interceptors and its own partitioner do not see these records.
    pub fn typed<K2, V2>(&self) -> TransactionHandle<K2, V2>
    where
        K2: Serializer + Default,
        V2: Serializer + Default,
    {
        self.with_serializers(K2::default(), V2::default())
    }

    /// As [`typed`](Self::typed), with these serializers. They are dropped without being closed.
    pub fn with_serializers<K2: Serializer, V2: Serializer>(
        &self,
        keys: K2,
        values: V2,
    ) -> TransactionHandle<K2, V2> {
        let stages = Arc::new(Stages { interceptors: Vec::new(), keys, values, partitioner: None });
        self.through(stages, true)
    }

    pub(super) fn through<K2: Serializer, V2: Serializer>(
        &self,
        stages: Arc<Stages<K2, V2>>,
        is_foreign: bool,
    ) -> TransactionHandle<K2, V2> {
        let (shared, outcome) = (self.shared.clone(), self.outcome.clone());
        TransactionHandle { shared, stages, is_foreign, serial: self.serial, outcome }
    }

    /// Commits these offsets for a group if the transaction commits. Each is that of the next record
    /// to read. It also ends the linger of what is buffered, and waits for at most `max.block.ms`.
    ///
    /// If the group has moved on without that member, the transaction aborts.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled, the offsets are part of the transaction, and a commit waits for them.
    pub fn send_offsets<I, P, O>(
        &self,
        offsets: I,
        group: &GroupMetadata,
    ) -> impl Future<Output = Result<(), TransactionError>> + Send + use<'_, K, V, I, P, O>
    where
        I: IntoIterator<Item = (P, O)>,
        P: Into<TopicPartition>,
        O: Into<Offset>,
    {
        let offsets = offsets.into_iter().map(|(name, at)| committable(name.into(), at.into()));
        let (offsets, group) = (offsets.collect::<Result<Offsets, Error>>(), group.clone());
        async move {
            match offsets.and_then(|offsets| group.check().map(|()| offsets)) {
                Ok(offsets) => self.add_offsets(&group, offsets).await,
                Err(error) => {
                    self.abort_for(&error);
                    Err(self.shared.session(|session| self.failure(session)))
                }
            }
        }
    }

    async fn add_offsets(
        &self,
        group: &GroupMetadata,
        offsets: Offsets,
    ) -> Result<(), TransactionError> {
        let TransactionHandle { shared, serial, .. } = self;
        if offsets.is_empty() {
            return Ok(());
        }
        shared.session(|session| match session.add_offsets(*serial, group, offsets) {
            true => Ok(()),
            false => Err(self.failure(session)),
        })?;
        shared.accumulator.lock().flush();
        shared.wake.notify_one();
        let stored = shared.until(|session| match session.open(*serial) {
            None => self.outcome.get().cloned(),
            Some(_) if session.discards().is_some() => Some(Err(self.failure(session))),
            Some(open) => (!open.has_offsets_to_send()).then_some(Ok(())),
        });
        let stored = shared.within(&mut Patience::default(), stored).await;
        stored.unwrap_or_else(|| Err(TransactionError::late(shared.late("the offsets"), false)))
    }

    /// Sends what is buffered without lingering, and waits for its results and callbacks. It fails if
    /// the transaction can no longer be committed.
    ///
    /// # Cancel safety
    ///
    /// The records are still sent without lingering.
    pub async fn flush(&self) -> Result<(), TransactionError> {
        if let Err(error) = self.shared.flush().await {
            self.abort_for(&error);
        }
        self.shared.session(|session| match session.open(self.serial) {
            Some(_) if session.discards().is_some() => Err(self.failure(session)),
            _ => self.outcome.get().cloned().unwrap_or(Ok(())),
        })
    }

    /// Waits, for at most `max.block.ms`, until the transaction has ended. It is `Ok` if it was
    /// committed. This is how to learn the fate of a commit that was cancelled or ran out of time.
    ///
    /// # Cancel safety
    ///
    /// Cancelling changes nothing.
    pub async fn outcome(&self) -> Result<(), TransactionError> {
        self.outcome_within(&mut Patience::default()).await
    }

    pub(super) async fn outcome_within(
        &self,
        patience: &mut Patience,
    ) -> Result<(), TransactionError> {
        if let Some(outcome) = self.shared.within(patience, self.ended()).await {
            return outcome;
        }
        let late = self.shared.late("the transaction to end");
        self.shared.session(|session| match session.open(self.serial) {
            None => self.outcome.get().cloned().expect("it has ended"),
            Some(open) if session.discards().is_some() && !open.is_in_doubt => {
                Err(self.failure(session))
            }
            Some(_) => Err(TransactionError::late(late, true)),
        })
    }

    pub(super) async fn ended(&self) -> Result<(), TransactionError> {
        self.shared.until(|_| self.outcome.get().cloned()).await
    }

    fn abort_for(&self, cause: &Error) {
        self.shared.session(|session| session.abort(self.serial, cause));
        self.shared.wake.notify_one();
    }

    /// Why the transaction takes nothing more.
    fn failure(&self, session: &Session) -> TransactionError {
        match (session.open(self.serial).map(|open| &open.course), self.outcome.get()) {
            (Some(Course::Aborting(cause)), _) => TransactionError::aborted(cause),
            (_, Some(Err(error))) => error.clone(),
            _ => TransactionError::misuse("nothing can be added once a transaction commits"),
        }
    }
}

impl<K: Serializer, V: Serializer> Clone for TransactionHandle<K, V> {
    fn clone(&self) -> Self {
        self.through(self.stages.clone(), self.is_foreign)
    }
}

impl<K: Serializer, V: Serializer> fmt::Debug for TransactionHandle<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.shared.config.transaction.as_ref().map(|config| &config.id);
        f.debug_struct("TransactionHandle").field("id", &id).finish_non_exhaustive()
    }
}
