//! Three nodes that are killed and restarted, beside three of Apache Kafka.

use anyhow::{Context, Result, ensure};

use super::cluster_rows::LEADERS;
use super::figures::Sample;
use super::load;
use super::rows::{Better, Row};
use super::stage::{Side, Stage};
use crate::peers::process::eventually;
use crate::peers::{Ack, Cluster, Java, Pulse, now_ms};

const PAUSE_MS: u64 = 10;

pub(super) fn method() -> String {
    format!(
        "\
- The nodes and topics are those of the group before. Both sides are written to by Kafka's Java
  producer on its defaults, with a record for each partition every {PAUSE_MS} ms.
- The time to resume is mostly a timeout, and [six of Klamm's](cluster.md#what-happens-when) are shorter
  than Kafka's. Above all, it fences a silent broker after 3 s, and Kafka after 9.
"
    )
}

pub(super) const ROWS: &[Row] = &[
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

fn failover(stage: &mut Stage, side: Side, of_controller: bool) -> Result<Sample> {
    let (java, cluster) = (&stage.java()?, stage.warm_cluster(side)?);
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
    let (java, cluster) = (&stage.java()?, stage.warm_cluster(side)?);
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
