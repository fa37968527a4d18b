//! A consumer group's members, with the indexes that must change whenever they do.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::mem;
use std::ops::Index;
use std::sync::Arc;

use klamm_protocol::{ErrorCode, Refusal};

use super::Assignor;
use super::member::{Member, Partition, Partitions, Profile, Standing, Subscription};

/// How many there are of each.
#[derive(Debug)]
pub(super) struct Tally<K>(BTreeMap<K, usize>);

impl<K> Default for Tally<K> {
    fn default() -> Tally<K> {
        Tally(BTreeMap::new())
    }
}

impl<K: Ord> Tally<K> {
    pub(super) fn count<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.0.get(key).copied().unwrap_or(0)
    }

    pub(super) fn keys(&self) -> impl ExactSizeIterator<Item = &K> {
        self.0.keys()
    }

    /// Says whether it is the first.
    fn add(&mut self, key: K) -> bool {
        let count = self.0.entry(key).or_default();
        *count += 1;
        *count == 1
    }

    /// Says whether it was the last.
    fn take(&mut self, key: &K) -> bool {
        let count = self.0.get_mut(key).expect("only what was added is taken");
        *count -= 1;
        *count == 0 && self.0.remove(key).is_some()
    }
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    members: BTreeMap<String, Member>,
    /// The member id of each static member, by its instance id.
    instances: BTreeMap<String, String>,
    /// Members with equal subscriptions share one.
    subscriptions: Tally<Arc<Subscription>>,
    names: Tally<String>,
    regexes: Tally<String>,
    votes: Tally<Assignor>,
    classic_members: usize,
    /// The protocols that classic members offer.
    offers: Tally<String>,
    /// A partition has two holders only if a classic group's leader gave it to both.
    holders: Tally<Partition>,
    size_bytes: usize,
}

impl Index<&str> for Roster {
    type Output = Member;

    fn index(&self, id: &str) -> &Member {
        &self.members[id]
    }
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    /// The ids, profiles and distinct subscriptions of all members.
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

    pub(super) fn ids(&self) -> Vec<String> {
        self.members.keys().cloned().collect()
    }

    /// The topics that members name.
    pub(super) fn names(&self) -> &Tally<String> {
        &self.names
    }

    pub(super) fn regexes(&self) -> &Tally<String> {
        &self.regexes
    }

    pub(super) fn votes_for(&self, assignor: Assignor) -> usize {
        self.votes.count(&assignor)
    }

    pub(super) fn has_subscription(&self, subscription: &Subscription) -> bool {
        self.subscriptions.count(subscription) > 0
    }

    pub(super) fn is_all_classic(&self) -> bool {
        self.classic_members == self.members.len()
    }

    pub(super) fn all_classic_members_offer(&self, protocol: &str) -> bool {
        self.offers.count(protocol) == self.classic_members
    }

    /// Whether anyone but the member with this standing holds a partition.
    pub(super) fn others_hold(&self, partition: Partition, own: &Standing) -> bool {
        self.holders.count(&partition) > usize::from(own.held_since(partition).is_some())
    }

    pub(super) fn id_of_instance(&self, instance_id: Option<&str>) -> Option<&String> {
        self.instances.get(instance_id?)
    }

    /// Finds the member that a request claims to come from.
    pub(super) fn identify(&self, id: &str, instance: Option<&str>) -> Result<&Member, Refusal> {
        let unknown = |what| ErrorCode::UNKNOWN_MEMBER_ID.because(format!("No member has {what}."));
        match self.id_of_instance(instance) {
            None if instance.is_some() => Err(unknown("this instance id")),
            Some(current) if current != id => Err(ErrorCode::FENCED_INSTANCE_ID
                .because("Another member has taken over this instance id.")),
            _ => self.get(id).ok_or_else(|| unknown("this id")),
        }
    }

    /// Adds a member under an id that no other has.
    pub(super) fn insert(&mut self, id: &str, mut member: Member) {
        self.index_profile(id, &mut member.profile);
        for partition in member.standing.held() {
            self.holders.add(partition);
        }
        assert!(self.members.insert(id.into(), member).is_none(), "a member id is taken twice");
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.members.remove(id)?;
        self.unindex_profile(id, &member.profile);
        for partition in member.standing.held() {
            self.holders.take(&partition);
        }
        Some(member)
    }

    pub(super) fn set_profile(&mut self, id: &str, mut profile: Profile) {
        let old = mem::take(&mut self.member_mut(id).profile);
        self.unindex_profile(id, &old);
        self.index_profile(id, &mut profile);
        self.member_mut(id).profile = profile;
    }

    pub(super) fn set_standing(&mut self, id: &str, standing: Standing) {
        for partition in standing.held() {
            self.holders.add(partition);
        }
        for partition in mem::replace(&mut self.member_mut(id).standing, standing).held() {
            self.holders.take(&partition);
        }
    }

    pub(super) fn set_target(&mut self, id: &str, target: Partitions) {
        self.member_mut(id).target = target;
    }

    fn member_mut(&mut self, id: &str) -> &mut Member {
        self.members.get_mut(id).expect("only a member is changed")
    }

    fn index_profile(&mut self, id: &str, profile: &mut Profile) {
        self.size_bytes += id.len() + profile.size_bytes();
        if let Some(instance_id) = &profile.instance_id {
            self.instances.insert(instance_id.clone(), id.into());
        }
        if let Some((shared, _)) = self.subscriptions.0.get_key_value(&profile.subscription) {
            profile.subscription = shared.clone();
        }
        let subscription = &profile.subscription;
        if self.subscriptions.add(subscription.clone()) {
            self.size_bytes += subscription.size_bytes();
            for name in &subscription.names {
                self.names.add(name.clone());
            }
            if let Some(regex) = &subscription.regex {
                self.regexes.add(regex.clone());
            }
        }
        if let Some(assignor) = profile.assignor {
            self.votes.add(assignor);
        }
        if let Some(classic) = &profile.classic {
            self.classic_members += 1;
            for protocol in &classic.protocols {
                self.offers.add(protocol.name.clone());
            }
        }
    }

    fn unindex_profile(&mut self, id: &str, profile: &Profile) {
        self.size_bytes -= id.len() + profile.size_bytes();
        // After a crash between two batches, a static member may stand beside its successor.
        if let Some(instance_id) = &profile.instance_id
            && self.instances.get(instance_id).is_some_and(|current| current == id)
        {
            self.instances.remove(instance_id);
        }
        let subscription = &profile.subscription;
        if self.subscriptions.take(subscription) {
            self.size_bytes -= subscription.size_bytes();
            for name in &subscription.names {
                self.names.take(name);
            }
            if let Some(regex) = &subscription.regex {
                self.regexes.take(regex);
            }
        }
        if let Some(assignor) = &profile.assignor {
            self.votes.take(assignor);
        }
        if let Some(classic) = &profile.classic {
            self.classic_members -= 1;
            for protocol in &classic.protocols {
                self.offers.take(&protocol.name);
            }
        }
    }
}
