//! Three nodes beside three of Apache Kafka.

use anyhow::{Context, Result, ensure};
use klamm_protocol::Uuid;

use super::bare::{Bare, Mode};
use super::figures::Sample;
use super::lanes::Topic;
use super::load::{self, FULL_BATCH, IN_FLIGHT, ONE_RECORD};
use super::rows::{Better, Row};
use super::stage::{KAFKA_JVM, Side, Stage};
use super::stream::Shape;
use crate::peers::Cluster;

/// Each node leads two partitions.
pub(super) const LEADERS: [i32; 6] = [1, 2, 3, 1, 2, 3];
const REQUESTS: usize = 18_000;

pub(super) fn method() -> String {
    let jvm = KAFKA_JVM.join(" ");
    format!(
        "\
- Each side is three processes on loopback, each both broker and controller. They share the cores
  and the disk with one another and with the load, and the sides take turns to go first.
- Both have their default settings, and neither syncs records to disk. Kafka logs only warnings, is
  told to remove deleted files promptly, and runs with `{jvm}`.
- Topics have three replicas and `min.insync.replicas=2`. Producers are idempotent and use `acks=all`.
- The load is ready-made requests, {IN_FLIGHT} in flight for each partition, after 300,000 that warm the JVMs
  up. Every round reads every record back.
"
    )
}

pub(super) const ROWS: &[Row] = &[Row {
    id: "cluster-produce",
    title: "Throughput with three replicas",
    unit: "records/s",
    better: Better::More,
    rate_unit: None,
    targets: &[(Side::Kafka, 2.0)],
    bound: None,
    method: "18,000 produce requests to six partitions, each of one batch of up to 16 KiB of 100 B \
             records: about 0.3 GB, stored three times. The run fails if, under this load, any \
             partition or the controllers' quorum changes its leader.",
    practice_rounds: 1,
    measure: produce,
}];

/// Runs the paths of producing and replicating often enough for a JVM to have compiled them.
pub(super) fn warm_up(cluster: &mut Cluster) -> Result<()> {
    records_per_second(cluster, ONE_RECORD, 282_000)?;
    records_per_second(cluster, FULL_BATCH, REQUESTS).map(drop)
}

fn produce(stage: &mut Stage, side: Side) -> Result<Sample> {
    Ok(Sample::of(records_per_second(stage.warm_cluster(side)?, FULL_BATCH, REQUESTS)?))
}

pub(super) fn bare_produce(stage: &mut Stage) -> Result<Sample> {
    let mut bare = Bare::start(stage, LEADERS.len(), FULL_BATCH, Mode::Write)?;
    let seconds = bare.produce(3 * REQUESTS)?.seconds;
    bare.fetch(1)?;
    Ok(Sample::of((REQUESTS * FULL_BATCH.records) as f64 / seconds))
}

fn records_per_second(cluster: &mut Cluster, shape: Shape, requests: usize) -> Result<f64> {
    let data_dirs = cluster.ids().map(|id| cluster.data_dir(id).to_owned()).collect::<Vec<_>>();
    let empty_bytes = load::stored_bytes(&data_dirs);
    let topic_id = cluster.create_topic(&load::topic_name(), &LEADERS)?;
    let before = epochs(cluster, topic_id)?;

    let leaders = LEADERS.map(|id| cluster.address(id));
    let mut topic = Topic::open(cluster.pid(1)?, topic_id, &leaders, 1, shape)?;
    let seconds = topic.produce(requests)?.seconds;
    topic.fetch(1, load::FETCH_BYTES)?;

    let after = epochs(cluster, topic_id)?;
    ensure!(before == after, "a leader changed under load: epochs {before:?} became {after:?}");
    load::delete_topic(cluster.address(1), topic_id, &data_dirs, empty_bytes)?;
    Ok((requests * shape.records) as f64 / seconds)
}

/// The leader epochs of the quorum and of a topic's partitions.
fn epochs(cluster: &Cluster, topic_id: Uuid) -> Result<Vec<i32>> {
    let topic = cluster.topics(1)?.into_iter().find(|topic| topic.topic_id == topic_id);
    let mut partitions = topic.context("the topic has gone")?.partitions;
    partitions.sort_by_key(|partition| partition.partition_index);
    let epochs = partitions.iter().map(|partition| partition.leader_epoch);
    Ok([cluster.quorum()?.leader_epoch].into_iter().chain(epochs).collect())
}
