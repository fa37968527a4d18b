//! The topics as the cluster has them. The internal ones are created here.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use klamm_client::admin::{Admin, ConfigResource, NewTopic};
use klamm_client::{Error, ErrorCode, ErrorKind, TopicMetadata};

use super::builder::Settings;
use super::origin::Origin;
use super::shared::{Control, TICK};
use crate::topology::{Blueprint, TopicId, TopicKind, partition_counts};

/// How long a new changelog keeps a tombstone. It is also Kafka's default.
const TOMBSTONE_RETENTION_MS: i64 = 24 * 3_600_000;
/// Purging frees whole segments.
const REPARTITION_SEGMENT_BYTES: usize = 50 << 20;
/// How long a topic that has been created may take to be seen.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Layout {
    /// By topic.
    pub(super) counts: Vec<i32>,
    /// By topic.
    pub(super) ids: Vec<String>,
    /// By store.
    pub(super) origins: Vec<Origin>,
}

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}

impl Layout {
    pub(super) fn prepare(
        admin: &Admin,
        blueprint: &Blueprint,
        settings: &Settings,
        control: &Control,
    ) -> Result<Layout, Error> {
        let (names, deadline) = (&blueprint.topics, Instant::now() + PATIENCE);
        loop {
            let mut found: Vec<Option<TopicMetadata>> = Vec::new();
            for (_, result) in control.wait("describing topics", admin.describe_topics(names))? {
                found.push(match result {
                    Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                        None
                    }
                    result => Some(result?),
                });
            }
            let missing: Vec<TopicId> =
                (0..names.len()).filter(|&id| found[id].is_none()).collect();
            let lacking = missing.iter().filter(|&&id| blueprint.kind(id) == TopicKind::External);
            let lacking: Vec<&str> = lacking.map(|&id| &*names[id]).collect();
            if !lacking.is_empty() {
                return Err(refused(format!("the topology's topics {lacking:?} do not exist")));
            }
            let count =
                |id: TopicId| found[id].as_ref().map_or(0, |it| it.partitions().len() as i32);
            let counts = partition_counts(blueprint, count)?;
            let is_wrong = |&id: &TopicId| found[id].is_some() && count(id) != counts[id];
            if let Some(id) = (0..names.len()).find(is_wrong) {
                return Err(refused(format!(
                    "the internal topic {:?} has {} partitions, and the inputs now call for {}. \
                     `klamm streams-reset` deletes it, with its state",
                    names[id],
                    count(id),
                    counts[id]
                )));
            }
            if missing.is_empty() {
                let ids = found.iter().flatten().map(|topic| topic.id().unwrap_or_default());
                let ids: Vec<String> = ids.collect();
                let origins = origins(admin, blueprint, settings, &ids);
                let origins = control.wait("describing topics", origins)?;
                return Ok(Layout { counts, ids, origins });
            } else if Instant::now() > deadline {
                let message =
                    format!("the topic {:?} was created, but is not there", names[missing[0]]);
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            let new = missing.iter().map(|&id| new_topic(blueprint, id, counts[id], settings));
            for (_, result) in control.wait("creating topics", admin.create_topics(new))? {
                match result {
                    // Another process has just made it, or this one has and a broker has yet to hear.
                    Err(error) if error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => {
                        std::thread::sleep(TICK / 4);
                    }
                    result => _ = result?,
                }
            }
        }
    }
}

async fn origins(
    admin: &Admin,
    blueprint: &Blueprint,
    settings: &Settings,
    ids: &[String],
) -> Vec<Origin> {
    let stores = blueprint.graph.stores.iter().enumerate();
    let origins = stores.map(|(store, spec)| async move {
        let own_topic = || {
            let part = blueprint.parts.iter().find(|part| part.stores.contains(&store));
            part.expect("a global table has a part").sources[0]
        };
        let topic = blueprint.changelog(store).unwrap_or_else(own_topic);
        let good_for_ms = match spec.is_deleted_from {
            true => tombstone_ms(admin, &blueprint.topics[topic]).await,
            false => i64::MAX,
        };
        let has_markers = settings.is_exactly_once && !spec.is_global;
        Origin { topic_id: ids[topic].clone(), good_for_ms, has_markers }
    });
    join_all(origins).await
}

/// How long a topic keeps a tombstone. The application may lack the permission to ask.
async fn tombstone_ms(admin: &Admin, topic: &str) -> i64 {
    let described = admin.describe_configs([ConfigResource::topic(topic)]).await.all();
    let configs = described.ok().and_then(|mut all| all.pop()).unwrap_or_default();
    let millis = configs.get("delete.retention.ms").and_then(|it| it.value()?.parse().ok());
    millis.unwrap_or(TOMBSTONE_RETENTION_MS)
}

fn new_topic(blueprint: &Blueprint, id: TopicId, partitions: i32, settings: &Settings) -> NewTopic {
    let mut topic = NewTopic::new(&blueprint.topics[id]).partitions(partitions);
    if let Some(replicas) = settings.replication_factor {
        topic = topic.replication_factor(replicas);
    }
    let topic = topic.config("message.timestamp.type", "CreateTime");
    match blueprint.kind(id) {
        // Windows expire by tombstones, since retention would go by the wall clock.
        TopicKind::Changelog(_) => topic
            .config("cleanup.policy", "compact")
            .config("delete.retention.ms", TOMBSTONE_RETENTION_MS),
        _ => topic
            .config("cleanup.policy", "delete")
            .config("retention.ms", -1)
            .config("segment.bytes", REPARTITION_SEGMENT_BYTES),
    }
}
