//! Asks every known controller who it is, and draws the conclusions that hold for any node.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use klamm_cluster::metadata::{FEATURE_LEVEL, MetadataError};
use klamm_protocol::Uuid;
use tokio::time::Instant;

use super::QuorumError;
use super::messages::{About, Hello};
use super::node::{Identity, Node};
use super::store::Store;
use super::stored::Address;
use super::types::LogId;

/// How long a node waits before it asks again.
pub(super) const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Survey {
    /// This node's own may be among them.
    pub answers: Vec<(Address, About)>,
    /// Who gave none, and why.
    pub silent: Vec<String>,
}

/// `store` is this node's, if it is a controller. Unless `complete`, the first word from the
/// active controller is enough.
pub(super) async fn take(node: &Node, store: Option<&Store>, complete: bool) -> Survey {
    let own = node.identity();
    let is_empty = store.is_some_and(|store| store.state().is_empty());
    let era = (store.is_some() && !is_empty).then(|| own.era.clone());
    let hello = &Hello { incarnation: node.incarnation, is_empty, era };
    let addresses = node.addresses.lock().all(own.voter);
    let ask = |address| async move {
        let answer = node.call(&address, hello, node.election_timeout()).await;
        (address, answer)
    };
    let mut asking: FuturesUnordered<_> = addresses.into_iter().map(ask).collect();
    let mut survey = Survey::default();
    while let Some((address, answer)) = asking.next().await {
        match answer {
            Ok(about) => {
                node.addresses.lock().note(&address, about.voter);
                let suffices = !complete && about.is_active && is_kin(&own, &about);
                survey.answers.push((address, about));
                if suffices {
                    break;
                }
            }
            Err(cause) => survey.silent.push(format!("{address}: {cause}")),
        }
    }
    survey.answers.sort_by_key(|(_, about)| about.voter);
    survey.silent.sort();
    survey
}

/// Whether it is of this node's cluster, and not of an era that this node has seen end.
fn is_kin(own: &Identity, about: &About) -> bool {
    !about.is_empty
        && about.cluster_id == own.cluster_id
        && about.era.recoveries >= own.era.recoveries
}

impl Survey {
    /// The other controllers that belong to a cluster.
    pub(super) fn settled<'a>(
        &'a self,
        node: &Node,
    ) -> impl Iterator<Item = &'a (Address, About)> + use<'a> {
        let own = node.incarnation;
        self.answers.iter().filter(move |(_, about)| !about.is_empty && about.incarnation != own)
    }

    fn has_majority(&self, node: &Node, cluster_id: Uuid) -> bool {
        let members = self.settled(node).filter(|(_, about)| about.cluster_id == cluster_id);
        members.count() > node.settings.controllers.len() / 2
    }

    /// The controller to believe: of this node's cluster, or the one that it should join.
    pub(super) fn best(&self, node: &Node) -> Option<&(Address, About)> {
        let mut own = node.identity();
        if own.cluster_id == Uuid::ZERO {
            let clusters = || self.settled(node).map(|(_, about)| about.cluster_id);
            let is_clear =
                |id: &Uuid| clusters().all(|it| it == *id) || self.has_majority(node, *id);
            own.cluster_id = clusters().find(is_clear)?;
        }
        self.settled(node).filter(|(_, about)| is_kin(&own, about)).max_by_key(|(_, about)| {
            (about.era.recoveries, about.is_active, about.members_id.clone().map(LogId::from))
        })
    }

    /// Finds the reasons for which this node must not run.
    pub(super) fn check(&self, node: &Node, store: Option<&Store>) -> Result<(), QuorumError> {
        let (own, started) = (node.identity(), node.status.borrow().started);
        let has_log = store.is_some_and(|store| !store.state().is_empty());
        let best = self.best(node).map(|(_, about)| about);
        if let Some(best) = best {
            if best.feature_level > FEATURE_LEVEL {
                return Err(MetadataError::NewerFeatureLevel(best.feature_level).into());
            }
            // Of two independent recoveries, the one that was running first stands.
            if has_log
                && best.era != own.era
                && (!started || best.era.recoveries > own.era.recoveries)
            {
                return Err(node.superseded());
            }
        }
        if started {
            return Ok(());
        }

        let members = store.map(|store| store.state().members()).unwrap_or_default();
        let is_sole_voter = members.voter_ids().eq([own.voter]);
        let has_fellows = !is_sole_voter && members.voter_ids().any(|voter| voter == own.voter);
        for (address, about) in self.settled(node) {
            // One stray controller must not be able to keep a voter of a larger quorum down.
            let is_outnumbered = self.has_majority(node, about.cluster_id);
            if ![Uuid::ZERO, about.cluster_id].contains(&own.cluster_id)
                && (is_outnumbered || !has_fellows && best.is_none())
            {
                let (own, other, address) = (own.cluster_id, about.cluster_id, address.to_string());
                return Err(QuorumError::OtherCluster { own, other, address });
            }
        }
        for (_, about) in &self.answers {
            let is_twin =
                about.voter.node_id == own.voter.node_id && about.incarnation != node.incarnation;
            if is_twin && (about.voter == own.voter || !has_fellows && !is_sole_voter) {
                return Err(QuorumError::Duplicate { node_id: own.voter.node_id });
            }
        }
        // Nobody else can have changed the members of a sole voter's quorum.
        if let Some(best) = best.filter(|_| is_sole_voter)
            && best.members_id.clone().map(LogId::from) > *members.log_id()
        {
            let (folder, other) = (node.folder.clone(), best.voter.node_id);
            return Err(QuorumError::Outdated { folder, other });
        }
        Ok(())
    }

    /// What there is to say about a survey that found no active controller.
    pub(super) fn summary(&self, node: &Node) -> String {
        let own = node.identity();
        let others = self.answers.iter().filter(|(_, about)| about.incarnation != node.incarnation);
        let states = others.map(|(address, about)| match about.cluster_id {
            _ if about.is_empty => format!("{address}: it belongs to no cluster yet"),
            other if other != own.cluster_id => format!("{address}: it is of cluster {other}"),
            _ if !is_kin(&own, about) => format!("{address}: its log is from before a recovery"),
            _ if about.voters.iter().any(|member| member.voter == about.voter) => {
                format!("{address}: it votes")
            }
            _ => format!("{address}: it has no vote"),
        });
        states.chain(self.silent.iter().cloned()).collect::<Vec<_>>().join("; ")
    }
}

/// Says in the log what a node is waiting for, once the wait is long enough to be worth a line.
#[derive(Default)]
pub(super) struct Notice {
    due: Option<Instant>,
}

impl Notice {
    pub(super) fn waiting(&mut self, reason: impl FnOnce() -> String) {
        let now = Instant::now();
        if now >= *self.due.get_or_insert(now + Duration::from_secs(2)) {
            tracing::warn!("{}", reason());
            self.due = Some(now + Duration::from_secs(15));
        }
    }

    pub(super) fn done(&mut self) {
        self.due = None;
    }
}
