//! The steps of a rebalance that run the application's code. `recv` runs them, one at a time.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_protocol::messages::join_group::JoinGroupResponseMember;
use parking_lot::Mutex;

use super::membership::{Named, PartitionCounts, Phase};
use super::{Identity, Membership};
use crate::consumer::ConsumerHandle;
use crate::consumer::assignor::{Assignor, Group, Member, wire};
use crate::consumer::commit::commit_automatically;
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
enum Event {
    Assigned,
    Revoked,
    Lost,
}

#[derive(Clone)]
pub(crate) struct Rebalancer {
    shared: Arc<Shared>,
    hooks: Arc<Mutex<Hooks>>,
}

impl Rebalancer {
    pub(crate) fn new(shared: Arc<Shared>, hooks: Hooks) -> Rebalancer {
        Rebalancer { shared, hooks: Arc::new(Mutex::new(hooks)) }
    }

    /// The step that waits for the application, if one does. It does nothing until it is polled.
    pub(crate) fn due(&self, state: &State) -> Option<BoxFuture<'static, Result<(), Error>>> {
        let member = state.membership.as_ref()?;
        let (this, step) = (self.clone(), member.step);
        Some(match (&member.phase, &member.topics) {
            _ if member.is_lost => Box::pin(async move { this.lose().await }),
            (Phase::Preparing, Some(topics)) => Box::pin(this.prepare(step, topics.clone())),
            (Phase::Assigning(_), _) => Box::pin(async move {
                assign_if_due(&this.shared);
                Ok(())
            }),
            (Phase::Applying(share), _) => Box::pin(this.apply(step, share.clone())),
            (Phase::Fenced(error), _) => Box::pin(std::future::ready(Err(error.clone()))),
            _ => return None,
        })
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

    fn owned(&self, wanted: impl Fn(&TopicPartition) -> bool) -> Vec<TopicPartition> {
        self.shared.lock().fetcher.assigned().filter(|name| wanted(name)).cloned().collect()
    }

    async fn lose(&self) -> Result<(), Error> {
        let lost = self.owned(|_| true);
        self.shared.update(|state| {
            state.fetcher.remove(&lost);
            state.member().is_lost = false;
        });
        self.run_hook(Event::Lost, lost).await
    }

    /// The hook comes first, so that what it stores is committed too.
    async fn revoke(&self, partitions: Vec<TopicPartition>) -> Result<(), Error> {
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

    async fn prepare(self, step: u64, topics: Vec<String>) -> Result<(), Error> {
        let is_eager = !self.shared.assignors.lock().iter().all(|one| one.is_cooperative());
        let is_wanted = |name: &TopicPartition| {
            topics.binary_search_by(|topic| topic.as_str().cmp(name.topic())).is_ok()
        };
        self.revoke(self.owned(|name| is_eager || !is_wanted(name))).await?;

        let Identity { member_id, generation } = self.shared.lock().member().identity.clone();
        let mut member = Member::new(member_id, &topics).with_owned(self.owned(|_| true));
        (member.generation, member.rack) = (generation, self.shared.config.client_rack.clone());
        let mut protocols = Named::new();
        for assignor in self.shared.assignors.lock().iter_mut() {
            member.user_data = assignor.user_data(&topics).map_err(|e| failed(&**assignor, e))?;
            protocols.push((assignor.name().to_owned(), wire::encode_subscription(&member)));
        }
        self.shared.update(|state| {
            if state.member().step == step {
                state.member().prepared(&topics, protocols);
            }
        });
        Ok(())
    }

    async fn apply(self, step: u64, share: Bytes) -> Result<(), Error> {
        let assignment = wire::decode_assignment(&share).inspect_err(|_| {
            self.shared.update(|state| state.member().enter(Phase::Preparing));
        })?;
        let given = assignment.partitions();
        let taken = self.owned(|name| given.binary_search(name).is_err());
        let has_revoked = !taken.is_empty();
        let revoked = self.revoke(taken).await;

        let applied = self.shared.update(|state| {
            let member = state.member();
            if member.step != step {
                return None;
            }
            // What it has revoked gets its next owner in a second rebalance.
            if has_revoked {
                member.rejoin();
            }
            member.enter(Phase::Stable);
            let (protocol, generation) = (member.protocol.clone(), member.identity.generation?);
            state.meters.rebalances += 1;
            Some((state.fetcher.add(given), protocol, generation))
        });
        let Some((added, protocol, generation)) = applied else { return revoked };
        tracing::info!(generation, partitions = ?given, "the group has rebalanced");
        let heard = with_assignor(&self.shared, &protocol, |assignor| {
            assignor.on_assignment(&assignment, generation)
        });
        let assigned = self.run_hook(Event::Assigned, added).await;
        revoked.and(heard).and(assigned)
    }

    async fn run_hook(&self, event: Event, partitions: Vec<TopicPartition>) -> Result<(), Error> {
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

/// Runs the leader's assignor, if the group waits for that. A commit that waits calls this too,
/// since the coordinator refuses commits until the assignment is there.
pub(crate) fn assign_if_due(shared: &Shared) {
    let (step, members, counts, protocol) = match &shared.lock().membership {
        Some(member @ Membership { phase: Phase::Assigning(members), .. }) => {
            (member.step, members.clone(), member.counts.clone(), member.protocol.clone())
        }
        _ => return,
    };
    let shares = assign(shared, &members, counts, &protocol);
    shared.update(|state| match shares {
        _ if state.member().step != step => {}
        Ok(shares) => state.member().enter(Phase::Syncing(shares)),
        Err(error) => {
            state.fetcher.troubles.report(error);
            state.member().enter(Phase::Preparing);
        }
    });
}

fn assign(
    shared: &Shared,
    members: &[JoinGroupResponseMember],
    counts: PartitionCounts,
    protocol: &str,
) -> Result<Named, Error> {
    let read = |member: &JoinGroupResponseMember| {
        let instance_id = member.group_instance_id.as_deref();
        wire::decode_subscription(&member.member_id, instance_id, &member.metadata)
    };
    let members: Vec<Member> = members.iter().map(read).collect::<Result<_, _>>()?;
    let group = Group::new(members, counts.into_iter().filter(|&(_, count)| count > 0));
    let mut shares = with_assignor(shared, protocol, |assignor| assignor.assign(&group))?;
    let share = |member: &Member| {
        let share = shares.remove(member.id()).unwrap_or_default();
        (member.id().to_owned(), wire::encode_assignment(&share))
    };
    Ok(group.members().iter().map(share).collect())
}

fn with_assignor<T>(
    shared: &Shared,
    name: &str,
    call: impl FnOnce(&mut dyn Assignor) -> Result<T, BoxError>,
) -> Result<T, Error> {
    let mut assignors = shared.assignors.lock();
    let Some(assignor) = assignors.iter_mut().find(|assignor| assignor.name() == name) else {
        let message = format!("the coordinator chose the assignor {name:?}, which was not offered");
        return Err(Error::new(ErrorKind::Protocol, message));
    };
    call(&mut **assignor).map_err(|cause| failed(&**assignor, cause))
}

fn failed(assignor: &dyn Assignor, cause: BoxError) -> Error {
    let message = format!("the assignor {:?} failed: {cause}", assignor.name());
    Error::caused(ErrorKind::Application, message, cause)
}
