//! The groups of one partition of `__consumer_offsets`, and routing to them.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Duration;

use klamm_protocol::messages::group_records::OffsetCommitValue;
use klamm_protocol::messages::{HeartbeatResponse, JoinGroupRequest, OffsetDeleteResponse};
use klamm_protocol::{ErrorCode, PartitionIndex, ProducerId, Uuid};
use rand::rngs::StdRng;

use super::commit::Manner;
use super::join::{self, Join};
use super::limits::MAX_GROUPS;
use super::load::Loading;
use super::members::Members;
use super::membership::Membership;
use super::offsets::{Offsets, has_expired};
use super::step::Step;
use super::{Caller, GroupConfig, GroupRequest, GroupResponse, Now, Outcome, Ticket};
use crate::deadlines::Deadlines;
use crate::metadata::Image;

#[derive(Debug)]
pub(super) struct Group {
    pub(super) members: Members,
    pub(super) offsets: Offsets,
}

impl Group {
    fn new(members: Members) -> Group {
        Group { members, offsets: Offsets::default() }
    }

    fn is_abandoned(&self) -> bool {
        let expects_a_member =
            matches!(&self.members, Members::Classic(it) if it.roster.pending_len() > 0);
        self.members.is_empty() && !expects_a_member && self.offsets.is_empty()
    }
}

/// The state machine for the groups of one partition.
///
/// Make one, [`replay`](Self::replay) the partition's records, call
/// [`finish_loading`](Self::finish_loading), and only then anything else. No [`Image`] that it is
/// given may be older than one that a commit in the log was checked against: the offsets of a topic
/// that an image lacks are deleted.
#[derive(Debug)]
pub struct Coordinator {
    pub(super) config: GroupConfig,
    pub(super) rng: StdRng,
    /// The latest that it was told of, for what its timers do.
    pub(super) image: Image,
    pub(super) loading: Loading,
    pub(super) groups: BTreeMap<String, Group>,
    /// Each group's earliest deadline.
    pub(super) deadlines: Deadlines,
    /// When to look for expired offsets. `None` while there is no group.
    next_sweep: Option<Duration>,
    /// At least the topics that have commits, so that most changes of the metadata need no scan.
    committed_topics: BTreeSet<Uuid>,
    /// The groups in which each open transaction has stored offsets.
    pub(super) transactions: BTreeMap<ProducerId, BTreeSet<String>>,
}

impl Coordinator {
    /// `rng` makes member ids.
    pub fn new(config: GroupConfig, rng: StdRng) -> Coordinator {
        Coordinator {
            config,
            rng,
            image: Image::default(),
            loading: Loading::default(),
            groups: BTreeMap::new(),
            deadlines: Deadlines::default(),
            next_sweep: None,
            committed_topics: BTreeSet::new(),
            transactions: BTreeMap::new(),
        }
    }

    /// Decides on a request. A join or a sync may be answered by a later call.
    pub fn handle(
        &mut self,
        ticket: Ticket,
        caller: &Caller,
        request: GroupRequest,
        image: &Image,
        now: Now,
    ) -> Outcome {
        let mut step = Step::new(self.config, now);
        let response = match request.malformed(caller.version) {
            Some(code) => Some(request.refuse(caller.version, code)),
            None => self.route(&mut step, ticket, caller, request, image),
        };
        step.outcome.replies.extend(response.map(|response| (ticket, response)));
        self.finish(step)
    }

    /// When [`tick`](Self::tick) has something to do, on the monotonic clock. Any call may move it.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first().into_iter().chain(self.next_sweep).min()
    }

    /// Acts on every deadline that has passed.
    pub fn tick(&mut self, now: Now) -> Outcome {
        let mut step = Step::new(self.config, now);
        let image = self.image.clone();
        while let Some(group_id) = self.deadlines.pop_due(now.monotonic) {
            self.with_members(&mut step, &image, &group_id, |step, it| it.expire(step, &image));
        }
        if self.next_sweep.take_if(|sweep| *sweep <= now.monotonic).is_some() {
            self.sweep(&mut step);
        }
        self.finish(step)
    }

    /// Drops the offsets of topics that are gone, even if others have taken their names.
    pub fn topics_changed(&mut self, image: &Image) -> Outcome {
        self.image = image.clone();
        if self.committed_topics.iter().all(|&id| image.topic_by_id(id).is_some()) {
            return Outcome::default();
        }
        self.drop_deleted_topics(image)
    }

    /// Gives the answer, unless it is left to the group to send one.
    fn route(
        &mut self,
        step: &mut Step,
        ticket: Ticket,
        caller: &Caller,
        request: GroupRequest,
        image: &Image,
    ) -> Option<GroupResponse> {
        let version = caller.version;
        Some(match request {
            GroupRequest::Join(request) => {
                if let Err(code) = self.admit_join(step, &request) {
                    return Some(join::refusal(&request.member_id, code).into());
                }
                let group_id = request.group_id.clone();
                let Group { members, .. } =
                    self.groups.get_mut(&group_id).expect("an admitted join has a group");
                let join = Join::new(ticket, caller, request);
                match members {
                    Members::Classic(classic) => classic.join(step, join, &mut self.rng),
                    Members::Consumer(group) => {
                        let response = group.classic_join(step, image, join, &mut self.rng);
                        step.reply(ticket, response);
                    }
                }
                self.deadlines.set(&group_id, members.next_deadline());
                return None;
            }
            GroupRequest::Sync(request) => {
                self.with_members(step, image, &request.group_id.clone(), |step, it| {
                    it.sync(step, image, ticket, request)
                });
                return None;
            }
            GroupRequest::Heartbeat(request) => {
                let error_code = self.with_members(step, image, &request.group_id, |step, it| {
                    it.heartbeat(step, image, &request)
                });
                HeartbeatResponse { error_code, ..Default::default() }.into()
            }
            GroupRequest::Leave(request) => {
                let id = request.group_id.clone();
                self.with_members(step, image, &id, |step, it| {
                    it.leave(step, image, version, request)
                })
                .into()
            }
            GroupRequest::ConsumerHeartbeat(request) => {
                self.consumer_heartbeat(step, caller, request, image).into()
            }
            GroupRequest::ConsumerDescribe(group_id) => {
                self.describe_consumer_group(step, &group_id, image).into()
            }
            GroupRequest::Commit(request) => {
                self.commit(step, Manner::plain(version), &request, image).into()
            }
            GroupRequest::CommitInTransaction(request) => {
                self.commit_in_transaction(step, version, request, image).into()
            }
            GroupRequest::DeleteOffsets(request) => match self.groups.get_mut(&request.group_id) {
                Some(group) => group.delete_offsets(step, &request, image).into(),
                None => {
                    let error_code = ErrorCode::GROUP_ID_NOT_FOUND;
                    OffsetDeleteResponse { error_code, ..Default::default() }.into()
                }
            },
            GroupRequest::FetchOffsets { group: request, stable } => {
                self.fetch(&request, stable, version, image).into()
            }
            GroupRequest::Describe(group_id) => self.describe(group_id, version).into(),
            GroupRequest::Delete(group_id) => self.delete(step, group_id).into(),
            GroupRequest::List(request) => self.list(&request).into(),
        })
    }

    /// A group that does not exist acts as an empty one: it knows no member.
    pub(super) fn with_members<T>(
        &mut self,
        step: &mut Step,
        image: &Image,
        group_id: &str,
        act: impl FnOnce(&mut Step, &mut Members) -> T,
    ) -> T {
        let Some(Group { members, .. }) = self.groups.get_mut(group_id) else {
            return act(step, &mut Membership::default().into());
        };
        let result = act(step, members);
        members.downgrade_if_due(step, image);
        self.deadlines.set(group_id, members.next_deadline());
        result
    }

    /// Gives the members that the group had, if it existed. Its offsets stay.
    pub(super) fn set_members(&mut self, group_id: &str, members: Members) -> Option<Members> {
        match self.groups.get_mut(group_id) {
            Some(group) => Some(mem::replace(&mut group.members, members)),
            None => self.groups.insert(group_id.into(), Group::new(members)).map(|it| it.members),
        }
    }

    /// Creates the group for its first member. An empty consumer group becomes a classic one.
    fn admit_join(&mut self, step: &mut Step, request: &JoinGroupRequest) -> Result<(), ErrorCode> {
        join::check(step, request)?;
        match self.groups.get(&request.group_id).map(|group| &group.members) {
            Some(Members::Classic(_)) => return Ok(()),
            Some(Members::Consumer(group)) if !group.is_empty() => return Ok(()),
            _ if !request.member_id.is_empty() => return Err(ErrorCode::UNKNOWN_MEMBER_ID),
            Some(Members::Consumer(_)) => {}
            None => self.check_room_for_a_group()?,
        }
        let membership = Membership::new(&request.group_id, Some(step.now.wall));
        step.append(membership.encode());
        if let Some(emptied) = self.set_members(&request.group_id, membership.into()) {
            emptied.erase(step);
        }
        Ok(())
    }

    pub(super) fn check_room_for_a_group(&self) -> Result<(), ErrorCode> {
        if self.groups.len() < MAX_GROUPS { Ok(()) } else { Err(ErrorCode::POLICY_VIOLATION) }
    }

    /// A group that only stores offsets has no record of its own: its first commit creates it.
    pub(super) fn apply_commit(
        &mut self,
        producer: Option<ProducerId>,
        group_id: &str,
        topic: &str,
        index: PartitionIndex,
        value: OffsetCommitValue,
    ) {
        self.committed_topics.insert(value.topic_id);
        let group = match self.groups.get_mut(group_id) {
            Some(group) => group,
            None => {
                let group = Group::new(Membership::new(group_id, None).into());
                self.groups.entry(group_id.into()).or_insert(group)
            }
        };
        let Some(producer) = producer else { return group.offsets.insert(topic, index, value) };
        group.offsets.pending.insert(producer, (topic.into(), index), value);
        self.transactions.entry(producer).or_default().insert(group_id.into());
    }

    pub(super) fn drop_deleted_topics(&mut self, image: &Image) -> Outcome {
        let mut outcome = Outcome::default();
        self.committed_topics.clear();
        for (id, group) in &mut self.groups {
            group.offsets.remove_where(id, &mut outcome.records, |_, commit| {
                let exists = image.topic_by_id(commit.topic_id).is_some();
                self.committed_topics.extend(exists.then_some(commit.topic_id));
                !exists
            });
        }
        outcome
    }

    /// Removes expired offsets, and groups that have neither members nor offsets.
    fn sweep(&mut self, step: &mut Step) {
        let (retention, now) = (self.config.offsets_retention, step.now.wall);
        self.groups.retain(|id, group| {
            group.offsets.remove_settled_where(id, &mut step.outcome.records, |topic, commit| {
                has_expired(&group.members, topic, commit, retention, now)
            });
            if group.is_abandoned() {
                group.members.erase(step);
            }
            !group.is_abandoned()
        });
    }

    pub(super) fn finish(&mut self, step: Step) -> Outcome {
        if self.groups.is_empty() {
            self.next_sweep = None;
        } else if self.next_sweep.is_none() {
            self.next_sweep = Some(step.after(self.config.offsets_retention_check_interval));
        }
        step.outcome
    }
}
