//! Which brokers are to hold which partitions, and the files that say so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use klamm::admin::Admin;
use klamm::{Blocking, TopicMetadata, TopicPartition};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::admin::{refusal, text_file};
use crate::output::note;

/// In place of a log directory: the broker chooses.
const ANY: &str = "any";

/// Each partition's replicas, the preferred leader first.
pub(super) type Plan = BTreeMap<TopicPartition, Vec<i32>>;

/// The log directory of each replica, by partition and broker.
pub(super) type LogDirs = BTreeMap<(TopicPartition, i32), String>;

#[derive(Deserialize, Serialize)]
pub(super) struct PlanFile {
    version: Option<i64>,
    partitions: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
struct Entry {
    topic: String,
    partition: i32,
    replicas: Vec<i32>,
    #[serde(default)]
    log_dirs: Vec<String>,
}

#[derive(Deserialize)]
struct TopicsFile {
    version: Option<i64>,
    topics: Vec<TopicEntry>,
}

#[derive(Deserialize)]
struct TopicEntry {
    topic: String,
}

impl PlanFile {
    pub(super) fn new(plan: &Plan, log_dirs: &LogDirs) -> PlanFile {
        let entry = |(partition, replicas): (&TopicPartition, &Vec<i32>)| {
            let log_dir = |&id: &i32| log_dirs.get(&(partition.clone(), id)).map_or(ANY, |it| it);
            Entry {
                topic: partition.topic().to_owned(),
                partition: partition.partition(),
                replicas: replicas.clone(),
                log_dirs: replicas.iter().map(log_dir).map(str::to_owned).collect(),
            }
        };
        PlanFile { version: Some(1), partitions: plan.iter().map(entry).collect() }
    }
}

/// A fault anywhere in the file keeps all of it from being carried out.
pub(super) fn read(path: &Path) -> Result<Plan> {
    read_json(path, |file: PlanFile| {
        check_version(file.version)?;
        ensure!(!file.partitions.is_empty(), "it names no partition");
        if file.partitions.iter().flat_map(|it| &it.log_dirs).any(|dir| dir != ANY) {
            note("warning: log_dirs is passed over: each broker chooses its own directory");
        }
        let mut plan = Plan::new();
        for Entry { topic, partition, replicas, .. } in file.partitions {
            let name = format!("partition {partition} of {topic:?}");
            ensure!(!replicas.is_empty(), "it gives {name} no replica");
            ensure!(is_distinct(&replicas), "it gives {name} the same broker twice");
            let earlier = plan.insert(TopicPartition::new(topic, partition), replicas);
            ensure!(earlier.is_none(), "it names {name} twice");
        }
        Ok(plan)
    })
}

pub(super) fn read_topics(path: &Path) -> Result<Vec<String>> {
    read_json(path, |file: TopicsFile| {
        check_version(file.version)?;
        let topics = Vec::from_iter(file.topics.into_iter().map(|it| it.topic));
        ensure!(!topics.is_empty(), "it names no topic");
        ensure!(is_distinct(&topics), "it names a topic twice");
        Ok(topics)
    })
}

fn read_json<F: DeserializeOwned, T>(path: &Path, take: impl FnOnce(F) -> Result<T>) -> Result<T> {
    let file = serde_json::from_str(&text_file::read(path)?).map_err(anyhow::Error::from);
    file.and_then(take).with_context(|| format!("cannot use {path:?}"))
}

fn check_version(version: Option<i64>) -> Result<()> {
    let version = version.unwrap_or(1);
    ensure!(version == 1, "it has version {version}, and only 1 is known");
    Ok(())
}

pub(super) fn is_distinct<T: Ord>(items: &[T]) -> bool {
    BTreeSet::from_iter(items).len() == items.len()
}

pub(super) fn topics(plan: &Plan) -> BTreeSet<&str> {
    plan.keys().map(TopicPartition::topic).collect()
}

pub(super) fn of(topics: &[TopicMetadata]) -> Plan {
    let partitions = topics.iter().flat_map(|topic| {
        let replicas = topic.partitions().iter().map(|it| it.replicas().to_vec());
        crate::admin::partitions::of(topic).zip(replicas)
    });
    partitions.collect()
}

/// Where the partitions of `plan` are now. Those that do not exist are left out.
pub(super) fn current(admin: &Admin, plan: &Plan) -> Result<Plan> {
    let mut found = Vec::new();
    for (_, topic) in admin.describe_topics(topics(plan)).wait() {
        match topic {
            Err(error) if refusal::is_missing(&error) => {}
            topic => found.push(topic?),
        }
    }
    let mut current = of(&found);
    current.retain(|partition, _| plan.contains_key(partition));
    Ok(current)
}

/// Where the `running` brokers keep the partitions of `plan`, as far as they tell.
pub(super) fn log_dirs(admin: &Admin, plan: &Plan, running: &BTreeSet<i32>) -> LogDirs {
    let holders = BTreeSet::from_iter(plan.values().flatten().copied());
    let mut log_dirs = LogDirs::new();
    for (id, dirs) in admin.describe_log_dirs(&holders & running).wait() {
        for dir in dirs.iter().flatten() {
            let current = dir.replicas().iter().filter(|replica| !replica.is_future());
            let held = current.map(|it| it.topic_partition()).filter(|it| plan.contains_key(it));
            log_dirs.extend(held.map(|partition| ((partition.clone(), id), dir.path().to_owned())));
        }
    }
    log_dirs
}
