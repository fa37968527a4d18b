//! `klamm topics --describe`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use klamm::admin::{Admin, Config, ConfigResource, ConfigSource, Reassignment};
use klamm::{Blocking, PartitionMetadata, TopicMetadata};
use serde_json::{Value, json};

use super::Args;
use crate::admin::{joined, partitions, refusal};
use crate::output::{Output, plain};

pub(super) fn run<'a>(
    args: &Args,
    admin: &Admin,
    names: impl Iterator<Item = &'a str> + Clone,
    out: &mut Output,
) -> Result<()> {
    let topics = admin.describe_topics(names.clone()).wait();
    let configs = admin.describe_configs(names.map(ConfigResource::topic)).wait();
    let moves = match admin.list_reassignments().wait() {
        Err(error) if refusal::is_withheld(&error) => BTreeMap::new(),
        moves => moves?,
    };
    for ((_, topic), (_, configs)) in topics.into_iter().zip(configs) {
        let (topic, configs) = match topic.and_then(|topic| Ok((topic, configs?))) {
            // It has been deleted since it was listed.
            Err(error) if refusal::is_missing(&error) => continue,
            both => both?,
        };
        let min_isr = configs.get("min.insync.replicas").and_then(|c| c.value()?.parse().ok());
        let partitions = partitions::of(&topic).zip(topic.partitions()).map(|(name, state)| {
            Partition { state, moving: moves.get(&name), min_isr: min_isr.unwrap_or(1) }
        });
        let mut partitions = Vec::from_iter(partitions);
        let summary = Summary::new(&topic, &configs, &partitions[0]);
        partitions.retain(|partition| partition.is_wanted(args));

        let is_summed_up = if args.topics_with_overrides {
            !summary.overrides.is_empty()
        } else {
            !reports_faults(args)
        };
        if !args.format.json {
            if is_summed_up {
                summary.print(out)?;
            }
            partitions.iter().try_for_each(|partition| partition.print(topic.name(), out))?;
        } else if is_summed_up || !partitions.is_empty() {
            out.json(&summary.json(&partitions))?;
        }
    }
    Ok(())
}

fn reports_faults(args: &Args) -> bool {
    args.under_replicated_partitions
        || args.unavailable_partitions
        || args.under_min_isr_partitions
        || args.at_min_isr_partitions
}

struct Summary<'a> {
    topic: &'a TopicMetadata,
    replication_factor: usize,
    overrides: BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> Summary<'a> {
    fn new(
        topic: &'a TopicMetadata,
        configs: &'a BTreeMap<String, Config>,
        first: &Partition,
    ) -> Summary<'a> {
        let set = configs.iter().filter(|(_, config)| config.source() != ConfigSource::Default);
        let overrides = set.map(|(name, config)| (name.as_str(), config.value())).collect();
        Summary { topic, replication_factor: first.replication_factor(), overrides }
    }

    fn print(&self, out: &mut Output) -> io::Result<()> {
        write!(out, "Topic: {}", plain(self.topic.name()))?;
        if let Some(id) = self.topic.id() {
            write!(out, "\tTopicId: {id}")?;
        }
        let configs = self.overrides.iter().map(|(k, v)| format!("{k}={}", v.unwrap_or("null")));
        out.line(format_args!(
            "\tPartitionCount: {}\tReplicationFactor: {}\tConfigs: {}",
            self.topic.partitions().len(),
            self.replication_factor,
            plain(&joined(configs, ",")),
        ))
    }

    fn json(&self, partitions: &[Partition]) -> Value {
        json!({
            "topic": self.topic.name(),
            "topic_id": self.topic.id(),
            "internal": self.topic.is_internal(),
            "partition_count": self.topic.partitions().len(),
            "replication_factor": self.replication_factor,
            "configs": self.overrides,
            "partitions": Vec::from_iter(partitions.iter().map(Partition::json)),
        })
    }
}

struct Partition<'a> {
    state: &'a PartitionMetadata,
    moving: Option<&'a Reassignment>,
    min_isr: usize,
}

impl Partition<'_> {
    /// Replicas that are only being added do not count.
    fn replication_factor(&self) -> usize {
        let adding = self.moving.map_or(&[][..], Reassignment::adding_replicas);
        self.state.replicas().iter().filter(|id| !adding.contains(id)).count()
    }

    fn is_wanted(&self, args: &Args) -> bool {
        let (in_sync, is_led) =
            (self.state.in_sync_replicas().len(), self.state.leader().is_some());
        !(reports_faults(args) || args.topics_with_overrides)
            || args.under_replicated_partitions && in_sync < self.replication_factor()
            || args.unavailable_partitions && !is_led
            || args.under_min_isr_partitions && (!is_led || in_sync < self.min_isr)
            || args.at_min_isr_partitions && in_sync == self.min_isr
    }

    fn print(&self, topic: &str, out: &mut Output) -> io::Result<()> {
        let (state, ids) = (self.state, |ids: &[i32]| joined(ids, ","));
        write!(
            out,
            "\tTopic: {}\tPartition: {}\tLeader: {}\tReplicas: {}\tIsr: {}",
            plain(topic),
            state.partition(),
            state.leader().map_or("none".to_owned(), |id| id.to_string()),
            ids(state.replicas()),
            ids(state.in_sync_replicas()),
        )?;
        if let Some(moving) = self.moving {
            write!(out, "\tAdding Replicas: {}", ids(moving.adding_replicas()))?;
            write!(out, "\tRemoving Replicas: {}", ids(moving.removing_replicas()))?;
        }
        let [eligible, last_known] =
            [state.eligible_leader_replicas(), state.last_known_eligible_leader_replicas()]
                .map(|told| told.map_or("N/A".to_owned(), ids));
        out.line(format_args!("\tElr: {eligible}\tLastKnownElr: {last_known}"))
    }

    fn json(&self) -> Value {
        json!({
            "partition": self.state.partition(),
            "leader": self.state.leader(),
            "replicas": self.state.replicas(),
            "isr": self.state.in_sync_replicas(),
            "adding_replicas": self.moving.map(Reassignment::adding_replicas),
            "removing_replicas": self.moving.map(Reassignment::removing_replicas),
            "elr": self.state.eligible_leader_replicas(),
            "last_known_elr": self.state.last_known_eligible_leader_replicas(),
        })
    }
}
