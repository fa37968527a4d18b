//! The administrator: makes the topics, moves their replicas, and sees whether the cluster is whole.

use std::collections::BTreeMap;
use std::rc::Rc;

use klamm_protocol::messages::metadata::MetadataResponsePartition;
use klamm_protocol::messages::*;
use klamm_protocol::{ErrorCode, Uuid};
use klamm_tests::{Client, Outcome, checked};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::bank::{BALANCES, LEDGER, TELLERS};
use super::clients::{EVENTS, GROUP, TABLE, World};
use super::routing::{Session, Target};
use crate::simulation::clients::tolerate;

const TIMEOUT_MS: i32 = 500;
const OFFSETS: &str = "__consumer_offsets";
const TRANSACTIONS: &str = "__transaction_state";
/// Each with its partitions, and its policy unless the brokers make it.
type Topic = (&'static str, i32, Option<&'static str>);
const TOPICS: [Topic; 3] =
    [(EVENTS, 2, Some("delete")), (TABLE, 1, Some("compact")), (OFFSETS, 1, None)];
const BANKS_TOPICS: [Topic; 3] =
    [(LEDGER, 2, Some("delete")), (BALANCES, 1, Some("compact")), (TRANSACTIONS, 2, None)];
/// It is made after the faults, so a broker that knows it knows all that came before.
const LAST: &str = "last";

/// Each topic's id and partitions, by its name.
pub(super) type Layout = BTreeMap<String, (Uuid, Vec<MetadataResponsePartition>)>;

/// A machine that may have lost something.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loss {
    /// The directory with which it voted, if that is gone.
    pub(super) vote: Option<Uuid>,
    /// Whether it serves again, and so knows of its own restart.
    pub(super) is_back: bool,
}

fn topics(world: &World) -> impl Iterator<Item = Topic> {
    TOPICS.into_iter().chain(BANKS_TOPICS.into_iter().filter(|_| world.plan.has_transactions))
}

pub(super) async fn form(world: &World) {
    world.awaited.replace("the first topics".into());
    let mut session = Session::new(world, "the administrator", Target::Any);
    for (topic, partitions, policy) in topics(world) {
        if let Some(policy) = policy {
            session
                .persist(async |client, _| create(world, client, topic, partitions, policy).await)
                .await;
        } else {
            let target = if topic == OFFSETS {
                Target::Coordinator(GROUP)
            } else {
                Target::Transactions(TELLERS[0])
            };
            Session::new(world, "the administrator", target).persist(async |_, _| Ok(())).await;
        }
    }
    whole(world, Target::Any, &topics(world).map(|topic| topic.0).collect::<Vec<_>>()).await;
    voters_whole(world).await;
    tracing::info!("the cluster is formed");
    world.is_formed.set(true);
}

/// Waits until the controller works, and every broker sees every replica in sync.
pub(super) async fn settle(world: &World) -> Layout {
    world.awaited.replace("the last topic".into());
    let mut session = Session::new(world, "the administrator", Target::Any);
    session.persist(async |client, _| create(world, client, LAST, 1, "delete").await).await;
    voters_whole(world).await;
    let names: Vec<_> = topics(world).map(|topic| topic.0).chain([LAST]).collect();
    let mut layout = Layout::new();
    for broker in world.plan.brokers.clone() {
        layout = whole(world, Target::Broker(broker), &names).await;
    }
    layout
}

/// Takes machines off the list of losses once the cluster has made up for them.
pub(super) async fn audit(world: Rc<World>) {
    while !world.is_calm.get() || !world.losses.borrow().is_empty() {
        let losses = world.losses.borrow().clone();
        for (node, loss) in losses.into_iter().filter(|(_, loss)| loss.is_back) {
            let mut session = Session::new(&world, "the auditor", Target::Broker(node));
            let is_in_sync = async |client: &mut Client, _| {
                let topics = world.metadata(client).await?.topics;
                let partitions = topics.iter().flat_map(|topic| &topic.partitions);
                let mut own = partitions.filter(|it| it.replica_nodes.contains(&node));
                Ok(own.all(|it| it.isr_nodes.contains(&node)))
            };
            let is_complete = !world.plan.brokers.contains(&node)
                || session.try_once(is_in_sync).await == Some(true);
            if is_complete && (loss.vote.is_none() || has_all_voters(&world, loss.vote).await) {
                tracing::info!("node {node} is no longer lost");
                world.losses.borrow_mut().remove(&node);
            }
        }
        world.rest(150).await;
    }
}

/// Reassigns partitions, cancels that, holds elections and deletes records, until the faults stop.
pub(super) async fn meddle(world: Rc<World>) {
    let mut anywhere = Session::new(&world, "the administrator", Target::Any);
    let mut trimmer = Session::new(&world, "the trimmer", Target::Leader(1));
    while !world.is_calm.get() {
        let choice = world.rng.borrow_mut().random_range(0..6);
        match choice {
            0 => anywhere.try_once(async |client, _| elect(client).await).await,
            1 | 2 if world.plan.deletes_records => {
                trimmer.try_once(async |client, _| trim(&world, client).await).await
            }
            3.. if world.plan.reassigns => {
                anywhere.try_once(async |client, _| reassign(&world, client).await).await
            }
            _ => None,
        };
        world.rest(600).await;
    }
}

async fn create(
    world: &World,
    client: &mut Client,
    topic: &str,
    partitions: i32,
    policy: &str,
) -> Outcome<()> {
    let size = world.plan.segment_bytes.to_string();
    let configs = [("cleanup.policy", policy), ("internal.segment.bytes", &size)];
    let created = client.create_replicated(topic, partitions, world.plan.factor as i16, &configs);
    tolerate(created.await, ErrorCode::TOPIC_ALREADY_EXISTS)
}

async fn whole(world: &World, target: Target, topics: &[&str]) -> Layout {
    let mut session = Session::new(world, "the administrator", target);
    let is_whole = |it: &MetadataResponsePartition| {
        it.leader_id >= 0 && [it.replica_nodes.len(), it.isr_nodes.len()] == [world.plan.factor; 2]
    };
    loop {
        let reply = session.persist(async |client, _| world.metadata(client).await).await;
        let layout: Layout = (reply.topics.into_iter())
            .filter_map(|topic| Some((topic.name?, (topic.topic_id, topic.partitions))))
            .collect();
        let lacking =
            |topic: &&&str| layout.get(**topic).is_none_or(|it| !it.1.iter().all(is_whole));
        let Some(topic) = topics.iter().find(lacking) else { return layout };
        let found = layout.get(*topic).map(|(_, partitions)| partitions);
        world.awaited.replace(format!("all replicas of {topic} at {target:?}: {found:?}"));
        world.rest(100).await;
    }
}

async fn voters_whole(world: &World) {
    world.awaited.replace("all voters".into());
    while !has_all_voters(world, None).await {
        world.rest(100).await;
    }
}

/// Whether every controller votes and holds all that is committed, none with the directory `gone`.
async fn has_all_voters(world: &World, gone: Option<Uuid>) -> bool {
    use describe_quorum::{PartitionData, ReplicaState, TopicData};
    let partitions = vec![PartitionData::default()];
    let topics = vec![TopicData { topic_name: "__cluster_metadata".into(), partitions }];
    let describe = async |client: &mut Client, _| {
        let reply = client.call(&DescribeQuorumRequest { topics }).await?;
        checked(reply.error_code)?;
        let quorum = &reply.topics[0].partitions[0];
        checked(quorum.error_code)?;
        let is_sound = |voter: &ReplicaState| {
            Some(voter.replica_directory_id) != gone
                && voter.log_end_offset >= quorum.high_watermark
        };
        let voters = &quorum.current_voters;
        Ok(voters.len() == world.plan.controllers.clone().count() && voters.iter().all(is_sound))
    };
    Session::new(world, "the quorum's auditor", Target::Any).try_once(describe).await == Some(true)
}

async fn elect(client: &mut Client) -> Outcome<()> {
    let preferred =
        ElectLeadersRequest { election_type: 0, topic_partitions: None, timeout_ms: TIMEOUT_MS };
    checked(client.call(&preferred).await?.error_code)
}

async fn reassign(world: &World, client: &mut Client) -> Outcome<()> {
    use alter_partition_reassignments::{ReassignablePartition, ReassignableTopic};
    let topic = {
        let rng = &mut *world.rng.borrow_mut();
        let all = topics(world).flat_map(|(name, count, _)| (0..count).map(move |at| (name, at)));
        let (name, partition_index) = super::pick(rng, &all.collect::<Vec<_>>());
        let mut replicas: Vec<i32> = world.plan.brokers.clone().collect();
        replicas.shuffle(rng);
        replicas.truncate(world.plan.factor);
        let replicas = rng.random_bool(0.8).then_some(replicas);
        tracing::info!("reassigns {name}-{partition_index} to {replicas:?}");
        let partitions = vec![ReassignablePartition { partition_index, replicas }];
        ReassignableTopic { name: name.into(), partitions }
    };
    let request = AlterPartitionReassignmentsRequest {
        timeout_ms: TIMEOUT_MS,
        topics: vec![topic],
        ..Default::default()
    };
    checked(client.call(&request).await?.error_code)
}

async fn trim(world: &World, client: &mut Client) -> Outcome<()> {
    use delete_records::{DeleteRecordsPartition, DeleteRecordsTopic};
    let offset = world.histories[1].borrow_mut().allow_deletion();
    let partitions = vec![DeleteRecordsPartition { partition_index: 1, offset }];
    let topics = vec![DeleteRecordsTopic { name: EVENTS.into(), partitions }];
    let reply = client.call(&DeleteRecordsRequest { topics, timeout_ms: TIMEOUT_MS }).await?;
    checked(reply.topics[0].partitions[0].error_code)
}
