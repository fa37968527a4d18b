//! Members that speak the classic protocol inside a consumer group.
//!
//! Nobody leads. A member's epoch serves as its generation, a heartbeat tells it to join whenever
//! it can take a step towards its target, the join takes that step, and the sync reports it.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::messages::consumer_assignment::{ConsumerProtocolAssignment, TopicPartition};
use klamm_protocol::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_protocol::messages::leave_group::{MemberIdentity, MemberResponse};
use klamm_protocol::messages::{
    HeartbeatRequest, JoinGroupResponse, LeaveGroupRequest, LeaveGroupResponse, SyncGroupRequest,
    SyncGroupResponse,
};
use klamm_protocol::wire::{Message, Reader, Wire};
use klamm_protocol::{ErrorCode, PartitionIndex, Uuid};
use rand::RngExt;
use rand::rngs::StdRng;

use super::ConsumerGroup;
use super::admission::Admitted;
use super::member::{Classic, Member, Partition, Phase, Profile, Subscription, by_topic};
use super::reconcile::Report;
use crate::group::join::{self, ID_REQUIRED_FROM, Join};
use crate::group::member::Profile as ClassicProfile;
use crate::group::membership::CONSUMER_PROTOCOL_TYPE;
use crate::group::session::BATCHED_LEAVE_FROM;
use crate::group::step::Step;
use crate::metadata::Image;

/// Reads a subscription or an assignment. A later version starts as the last known one does.
pub(super) fn read_embedded<M: Message>(bytes: &Bytes) -> Option<M> {
    let mut reader = Reader::new(bytes);
    let version = i16::read(&mut reader).ok()?.min(*M::VERSIONS.end());
    M::decode_from(&mut reader, version).ok()
}

/// Those of the named partitions that exist.
pub(super) fn with_ids<'a>(
    topics: impl IntoIterator<Item = (&'a String, &'a Vec<i32>)>,
    image: &Image,
) -> impl Iterator<Item = Partition> {
    let known = topics.into_iter().filter_map(|(name, it)| Some((image.topic(name)?, it)));
    known.flat_map(|(topic, indexes)| {
        let existing =
            indexes.iter().filter(|&&index| topic.partition(PartitionIndex(index)).is_some());
        existing.map(|&index| (topic.id, index))
    })
}

pub(super) fn adapt(
    classic: ClassicProfile,
    subscription: &ConsumerProtocolSubscription,
) -> Profile {
    let ClassicProfile { session_timeout, protocols, .. } = classic;
    let names = subscription.topics.iter().cloned().collect();
    Profile {
        instance_id: classic.instance_id,
        rack_id: subscription.rack_id.clone(),
        client_id: classic.client_id,
        client_host: classic.client_host,
        subscription: Arc::new(Subscription { names, regex: None }),
        rebalance_timeout: classic.rebalance_timeout,
        assignor: None,
        classic: Some(Classic { session_timeout, protocols }),
    }
}

/// A member's assignment, in the version of its subscription.
pub(super) fn encode_assignment(member: &Member, classic: &Classic, image: &Image) -> Bytes {
    let topics = by_topic(member.standing.assigned.keys().copied()).into_iter();
    let topics = topics.filter_map(|(topic_id, partitions)| {
        Some(TopicPartition { topic: image.topic_by_id(topic_id)?.name.clone(), partitions })
    });
    let written =
        classic.protocols[0].metadata.first_chunk().map_or(0, |it| i16::from_be_bytes(*it));
    let version = written.clamp(0, *ConsumerProtocolAssignment::VERSIONS.end());
    let mut out = BytesMut::new();
    out.put_i16(version);
    ConsumerProtocolAssignment { assigned_partitions: topics.collect(), user_data: None }
        .encode(version, &mut out);
    out.freeze()
}

impl ConsumerGroup {
    pub(in crate::group) fn classic_join(
        &mut self,
        step: &mut Step,
        image: &Image,
        join: Join,
        rng: &mut StdRng,
    ) -> JoinGroupResponse {
        let id = match join.member_id.is_empty() {
            true => Uuid::from_random(rng.random()).to_string(),
            false => join.member_id.clone(),
        };
        let protocol_name = join.profile.protocols.first().map(|it| it.name.clone());
        let joined = self.admit_join(step, image, &id, join).and_then(|admitted| {
            self.take_in(step, image, admitted).map_err(|refusal| refusal.code)
        });
        match joined {
            Err(code @ ErrorCode::MEMBER_ID_REQUIRED) => return join::refusal(&id, code),
            Err(code) => return join::refusal("", code),
            Ok(_) => {}
        }
        let Member { profile, standing, .. } = &self.roster[&id];
        self.rebalances.set(&id, Some(step.after(profile.rebalance_timeout)));
        JoinGroupResponse {
            generation_id: standing.epoch,
            protocol_type: Some(CONSUMER_PROTOCOL_TYPE.into()),
            protocol_name,
            member_id: id,
            ..Default::default()
        }
    }

    fn admit_join(
        &self,
        step: &Step,
        image: &Image,
        id: &str,
        join: Join,
    ) -> Result<Admitted, ErrorCode> {
        let policy = step.config.consumer.migration;
        let protocols = &join.profile.protocols;
        let fits_in = (policy.upgrade || policy.downgrade)
            && join.protocol_type == CONSUMER_PROTOCOL_TYPE
            && protocols.iter().any(|it| self.roster.all_classic_members_offer(&it.name));
        let subscription: ConsumerProtocolSubscription = fits_in
            .then(|| read_embedded(&protocols[0].metadata))
            .flatten()
            .ok_or(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;
        let (is_new, instance_id) =
            (join.member_id.is_empty(), join.profile.instance_id.as_deref());
        let needs_id = is_new && instance_id.is_none() && join.version >= ID_REQUIRED_FROM;
        if !is_new && instance_id.is_some() {
            self.roster.identify(id, instance_id).map_err(|refusal| refusal.code)?;
        }
        let predecessor = self.roster.id_of_instance(instance_id).filter(|_| is_new).cloned();
        let old = self.roster.get(predecessor.as_deref().unwrap_or(id));
        let profile = adapt(join.profile, &subscription);
        self.check_room(step, id, old, &profile).map_err(|refusal| refusal.code)?;
        if needs_id {
            return Err(ErrorCode::MEMBER_ID_REQUIRED);
        }
        let owned = subscription.owned_partitions.iter().map(|it| (&it.topic, &it.partitions));
        let report = Report { owned: Some(with_ids(owned, image).collect()), is_behind: false };
        Ok(Admitted { id: id.into(), predecessor, profile, resolved: None, report })
    }

    pub(in crate::group) fn classic_sync(
        &mut self,
        step: &Step,
        image: &Image,
        request: SyncGroupRequest,
    ) -> Result<SyncGroupResponse, ErrorCode> {
        let SyncGroupRequest { member_id: id, protocol_type, protocol_name, .. } = request;
        let (member, classic) =
            self.classic_member(&id, request.group_instance_id.as_deref(), request.generation_id)?;
        if protocol_type.as_ref().is_some_and(|kind| kind != CONSUMER_PROTOCOL_TYPE)
            || protocol_name.as_ref().is_some_and(|name| *name != classic.protocols[0].name)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        // One that has partitions to give up must first learn which.
        if member.standing.epoch < self.target_epoch && member.standing.phase != Phase::Revoking {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        let assignment = encode_assignment(member, classic, image);
        self.rebalances.set(&id, None);
        self.renew_session(step, image, &id);
        Ok(SyncGroupResponse { protocol_type, protocol_name, assignment, ..Default::default() })
    }

    pub(in crate::group) fn classic_heartbeat(
        &mut self,
        step: &mut Step,
        image: &Image,
        request: &HeartbeatRequest,
    ) -> ErrorCode {
        let (id, instance_id) = (&request.member_id, request.group_instance_id.as_deref());
        if let Err(code) = self.classic_member(id, instance_id, request.generation_id) {
            return code;
        }
        self.renew_session(step, image, id);
        self.follow_topics(step, image);
        // This member did not call for a target, so it keeps what it has if none can be stored.
        drop(self.update_target(step, image));
        let member = &self.roster[id];
        let can_move = member.standing.epoch < self.target_epoch
            || match member.standing.phase {
                Phase::Stable => false,
                Phase::Revoking => true,
                Phase::Waiting => !self.is_held_up(member),
            };
        if !can_move {
            return ErrorCode::NONE;
        }
        if !self.rebalances.is_set(id) {
            self.rebalances.set(id, Some(step.after(member.profile.rebalance_timeout)));
        }
        ErrorCode::REBALANCE_IN_PROGRESS
    }

    /// Operators remove members of either protocol this way, static ones by instance id alone.
    pub(in crate::group) fn classic_leave(
        &mut self,
        step: &mut Step,
        image: &Image,
        version: i16,
        request: LeaveGroupRequest,
    ) -> LeaveGroupResponse {
        let mut leaving = BTreeSet::new();
        let mut find = |id: &String, instance_id: Option<&str>| {
            let id =
                self.roster.id_of_instance(instance_id).filter(|_| id.is_empty()).unwrap_or(id);
            let found = self.roster.identify(id, instance_id).map(|_| leaving.insert(id.clone()));
            found.map_or_else(|refusal| refusal.code, |_| ErrorCode::NONE)
        };
        let mut response = LeaveGroupResponse::default();
        if version < BATCHED_LEAVE_FROM {
            response.error_code = find(&request.member_id, None);
        } else {
            for MemberIdentity { member_id, group_instance_id, .. } in request.members {
                let error_code = find(&member_id, group_instance_id.as_deref());
                response.members.push(MemberResponse { member_id, group_instance_id, error_code });
            }
        }
        self.remove(step, image, &Vec::from_iter(leaving));
        response
    }

    fn classic_member(
        &self,
        id: &str,
        instance_id: Option<&str>,
        generation: i32,
    ) -> Result<(&Member, &Classic), ErrorCode> {
        let member = self.roster.identify(id, instance_id).map_err(|refusal| refusal.code)?;
        let classic = member.profile.classic.as_ref().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if generation != member.standing.epoch {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        Ok((member, classic))
    }
}
