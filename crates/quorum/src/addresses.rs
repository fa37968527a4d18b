//! Where the controllers are.

use std::collections::{BTreeMap, BTreeSet};

use klamm_cluster::settings::BrokerSettings;
use klamm_protocol::NodeId;

use super::stored::{Address, StoredMember};
use super::types::{Membership, Voter};

/// A controller in this node's settings.
#[derive(Clone, Debug)]
pub(super) struct Listed {
    pub id: Option<NodeId>,
    pub address: Address,
    /// Who answered there last.
    pub found: Option<Voter>,
}

/// The settings come first, so that an operator can move a controller.
#[derive(Debug)]
pub(super) struct Addresses {
    pub listed: Vec<Listed>,
    /// This node's controller listener.
    advertised: Address,
    /// From this node's log.
    members: BTreeMap<Voter, Address>,
    /// From other controllers.
    reported: Vec<StoredMember>,
}

impl Addresses {
    pub(super) fn new(settings: &BrokerSettings, advertised: Address) -> Addresses {
        let listed = settings.controllers.iter().map(|controller| Listed {
            id: controller.id,
            address: Address { host: controller.host.clone(), port: controller.port },
            found: None,
        });
        let (members, reported) = Default::default();
        Addresses { listed: listed.collect(), advertised, members, reported }
    }

    pub(super) fn set_members(&mut self, members: &Membership) {
        self.members = members.nodes().map(|(&voter, address)| (voter, address.clone())).collect();
    }

    pub(super) fn report(&mut self, voters: &[StoredMember]) {
        voters.clone_into(&mut self.reported);
    }

    pub(super) fn note(&mut self, address: &Address, voter: Voter) {
        for listed in self.listed.iter_mut().filter(|listed| listed.address == *address) {
            listed.found = Some(voter);
        }
    }

    fn listing(&self, voter: Voter) -> Option<&Address> {
        let names = |it: &&Listed| it.id.map_or(it.found == Some(voter), |id| id == voter.node_id);
        self.listed.iter().find(names).map(|listed| &listed.address)
    }

    pub(super) fn of(&self, voter: Voter) -> Option<Address> {
        let reported = || self.reported.iter().find(|it| it.voter == voter).map(|it| &it.address);
        self.listing(voter).or(self.members.get(&voter)).or_else(reported).cloned()
    }

    /// Where the others should look for this node.
    pub(super) fn own(&self, own: Voter) -> Address {
        self.listing(own).unwrap_or(&self.advertised).clone()
    }

    pub(super) fn lists(&self, own: Voter) -> bool {
        self.listing(own).is_some()
            || self.listed.iter().any(|it| it.id.is_none() && it.address == self.advertised)
    }

    /// In order; none while one of them is unknown.
    pub(super) fn listed_ids(&self) -> Vec<NodeId> {
        let ids = self.listed.iter().map(|it| it.id.or(it.found.map(|voter| voter.node_id)));
        ids.collect::<Option<BTreeSet<_>>>().into_iter().flatten().collect()
    }

    /// Every place where a controller may be.
    pub(super) fn all(&self, own: Voter) -> Vec<Address> {
        let reported = self.reported.iter().map(|member| (&member.voter, &member.address));
        let unlisted = (self.members.iter().chain(reported))
            .filter(|(voter, _)| **voter != own && self.listing(**voter).is_none())
            .map(|(_, address)| address);
        let mut all: Vec<Address> = Vec::new();
        for address in self.listed.iter().map(|listed| &listed.address).chain(unlisted) {
            if !address.host.is_empty() && !all.contains(address) {
                all.push(address.clone());
            }
        }
        all
    }
}
