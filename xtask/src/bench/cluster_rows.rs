//! Three nodes beside three of Apache Kafka.

use anyhow::{Context, Result, ensure};
use klamm_protocol::Uuid;

use super::figures::Sample;
use super::load::{self, FULL_BATCH, IN_FLIGHT, ONE_RECORD, Topic};
use super::rows::{Better, Row};
use super::stage::{KAFKA_JVM, Side, Stage};
use crate::peers::process::eventually;
use crate::peers::{Ack, Cluster, Java, Pulse, now_ms};

/// Each node leads two partitions.
const LEADERS: [i32; 6] = [1, 2, 3, 1, 2, 3];
const PAUSE_MS: u64 = 10;

pub(super) fn method() -> String {
    let jvm = KAFKA_JVM.join(" ");
    format!(
        "\
- Each side is three processes on loopback, each both broker and controller. They share the cores
  and the disk with one another and with the load, and the sides take turns to go first.
- Both have their default settings, and neither syncs records to disk. Kafka logs only warnings, is
  told to remove deleted files promptly, and runs with `{jvm}`.
- Topics have three replicas and `min.insync.replicas=2`. Producers are idempotent and use `acks=all`.
- The throughput row replays ready-made requests, {IN_FLIGHT} in flight for each partition, after 78,000
  that warm the JVMs up. It reads every record back. The other rows use Kafka's Java producer on its
  defaults, for both sides, with a record for each partition every {PAUSE_MS} ms.
- The time to resume is mostly a timeout, and [six of Klamm's](cluster.md#what-happens-when) are shorter
  than Kafka's. Above all, it fences a silent broker after 3 s, and Kafka after 9.
"
    )
}

pub(super) const ROWS: &[Row] = &[
    Row {
        id: "cluster-produce",
        title: "Throughput with three replicas",
        unit: "MB/s",
        better: Better::More,
        rate_unit: None,
        targets: &[(Side::Kafka, 1.5)],
        bound: None,
        method: "42,000 produce requests to six partitions, each of one batch of up to 16 KiB: \
                 about 0.7 GB, stored three times. The run fails if, under this load, any partition \
                 or the controllers' quorum changes its leader.",
        practice_rounds: 1,
        measure: produce,
    },
    Row {
        id: "cluster-failover",
        title: "Writes resume after the leader is killed",
        unit: "s",
        better: Better::Less,
        rate_unit: None,
        targets: &[(Side::Kafka, 2.0)],
        bound: None,
        method: "From `kill -9` of a partition's leader to the first acknowledgement of a record \
                 that was sent after it. The node is not the active controller.",
        practice_rounds: 0,
        measure: |stage, side| failover(stage, side, false),
    },
    Row {
        id: "cluster-failover-controller",
        title: "Writes resume after the leader and controller is killed",
        unit: "s",
        better: Better::Less,
        rate_unit: None,
        targets: &[(Side::Kafka, 2.0)],
        bound: None,
        method: "The same, when the partition's leader is also the active controller.",
        practice_rounds: 0,
        measure: |stage, side| failover(stage, side, true),
    },
    Row {
        id: "cluster-rolling",
        title: "Failed sends in a rolling restart",
        unit: "sends",
        better: Better::Less,
        rate_unit: None,
        targets: &[],
        bound: Some(("none fails", 0.0)),
        method: "Each node in turn gets SIGTERM, starts again and catches up, while the producer \
                 writes to six partitions.",
        practice_rounds: 0,
        measure: rolling_restart,
    },
];

/// Runs the paths of producing and replicating often enough for a JVM to have compiled them.
pub(super) fn warm_up(cluster: &mut Cluster) -> Result<()> {
    megabytes_per_second(cluster, ONE_RECORD, 60_000)?;
    megabytes_per_second(cluster, FULL_BATCH, 18_000).map(drop)
}

fn produce(stage: &mut Stage, side: Side) -> Result<Sample> {
    let figure = megabytes_per_second(stage.warm_cluster(side)?.0, FULL_BATCH, 42_000)?;
    Ok(Sample { figure, rate: None })
}

fn megabytes_per_second(cluster: &mut Cluster, records: usize, requests: usize) -> Result<f64> {
    let data_dirs = cluster.ids().map(|id| cluster.data_dir(id).to_owned()).collect::<Vec<_>>();
    let empty_bytes = load::stored_bytes(&data_dirs);
    let topic_id = cluster.create_topic(&load::topic_name(), &LEADERS)?;
    let before = epochs(cluster, topic_id)?;

    let leaders = LEADERS.map(|id| cluster.address(id));
    let mut topic = Topic::open(cluster.pid(1)?, topic_id, &leaders, records)?;
    let seconds = topic.produce(requests)?.seconds;
    topic.fetch(1, load::FETCH_BYTES)?;

    let after = epochs(cluster, topic_id)?;
    ensure!(before == after, "a leader changed under load: epochs {before:?} became {after:?}");
    load::delete_topic(cluster.address(1), topic_id, &data_dirs, empty_bytes)?;
    Ok(topic.size_bytes() / 1e6 / seconds)
}

/// The leader epochs of the quorum and of a topic's partitions.
fn epochs(cluster: &Cluster, topic_id: Uuid) -> Result<Vec<i32>> {
    let topic = cluster.topics(1)?.into_iter().find(|topic| topic.topic_id == topic_id);
    let mut partitions = topic.context("the topic has gone")?.partitions;
    partitions.sort_by_key(|partition| partition.partition_index);
    let epochs = partitions.iter().map(|partition| partition.leader_epoch);
    Ok([cluster.quorum()?.leader_epoch].into_iter().chain(epochs).collect())
}

fn failover(stage: &mut Stage, side: Side, of_controller: bool) -> Result<Sample> {
    let (cluster, java) = stage.warm_cluster(side)?;
    let controller = eventually(|| cluster.quorum())?.leader_id;
    let leader = if of_controller { controller } else { controller % cluster.ids().end() + 1 };
    let mut producer = start_producer(cluster, java, &[leader])?;
    ensure!(cluster.quorum()?.leader_id == controller, "the controller changed by itself");

    cluster.kill(leader)?;
    let killed_ms = now_ms();
    let resumed_ms = first_ack(&mut producer, killed_ms)?.acked_ms;
    let failure = producer.finish()?.into_iter().find_map(|sent| sent.outcome.err());
    ensure!(failure.is_none(), "a send failed: {failure:?}");

    cluster.restart(leader)?;
    eventually(|| cluster.ensure_in_sync())?;
    Ok(Sample { figure: (resumed_ms - killed_ms) as f64 / 1e3, rate: None })
}

fn rolling_restart(stage: &mut Stage, side: Side) -> Result<Sample> {
    let (cluster, java) = stage.warm_cluster(side)?;
    let mut producer = start_producer(cluster, java, &LEADERS)?;
    for id in cluster.ids() {
        cluster.restart(id)?;
        eventually(|| cluster.ensure_in_sync())?;
        first_ack(&mut producer, now_ms())?;
    }
    let failed = producer.finish()?.iter().filter(|sent| sent.outcome.is_err()).count();
    Ok(Sample { figure: failed as f64, rate: None })
}

/// Returns once it writes to a new topic whose partitions have these leaders.
fn start_producer(cluster: &Cluster, java: &Java, leaders: &[i32]) -> Result<Pulse> {
    let name = load::topic_name();
    cluster.create_topic(&name, leaders)?;
    let (client, topic) = (java.command("clients.Client"), (name.as_str(), leaders.len()));
    let mut producer = Pulse::start(client, &cluster.bootstrap(), topic, PAUSE_MS, &[])?;
    // The first records wait for the client to connect.
    let connected_ms = first_ack(&mut producer, 0)?.acked_ms;
    first_ack(&mut producer, connected_ms + 300)?;
    Ok(producer)
}

fn first_ack(producer: &mut Pulse, sent_after_ms: u64) -> Result<Ack> {
    eventually(|| Ok(producer.acks_since(sent_after_ms)?.next().context("writes do not go on")?.1))
}
