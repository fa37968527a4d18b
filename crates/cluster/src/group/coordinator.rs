//! The groups of one partition of `__consumer_offsets`: loading them, and routing to them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_protocol::messages::group_records::OffsetCommitValue;
use klamm_protocol::messages::{HeartbeatResponse, JoinGroupRequest, OffsetDeleteResponse};
use klamm_protocol::record::Record;
use klamm_protocol::{ErrorCode, PartitionIndex, ProducerId, Uuid};
use rand::rngs::StdRng;

use super::commit::Manner;
use super::deadlines::Deadlines;
use super::join::{self, Join};
use super::limits::MAX_GROUPS;
use super::membership::{Membership, State};
use super::offsets::{Offsets, has_expired};
use super::records::{self, Decoded, ReplayError};
use super::step::Step;
use super::{Caller, GroupConfig, GroupRequest, GroupResponse, Now, Outcome, Ticket, fetch};
use crate::metadata::Image;

#[derive(Debug)]
pub(super) struct Group {
    pub(super) membership: Membership,
    pub(super) offsets: Offsets,
}

impl Group {
    fn new(membership: Membership) -> Group {
        Group { membership, offsets: Offsets::default() }
    }

    fn is_abandoned(&self) -> bool {
        self.membership.state == State::Empty
            && self.membership.roster.pending_len() == 0
            && self.offsets.is_empty()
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
    config: GroupConfig,
    rng: StdRng,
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
            groups: BTreeMap::new(),
            deadlines: Deadlines::default(),
            next_sweep: None,
            committed_topics: BTreeSet::new(),
            transactions: BTreeMap::new(),
        }
    }

    /// Applies the next record of the log.
    pub fn replay(&mut self, record: &Record<'_>) -> Result<(), ReplayError> {
        match records::decode(record)? {
            Decoded::Offset(key, Some(value)) => {
                let index = PartitionIndex(key.partition);
                self.apply_commit(None, &key.group, &key.topic, index, value);
            }
            Decoded::Offset(key, None) => {
                if let Some(group) = self.groups.get_mut(&key.group) {
                    group.offsets.remove(&key.topic, PartitionIndex(key.partition));
                }
            }
            Decoded::Group(key, value) => {
                let offsets = self.groups.remove(&key.group).map(|group| group.offsets);
                let offsets = offsets.unwrap_or_default();
                let membership = match value {
                    Some(value) => Membership::from_record(&key.group, value),
                    None if offsets.is_empty() => return Ok(()),
                    // Only their own tombstones remove offsets, or compaction would revive them.
                    None => Membership::new(&key.group, None),
                };
                self.groups.insert(key.group, Group { membership, offsets });
            }
        }
        Ok(())
    }

    /// Starts the members' sessions, and drops the offsets of topics that were deleted meanwhile.
    pub fn finish_loading(&mut self, image: &Image, now: Now) -> Outcome {
        let mut step = Step::new(self.config, now);
        for (id, group) in &mut self.groups {
            group.offsets.adopt_topic_ids(image);
            group.membership.resume(&mut step);
            self.deadlines.set(id, group.membership.next_deadline());
        }
        step.outcome.records.extend(self.drop_deleted_topics(image).records);
        self.finish(step)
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
        while let Some(group_id) = self.deadlines.pop_due(now.monotonic) {
            self.with_membership(&group_id, |membership| membership.expire_next(&mut step));
        }
        if self.next_sweep.take_if(|sweep| *sweep <= now.monotonic).is_some() {
            self.sweep(&mut step);
        }
        self.finish(step)
    }

    /// Drops the offsets of topics that are gone, even if others have taken their names.
    pub fn topics_changed(&mut self, image: &Image) -> Outcome {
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
                let Group { membership, .. } =
                    self.groups.get_mut(&request.group_id).expect("an admitted join has a group");
                membership.join(step, Join::new(ticket, caller, request), &mut self.rng);
                self.deadlines.set(&membership.group_id, membership.next_deadline());
                return None;
            }
            GroupRequest::Sync(request) => {
                self.with_membership(&request.group_id.clone(), |it| {
                    it.sync(step, ticket, request)
                });
                return None;
            }
            GroupRequest::Heartbeat(request) => {
                let error_code =
                    self.with_membership(&request.group_id, |it| it.heartbeat(step, &request));
                HeartbeatResponse { error_code, ..Default::default() }.into()
            }
            GroupRequest::Leave(request) => {
                let group_id = request.group_id.clone();
                self.with_membership(&group_id, |it| it.leave(step, version, request)).into()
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
                let none = Offsets::default();
                let offsets = self.groups.get(&request.group_id).map_or(&none, |it| &it.offsets);
                fetch::fetch(offsets, &request, stable, version, image).into()
            }
            GroupRequest::Describe(group_id) => self.describe(group_id, version).into(),
            GroupRequest::Delete(group_id) => self.delete(step, group_id).into(),
            GroupRequest::List(request) => self.list(&request).into(),
        })
    }

    /// A group that does not exist acts as an empty one: it knows no member.
    fn with_membership<T>(&mut self, group_id: &str, act: impl FnOnce(&mut Membership) -> T) -> T {
        let Some(Group { membership, .. }) = self.groups.get_mut(group_id) else {
            return act(&mut Membership::default());
        };
        let result = act(membership);
        self.deadlines.set(group_id, membership.next_deadline());
        result
    }

    /// Creates the group for its first member.
    fn admit_join(&mut self, step: &mut Step, request: &JoinGroupRequest) -> Result<(), ErrorCode> {
        join::check(step, request)?;
        if self.groups.contains_key(&request.group_id) {
            return Ok(());
        }
        if !request.member_id.is_empty() {
            return Err(ErrorCode::UNKNOWN_MEMBER_ID);
        }
        self.check_room_for_a_group()?;
        let membership = Membership::new(&request.group_id, Some(step.now.wall));
        step.append(membership.encode());
        self.groups.insert(request.group_id.clone(), Group::new(membership));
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
                let group = Group::new(Membership::new(group_id, None));
                self.groups.entry(group_id.into()).or_insert(group)
            }
        };
        let Some(producer) = producer else { return group.offsets.insert(topic, index, value) };
        group.offsets.pending.insert(producer, (topic.into(), index), value);
        self.transactions.entry(producer).or_default().insert(group_id.into());
    }

    fn drop_deleted_topics(&mut self, image: &Image) -> Outcome {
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
                has_expired(&group.membership, topic, commit, retention, now)
            });
            if group.is_abandoned() {
                step.append(records::group(id, None));
            }
            !group.is_abandoned()
        });
    }

    fn finish(&mut self, step: Step) -> Outcome {
        if self.groups.is_empty() {
            self.next_sweep = None;
        } else if self.next_sweep.is_none() {
            self.next_sweep = Some(step.after(self.config.offsets_retention_check_interval));
        }
        step.outcome
    }
}
