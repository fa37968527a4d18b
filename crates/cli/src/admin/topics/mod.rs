//! `klamm topics`.

mod args;
mod describe;

use anyhow::{Result, ensure};
use klamm::admin::{Admin, NewPartitions, NewTopic, Results};
use klamm::{Blocking, ErrorCode, TopicMetadata};
use serde_json::json;

pub(crate) use args::Args;

use super::topic_pattern::TopicPattern;
use super::{joined, refusal};
use crate::output::{self, Output, Reported, plain};

const COLLISION_WARNING: &str = "WARNING: Due to limitations in metric names, topics with a \
    period ('.') or underscore ('_') could collide. To avoid issues it is best to use either, but \
    not both.";

pub(crate) fn run(args: &Args) -> Result<()> {
    args.check()?;
    let assignments = args.assignments()?;
    let admin = args.connect.client()?.admin();
    let admin = admin.with_page_size(args.partition_size_limit_per_response);
    Output::with(|out| match act(args, assignments, &admin, out) {
        // Scripts look for this line on standard output, where Kafka's tool puts it.
        Err(error) if !args.format.json && !error.is::<std::io::Error>() => {
            let why = error.downcast_ref().map_or_else(|| error.to_string(), refusal::message);
            out.line(format_args!("Error while executing topic command : {why}"))?;
            Err(Reported.into())
        }
        outcome => outcome,
    })
}

fn act(
    args: &Args,
    assignments: Option<Vec<Vec<i32>>>,
    admin: &Admin,
    out: &mut Output,
) -> Result<()> {
    if args.create {
        return create(args, assignments, admin, out);
    }
    let topics = select(args, admin)?;
    let names = topics.iter().map(TopicMetadata::name);
    if args.list {
        list(args, &topics, out)
    } else if args.describe {
        describe::run(args, admin, names, out)
    } else if args.delete {
        report(args, "deleted", admin.delete_topics(names).wait(), out)
    } else {
        let total = args.partitions.expect("--alter requires --partitions");
        let growths = topics.iter().map(|topic| {
            let growth = NewPartitions::new(topic.name(), total);
            match &assignments {
                Some(all) => growth.assignments(all.iter().skip(topic.partitions().len()).cloned()),
                None => growth,
            }
        });
        report(args, "altered", admin.create_partitions(growths).wait(), out)
    }
}

/// The topics that the flags name, in order. To name none is an error, but for a list.
fn select(args: &Args, admin: &Admin) -> Result<Vec<TopicMetadata>> {
    const NO_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";
    let id = args.topic_id.as_deref().filter(|&id| id != NO_ID);
    if id.is_some() && args.topic.is_some() {
        output::note("warning: --topic is not used, since there is a --topic-id");
    }
    let pattern = TopicPattern::new(args.topic.as_deref())?;
    let mut topics = admin.list_topics().wait()?;
    topics.retain(|topic| !(topic.is_internal() && args.exclude_internal));
    topics.retain(|topic| match id {
        Some(id) => topic.id().as_deref() == Some(id),
        None => pattern.matches(topic.name()),
    });
    let named = id.map(|id| ("TopicId", id)).or(args.topic.as_deref().map(|name| ("Topic", name)));
    if let Some((noun, name)) = named.filter(|_| !args.list && !args.if_exists) {
        ensure!(!topics.is_empty(), "{noun} '{}' does not exist as expected", plain(name));
    }
    Ok(topics)
}

fn list(args: &Args, topics: &[TopicMetadata], out: &mut Output) -> Result<()> {
    if !args.format.json {
        return Ok(out.line(joined(topics.iter().map(|topic| plain(topic.name())), "\n"))?);
    }
    for topic in topics {
        out.json(&json!({
            "topic": topic.name(),
            "topic_id": topic.id(),
            "internal": topic.is_internal(),
            "partition_count": topic.partitions().len(),
        }))?;
    }
    Ok(())
}

fn create(
    args: &Args,
    assignments: Option<Vec<Vec<i32>>>,
    admin: &Admin,
    out: &mut Output,
) -> Result<()> {
    let name = args.topic.as_deref().expect("--create requires --topic");
    let mut topic = NewTopic::new(name).assignments(assignments.unwrap_or_default());
    if let Some(count) = args.partitions {
        topic = topic.partitions(count);
    }
    if let Some(count) = args.replication_factor {
        topic = topic.replication_factor(count);
    }
    for (key, value) in &args.config {
        topic = topic.config(key, value.trim());
    }
    if name.contains(['.', '_']) && !args.format.json {
        out.line(COLLISION_WARNING)?;
    }
    let exists = Some(ErrorCode::TOPIC_ALREADY_EXISTS);
    let is_created = match admin.create_topics([topic]).wait().all() {
        Err(error) if args.if_not_exists && error.code() == exists => false,
        result => result.map(|_| true)?,
    };
    if args.format.json {
        out.json(&json!({ "topic": name, "created": is_created }))?;
    } else if is_created {
        out.line(format_args!("Created topic {name}."))?;
    }
    Ok(())
}

/// Kafka's tool says nothing of a change that succeeded, and names the first that failed.
fn report(args: &Args, done: &str, results: Results<String, ()>, out: &mut Output) -> Result<()> {
    let (mut failures, mut printed) = (Vec::new(), Ok(()));
    for (topic, result) in results {
        // Someone else may have deleted it since it was listed.
        let is_excused = |error: &klamm::Error| args.if_exists && refusal::is_missing(error);
        let is_done = result.is_ok();
        let error = result.err().filter(|error| !is_excused(error));
        if args.format.json {
            let error = refusal::json(error.as_ref());
            printed =
                printed.and(out.json(&json!({ "topic": topic, done: is_done, "error": error })));
        }
        failures.extend(error);
    }
    failures.iter().skip(1).for_each(|error| output::note(format_args!("error: {error}")));
    failures.into_iter().next().map_or_else(|| Ok(printed?), |first| Err(first.into()))
}
