//! The application's part in a classic rebalance: its assignors, and its hooks.

use bytes::Bytes;
use klamm_protocol::messages::join_group::JoinGroupResponseMember;

use super::{Classic, Identity, Membership, Named, PartitionCounts, Phase};
use crate::consumer::assignor::{Assignor, Group, Member, wire};
use crate::consumer::group::rebalance::{Event, Rebalancer};
use crate::consumer::reader::Chore;
use crate::consumer::shared::Shared;
use crate::{BoxError, Error, ErrorKind, TopicPartition};

impl Rebalancer {
    pub(in crate::consumer::group) fn classic_step(self, member: &Classic) -> Option<Chore> {
        let step = member.step;
        Some(match (&member.phase, &member.seat.topics) {
            (Phase::Preparing, Some(topics)) => Box::pin(self.prepare(step, topics.clone())),
            (Phase::Assigning(_), _) => Box::pin(async move {
                assign_if_due(&self.shared);
                Ok(())
            }),
            (Phase::Applying(share), _) => Box::pin(self.apply(step, share.clone())),
            (Phase::Fenced(error), _) => Box::pin(std::future::ready(Err(error.clone()))),
            _ => return None,
        })
    }

    async fn prepare(self, step: u64, topics: Vec<String>) -> Result<(), Error> {
        let is_eager = !self.shared.assignors.lock().iter().all(|one| one.is_cooperative());
        let is_wanted = |name: &TopicPartition| {
            topics.binary_search_by(|topic| topic.as_str().cmp(name.topic())).is_ok()
        };
        self.revoke(self.owned(|name| is_eager || !is_wanted(name))).await?;

        let Identity { member_id, generation } = self.shared.lock().classic().seat.identity.clone();
        let mut member = Member::new(member_id, &topics).with_owned(self.owned(|_| true));
        (member.generation, member.rack) = (generation, self.shared.config.client_rack.clone());
        let mut protocols = Named::new();
        for assignor in self.shared.assignors.lock().iter_mut() {
            member.user_data = assignor.user_data(&topics).map_err(|e| failed(&**assignor, e))?;
            protocols.push((assignor.name().to_owned(), wire::encode_subscription(&member)));
        }
        self.shared.update(|state| {
            if state.classic().step == step {
                state.classic().prepared(&topics, protocols);
            }
        });
        Ok(())
    }

    async fn apply(self, step: u64, share: Bytes) -> Result<(), Error> {
        let assignment = wire::decode_assignment(&share).inspect_err(|_| {
            self.shared.update(|state| state.classic().enter(Phase::Preparing));
        })?;
        let given = assignment.partitions();
        let taken = self.owned(|name| given.binary_search(name).is_err());
        let has_revoked = !taken.is_empty();
        let revoked = self.revoke(taken).await;

        let applied = self.shared.update(|state| {
            let member = state.classic();
            if member.step != step {
                return None;
            }
            // What it has revoked gets its next owner in a second rebalance.
            if has_revoked {
                member.rejoin();
            }
            member.enter(Phase::Stable);
            let (protocol, generation) =
                (member.protocol.clone(), member.seat.identity.generation?);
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
}

/// Runs the leader's assignor, if the group waits for that. A commit that waits calls this too,
/// since the coordinator refuses commits until the assignment is there.
pub(crate) fn assign_if_due(shared: &Shared) {
    let (step, members, counts, protocol) = match &shared.lock().membership {
        Some(Membership::Classic(member @ Classic { phase: Phase::Assigning(members), .. })) => {
            (member.step, members.clone(), member.counts.clone(), member.protocol.clone())
        }
        _ => return,
    };
    let shares = assign(shared, &members, counts, &protocol);
    shared.update(|state| match shares {
        _ if state.classic().step != step => {}
        Ok(shares) => state.classic().enter(Phase::Syncing(shares)),
        Err(error) => {
            state.fetcher.troubles.report(error);
            state.classic().enter(Phase::Preparing);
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
