//! A group's members in either protocol, and the requests that both forms answer.

use std::time::Duration;

use klamm_protocol::messages::{
    HeartbeatRequest, LeaveGroupRequest, LeaveGroupResponse, SyncGroupRequest,
};
use klamm_protocol::{ErrorCode, Refusal};

use super::consumer::ConsumerGroup;
use super::membership::{Membership, State};
use super::step::Step;
use super::{Ticket, records, session};
use crate::metadata::Image;

#[derive(Debug)]
pub(super) enum Members {
    Classic(Box<Membership>),
    Consumer(Box<ConsumerGroup>),
}

impl From<Membership> for Members {
    fn from(membership: Membership) -> Members {
        Members::Classic(Box::new(membership))
    }
}

impl Members {
    /// Why a request of the consumer protocol finds no group, given what it found.
    pub(super) fn no_consumer_group(found: Option<&Members>) -> Refusal {
        ErrorCode::GROUP_ID_NOT_FOUND.because(match found {
            Some(_) => "The group is not a consumer group: it uses the classic protocol.",
            None => "There is no such group.",
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        match self {
            Members::Classic(classic) => classic.state == State::Empty,
            Members::Consumer(group) => group.is_empty(),
        }
    }

    pub(super) fn state(&self) -> &'static str {
        match self {
            Members::Classic(classic) => classic.state.name(),
            Members::Consumer(group) => group.state(),
        }
    }

    /// Whether members may be reading a topic.
    pub(super) fn may_consume(&self, topic: &str) -> bool {
        match self {
            Members::Classic(classic) => classic.may_consume(topic),
            Members::Consumer(group) => group.consumes(topic),
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Duration> {
        match self {
            Members::Classic(classic) => classic.next_deadline(),
            Members::Consumer(group) => group.next_deadline(),
        }
    }

    /// Acts on at least the earliest deadline, which has passed.
    pub(super) fn expire(&mut self, step: &mut Step, image: &Image) {
        match self {
            Members::Classic(classic) => classic.expire_next(step),
            Members::Consumer(group) => group.expire(step, image),
        }
    }

    /// Appends the tombstones of a group that has no members.
    pub(super) fn erase(&self, step: &mut Step) {
        match self {
            Members::Classic(classic) => step.append(records::group(&classic.group_id, None)),
            Members::Consumer(group) => group.erase(step),
        }
    }

    /// Goes back to the classic protocol if that is all that the members speak.
    pub(super) fn downgrade_if_due(&mut self, step: &mut Step, image: &Image) {
        if let Members::Consumer(group) = self
            && let Some(classic) = group.downgrade(step, image)
        {
            *self = classic.into();
        }
    }

    pub(super) fn sync(
        &mut self,
        step: &mut Step,
        image: &Image,
        ticket: Ticket,
        request: SyncGroupRequest,
    ) {
        match self {
            Members::Classic(classic) => classic.sync(step, ticket, request),
            Members::Consumer(group) => {
                let synced = group.classic_sync(step, image, request);
                step.reply(ticket, synced.unwrap_or_else(session::sync_refusal));
            }
        }
    }

    pub(super) fn heartbeat(
        &mut self,
        step: &mut Step,
        image: &Image,
        request: &HeartbeatRequest,
    ) -> ErrorCode {
        match self {
            Members::Classic(classic) => classic.heartbeat(step, request),
            Members::Consumer(group) => group.classic_heartbeat(step, image, request),
        }
    }

    pub(super) fn leave(
        &mut self,
        step: &mut Step,
        image: &Image,
        version: i16,
        request: LeaveGroupRequest,
    ) -> LeaveGroupResponse {
        match self {
            Members::Classic(classic) => classic.leave(step, version, request),
            Members::Consumer(group) => group.classic_leave(step, image, version, request),
        }
    }
}
