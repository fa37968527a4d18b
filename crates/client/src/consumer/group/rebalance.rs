//! The steps of a rebalance that run the application's code. `recv` runs them, one at a time.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::Membership;
use crate::consumer::ConsumerHandle;
use crate::consumer::commit::commit_automatically;
use crate::consumer::reader::Chore;
use crate::consumer::shared::{Shared, State};
use crate::{BoxError, Error, ErrorKind, TopicPartition};

pub(crate) type Hook = Box<
    dyn FnMut(ConsumerHandle, Vec<TopicPartition>) -> BoxFuture<'static, Result<(), BoxError>>
        + Send,
>;

#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) assigned: Option<Hook>,
    pub(crate) revoked: Option<Hook>,
    pub(crate) lost: Option<Hook>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Assigned,
    Revoked,
    Lost,
}

#[derive(Clone)]
pub(crate) struct Rebalancer {
    pub(super) shared: Arc<Shared>,
    hooks: Arc<Mutex<Hooks>>,
}

impl Rebalancer {
    pub(crate) fn new(shared: Arc<Shared>, hooks: Hooks) -> Rebalancer {
        Rebalancer { shared, hooks: Arc::new(Mutex::new(hooks)) }
    }

    /// The step that waits for the application, if one does. It does nothing until it is polled.
    pub(crate) fn due(&self, state: &State) -> Option<Chore> {
        let this = self.clone();
        match state.membership.as_ref()? {
            member if member.is_lost() => Some(Box::pin(async move { this.lose().await })),
            Membership::Classic(member) => this.classic_step(member),
            Membership::Incremental(member) => this.incremental_step(member),
        }
    }

    /// Gives up every partition, as the consumer closes.
    pub(crate) async fn give_up_all(&self) -> Result<(), Error> {
        let is_lost = self.shared.lock().membership.as_ref().map(Membership::is_lost);
        let hooked = match is_lost {
            Some(true) => return self.lose().await,
            Some(false) => self.run_hook(Event::Revoked, self.owned(|_| true)).await,
            None => Ok(()),
        };
        commit_automatically(&self.shared).await.and(hooked)
    }

    pub(super) fn owned(&self, wanted: impl Fn(&TopicPartition) -> bool) -> Vec<TopicPartition> {
        self.shared.lock().fetcher.assigned().filter(|name| wanted(name)).cloned().collect()
    }

    async fn lose(&self) -> Result<(), Error> {
        let lost = self.owned(|_| true);
        self.shared.update(|state| {
            state.fetcher.remove(&lost);
            state.member().seat_mut().is_lost = false;
        });
        self.run_hook(Event::Lost, lost).await
    }

    /// The hook comes first, so that what it stores is committed too.
    pub(super) async fn revoke(&self, partitions: Vec<TopicPartition>) -> Result<(), Error> {
        if partitions.is_empty() {
            return Ok(());
        }
        let hooked = self.run_hook(Event::Revoked, partitions.clone()).await;
        if let Err(error) = commit_automatically(&self.shared).await {
            tracing::warn!("the next owner will read some records again: {error}");
        }
        self.shared.update(|state| state.fetcher.remove(&partitions));
        hooked
    }

    pub(super) async fn run_hook(
        &self,
        event: Event,
        partitions: Vec<TopicPartition>,
    ) -> Result<(), Error> {
        let running = {
            let Hooks { assigned, revoked, lost } = &mut *self.hooks.lock();
            let hook = match event {
                Event::Assigned => assigned.as_mut(),
                _ if partitions.is_empty() => None,
                Event::Revoked => revoked.as_mut(),
                Event::Lost => lost.as_mut().or(revoked.as_mut()),
            };
            let Some(hook) = hook else { return Ok(()) };
            hook(ConsumerHandle { shared: self.shared.clone() }, partitions)
        };
        running.await.map_err(|cause| {
            let event = format!("{event:?}").to_lowercase();
            let message = format!("the hook for {event} partitions failed: {cause}");
            Error::caused(ErrorKind::Application, message, cause)
        })
    }
}
