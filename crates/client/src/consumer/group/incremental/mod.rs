//! A member under `group.protocol=consumer` (KIP-848).
//!
//! The coordinator answers heartbeats with a *target*. The application brings what it *holds* into
//! line with that. Heartbeats *claim* both, so the coordinator gives a partition to another member
//! only once this one has let go of it and can no longer be about to take it.

pub(super) mod driver;
mod rebalance;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_protocol::messages::consumer_group_heartbeat::TopicPartitions;
use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use klamm_protocol::{ApiKey, ErrorCode, Uuid};

use super::membership::Seat;
use super::{Identity, Membership, Subscription, TopicIds};
use crate::cluster::Cluster;
use crate::config::ConsumerConfig;
use crate::consumer::shared::{State, millis};
use crate::remedy::{Remedy, remedy_for};
use crate::{Error, TopicPartition};

/// Partitions as the coordinator names them.
type ById = BTreeMap<Uuid, BTreeSet<i32>>;
/// Partitions as the application names them. The id tells a topic from a later one of its name.
type ByName = BTreeMap<TopicPartition, Uuid>;

const JOINING_EPOCH: i32 = 0;

#[derive(Clone, Debug)]
enum Phase {
    /// It joins when the application next asks for records.
    Outside,
    /// It sends heartbeats. It has an epoch once the first is answered.
    Inside,
    /// Another member has taken this one's instance id.
    Fenced(Error),
}

#[derive(Debug)]
pub(crate) struct Incremental {
    pub(super) seat: Seat,
    phase: Phase,
    /// Rises each time it joins or drops out, so that what was begun before changes nothing.
    life: u64,
    /// The coordinator may have heard of it, and has not been told that it leaves.
    pub(super) is_known: bool,
    /// None until the coordinator has sent one in this life.
    target: Option<ById>,
    names: BTreeMap<Uuid, Arc<str>>,
    /// What it can name of the target, and still subscribes to.
    wanted: ByName,
    held: ByName,
    /// The application has been through a rebalance in this life.
    has_rebalanced: bool,
    is_rebalance_due: bool,
    claim: ById,
    /// The coordinator may not have its topics or its claim, so the next heartbeat says everything.
    has_news: bool,
}

impl State {
    fn incremental(&mut self) -> &mut Incremental {
        match &mut self.membership {
            Some(Membership::Incremental(member)) => member,
            _ => unreachable!("the consumer subscribes by the consumer protocol"),
        }
    }
}

impl Incremental {
    pub(super) fn new(subscription: Subscription, id: Uuid) -> Incremental {
        let mut seat = Seat::new(subscription);
        seat.identity.member_id = id.to_string();
        Incremental {
            seat,
            phase: Phase::Outside,
            life: 0,
            is_known: false,
            target: None,
            names: BTreeMap::new(),
            wanted: ByName::new(),
            held: ByName::new(),
            has_rebalanced: false,
            is_rebalance_due: false,
            claim: ById::new(),
            has_news: false,
        }
    }

    fn is_inside(&self) -> bool {
        matches!(self.phase, Phase::Inside)
    }

    /// Not before the application has heard of a loss: a heartbeat that joins says it owns nothing.
    fn may_join(&self) -> bool {
        matches!(self.phase, Phase::Outside) && !self.seat.is_lost && self.seat.topics.is_some()
    }

    fn join(&mut self) {
        if self.may_join() {
            (self.phase, self.has_news) = (Phase::Inside, true);
            self.life += 1;
        }
    }

    /// Stops being a member, and forgets its partitions.
    fn drop_out(&mut self) {
        if self.is_inside() {
            self.phase = Phase::Outside;
        }
        self.life += 1;
        (self.seat.identity.generation, self.seat.is_lost) = (None, true);
        (self.target, self.has_rebalanced) = (None, false);
        self.held.clear();
        self.review();
    }

    /// Drops out, and gives the member id if the coordinator must be told.
    fn resign(&mut self) -> Option<String> {
        self.drop_out();
        std::mem::take(&mut self.is_known).then(|| self.seat.identity.member_id.clone())
    }

    pub(super) fn subscribe(&mut self, subscription: Subscription) {
        self.seat.subscription = subscription;
        self.has_news |= self.seat.match_topics(None, false);
        self.review();
    }

    pub(super) fn on_metadata(&mut self, cluster: &Cluster, exclude_internal: bool) {
        self.has_news |= self.seat.match_topics(Some(cluster), exclude_internal);
        self.learn_names(cluster);
    }

    /// A name is kept for as long as its id is in the target, whatever later metadata lacks.
    fn learn_names(&mut self, cluster: &Cluster) {
        if self.lacks_names() {
            let is_target = |id: &Uuid| self.target.iter().any(|target| target.contains_key(id));
            let named =
                cluster.topics().filter_map(|t| Some((t.id.filter(is_target)?, t.name.clone())));
            self.names.extend(named);
        }
        self.review();
    }

    fn lacks_names(&self) -> bool {
        self.names.len() < self.target.as_ref().map_or(0, ById::len)
    }

    /// Works out all that follows from the target, the names, the topics and what is held.
    fn review(&mut self) {
        let mut claim = self.target.clone().unwrap_or_default();
        self.names.retain(|id, _| claim.contains_key(id));
        let subscribed = self.names.iter().filter(|(_, name)| self.seat.subscribes_to(name));
        self.wanted = ByName::from_iter(subscribed.flat_map(|(id, name)| {
            claim[id].iter().map(|&partition| (TopicPartition::new(name.clone(), partition), *id))
        }));
        let is_first = !self.has_rebalanced && self.target.is_some() && !self.lacks_names();
        self.is_rebalance_due = is_first || self.wanted != self.held;
        for (name, id) in &self.held {
            claim.entry(*id).or_default().insert(name.partition);
        }
        self.has_news |= claim != self.claim;
        self.claim = claim;
    }

    pub(super) fn topic_ids(&self) -> TopicIds {
        self.held.iter().map(|(name, id)| (name.topic.clone(), *id)).collect()
    }

    /// What the application must give up.
    fn unwanted(&self) -> Vec<TopicPartition> {
        let gone = self.held.iter().filter(|(name, id)| self.wanted.get(name) != Some(id));
        gone.map(|(name, _)| name.clone()).collect()
    }

    /// The application has given these up. Gives what it gains.
    fn on_revoked(&mut self, revoked: &[TopicPartition]) -> Vec<TopicPartition> {
        revoked.iter().for_each(|name| _ = self.held.remove(name));
        // If the target has moved on meanwhile, what goes must again go first.
        let mut gained = Vec::new();
        if self.unwanted().is_empty() {
            gained.extend(self.wanted.keys().filter(|name| !self.held.contains_key(name)).cloned());
            self.held = self.wanted.clone();
        }
        self.has_rebalanced = true;
        self.review();
        gained
    }

    /// The next heartbeat. It leaves out what the coordinator knows.
    fn heartbeat(&mut self, config: &ConsumerConfig) -> ConsumerGroupHeartbeatRequest {
        self.is_known = true;
        let brief = ConsumerGroupHeartbeatRequest {
            group_id: config.group_id.clone().unwrap_or_default(),
            member_id: self.seat.identity.member_id.clone(),
            member_epoch: self.seat.identity.generation.unwrap_or(JOINING_EPOCH),
            instance_id: config.group_instance_id.clone(),
            ..Default::default()
        };
        if !std::mem::take(&mut self.has_news) {
            return brief;
        }
        let claim = self.claim.iter().map(|(&topic_id, partitions)| TopicPartitions {
            topic_id,
            partitions: partitions.iter().copied().collect(),
        });
        ConsumerGroupHeartbeatRequest {
            rack_id: config.client_rack.clone(),
            rebalance_timeout_ms: millis(config.max_poll_interval),
            subscribed_topic_names: self.seat.topics.clone(),
            server_assignor: config.remote_assignor.clone(),
            topic_partitions: Some(claim.collect()),
            ..brief
        }
    }

    /// Takes in the answer to a heartbeat of this life.
    fn on_heard(&mut self, response: ConsumerGroupHeartbeatResponse, cluster: &Cluster) {
        self.seat.identity.generation = Some(response.member_epoch);
        if let Some(id) = response.member_id.filter(|id| !id.is_empty()) {
            self.seat.identity.member_id = id;
        }
        if let Some(assignment) = response.assignment {
            let topics = assignment.topic_partitions.into_iter();
            let topics = topics.filter(|topic| !topic.partitions.is_empty());
            let target: ById =
                topics.map(|t| (t.topic_id, t.partitions.into_iter().collect())).collect();
            self.names.retain(|id, _| target.contains_key(id));
            self.target = Some(target);
            self.learn_names(cluster);
        }
    }

    /// Acts on a heartbeat of this life that was refused or not answered. Says whether that has
    /// cost it its place, so that joining again is all that is called for.
    fn on_failure(&mut self, error: &Error) -> bool {
        // Even if the answer was lost: the coordinator accepts the epoch before with a claim.
        self.has_news = true;
        let is_member = self.seat.identity.generation.is_some();
        match (error.code(), remedy_for(ApiKey::ConsumerGroupHeartbeat, error)) {
            (Some(ErrorCode::FENCED_INSTANCE_ID), _) => {
                self.resign();
                self.phase = Phase::Fenced(error.clone());
            }
            (Some(ErrorCode::GROUP_ID_NOT_FOUND), _) | (_, Remedy::Rejoin) if is_member => {
                self.drop_out();
                return true;
            }
            (_, Remedy::Fatal) if !is_member => _ = self.resign(),
            _ => {}
        }
        false
    }

    /// A refusal costs nothing by itself: the commit is sent again, once a heartbeat has brought
    /// the new epoch or the news that it is out.
    pub(super) fn on_commit_refusal(&mut self, sender: &Identity, error: &Error) {
        if *sender != self.seat.identity {
            return;
        }
        self.has_news |= remedy_for(ApiKey::OffsetCommit, error) == Remedy::Rejoin;
    }
}
