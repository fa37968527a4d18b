//! A group's members, with the indexes that must change whenever they do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::ErrorCode;

use super::member::{Member, Profile};

#[derive(Debug, Default)]
pub(super) struct Roster {
    members: BTreeMap<String, Member>,
    /// Ids that were handed out with MEMBER_ID_REQUIRED, and have not come back yet.
    pending: BTreeSet<String>,
    /// The member id of each static member, by its instance id.
    instances: BTreeMap<String, String>,
    /// How many members offer each protocol.
    offers: BTreeMap<String, usize>,
    size_bytes: usize,
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The ids and profiles of all members, and the pending ids.
    pub(super) fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    pub(super) fn get(&self, id: &str) -> Option<&Member> {
        self.members.get(id)
    }

    /// In the order of their ids.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &Member)> {
        self.members.iter()
    }

    pub(super) fn id_of_instance(&self, instance_id: Option<&str>) -> Option<&String> {
        self.instances.get(instance_id?)
    }

    /// Finds the member that a request claims to come from.
    pub(super) fn identify(&self, id: &str, instance: Option<&str>) -> Result<&Member, ErrorCode> {
        match self.id_of_instance(instance) {
            None if instance.is_some() => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            Some(current) if current != id => Err(ErrorCode::FENCED_INSTANCE_ID),
            _ => self.get(id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID),
        }
    }

    /// Adds a member, or replaces the one that has this id.
    pub(super) fn insert(&mut self, id: &str, member: Member) {
        self.remove(id);
        let profile = &member.profile;
        self.size_bytes += id.len() + profile.size_bytes();
        for protocol in &profile.protocols {
            *self.offers.entry(protocol.name.clone()).or_default() += 1;
        }
        if let Some(instance_id) = &profile.instance_id {
            self.instances.insert(instance_id.clone(), id.into());
        }
        self.members.insert(id.into(), member);
    }

    /// Removes a member or a pending id.
    pub(super) fn remove(&mut self, id: &str) -> Option<Member> {
        if self.pending.remove(id) {
            self.size_bytes -= id.len();
        }
        let member = self.members.remove(id)?;
        let profile = &member.profile;
        self.size_bytes -= id.len() + profile.size_bytes();
        for protocol in &profile.protocols {
            match self.offers.get_mut(&protocol.name) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.offers.remove(&protocol.name)),
            }
        }
        if let Some(instance_id) = &profile.instance_id {
            self.instances.remove(instance_id);
        }
        Some(member)
    }

    pub(super) fn add_pending(&mut self, id: &str) {
        if self.pending.insert(id.into()) {
            self.size_bytes += id.len();
        }
    }

    pub(super) fn is_pending(&self, id: &str) -> bool {
        self.pending.contains(id)
    }

    pub(super) fn pending_len(&self) -> usize {
        self.pending.len()
    }

    /// Gives each member its assignment, and an empty one to those that have none.
    pub(super) fn assign(&mut self, mut assignments: BTreeMap<String, Bytes>) {
        for (id, member) in &mut self.members {
            member.assignment = assignments.remove(id).unwrap_or_default();
        }
    }

    /// Notes that every member is now part of a generation.
    pub(super) fn settle(&mut self) {
        self.members.values_mut().for_each(|member| member.is_new = false);
    }

    /// The longest that any member asked for.
    pub(super) fn rebalance_timeout(&self) -> Duration {
        self.profiles().map(|profile| profile.rebalance_timeout).max().unwrap_or_default()
    }

    pub(super) fn all_offer(&self, protocol: &str) -> bool {
        self.offers.get(protocol).copied().unwrap_or(0) == self.members.len()
    }

    /// Each member votes for its favourite among the protocols that all offer. The leader's order
    /// breaks a tie.
    pub(super) fn elect_protocol(&self, leader: &str) -> Option<String> {
        let mut votes = BTreeMap::<&str, usize>::new();
        for profile in self.profiles() {
            let favourite = profile.protocols.iter().find(|offer| self.all_offer(&offer.name))?;
            *votes.entry(&favourite.name).or_default() += 1;
        }
        let candidates = self.get(leader)?.profile.protocols.iter().map(|offer| &offer.name);
        candidates.rev().max_by_key(|name| votes.get(name.as_str())).cloned()
    }

    fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.members.values().map(|member| &member.profile)
    }
}
