//! What the controller does without being asked.

use klamm_protocol::{LeaderEpoch, ProducerId};

use super::draft::Draft;
use super::{Command, Context, Decision, MAX_REPLICAS_IN_CLUSTER, Placer, brokers, reassignments};
use crate::metadata::record::{BrokerRecord, ProducerIdsRecord, SkipRecord};
use crate::metadata::{
    Broker, CONSUMER_OFFSETS_TOPIC, PartitionState, RECOVERY_LEAP, TRANSACTION_STATE_TOPIC,
};
use crate::settings::BrokerSettings;

/// Each election interrupts clients, so a large cluster is rebalanced in several rounds.
const MAX_PREFERRED_ELECTIONS: usize = 1000;

/// Further than lost metadata can have moved a partition's epochs.
const EPOCH_LEAP: i32 = 1_000_000;

/// Fences silent brokers, rebalances leaders, and grows the offsets topic. The active controller
/// runs it several times a second.
#[derive(Clone, Copy, Debug)]
pub struct Upkeep;

impl Command for Upkeep {
    type Reply = ();

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<()> {
        let settings = context.sessions.static_settings(context.settings);
        let mut draft = Draft::new(context);
        if !context.sessions.follows_settings {
            draft.follow_settings();
            // Not before a pass finds nothing: this decision may never be committed.
            context.sessions.follows_settings = draft.changed_partitions() == 0;
        }
        let silent = silent_brokers(context, &settings);
        if silent.is_empty() {
            rebalance(context, &settings, &mut draft);
            grow_topic(
                context,
                CONSUMER_OFFSETS_TOPIC,
                settings.offsets_topic_replication_factor,
                &mut draft,
            );
            let wanted = settings.transactions.topic_replication_factor;
            grow_topic(context, TRANSACTION_STATE_TOPIC, wanted, &mut draft);
        } else {
            brokers::replace(&mut draft, silent);
        }
        draft.decide(())
    }
}

/// The brokers to fence, as they will then be.
fn silent_brokers(context: &mut Context<'_>, settings: &BrokerSettings) -> Vec<Broker> {
    context.sessions.allow_for_stall(context.now);
    let sessions = &*context.sessions;
    // The controller's own broker is alive, unless the registration is an earlier process's.
    let is_own = |broker: &Broker| broker.id == context.node_id && sessions.has_heard(broker.id);
    let brokers = context.image.brokers().filter(|broker| !broker.fenced && !is_own(broker));
    let silent = brokers.filter(|broker| sessions.has_expired(broker.id, context.now, settings));
    silent.map(|broker| Broker { fenced: true, ..broker.clone() }).collect()
}

fn rebalance(context: &mut Context<'_>, settings: &BrokerSettings, draft: &mut Draft<'_>) {
    let waited = context.now.saturating_sub(context.sessions.last_rebalance);
    if !settings.auto_leader_rebalance_enable || waited < settings.leader_imbalance_check_interval {
        return;
    }
    let mut found = 0;
    let is_due = |state: &PartitionState, _| {
        let preferred = state.replicas.first().filter(|id| state.in_sync.contains(id));
        let could_move = preferred.is_some_and(|&id| state.leader != Some(id));
        found += usize::from(could_move);
        could_move && found <= MAX_PREFERRED_ELECTIONS
    };
    draft.sweep(is_due, |_, _, partition| _ = partition.elect_preferred());
    if found <= MAX_PREFERRED_ELECTIONS {
        context.sessions.last_rebalance = context.now;
    }
}

/// A coordinators' topic is made with as many replicas as there are brokers then.
fn grow_topic(context: &mut Context<'_>, name: &str, wanted: i16, draft: &mut Draft<'_>) {
    let image = context.image;
    let Some(topic) = image.topic(name) else { return };
    let live = image.brokers().filter(|broker| !broker.fenced);
    let factor = live.clone().count().min(wanted as usize);
    let is_short = |state: &PartitionState| {
        state.replicas.len() < factor && state.leader.is_some() && !state.is_reassigning()
    };
    let short = topic.partitions.iter().filter(|state| is_short(state));
    let missing: usize = short.map(|state| factor - state.replicas.len()).sum();
    if missing == 0 || image.replica_count() + missing > MAX_REPLICAS_IN_CLUSTER {
        return;
    }
    let mut placer = Placer::new(live, context.rng);
    topic.partitions.iter().for_each(|state| placer.count(&state.replicas));
    for (index, state) in topic.indexed_partitions().filter(|(_, state)| is_short(state)) {
        let mut target = state.replicas.clone();
        while target.len() < factor
            && let Some(id) = placer.another(&target)
        {
            // A new broker is preferred for its share of the partitions, and so of the coordinators.
            let is_preferred = (index.0 as usize).is_multiple_of(target.len() + 1);
            target.insert(if is_preferred { 0 } else { target.len() }, id);
        }
        draft.edit(topic.id, index, |partition| reassignments::start(partition, target));
    }
}

/// The quorum was recovered by force, and committed metadata may be lost. Nothing that was handed
/// out is handed out again, and no replica is trusted until all have reported their logs.
#[derive(Clone, Copy, Debug)]
pub struct Recovered;

impl Command for Recovered {
    type Reply = ();

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<()> {
        let (image, mut draft) = (context.image, Draft::new(context));
        draft.push(SkipRecord { offset: image.offset() + RECOVERY_LEAP });
        draft.push(ProducerIdsRecord {
            next: ProducerId(image.next_producer_id().0 + RECOVERY_LEAP),
        });
        for broker in image.brokers() {
            draft.push(BrokerRecord::from(Broker { fenced: true, ..broker.clone() }));
        }
        draft.sweep(
            |_, _| true,
            |_, _, partition| {
                let next = &mut partition.next;
                (next.leader, next.last_known) = (None, next.replicas.clone());
                (next.in_sync, next.eligible, next.log_ends) = Default::default();
                next.leader_epoch = LeaderEpoch(next.leader_epoch.0 + EPOCH_LEAP);
                next.partition_epoch += EPOCH_LEAP;
            },
        );
        draft.decide(())
    }
}
