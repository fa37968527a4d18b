//! What a member asks once it has joined: SyncGroup, Heartbeat and LeaveGroup.

use std::collections::BTreeMap;
use std::mem;

use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::leave_group::{MemberIdentity, MemberResponse};
use klamm_protocol::messages::sync_group::SyncGroupRequestAssignment;
use klamm_protocol::messages::{
    HeartbeatRequest, LeaveGroupRequest, LeaveGroupResponse, SyncGroupRequest, SyncGroupResponse,
};

use super::membership::{Membership, State};
use super::step::Step;
use super::{Ticket, records};

/// From this version on, one LeaveGroup names any number of members.
pub(super) const BATCHED_LEAVE_FROM: i16 = 3;

pub(super) fn sync_refusal(error_code: ErrorCode) -> SyncGroupResponse {
    SyncGroupResponse { error_code, ..Default::default() }
}

impl Membership {
    /// Checks that a request comes from a member of the current generation.
    pub(super) fn check_member(
        &self,
        id: &str,
        instance_id: Option<&str>,
        generation: i32,
    ) -> Result<(), ErrorCode> {
        self.roster.identify(id, instance_id)?;
        if generation == self.generation { Ok(()) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    pub(super) fn sync(&mut self, step: &mut Step, ticket: Ticket, request: SyncGroupRequest) {
        if let Err(code) = self.check_sync(&request) {
            return step.reply(ticket, sync_refusal(code));
        }
        let id = &request.member_id;
        self.unsynced.remove(id);
        self.stop_timing_syncs_if_all_came();
        if let Some(earlier) = self.syncs.insert(id.clone(), ticket) {
            step.reply(earlier, sync_refusal(ErrorCode::REBALANCE_IN_PROGRESS));
        }
        if self.state == State::CompletingRebalance && self.is_leader(id) {
            self.store_assignments(step, request.assignments);
        }
        if self.state == State::Stable {
            self.hand_out_assignments(step);
        }
    }

    pub(super) fn stop_timing_syncs_if_all_came(&mut self) {
        if self.unsynced.is_empty() {
            self.rebalance_deadline = None;
        }
    }

    fn check_sync(&self, request: &SyncGroupRequest) -> Result<(), ErrorCode> {
        let instance_id = request.group_instance_id.as_deref();
        self.check_member(&request.member_id, instance_id, request.generation_id)?;
        if request.protocol_type.as_ref().is_some_and(|kind| *kind != self.protocol_type)
            || (request.protocol_name.is_some() && request.protocol_name != self.protocol)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        if self.state == State::PreparingRebalance {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        Ok(())
    }

    fn store_assignments(&mut self, step: &mut Step, sent: Vec<SyncGroupRequestAssignment>) {
        let assignments: BTreeMap<String, Bytes> =
            sent.into_iter().map(|each| (each.member_id, each.assignment)).collect();
        let mut value = self.to_record();
        for member in &mut value.members {
            member.assignment = assignments.get(&member.member_id).cloned().unwrap_or_default();
        }
        let record = records::group(&self.group_id, Some(&value));
        if step.fits(&record) {
            step.append(record);
            self.roster.assign(assignments);
            self.enter(step, State::Stable);
        } else {
            self.refuse_syncs(step, ErrorCode::UNKNOWN_SERVER_ERROR);
            self.rebalance(step);
        }
    }

    fn hand_out_assignments(&mut self, step: &mut Step) {
        for (id, ticket) in mem::take(&mut self.syncs) {
            let member = self.roster.get(&id).expect("only a member waits for an assignment");
            let response = SyncGroupResponse {
                protocol_type: Some(self.protocol_type.clone()),
                protocol_name: self.protocol.clone(),
                assignment: member.assignment.clone(),
                ..Default::default()
            };
            step.reply(ticket, response);
            self.renew_session(step, &id);
        }
    }

    pub(super) fn heartbeat(&mut self, step: &Step, request: &HeartbeatRequest) -> ErrorCode {
        let instance_id = request.group_instance_id.as_deref();
        if let Err(code) = self.check_member(&request.member_id, instance_id, request.generation_id)
        {
            return code;
        }
        self.renew_session(step, &request.member_id);
        match self.state {
            State::PreparingRebalance => ErrorCode::REBALANCE_IN_PROGRESS,
            _ => ErrorCode::NONE,
        }
    }

    pub(super) fn leave(
        &mut self,
        step: &mut Step,
        version: i16,
        request: LeaveGroupRequest,
    ) -> LeaveGroupResponse {
        let mut response = LeaveGroupResponse::default();
        let anyone_left = if version < BATCHED_LEAVE_FROM {
            response.error_code = self.let_go(step, &request.member_id, None);
            !response.error_code.is_error()
        } else {
            for MemberIdentity { member_id, group_instance_id, .. } in request.members {
                let error_code = self.let_go(step, &member_id, group_instance_id.as_deref());
                response.members.push(MemberResponse { member_id, group_instance_id, error_code });
            }
            response.members.iter().any(|member| !member.error_code.is_error())
        };
        if anyone_left && self.state != State::Empty {
            self.rebalance(step);
        }
        response
    }

    /// An operator may name a static member by its instance id alone.
    fn let_go(&mut self, step: &mut Step, id: &str, instance_id: Option<&str>) -> ErrorCode {
        let id = match self.roster.id_of_instance(instance_id) {
            Some(current) if id.is_empty() => current.clone(),
            _ => id.to_owned(),
        };
        match self.roster.identify(&id, instance_id) {
            Err(code) if !self.roster.is_pending(&id) => code,
            _ => {
                self.remove(step, &id);
                ErrorCode::NONE
            }
        }
    }
}
