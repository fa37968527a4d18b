//! `klamm offsets`.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use klamm::admin::OffsetSpec;
use klamm::config::IsolationLevel;
use klamm::{Blocking, TopicPartition};
use serde_json::json;

use super::topic_pattern::TopicPattern;
use super::{partitions, refusal};
use crate::connect::{self, Connect};
use crate::output::{Format, Output, Reported, note};

#[derive(Debug, clap::Args)]
#[command(mut_arg("bootstrap_server", connect::alias("broker-list")))]
#[command(after_help = "\
Examples:
  klamm offsets --topic orders
  klamm offsets --topic-partitions orders:0-3,payments --time earliest")]
pub(crate) struct Args {
    /// The topics, as a regular expression [default: all]
    #[arg(long, value_name = "PATTERN")]
    topic: Option<String>,

    /// Their partitions, with commas between them [default: all]
    #[arg(long, value_name = "NUMBERS")]
    partitions: Option<String>,

    /// A list of PATTERN, PATTERN:N or PATTERN:FROM-TO. TO is not included, and any part may be
    /// left out
    #[arg(long, value_name = "RULES", conflicts_with_all = ["topic", "partitions"])]
    topic_partitions: Option<String>,

    /// Milliseconds since 1970, or latest (-1), earliest (-2), max-timestamp (-3), earliest-local
    /// (-4), latest-tiered (-5) or earliest-pending-upload (-6)
    #[arg(long, default_value = "latest", value_parser = time)]
    time: OffsetSpec,

    /// Leaves out the brokers' own topics
    #[arg(long)]
    exclude_internal_topics: bool,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let rules = rules(args)?;
    let admin = args.connect.client()?.admin();
    let (mut led, mut leaderless) = (Vec::new(), Vec::new());
    for topic in admin.list_topics().wait()? {
        if topic.is_internal() && args.exclude_internal_topics {
            continue;
        }
        for (partition, state) in partitions::of(&topic).zip(topic.partitions()) {
            if rules.iter().any(|rule| rule.matches(&partition)) {
                if state.leader().is_some() { &mut led } else { &mut leaderless }.push(partition);
            }
        }
    }
    ensure!(
        led.len() + leaderless.len() > 0,
        "Could not match any topic-partitions with the specified filters"
    );
    // As in Kafka's tool, partition 10 comes before partition 2.
    led.sort_by_cached_key(TopicPartition::to_string);
    let queries = led.iter().map(|partition| (partition, args.time));
    let answers = admin.list_offsets(queries, IsolationLevel::ReadUncommitted).wait();

    let mut skipped = Vec::from_iter(leaderless.iter().map(|p| (p, "it has no leader".to_owned())));
    skipped.extend(answers.iter().filter_map(|(partition, answer)| {
        Some((partition, refusal::exception(answer.as_ref().err()?)))
    }));
    for (partition, why) in &skipped {
        note(format_args!(
            "Skip getting offsets for topic-partition {partition} due to error: {why}"
        ));
    }
    let printed = Output::with(|out| {
        for (partition, answer) in &answers {
            let Ok(Some(found)) = answer else { continue };
            let (topic, partition, offset) =
                (partition.topic(), partition.partition(), found.offset());
            if args.format.json {
                out.json(&json!({
                    "topic": topic,
                    "partition": partition,
                    "offset": offset,
                    "timestamp": found.timestamp(),
                }))?;
            } else {
                out.line(format_args!("{topic}:{partition}:{offset}"))?;
            }
        }
        Ok(())
    });
    Reported::unless(skipped.is_empty(), printed)
}

fn time(text: &str) -> Result<OffsetSpec> {
    Ok(match text {
        "latest" | "-1" => OffsetSpec::Latest,
        "earliest" | "-2" => OffsetSpec::Earliest,
        "max-timestamp" | "-3" => OffsetSpec::MaxTimestamp,
        "earliest-local" | "-4" => OffsetSpec::EarliestLocal,
        "latest-tiered" | "-5" => OffsetSpec::LatestTiered,
        "earliest-pending-upload" | "-6" => OffsetSpec::EarliestPendingUpload,
        _ => match text.parse() {
            Ok(millis @ 0..) => OffsetSpec::Timestamp(millis),
            _ => bail!("it must be milliseconds since 1970, or one of the words in --help"),
        },
    })
}

struct Rule {
    topics: TopicPattern,
    partitions: Numbers,
}

enum Numbers {
    Within(Range<i64>),
    Among(BTreeSet<i32>),
}

const ANY: Numbers = Numbers::Within(0..i64::MAX);

impl Rule {
    fn matches(&self, partition: &TopicPartition) -> bool {
        let has_number = match &self.partitions {
            Numbers::Within(range) => range.contains(&partition.partition().into()),
            Numbers::Among(numbers) => numbers.contains(&partition.partition()),
        };
        has_number && self.topics.matches(partition.topic())
    }
}

fn rules(args: &Args) -> Result<Vec<Rule>> {
    if let Some(rules) = &args.topic_partitions {
        return rules.trim_end_matches(',').split(',').map(rule).collect();
    }
    let partitions = match args.partitions.as_deref() {
        None | Some("") => ANY,
        Some(list) => {
            let numbers = list.split_terminator(',').map(|number| number.trim().parse().ok());
            Numbers::Among(numbers.collect::<Option<_>>().with_context(|| {
                format!("--partitions takes numbers with commas between them, not {list:?}")
            })?)
        }
    };
    Ok(vec![Rule { topics: TopicPattern::new(args.topic.as_deref())?, partitions }])
}

fn rule(text: &str) -> Result<Rule> {
    let (topics, numbers) = text.split_once(':').unwrap_or((text, ""));
    let number = |digits: &str, missing: i64| match digits.trim() {
        "" => Ok(missing),
        digits => (digits.parse::<u32>().map(i64::from).ok())
            .with_context(|| format!("Invalid rule specification: {}", text.escape_debug())),
    };
    let partitions = match numbers.split_once('-') {
        Some((from, to)) => Numbers::Within(number(from, 0)?..number(to, i64::MAX)?),
        None if numbers.trim().is_empty() => ANY,
        None => Numbers::Within(number(numbers, 0)?..number(numbers, 0)? + 1),
    };
    let topics = TopicPattern::new(Some(topics).filter(|topics| !topics.is_empty()))?;
    Ok(Rule { topics, partitions })
}
