//! JoinGroup.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::messages::group_records::GroupMetadataValue;
use klamm_protocol::messages::join_group::JoinGroupResponseMember;
use klamm_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use klamm_protocol::wire::MAX_STRING_BYTES;
use klamm_protocol::{ErrorCode, Uuid};
use rand::RngExt;
use rand::rngs::StdRng;

use super::limits::{MAX_GROUP_BYTES, MAX_PENDING_MEMBERS, MAX_PROTOCOLS, NEW_MEMBER_JOIN_TIMEOUT};
use super::member::{Member, Profile, millis};
use super::membership::{Membership, State, max_size};
use super::step::Step;
use super::{Caller, Ticket, records};

/// From this version on, a dynamic member is given its id first and joins with it afterwards. A
/// client that retries a join then leaves no abandoned members behind.
pub(super) const ID_REQUIRED_FROM: i16 = 4;
/// From this version on, a leader can be told not to assign.
const SKIP_ASSIGNMENT_FROM: i16 = 9;

pub(super) fn refusal(member_id: &str, error_code: ErrorCode) -> JoinGroupResponse {
    JoinGroupResponse { error_code, member_id: member_id.into(), ..Default::default() }
}

/// Checks what does not depend on the state of the group.
pub(super) fn check(step: &Step, request: &JoinGroupRequest) -> Result<(), ErrorCode> {
    let allowed = step.config.min_session_timeout..=step.config.max_session_timeout;
    let session_timeout = u64::try_from(request.session_timeout_ms).map(Duration::from_millis);
    if !session_timeout.is_ok_and(|timeout| allowed.contains(&timeout)) {
        return Err(ErrorCode::INVALID_SESSION_TIMEOUT);
    }
    if request.protocols.len() > MAX_PROTOCOLS {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    // Nothing can refuse the record that says that the last member has gone.
    let protocol_type = request.protocol_type.clone();
    let emptied = GroupMetadataValue { protocol_type, ..Default::default() };
    if !step.fits(&records::group(&request.group_id, Some(&emptied))) {
        return Err(ErrorCode::UNKNOWN_SERVER_ERROR);
    }
    Ok(())
}

/// A join request, read.
pub(super) struct Join {
    ticket: Ticket,
    pub(super) version: i16,
    /// Empty if the client has none yet.
    pub(super) member_id: String,
    pub(super) protocol_type: String,
    pub(super) profile: Profile,
}

impl Join {
    pub(super) fn new(ticket: Ticket, caller: &Caller, request: JoinGroupRequest) -> Join {
        let JoinGroupRequest { member_id, protocol_type, mut protocols, .. } = request;
        let mut names = BTreeSet::new();
        protocols.retain(|protocol| names.insert(protocol.name.clone()));
        let session_timeout = millis(request.session_timeout_ms);
        let profile = Profile {
            instance_id: request.group_instance_id,
            client_id: caller.client_id.clone(),
            client_host: caller.client_host.clone(),
            session_timeout,
            rebalance_timeout: match caller.version {
                0 => session_timeout,
                _ => millis(request.rebalance_timeout_ms),
            },
            protocols,
        };
        Join { ticket, version: caller.version, member_id, protocol_type, profile }
    }

    /// The instance id or else the client id, then a random UUID.
    fn new_member_id(&self, rng: &mut StdRng) -> String {
        let Uuid(random) = Uuid::from_random(rng.random());
        let hex = format!("{:032x}", u128::from_be_bytes(random));
        let suffix = ["", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        let name = self.profile.instance_id.as_ref().unwrap_or(&self.profile.client_id);
        format!("{}{suffix}", &name[..name.floor_char_boundary(MAX_STRING_BYTES - suffix.len())])
    }
}

impl Membership {
    pub(super) fn join(&mut self, step: &mut Step, join: Join, rng: &mut StdRng) {
        let instance_id = join.profile.instance_id.as_deref();
        let (id, predecessor) = match join.member_id.as_str() {
            "" => (join.new_member_id(rng), self.roster.id_of_instance(instance_id).cloned()),
            id => (id.to_owned(), None),
        };
        if !self.has_room(step, predecessor.as_ref().unwrap_or(&id), &join.profile) {
            step.reply(join.ticket, refusal("", ErrorCode::GROUP_MAX_SIZE_REACHED));
            if self.roster.identify(&id, instance_id).is_ok() {
                self.remove(step, &id);
                self.rebalance(step);
            } else if self.roster.is_pending(&id) {
                self.remove(step, &id);
                self.complete_join_if_all_joined(step);
            }
        } else if !self.shares_a_protocol_with(&join) {
            let code = ErrorCode::INCONSISTENT_GROUP_PROTOCOL;
            step.reply(join.ticket, refusal(&join.member_id, code));
        } else if let Some(predecessor) = predecessor {
            self.replace_static(step, &predecessor, &id, join);
        } else if !join.member_id.is_empty() {
            self.rejoin(step, &id, join);
        } else if instance_id.is_some() || join.version < ID_REQUIRED_FROM {
            self.add(step, &id, join);
        } else if self.roster.pending_len() >= MAX_PENDING_MEMBERS {
            step.reply(join.ticket, refusal("", ErrorCode::GROUP_MAX_SIZE_REACHED));
        } else {
            self.roster.add_pending(&id);
            self.sessions.set(&id, Some(step.after(join.profile.session_timeout)));
            step.reply(join.ticket, refusal(&id, ErrorCode::MEMBER_ID_REQUIRED));
        }
    }

    /// The current generation, as one member sees it. Only the leader learns of the others.
    pub(super) fn joined(&self, id: &str) -> JoinGroupResponse {
        let describe = |(id, member): (&String, &Member)| JoinGroupResponseMember {
            member_id: id.clone(),
            group_instance_id: member.profile.instance_id.clone(),
            metadata: member.profile.metadata(self.protocol.as_deref()),
        };
        let members = self.is_leader(id).then(|| self.roster.iter().map(describe).collect());
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            leader: self.leader.clone().unwrap_or_default(),
            member_id: id.into(),
            members: members.unwrap_or_default(),
            ..Default::default()
        }
    }

    /// During a rebalance places go to those who join first, since the others may be gone.
    fn has_room(&self, step: &Step, id: &str, profile: &Profile) -> bool {
        let member = self.roster.get(id);
        let (has_place, taken) = match self.state {
            State::PreparingRebalance => (self.joins.contains_key(id), self.joins.len()),
            _ => (member.is_some(), self.roster.len()),
        };
        let replaced_bytes = member.map_or(0, |member| id.len() + member.profile.size_bytes());
        let bytes = self.roster.size_bytes() - replaced_bytes + id.len() + profile.size_bytes();
        (has_place || taken < max_size(&step.config)) && bytes <= MAX_GROUP_BYTES
    }

    fn shares_a_protocol_with(&self, join: &Join) -> bool {
        let same_type = match self.state {
            State::Empty => !join.protocol_type.is_empty(),
            _ => join.protocol_type == self.protocol_type,
        };
        same_type && join.profile.protocols.iter().any(|offer| self.roster.all_offer(&offer.name))
    }

    fn add(&mut self, step: &mut Step, id: &str, join: Join) {
        if self.roster.is_empty() {
            self.protocol_type = join.protocol_type;
            self.leader = Some(id.into());
        }
        if let Some(delay) = &mut self.initial_delay {
            delay.extend = true;
        }
        let member = Member { profile: join.profile, assignment: Bytes::new(), is_new: true };
        self.roster.insert(id, member);
        self.sessions.set(id, Some(step.after(NEW_MEMBER_JOIN_TIMEOUT)));
        self.await_generation(step, id, join.ticket);
    }

    /// Handles a join that brings a member id.
    fn rejoin(&mut self, step: &mut Step, id: &str, join: Join) {
        let instance_id = join.profile.instance_id.as_deref();
        if self.roster.is_pending(id) {
            return match instance_id {
                None => self.add(step, id, join),
                // A static member is never given an id to come back with.
                Some(_) => step.reply(join.ticket, refusal("", ErrorCode::UNKNOWN_SERVER_ERROR)),
            };
        }
        let member = match self.roster.identify(id, instance_id) {
            Ok(member) => member,
            Err(code) => return step.reply(join.ticket, refusal(id, code)),
        };
        // The member may just have missed its reply. But a leader joins a stable group in order to
        // assign again, as when a topic has grown.
        let needs_no_rebalance = member.profile.protocols == join.profile.protocols
            && match self.state {
                State::CompletingRebalance => true,
                State::Stable => !self.is_leader(id),
                State::Empty | State::PreparingRebalance => false,
            };
        if needs_no_rebalance {
            return step.reply(join.ticket, self.joined(id));
        }
        let profile = member.profile.updated(join.profile);
        self.roster.insert(id, Member { profile, ..member.clone() });
        self.await_generation(step, id, join.ticket);
    }

    /// Gives a static member's place to its new process, and fences the old one. A stable group
    /// goes on undisturbed unless its protocol must change.
    fn replace_static(&mut self, step: &mut Step, old_id: &str, id: &str, join: Join) {
        let old_leader = self.leader.clone();
        let old = self.roster.remove(old_id).expect("an instance id names a member");
        let (profile, assignment) = (old.profile.updated(join.profile), old.assignment.clone());
        self.roster.insert(id, Member { profile, assignment, is_new: false });
        if self.is_leader(old_id) {
            self.leader = Some(id.into());
        }

        let undisturbed = self.state == State::Stable
            && self.leader.as_ref().and_then(|id| self.roster.elect_protocol(id)) == self.protocol;
        if undisturbed {
            let record = self.encode();
            if !step.fits(&record) {
                self.roster.remove(id);
                self.roster.insert(old_id, old);
                self.leader = old_leader;
                let error_code = ErrorCode::UNKNOWN_SERVER_ERROR;
                return step
                    .reply(join.ticket, JoinGroupResponse { error_code, ..self.joined("") });
            }
            step.append(record);
        }
        self.dismiss(step, old_id, ErrorCode::FENCED_INSTANCE_ID);
        self.renew_session(step, id);
        if !undisturbed {
            return self.await_generation(step, id, join.ticket);
        }

        self.refresh_subscription();
        self.stop_timing_syncs_if_all_came();
        let mut response = self.joined(id);
        if join.version >= SKIP_ASSIGNMENT_FROM {
            response.skip_assignment = self.is_leader(id);
        } else {
            // An older client would assign if it saw itself as the leader, and in vain.
            response.leader = old_leader.unwrap_or_default();
            response.members.clear();
        }
        step.reply(join.ticket, response);
    }

    fn await_generation(&mut self, step: &mut Step, id: &str, ticket: Ticket) {
        if let Some(earlier) = self.joins.insert(id.into(), ticket) {
            step.reply(earlier, refusal(id, ErrorCode::REBALANCE_IN_PROGRESS));
        }
        self.rebalance(step);
    }
}
