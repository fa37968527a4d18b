//! What a visitor can change.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use hyper::StatusCode;
use klamm_client::TopicPartition;
use klamm_client::admin::{GroupState, NewTopic};
use klamm_client::producer::{Record, RecordMetadata};
use klamm_operations::replay::Replayer;
use klamm_operations::reset::{self as planning, Caveat, Position};
use klamm_operations::{is_missing, partitions};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::forms::{Big, Input};
use super::records::{self, Place};
use crate::link::Link;
use crate::problem::{Problem, Result};

const SPREAD_TIME: Duration = Duration::from_secs(5);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CreateTopic {
    topic: String,
    partitions: Option<i32>,
    replicas: Option<i16>,
    #[serde(default)]
    settings: Vec<(String, String)>,
}

pub(super) async fn create_topic(link: &Link, asked: CreateTopic) -> Result {
    let mut topic = NewTopic::new(asked.topic.trim());
    if let Some(partitions) = asked.partitions {
        topic = topic.partitions(partitions);
    }
    if let Some(replicas) = asked.replicas {
        topic = topic.replication_factor(replicas);
    }
    for (name, value) in &asked.settings {
        topic = topic.config(name.trim(), value.trim());
    }
    link.admin.create_topics([topic]).await.all()?;
    // Its page comes next, and brokers hear of it a moment after the controller.
    let known = async {
        while link
            .topic(asked.topic.trim())
            .await
            .is_err_and(|it| it.status == StatusCode::NOT_FOUND)
        {
            sleep(SPREAD_TIME / 100).await;
        }
    };
    let _ = timeout(SPREAD_TIME, known).await;
    Ok(json!({ "topic": asked.topic.trim() }))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Outgoing {
    topic: String,
    partition: Option<i32>,
    key: Option<Input>,
    value: Option<Input>,
    #[serde(default)]
    headers: Vec<(String, String)>,
}

pub(super) async fn send(link: &Link, asked: Outgoing) -> Result {
    // A producer would wait for a topic or a partition that is not there.
    let topic = link.topic(&asked.topic).await?;
    if let Some(number) = asked.partition.filter(|&number| topic.partition(number).is_none()) {
        return Err(Problem::invalid(format!("{} has no partition {number}", topic.name())));
    }
    let mut record = Record::<[u8], [u8]>::to(&asked.topic);
    record.set_partition(asked.partition);
    record.set_key(asked.key.map(Input::into_bytes).transpose()?.map(Into::into));
    record.set_value(asked.value.map(Input::into_bytes).transpose()?.map(Into::into));
    for (name, value) in &asked.headers {
        record.headers_mut().push(name, value);
    }
    let producer =
        link.client.producer::<Bytes, Bytes>().allow_auto_create_topics(false).build()?;
    Ok(stored(&producer.send(record).await?))
}

/// As `klamm dead-letters --replay --offset`, which leaves no mark.
pub(super) async fn replay(link: &Link, place: Place) -> Result {
    let mut reader = link.reader()?;
    let dead = records::read(link, &mut reader, &place).await?;
    let mut replayer = Replayer::new(&link.client, reader.handle(), None)?;
    let delivery = replayer.enqueue(&dead).await?;
    link.keep(reader);
    let delivery =
        delivery.ok_or_else(|| Problem::invalid("its headers name no original topic"))?;
    Ok(stored(&delivery.await?))
}

fn stored(at: &RecordMetadata) -> Value {
    json!({ "topic": at.topic(), "partition": at.partition(), "offset": at.offset().map(Big) })
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PreviewReset {
    group: String,
    /// Without one, every partition in which the group has an offset.
    topic: Option<String>,
    to: To,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum To {
    Earliest,
    Latest,
    Offset(Big),
    Shift(Big),
    Time(Big),
}

pub(super) async fn preview_reset(link: &Link, asked: PreviewReset) -> Result {
    check_inactive(link, &asked.group).await?;
    let position = match asked.to {
        To::Earliest => Position::Earliest,
        To::Latest => Position::Latest,
        To::Offset(Big(offset)) => Position::Offset(offset),
        To::Shift(Big(count)) => Position::Shift(count),
        To::Time(Big(time)) => Position::Time(time.max(0)),
    };
    let scope = match &asked.topic {
        Some(topic) => Vec::from_iter(partitions::of(&link.topic(topic).await?)),
        None => planning::committed(&link.admin, &asked.group).await?.into_keys().collect(),
    };
    let wanted = scope.into_iter().map(|partition| (partition, position)).collect();
    let rows = planning::plan(&link.admin, &asked.group, wanted).await?.into_iter().map(|step| {
        json!({
            "topic": step.partition.topic(),
            "partition": step.partition.partition(),
            "current": step.current.map(Big),
            "offset": Big(step.offset),
            "end": Big(step.end),
            "caveat": step.caveat.map(|caveat| match caveat {
                Caveat::NoSuchOffset(offset) => format!("There is no offset {offset}"),
                Caveat::NothingSoLate => "No record is so late".to_owned(),
            }),
        })
    });
    Ok(json!({ "rows": Vec::from_iter(rows) }))
}

/// The very offsets that the preview showed, however the partitions have grown since.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reset {
    group: String,
    offsets: Vec<(String, i32, Big)>,
}

pub(super) async fn reset(link: &Link, asked: Reset) -> Result {
    check_inactive(link, &asked.group).await?;
    let offsets = asked.offsets.into_iter();
    let offsets = offsets.map(|(topic, number, at)| (TopicPartition::new(topic, number), at.0));
    let offsets = BTreeMap::from_iter(offsets);
    if offsets.values().any(|&offset| offset < 0) {
        return Err(Problem::invalid("an offset cannot be negative"));
    }
    let count = offsets.len();
    let results = link.admin.alter_group_offsets(&asked.group, offsets).await;
    let done = results.iter().filter(|(_, result)| result.is_ok()).count();
    let partly = format!("only {done} of {count} partitions were reset");
    results.all().map_err(|error| if done > 0 { error.prefaced(partly) } else { error })?;
    Ok(json!({ "partitions": done }))
}

async fn check_inactive(link: &Link, group: &str) -> Result<()> {
    let state = match link.admin.describe_groups([group]).await.all() {
        Err(error) if is_missing(&error) => return Ok(()),
        described => described?.remove(0).state(),
    };
    match state {
        GroupState::Empty | GroupState::Dead => Ok(()),
        _ => Err(Problem::invalid(format!("the group is {state}: stop its members first"))),
    }
}
