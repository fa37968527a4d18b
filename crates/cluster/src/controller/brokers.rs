//! A broker's life: it registers, sends heartbeats, stops, and is at last unregistered.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use klamm_protocol::messages::{UnregisterBrokerRequest, UnregisterBrokerResponse};
use klamm_protocol::{ErrorCode, NodeId, PartitionIndex, ProducerId, Refusal, Uuid, wire_structs};

use super::draft::Draft;
use super::{Command, Context, Decision, code_and_message};
use crate::metadata::record::{BrokerRecord, ProducerIdsRecord, RemoveBrokerRecord};
use crate::metadata::{Broker, Endpoint, Image};

/// How many producer ids a broker takes at a time.
pub const PRODUCER_ID_BLOCK: i64 = 1000;
/// The most brokers that may be registered at once.
pub const MAX_BROKERS: usize = 1000;

/// A broker has started. It is registered as fenced, and the reply is its new epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegisterBroker {
    pub node_id: NodeId,
    /// The same incarnation again gets the same epoch.
    pub incarnation: Uuid,
    /// By the listener's name.
    pub endpoints: BTreeMap<String, Endpoint>,
    pub rack: Option<String>,
    pub directories: Vec<Uuid>,
    /// The epoch in which it last shut down with everything synced.
    pub clean_epoch: Option<i64>,
    /// The registration that it means to replace, so that the delayed request of a dead process
    /// cannot displace its successor.
    pub previous_epoch: Option<i64>,
    pub max_feature_level: i16,
    /// The `min.insync.replicas` that it was started with.
    pub min_in_sync: i32,
    /// Its replicas that it cannot serve. All others are online again.
    pub offline: Vec<(Uuid, PartitionIndex)>,
}

impl RegisterBroker {
    fn check(&self, image: &Image, is_beating: bool) -> Result<(), Refusal> {
        let (id, old) = (self.node_id, image.broker(self.node_id));
        let is_another =
            |old: &Broker| !old.directories.iter().any(|it| self.directories.contains(it));
        let is_taken = old.is_some_and(|old| !old.fenced && is_another(old));
        Err(if self.max_feature_level < image.feature_level() {
            ErrorCode::UNSUPPORTED_VERSION.because(format!(
                "The cluster is at feature level {}, and broker {id} knows only up to {}.",
                image.feature_level(),
                self.max_feature_level
            ))
        } else if self.previous_epoch != old.map(|old| old.epoch) {
            ErrorCode::STALE_BROKER_EPOCH
                .because(format!("The registration of broker {id} has changed meanwhile."))
        } else if is_taken && !is_beating {
            // A change of controller, or a stall, prolongs even a dead holder's session.
            ErrorCode::REQUEST_TIMED_OUT
                .because(format!("It is not known yet whether the former broker {id} still runs."))
        } else if is_taken {
            ErrorCode::DUPLICATE_BROKER_REGISTRATION
                .because(format!("A running broker with other directories has the node.id {id}."))
        } else if old.is_none() && image.brokers().len() >= MAX_BROKERS {
            ErrorCode::POLICY_VIOLATION
                .because(format!("A cluster can have at most {MAX_BROKERS} brokers."))
        } else {
            return Ok(());
        })
    }
}

impl Command for RegisterBroker {
    type Reply = Result<i64, Refusal>;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Result<i64, Refusal>> {
        let (id, old) = (self.node_id, context.image.broker(self.node_id));
        if let Some(same) = old.filter(|old| old.incarnation == self.incarnation) {
            return Decision::only(Ok(same.epoch));
        }
        let settings = context.sessions.static_settings(context.settings);
        let is_beating = context.sessions.is_beating(id, context.now, &settings);
        if let Err(refusal) = self.check(context.image, is_beating) {
            return Decision::only(Err(refusal));
        }
        let is_intact = old.is_some_and(|old| {
            self.clean_epoch == Some(old.epoch)
                && old.directories.iter().all(|it| self.directories.contains(it))
        });
        let epoch = context.image.offset() + 1;
        let mut draft = Draft::new(context);
        draft.push(BrokerRecord::from(Broker {
            id,
            epoch,
            incarnation: self.incarnation,
            endpoints: self.endpoints,
            rack: self.rack,
            directories: self.directories,
            fenced: true,
            stopping: false,
            max_feature_level: self.max_feature_level,
            min_in_sync: self.min_in_sync,
        }));
        draft.follow_settings();
        let offline = BTreeSet::from_iter(self.offline);
        draft.sweep(
            |state, _| state.replicas.contains(&id),
            |topic_id, index, partition| {
                let is_offline = offline.contains(&(topic_id, index));
                if is_offline != partition.next.offline.contains(&id) {
                    partition.next.offline.retain(|&it| it != id);
                    partition.next.offline.extend(is_offline.then_some(id));
                }
                if is_offline || !is_intact {
                    partition.doubt(id);
                }
            },
        );
        draft.decide(Ok(epoch))
    }
}

wire_structs! {
    /// Renews a broker's session, and unfences it once it is ready.
    Heartbeat(0..=0, flexible 0) {
        node_id: NodeId [0..],
        epoch: i64 [0..],
        is_ready: bool [0..],
    }

    /// A controlled shutdown: fences the broker for the rest of this epoch.
    StopBroker(0..=0, flexible 0) {
        node_id: NodeId [0..],
        epoch: i64 [0..],
    }

    /// A broker wants producer ids that nobody has had. The reply is their range.
    AllocateProducerIds(0..=0, flexible 0) {
        node_id: NodeId [0..],
    }
}

impl Command for Heartbeat {
    type Reply = Result<(), Refusal>;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Result<(), Refusal>> {
        if registered(context.image, self.node_id, self.epoch).is_ok() {
            context.sessions.renew(self.node_id, context.now);
        }
        as_broker(context, self.node_id, self.epoch, |draft, broker| {
            if broker.fenced && self.is_ready && !broker.stopping {
                replace(draft, vec![Broker { fenced: false, ..broker.clone() }]);
            }
        })
    }
}

impl Command for StopBroker {
    type Reply = Result<(), Refusal>;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<Result<(), Refusal>> {
        as_broker(context, self.node_id, self.epoch, |draft, broker| {
            if !broker.stopping {
                replace(draft, vec![Broker { fenced: true, stopping: true, ..broker.clone() }]);
            }
        })
    }
}

impl Command for AllocateProducerIds {
    type Reply = Range<ProducerId>;

    fn decide(self, context: &mut Context<'_>) -> Decision<Range<ProducerId>> {
        let first = context.image.next_producer_id();
        let next = ProducerId(first.0 + PRODUCER_ID_BLOCK);
        Decision { records: vec![ProducerIdsRecord { next }.into()], reply: first..next }
    }
}

/// Forgets a broker. Its replicas stay assigned to it, and count as lost.
#[derive(Clone, Debug)]
pub struct UnregisterBroker(pub UnregisterBrokerRequest);

impl Command for UnregisterBroker {
    type Reply = UnregisterBrokerResponse;

    fn decide(self, context: &mut Context<'_>) -> Decision<UnregisterBrokerResponse> {
        let (node_id, mut draft) = (NodeId(self.0.broker_id), Draft::new(context));
        let outcome = context.image.broker(node_id).ok_or_else(|| {
            ErrorCode::BROKER_ID_NOT_REGISTERED
                .because(format!("The cluster has no broker {node_id}."))
        });
        if outcome.is_ok() {
            draft.push(RemoveBrokerRecord { node_id });
            draft.follow_settings();
            draft.sweep(|state, _| state.replicas.contains(&node_id), |_, _, it| it.doubt(node_id));
        }
        let (error_code, error_message) = code_and_message(outcome);
        draft.decide(UnregisterBrokerResponse { error_code, error_message, ..Default::default() })
    }
}

/// Fences or unfences brokers all at once, so that none of them is elected on the way.
pub(super) fn replace(draft: &mut Draft<'_>, brokers: Vec<Broker>) {
    let ids: BTreeSet<NodeId> = brokers.iter().map(|broker| broker.id).collect();
    brokers.into_iter().for_each(|broker| draft.push(BrokerRecord::from(broker)));
    draft.sweep(|state, _| state.replicas.iter().any(|id| ids.contains(id)), |_, _, _| {});
}

/// Decides what a broker asks for, unless the request is from another of its epochs.
pub(super) fn as_broker(
    context: &Context<'_>,
    id: NodeId,
    epoch: i64,
    decide: impl FnOnce(&mut Draft<'_>, &Broker),
) -> Decision<Result<(), Refusal>> {
    let mut draft = Draft::new(context);
    let reply = registered(context.image, id, epoch).map(|broker| decide(&mut draft, broker));
    draft.decide(reply)
}

fn registered(image: &Image, id: NodeId, epoch: i64) -> Result<&Broker, Refusal> {
    image.broker(id).filter(|broker| broker.epoch == epoch).ok_or_else(|| {
        ErrorCode::STALE_BROKER_EPOCH
            .because(format!("Broker {id} is not registered with the epoch {epoch}."))
    })
}
