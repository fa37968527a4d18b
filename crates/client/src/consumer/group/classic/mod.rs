//! A member's way round the rebalances of the classic protocol, which the whole group makes together.

pub(super) mod driver;
mod rebalance;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::JoinGroupResponse;
use klamm_protocol::messages::join_group::JoinGroupResponseMember;

pub(crate) use rebalance::assign_if_due;

use super::membership::Seat;
use super::{Identity, Membership, Subscription};
use crate::Error;
use crate::cluster::Cluster;
use crate::consumer::shared::State;

/// Bytes by the name of an assignor, or by member id.
type Named = Vec<(String, Bytes)>;
type PartitionCounts = BTreeMap<Arc<str>, i32>;

/// Each phase is ended by one side: the application's thread or the I/O thread.
#[derive(Clone, Debug)]
enum Phase {
    /// The application revokes what it must, and its assignors say what to join with.
    Preparing,
    /// The I/O thread sends JoinGroup.
    Joining(Named),
    /// The leader's I/O thread looks up the members' topics.
    Counting {
        members: Vec<JoinGroupResponseMember>,
        skip_assignment: bool,
    },
    /// The leader's application runs its assignor.
    Assigning(Vec<JoinGroupResponseMember>),
    /// The I/O thread sends SyncGroup.
    Syncing(Named),
    /// The application gives up and takes on partitions.
    Applying(Bytes),
    Stable,
    /// Another member has taken this one's instance id. Joining again would only fence that one.
    Fenced(Error),
}

#[derive(Debug)]
pub(crate) struct Classic {
    pub(super) seat: Seat,
    phase: Phase,
    /// Rises with each change of phase, so that a step that has been overtaken changes nothing.
    step: u64,
    /// The name of the assignor that the group has chosen.
    protocol: String,
    /// Something has changed since it prepared to join.
    wants_rejoin: bool,
    /// What the leader shared out, with 0 for a missing topic. Empty for the other members.
    pub(super) counts: PartitionCounts,
}

impl State {
    fn classic(&mut self) -> &mut Classic {
        match &mut self.membership {
            Some(Membership::Classic(member)) => member,
            _ => unreachable!("the consumer subscribes by the classic protocol"),
        }
    }
}

impl Classic {
    pub(super) fn new(subscription: Subscription) -> Classic {
        Classic {
            seat: Seat::new(subscription),
            phase: Phase::Preparing,
            step: 0,
            protocol: String::new(),
            wants_rejoin: false,
            counts: PartitionCounts::new(),
        }
    }

    fn enter(&mut self, phase: Phase) {
        self.step += 1;
        self.phase = match phase {
            _ if matches!(self.phase, Phase::Fenced(_)) => return,
            Phase::Stable if self.wants_rejoin => Phase::Preparing,
            phase => phase,
        };
    }

    /// Joins again, once any rebalance that is under way has ended.
    fn rejoin(&mut self) {
        self.wants_rejoin = true;
        if matches!(self.phase, Phase::Stable) {
            self.enter(Phase::Preparing);
        }
    }

    /// `topics` are those that the application prepared with.
    fn prepared(&mut self, topics: &[String], protocols: Named) {
        if self.seat.topics.as_deref() == Some(topics) {
            self.wants_rejoin = false;
            self.enter(Phase::Joining(protocols));
        }
    }

    pub(super) fn subscribe(&mut self, subscription: Subscription) {
        self.seat.subscription = subscription;
        if self.seat.match_topics(None, false) {
            self.rejoin();
        }
    }

    pub(super) fn on_metadata(&mut self, cluster: &Cluster, exclude_internal: bool) {
        let has_other_topics = self.seat.match_topics(Some(cluster), exclude_internal);
        let differs = |(topic, &count): (&Arc<str>, &i32)| match cluster.answer(topic) {
            Some(Ok(topic)) => topic.partitions().len() != count as usize,
            Some(Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)) => count != 0,
            _ => false,
        };
        if has_other_topics || self.counts.iter().any(differs) {
            self.rejoin();
        }
    }

    /// Takes in an answer to JoinGroup, and gives the code if it is a refusal.
    fn on_joined(&mut self, response: JoinGroupResponse) -> Result<(), ErrorCode> {
        match response.error_code {
            ErrorCode::NONE => {}
            ErrorCode::MEMBER_ID_REQUIRED if !response.member_id.is_empty() => {
                self.seat.identity.member_id = response.member_id;
                return Ok(());
            }
            code => return Err(code),
        }
        let JoinGroupResponse { member_id, leader, members, skip_assignment, .. } = response;
        self.counts.clear();
        self.protocol = response.protocol_name.unwrap_or_default();
        self.enter(match leader == member_id {
            true => Phase::Counting { members, skip_assignment },
            false => Phase::Syncing(Named::new()),
        });
        self.seat.identity = Identity { member_id, generation: Some(response.generation_id) };
        Ok(())
    }

    fn on_counted(&mut self, counts: PartitionCounts) {
        if let Phase::Counting { members, skip_assignment } = &mut self.phase {
            let next = match skip_assignment {
                true => Phase::Syncing(Named::new()),
                false => Phase::Assigning(std::mem::take(members)),
            };
            self.counts = counts;
            self.enter(next);
        }
    }

    /// Whether the coordinator expects heartbeats. It expects none while it holds a join or a sync.
    fn is_heartbeating(&self) -> bool {
        self.seat.identity.generation.is_some()
            && !matches!(self.phase, Phase::Joining(_) | Phase::Syncing(_) | Phase::Fenced(_))
    }

    /// Whether the group may be in a later generation than the member has heard of.
    pub(super) fn is_joining(&self) -> bool {
        matches!(self.phase, Phase::Joining(_))
    }

    /// Acts on the refusal of any request that was sent as `sender`.
    pub(super) fn on_refusal(&mut self, sender: &Identity, error: &Error) {
        if *sender != self.seat.identity {
            return;
        }
        match error.code() {
            Some(ErrorCode::REBALANCE_IN_PROGRESS) => {
                // In the phases before, the sync or the join that follows will tell.
                if matches!(self.phase, Phase::Applying(_) | Phase::Stable) {
                    self.rejoin();
                }
            }
            Some(ErrorCode::ILLEGAL_GENERATION) => self.lose(),
            Some(ErrorCode::UNKNOWN_MEMBER_ID) => _ = self.resign(),
            Some(ErrorCode::FENCED_INSTANCE_ID) => {
                self.resign();
                self.enter(Phase::Fenced(error.clone()));
            }
            _ => {}
        }
    }

    fn lose(&mut self) {
        (self.seat.identity.generation, self.seat.is_lost) = (None, true);
        self.counts.clear();
        self.enter(Phase::Preparing);
    }

    /// Stops being a member, until the application next prepares to join. Gives the id that it had.
    fn resign(&mut self) -> String {
        self.lose();
        std::mem::take(&mut self.seat.identity.member_id)
    }
}
