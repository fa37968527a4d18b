//! ConsumerGroupHeartbeat, by which a member joins, stays and leaves.

use std::sync::Arc;

use klamm_protocol::messages::consumer_group_heartbeat::{Assignment, TopicPartitions};
use klamm_protocol::messages::{
    ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response,
};
use klamm_protocol::{ErrorCode, Refusal, Uuid};
use rand::RngExt;

use super::admission::Admitted;
use super::member::{AWAY_EPOCH, Member, Partition, Profile, Standing, Subscription, by_topic};
use super::reconcile::Report;
use super::{Assignor, ConsumerGroup};
use crate::group::Caller;
use crate::group::coordinator::Coordinator;
use crate::group::limits::MAX_SUBSCRIBED_TOPICS;
use crate::group::member::millis;
use crate::group::members::Members;
use crate::group::step::Step;
use crate::metadata::Image;

const JOIN_EPOCH: i32 = 0;
const LEAVE_EPOCH: i32 = -1;

/// From this version on, a member chooses its own id (KIP-1082).
const OWN_ID_FROM: i16 = 1;

pub(in crate::group) fn refusal(error_code: ErrorCode, error_message: Option<String>) -> Response {
    Response { error_code, error_message, ..Default::default() }
}

impl Coordinator {
    pub(in crate::group) fn consumer_heartbeat(
        &mut self,
        step: &mut Step,
        caller: &Caller,
        request: Request,
        image: &Image,
    ) -> Response {
        let response = check(step, caller.version, &request)
            .and_then(|()| self.serve_heartbeat(step, caller, request, image));
        response.unwrap_or_else(|it| refusal(it.code, Some(it.message)))
    }

    fn serve_heartbeat(
        &mut self,
        step: &mut Step,
        caller: &Caller,
        mut request: Request,
        image: &Image,
    ) -> Result<Response, Refusal> {
        if request.member_id.is_empty() && request.member_epoch == JOIN_EPOCH {
            request.member_id = Uuid::from_random(self.rng.random()).to_string();
        }
        let group_id = &request.group_id;
        let members = self.groups.get(group_id).map(|group| &group.members);
        let admitted = match members {
            Some(Members::Consumer(_)) if request.member_epoch < 0 => None,
            Some(Members::Consumer(group)) => Some(group.admit(step, image, caller, &request)?),
            _ if request.member_epoch != JOIN_EPOCH => {
                return Err(Members::no_consumer_group(members));
            }
            _ => {
                let group = self.draft_consumer_group(step, image, group_id)?;
                let admitted = group.admit(step, image, caller, &request)?;
                self.install_consumer_group(step, image, group);
                Some(admitted)
            }
        };
        self.with_members(step, image, group_id, |step, members| {
            let Members::Consumer(group) = members else { unreachable!("it was found or made") };
            match admitted {
                Some(admitted) => group.heartbeat(step, image, admitted, &request),
                None => group.leave(step, image, &request),
            }
        })
    }
}

/// Checks what does not depend on the state of the group.
fn check(step: &Step, version: i16, request: &Request) -> Result<(), Refusal> {
    step.config.consumer.check_enabled()?;
    let is_blank = |text: &str| text.trim().is_empty();
    let epoch = request.member_epoch;
    let needs_id = version >= OWN_ID_FROM || epoch > JOIN_EPOCH || epoch == LEAVE_EPOCH;
    let topics = request.subscribed_topic_names.as_ref().map_or(0, Vec::len);
    let problem = match epoch {
        _ if needs_id && is_blank(&request.member_id) => "The member id is empty.",
        _ if is_blank(&request.group_id) => "The group id is empty.",
        _ if request.instance_id.as_deref().is_some_and(is_blank) => "The instance id is empty.",
        _ if request.rack_id.as_deref().is_some_and(is_blank) => "The rack id is empty.",
        _ if topics > MAX_SUBSCRIBED_TOPICS => {
            &format!("A member may name {MAX_SUBSCRIBED_TOPICS} topics.")
        }
        JOIN_EPOCH if request.rebalance_timeout_ms == -1 => "A join needs a rebalance timeout.",
        JOIN_EPOCH if request.topic_partitions.as_ref().is_none_or(|it| !it.is_empty()) => {
            "A join needs an empty list of partitions."
        }
        JOIN_EPOCH if !names_a_subscription(request) => {
            "A join needs topic names or a regular expression."
        }
        AWAY_EPOCH if request.instance_id.is_none() => "Only a static member leaves for a while.",
        ..AWAY_EPOCH => "The member epoch is less than -2.",
        _ => {
            let allowed = step.config.consumer.assignors;
            let is_allowed = |name: &str| allowed.iter().any(|assignor| assignor.name() == name);
            if request.server_assignor.as_deref().is_none_or(is_allowed) {
                return Ok(());
            }
            let names: Vec<_> = allowed.iter().map(|assignor| assignor.name()).collect();
            let cause = format!("The assignor must be one of: {}.", names.join(", "));
            return Err(ErrorCode::UNSUPPORTED_ASSIGNOR.because(cause));
        }
    };
    Err(ErrorCode::INVALID_REQUEST.because(problem))
}

fn names_a_subscription(request: &Request) -> bool {
    request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some()
}

fn owned(topics: &[TopicPartitions]) -> impl Iterator<Item = Partition> {
    topics.iter().flat_map(|it| it.partitions.iter().map(|&index| (it.topic_id, index)))
}

/// A member may come with its previous epoch if a reply was lost, and it owns nothing of others'.
fn check_epoch(standing: &Standing, request: &Request) -> Result<(), Refusal> {
    let epoch = request.member_epoch;
    let owns_only_its_own = |topics| owned(topics).all(|it| standing.held_since(it).is_some());
    let missed_a_reply = || {
        epoch == standing.previous_epoch
            && epoch < standing.epoch
            && request.topic_partitions.as_deref().is_some_and(owns_only_its_own)
    };
    if epoch == standing.epoch || missed_a_reply() {
        return Ok(());
    }
    Err(ErrorCode::FENCED_MEMBER_EPOCH.because(format!(
        "The member's epoch is {}, not {epoch}. It must give up its partitions and join again.",
        standing.epoch
    )))
}

/// A field that the request leaves out has not changed.
fn updated(old: Option<&Profile>, caller: &Caller, request: &Request) -> Profile {
    let mut profile = old.cloned().unwrap_or_default();
    profile.client_id.clone_from(&caller.client_id);
    profile.client_host.clone_from(&caller.client_host);
    profile.classic = None;
    profile.instance_id = request.instance_id.clone().or(profile.instance_id);
    profile.rack_id = request.rack_id.clone().or(profile.rack_id);
    let assignor = request.server_assignor.as_deref().and_then(Assignor::named);
    profile.assignor = assignor.or(profile.assignor);
    if request.rebalance_timeout_ms != -1 {
        profile.rebalance_timeout = millis(request.rebalance_timeout_ms);
    }
    if names_a_subscription(request) {
        let old = &profile.subscription;
        let names = request.subscribed_topic_names.as_ref().map(|it| it.iter().cloned().collect());
        let regex = request.subscribed_topic_regex.clone().or_else(|| old.regex.clone());
        profile.subscription = Arc::new(Subscription {
            names: names.unwrap_or_else(|| old.names.clone()),
            regex: regex.filter(|regex| !regex.is_empty()),
        });
    }
    profile
}

impl ConsumerGroup {
    fn admit(
        &self,
        step: &Step,
        image: &Image,
        caller: &Caller,
        request: &Request,
    ) -> Result<Admitted, Refusal> {
        let (id, instance_id) = (&request.member_id, request.instance_id.as_deref());
        let mut predecessor = None;
        let mut is_behind = false;
        if request.member_epoch == JOIN_EPOCH {
            predecessor = self.predecessor(id, instance_id)?;
        } else {
            let standing = &self.roster.identify(id, instance_id)?.standing;
            check_epoch(standing, request)?;
            is_behind = request.member_epoch != standing.epoch;
        }
        let old = self.roster.get(predecessor.as_ref().unwrap_or(id));
        let profile = updated(old.map(|it| &it.profile), caller, request);
        self.check_room(step, id, old, &profile)?;
        let resolved = self.resolve_if_due(step, image, id, &profile, &caller.topics)?;
        // Only what it was given matters, however much it claims.
        let was_given =
            |it: &Partition| old.is_some_and(|old| old.standing.held_since(*it).is_some());
        let owned =
            request.topic_partitions.as_deref().map(|it| owned(it).filter(was_given).collect());
        let report = Report { owned, is_behind };
        Ok(Admitted { id: id.clone(), predecessor, profile, resolved, report })
    }

    /// A static member's place is free once it has said that it is away. A classic one never does.
    fn predecessor(&self, id: &str, instance_id: Option<&str>) -> Result<Option<String>, Refusal> {
        let Some(holder) = self.roster.id_of_instance(instance_id) else { return Ok(None) };
        let Member { profile, standing, .. } = &self.roster[holder];
        let is_free = standing.epoch == AWAY_EPOCH || profile.classic.is_some();
        if holder == id {
            // Unless it was away, the reply to its join was lost.
            return Ok(is_free.then(|| holder.clone()));
        }
        if !is_free {
            return Err(ErrorCode::UNRELEASED_INSTANCE_ID
                .because("Another member has this instance id, and has not left."));
        }
        if self.roster.get(id).is_some() {
            return Err(ErrorCode::INVALID_REQUEST
                .because("The member id and the instance id belong to different members."));
        }
        Ok(Some(holder.clone()))
    }

    fn heartbeat(
        &mut self,
        step: &mut Step,
        image: &Image,
        admitted: Admitted,
        request: &Request,
    ) -> Result<Response, Refusal> {
        // A client says everything again after an error, and then needs to hear everything.
        let starts_over = admitted.report.is_behind
            || (request.rebalance_timeout_ms != -1
                && request.topic_partitions.is_some()
                && names_a_subscription(request));
        let has_changed = self.take_in(step, image, admitted)?;
        let standing = &self.roster[&request.member_id].standing;
        let assignment = (has_changed || starts_over).then(|| {
            let topics = by_topic(standing.assigned.keys().copied()).into_iter();
            let topics =
                topics.map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
            Assignment { topic_partitions: topics.collect() }
        });
        Ok(Response {
            member_id: Some(request.member_id.clone()),
            member_epoch: standing.epoch,
            heartbeat_interval_ms: self.timing(step, image).heartbeat_interval.as_millis() as i32,
            assignment,
            ..Default::default()
        })
    }

    fn leave(
        &mut self,
        step: &mut Step,
        image: &Image,
        request: &Request,
    ) -> Result<Response, Refusal> {
        let (id, member_epoch) = (&request.member_id, request.member_epoch);
        let member = self.roster.identify(id, request.instance_id.as_deref())?;
        if member_epoch == AWAY_EPOCH {
            // Its partitions wait for its successor, whose epochs start anew, until its session ends.
            let mut standing = Standing { epoch: AWAY_EPOCH, ..member.standing.clone() };
            standing.revoking.clear();
            standing.assigned.values_mut().for_each(|since| *since = 0);
            self.roster.set_standing(id, standing);
            self.rebalances.set(id, None);
            step.append(self.standing_record(id));
        } else {
            self.remove(step, image, std::slice::from_ref(id));
        }
        Ok(Response { member_id: Some(id.clone()), member_epoch, ..Default::default() })
    }
}
