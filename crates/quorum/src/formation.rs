//! How a controller with an empty journal comes to belong to a cluster.
//!
//! Every controller stores its identity before it answers anybody. The listed one with the lowest
//! id founds a cluster once all of them have said that they are empty, with those identities as the
//! voters. Anybody else copies the cluster's id, and its first entries, from one that has them.
//!
//! A founder may be wiped just after it has founded, and then found again. So a node disregards a
//! cluster that it hears of if, since it asked, it has told a newcomer that it is empty. Then either
//! somebody had copied the first cluster in time to stop the second, or nobody ever does.

use std::collections::{BTreeMap, BTreeSet};

use klamm_cluster::metadata::FEATURE_LEVEL;
use klamm_cluster::metadata::record::ClusterRecord;
use klamm_protocol::{ErrorCode, Refusal, Uuid};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::QuorumError;
use super::change::{self, Change, Owner};
use super::member::{is_solitary, voters_of};
use super::messages::{About, Hello};
use super::node::Node;
use super::state::{FOUNDING_ENTRIES, founding};
use super::store::Store;
use super::survey::{self, Notice, Survey};
use super::types::Vote;

/// Beyond this many, all count as newcomers again, which is safe.
const MAX_ASKERS: usize = 256;

pub(super) struct Formation {
    may_found: bool,
    promises: Mutex<Promises>,
}

#[derive(Default)]
struct Promises {
    /// The incarnations of the empty controllers that have asked.
    askers: BTreeSet<i64>,
    newcomers: u64,
    /// The journal is being given its cluster. Until that is durable, neither answer is true.
    is_joining: bool,
}

enum Verdict {
    Found(Vec<Change>),
    Wait(String),
}

/// What a node that lists no other controller stores to found a cluster.
pub(super) fn found_alone(node: &Node) -> Vec<Change> {
    let own = node.identity();
    let cluster_id = Some(own.cluster_id).filter(|id| *id != Uuid::ZERO);
    let cluster_id = cluster_id.unwrap_or_else(|| node.host.random_uuid());
    let voters = BTreeMap::from([(own.voter, node.own_address())]);
    founding(own.voter, voters, ClusterRecord { cluster_id, feature_level: FEATURE_LEVEL })
}

/// Tells the rest of the node what its journal says.
pub(super) fn assume_identity(node: &Node, store: &Store) {
    let state = store.state();
    let mut identity = node.identity.lock();
    (identity.voter, identity.era) = (state.owner.voter, state.owner.era.clone());
    if !state.is_empty() {
        identity.cluster_id = state.owner.cluster_id;
    }
    node.addresses.lock().set_members(state.members().membership());
}

impl Formation {
    pub(super) fn new(may_found: bool) -> Formation {
        Formation { may_found, promises: Mutex::default() }
    }

    pub(super) fn answer(
        &self,
        node: &Node,
        store: &Store,
        hello: &Hello,
    ) -> Result<About, Refusal> {
        let mut promises = self.promises.lock();
        if promises.is_joining {
            return Err(ErrorCode::NOT_CONTROLLER.because("it is joining a cluster"));
        }
        if hello.is_empty && hello.incarnation != node.incarnation {
            if promises.askers.len() == MAX_ASKERS {
                promises.askers.clear();
            }
            promises.newcomers += u64::from(promises.askers.insert(hello.incarnation));
        }
        Ok(self.about(node, store, hello.is_empty))
    }

    fn about(&self, node: &Node, store: &Store, with_founding: bool) -> About {
        let (own, is_running) = (node.identity(), node.member().is_ok());
        let listed = node.addresses.lock().listed_ids();
        let (is_active, feature_level) = (node.is_active(), node.images.borrow().feature_level());
        let state = store.state();
        let members = state.members();
        let first = state.entries.range(..FOUNDING_ENTRIES as u64);
        let first: Vec<Change> = first.map(|(_, entry)| Change::Entry(entry.clone())).collect();
        let has_founding = with_founding && first.len() == FOUNDING_ENTRIES;
        About {
            voter: own.voter,
            incarnation: node.incarnation,
            is_empty: state.is_empty(),
            cluster_id: own.cluster_id,
            era: own.era,
            is_active,
            is_running,
            may_found: self.may_found,
            listed,
            feature_level,
            max_feature_level: FEATURE_LEVEL,
            members_id: members.log_id().map(Into::into),
            voters: voters_of(members.membership()),
            founding: change::encode(if has_founding { &first } else { &[] }),
        }
    }

    /// Returns once this controller belongs to a cluster, and no other has said that it must not
    /// run.
    pub(super) async fn join(&self, node: &Node, store: &Store) -> Result<(), QuorumError> {
        let is_empty = store.state().is_empty();
        if node.settings.is_alone() {
            if is_empty && !self.may_found {
                return Err(QuorumError::NoMetadata { folder: node.folder.clone() });
            } else if is_empty {
                self.store(node, store, found_alone(node), None).await?;
            }
            if is_solitary(store.state().members().membership(), node.voter()) {
                return Ok(());
            }
        }
        let mut notice = Notice::default();
        loop {
            let newcomers = self.promises.lock().newcomers;
            let survey = survey::take(node, Some(store), true).await;
            survey.check(node, Some(store))?;
            if !store.state().is_empty() {
                return Ok(());
            }
            if let Some((address, about)) = survey.best(node) {
                let changes = copy_cluster(node, about)?;
                if self.store(node, store, changes, Some(newcomers)).await? {
                    tracing::info!("joining cluster {}, as found at {address}", about.cluster_id);
                    node.addresses.lock().report(&about.voters);
                    return Ok(());
                }
                continue;
            }
            match self.judge(node, store, &survey)? {
                Verdict::Found(changes) => {
                    self.store(node, store, changes, None).await?;
                    tracing::info!("founded cluster {}", node.identity().cluster_id);
                    return Ok(());
                }
                Verdict::Wait(why) => {
                    notice.waiting(|| format!("waiting to form a cluster: {why}"))
                }
            }
            sleep(survey::INTERVAL).await;
        }
    }

    /// Gives the journal its cluster, unless the count of newcomers is no longer `newcomers`.
    async fn store(
        &self,
        node: &Node,
        store: &Store,
        changes: Vec<Change>,
        newcomers: Option<u64>,
    ) -> Result<bool, QuorumError> {
        {
            let mut promises = self.promises.lock();
            if newcomers.is_some_and(|count| count != promises.newcomers) {
                return Ok(false);
            }
            promises.is_joining = true;
        }
        store.write(changes).await.map_err(QuorumError::raft)?;
        assume_identity(node, store);
        self.promises.lock().is_joining = false;
        Ok(true)
    }

    /// Whether this node founds the cluster, given that it has found none to join.
    fn judge(&self, node: &Node, store: &Store, survey: &Survey) -> Result<Verdict, QuorumError> {
        let wait = |why: String| Ok(Verdict::Wait(why));
        let (own, listed) = (self.about(node, store, false), node.addresses.lock().listed.clone());
        let mut founders = BTreeMap::new();
        for entry in &listed {
            let address = &entry.address;
            let answer =
                survey.answers.iter().find(|(at, _)| at == address).map(|(_, about)| about);
            let about = if entry.id == Some(own.voter.node_id) { Some(&own) } else { answer };
            let Some(about) = about.filter(|about| about.is_empty) else {
                let others = survey.summary(node);
                return wait(format!(
                    "every listed controller must be there, and empty ({others})"
                ));
            };
            let id = about.voter.node_id;
            if let Some(expected) = entry.id.filter(|&expected| expected != id) {
                return wait(format!("the controller at {address} is node {id}, not {expected}"));
            }
            let about = if about.incarnation == own.incarnation { &own } else { about };
            if founders.insert(id, (address, about)).is_some_and(|(_, it)| it.voter != about.voter)
            {
                return wait(format!("two of the listed controllers are node {id}"));
            }
        }
        if founders.get(&own.voter.node_id).is_none_or(|(_, about)| about.voter != own.voter) {
            return wait(
                "this node is not listed, and the listed controllers have formed none".into(),
            );
        }
        if let Some((address, about)) = founders.values().find(|(_, it)| it.listed != own.listed) {
            let ids = |about: &About| about.listed.iter().map(|id| id.0).collect::<Vec<_>>();
            let (theirs, ours) = (ids(about), ids(&own));
            return wait(format!(
                "{address} lists the controllers {theirs:?}, and this node {ours:?}"
            ));
        }
        if !self.may_found {
            return Err(QuorumError::NoMetadata { folder: node.folder.clone() });
        }
        let expecting = founders.values().find(|(_, about)| about.cluster_id != Uuid::ZERO);
        let cluster_id = expecting.map_or(Uuid::ZERO, |(_, about)| about.cluster_id);
        let objects = |about: &About| ![Uuid::ZERO, cluster_id].contains(&about.cluster_id);
        if let Some((address, _)) = expecting.filter(|_| objects(&own)) {
            let (own, other, address) = (own.cluster_id, cluster_id, address.to_string());
            return Err(QuorumError::OtherCluster { own, other, address });
        }
        for (address, about) in founders.values() {
            if !about.may_found {
                return wait(format!("{address} holds partitions, and no metadata for them"));
            } else if objects(about) {
                return wait(format!("{address} expects cluster {}", about.cluster_id));
            }
        }
        if let Some(first) = founders.keys().next().filter(|&&id| id != own.voter.node_id) {
            return wait(format!("controller {first} is to found it"));
        }
        let levels = founders.values().map(|(_, about)| about.max_feature_level);
        let cluster = ClusterRecord {
            cluster_id: if cluster_id == Uuid::ZERO { node.host.random_uuid() } else { cluster_id },
            feature_level: levels.fold(FEATURE_LEVEL, i16::min),
        };
        let voters = founders.values().map(|(address, about)| (about.voter, (*address).clone()));
        Ok(Verdict::Found(founding(own.voter, voters.collect(), cluster)))
    }
}

/// With the first entries, the other founders can carry on if the one that wrote them is lost.
fn copy_cluster(node: &Node, about: &About) -> Result<Vec<Change>, QuorumError> {
    let (cluster_id, era) = (about.cluster_id, about.era.clone());
    let mut changes =
        vec![Change::Owner(Owner { cluster_id, voter: node.voter(), era, ..Owner::default() })];
    let entries = change::decode_entries(&about.founding).map_err(QuorumError::raft)?;
    if let Some(first) = entries.first() {
        changes.push(Change::Vote(Vote { leader_id: first.log_id.leader_id, committed: false }));
    }
    changes.extend(entries.into_iter().map(Change::Entry));
    Ok(changes)
}
