//! The assignors that leave partitions where they are, as far as balance allows.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::balance::balance;
use super::{Assignment, Assignor, Group, Member, wire};
use crate::{BoxError, TopicPartition};

/// Shares partitions as evenly as the subscriptions allow, and within that, leaves them with the
/// members that had them. Eager; its name is `sticky`. librdkafka has no such assignor.
#[derive(Debug, Default)]
pub struct Sticky {
    /// An eager member owns nothing when it joins, so its user data says what it had.
    previous: Option<Bytes>,
}

impl Sticky {
    /// The assignor.
    pub fn new() -> Sticky {
        Sticky::default()
    }
}

impl Assignor for Sticky {
    fn name(&self) -> &str {
        "sticky"
    }

    fn user_data(&mut self, _: &[String]) -> Result<Option<Bytes>, BoxError> {
        Ok(self.previous.clone())
    }

    fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError> {
        // Data that cannot be read costs that member its stickiness, not the group its rebalance.
        let claims = Claims::of(group, |member| {
            member.user_data().and_then(wire::decode_previous).unwrap_or_default()
        });
        Ok(group.hand_out(balance(group, |partition| claims.owner(partition))))
    }

    fn on_assignment(&mut self, assignment: &Assignment, generation: i32) -> Result<(), BoxError> {
        self.previous = Some(wire::encode_previous(assignment.partitions(), generation));
        Ok(())
    }
}

/// Shares partitions as [`Sticky`] does, while members go on reading those that they keep.
/// Cooperative; its name is `cooperative-sticky`.
///
/// A partition that has to move goes to nobody until its owner has revoked it. The rebalance that
/// follows places it, and moves nothing else.
#[derive(Debug, Default)]
pub struct CooperativeSticky {
    generation: Option<i32>,
}

impl CooperativeSticky {
    /// The assignor.
    pub fn new() -> CooperativeSticky {
        CooperativeSticky::default()
    }
}

impl Assignor for CooperativeSticky {
    fn name(&self) -> &str {
        "cooperative-sticky"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    /// Java leaders before 3.4 look here for the generation, not in the subscription.
    fn user_data(&mut self, _: &[String]) -> Result<Option<Bytes>, BoxError> {
        Ok(Some(Bytes::copy_from_slice(&self.generation.unwrap_or(-1).to_be_bytes())))
    }

    fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError> {
        let claims = Claims::of(group, |member| (member.owned().to_vec(), generation_of(member)));
        let mut shares = balance(group, |partition| claims.owner(partition));
        for (member, share) in shares.iter_mut().enumerate() {
            share.retain(|partition| claims.is_free_for(partition, member));
        }
        Ok(group.hand_out(shares))
    }

    fn on_assignment(&mut self, _: &Assignment, generation: i32) -> Result<(), BoxError> {
        self.generation = Some(generation);
        Ok(())
    }
}

/// Older clients give it only in their user data: Java's alone, librdkafka's in `sticky`'s layout.
fn generation_of(member: &Member) -> Option<i32> {
    member.generation().or_else(|| {
        let data = member.user_data()?;
        match <[u8; 4]>::try_from(&data[..]) {
            Ok(alone) => Some(i32::from_be_bytes(alone)).filter(|&generation| generation >= 0),
            Err(_) => wire::decode_previous(data)?.1,
        }
    })
}

/// Who has the best claim to each partition that anybody claims.
struct Claims(BTreeMap<TopicPartition, Claim>);

struct Claim {
    generation: Option<i32>,
    /// None if several members claim it from that generation: then all of them must give it up.
    member: Option<usize>,
}

impl Claims {
    fn of(
        group: &Group,
        claimed: impl Fn(&Member) -> (Vec<TopicPartition>, Option<i32>),
    ) -> Claims {
        let mut claims = BTreeMap::new();
        for (place, member) in group.members().iter().enumerate() {
            let (partitions, generation) = claimed(member);
            for partition in partitions {
                let member = Some(place);
                let best = claims.entry(partition).or_insert(Claim { generation, member });
                if generation > best.generation {
                    *best = Claim { generation, member };
                } else if generation == best.generation && member != best.member {
                    best.member = None;
                }
            }
        }
        Claims(claims)
    }

    fn owner(&self, partition: &TopicPartition) -> Option<usize> {
        self.0.get(partition)?.member
    }

    fn is_free_for(&self, partition: &TopicPartition, member: usize) -> bool {
        self.0.get(partition).is_none_or(|claim| claim.member == Some(member))
    }
}
