//! What this machine can do at best for each row, as a bare program shows in the same run.

use anyhow::Result;

use super::figures::Sample;
use super::rows::{Group, Row};
use super::stage::Stage;
use super::{broker_rows, cluster_rows, growth_rows, partition_rows, system_rows};

type Measure = fn(&mut Stage) -> Result<Sample>;

pub(super) struct Limit {
    /// What the bare program does, to follow "The limit is".
    pub(super) work: &'static str,
    /// One round, in the row's units.
    pub(super) measure: Measure,
    /// The share of it that Klamm aims for, in a row that has no other peer.
    pub(super) target: Option<f64>,
}

const LOOP: &str = "the bare loop under the same load";
const TRIP: &str = "a round trip to the bare loop at the same rate, which is half of the way";

pub(super) fn of(row: &Row) -> Option<Limit> {
    let (work, measure): (&str, Measure) = match row.id {
        "start" => ("launching the bare loop, until its first acknowledgement", |stage| {
            broker_rows::bare_start(stage, 0)
        }),
        "memory" => ("the bare loop at that point", |stage| broker_rows::bare_start(stage, 1)),
        "request" => (LOOP, broker_rows::bare_request),
        "produce" => (LOOP, |stage| broker_rows::bare_produce(stage, 0)),
        "memory-load" => (LOOP, |stage| broker_rows::bare_produce(stage, 1)),
        "produce-large" => {
            let (measure, target) = (broker_rows::bare_produce_large, Some(0.8));
            return Some(Limit { work: LOOP, measure, target });
        }
        "fetch" => ("a bare `sendfile` for each request", broker_rows::bare_fetch),
        "latency-p99" => (TRIP, |stage| system_rows::bare_latency(stage, 0)),
        "latency-p999" => (TRIP, |stage| system_rows::bare_latency(stage, 1)),
        "system" => (
            "as many records in ready-made batches of 128 KiB, into the bare loop and out again",
            system_rows::bare_throughput,
        ),
        "partitions-create" => (
            "one thread that makes 10,000 folders, each with one file that holds the batch",
            |stage| partition_rows::bare(stage, 0),
        ),
        "partitions-restart" => {
            ("one thread that lists those folders and reads their files", |stage| {
                partition_rows::bare(stage, 1)
            })
        }
        "cluster-produce" => {
            ("a third of the bare loop's rate under the same load", cluster_rows::bare_produce)
        }
        "growth-flush" => {
            ("the bare loop with an `fdatasync` before it replies", growth_rows::bare_flush)
        }
        _ => return None,
    };
    Some(Limit { work, measure, target: None })
}

/// Why a group's other rows have none.
pub(super) fn why_none(group: Group) -> &'static str {
    match group {
        Group::Broker | Group::System | Group::Cluster | Group::Partitions => "the limit is zero",
        Group::Failover => "timeouts decide",
        Group::Growth => "",
        Group::Transactions | Group::Client | Group::Listener | Group::Streams | Group::Tools => {
            "no bare program does this work"
        }
    }
}
