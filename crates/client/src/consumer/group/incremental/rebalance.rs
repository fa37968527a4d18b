//! The application's part in reaching a target: its hooks.

use super::{Incremental, Phase};
use crate::consumer::group::rebalance::{Event, Rebalancer};
use crate::consumer::reader::Chore;
use crate::{Error, TopicPartition};

impl Rebalancer {
    pub(in crate::consumer::group) fn incremental_step(
        self,
        member: &Incremental,
    ) -> Option<Chore> {
        Some(match &member.phase {
            Phase::Outside if member.may_join() => Box::pin(async move {
                self.shared.update(|state| state.incremental().join());
                Ok(())
            }),
            Phase::Inside if member.is_rebalance_due => {
                Box::pin(self.reconcile(member.life, member.unwanted()))
            }
            Phase::Fenced(error) => Box::pin(std::future::ready(Err(error.clone()))),
            Phase::Outside | Phase::Inside => return None,
        })
    }

    async fn reconcile(self, life: u64, unwanted: Vec<TopicPartition>) -> Result<(), Error> {
        let revoked = self.revoke(unwanted.clone()).await;
        let gained = self.shared.update(|state| {
            let member = Some(state.incremental()).filter(|member| member.life == life)?;
            let gained = member.on_revoked(&unwanted);
            let epoch = member.seat.identity.generation;
            tracing::info!(epoch, ?gained, revoked = ?unwanted, "the member has rebalanced");
            state.meters.rebalances += 1;
            Some(state.fetcher.add(&gained))
        });
        let Some(gained) = gained else { return revoked };
        revoked.and(self.run_hook(Event::Assigned, gained).await)
    }
}
