//! `klamm elect`.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use klamm::admin::Election;
use klamm::{Blocking, Error, TopicPartition};
use serde::Deserialize;
use serde_json::json;

use super::{joined, refusal, text_file};
use crate::connect::{self, Connect};
use crate::output::{Format, Output, Reported, note, plain};

#[derive(Debug, clap::Args)]
#[command(
    group = clap::ArgGroup::new("which").required(true),
    mut_arg("command_config", connect::alias("admin.config")),
    after_help = "\
Examples:
  klamm elect --election-type preferred --all-topic-partitions
  klamm elect --election-type unclean --topic orders --partition 0"
)]
pub(crate) struct Args {
    /// Who is to lead
    #[arg(long, value_name = "TYPE", ignore_case = true)]
    election_type: Kind,

    /// Every partition that needs this election
    #[arg(long, group = "which")]
    all_topic_partitions: bool,

    /// The topic of one partition
    #[arg(long, group = "which", requires = "partition")]
    topic: Option<String>,

    /// That partition's number
    #[arg(long, value_name = "N", conflicts_with_all = ["all_topic_partitions", "path_to_json_file"])]
    partition: Option<i32>,

    /// A file such as {"partitions": [{"topic": "orders", "partition": 0}]}
    #[arg(long, value_name = "FILE", group = "which")]
    path_to_json_file: Option<PathBuf>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Kind {
    /// The first replica, if it is in sync
    Preferred,
    /// Any running replica, if there is no leader. This can lose acknowledged records
    Unclean,
}

#[derive(Deserialize)]
struct File {
    partitions: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    topic: String,
    partition: i32,
}

/// A partition, and whether it needed an election.
type Outcome = (TopicPartition, Result<bool, Error>);

pub(crate) fn run(args: &Args) -> Result<()> {
    let (election, name) = match args.election_type {
        Kind::Preferred => (Election::Preferred, "PREFERRED"),
        Kind::Unclean => (Election::Unclean, "UNCLEAN"),
    };
    let chosen = match (&args.path_to_json_file, args.topic.as_deref().zip(args.partition)) {
        (Some(path), _) => {
            Some(parse(&text_file::read(path)?).with_context(|| format!("cannot use {path:?}"))?)
        }
        (None, one) => one.map(|(topic, partition)| [TopicPartition::new(topic, partition)].into()),
    };
    let admin = args.connect.client()?.admin();
    let outcomes: Vec<Outcome> = match chosen {
        Some(partitions) => admin.elect_leaders(election, partitions).wait().into_iter().collect(),
        None => {
            let results = admin.elect_all_leaders(election).wait()?.into_iter();
            results.map(|(partition, result)| (partition, result.map(|()| true))).collect()
        }
    };
    let printed = Output::with(|out| match args.format.json {
        true => Ok(print_json(out, &outcomes)?),
        false => Ok(print(out, name, &outcomes)?),
    });
    let failed = outcomes.iter().filter(|(_, result)| result.is_err()).count();
    if failed > 0 {
        note(format_args!("{failed} replica(s) could not be elected"));
    }
    Reported::unless(failed == 0, printed)
}

fn print(out: &mut Output, election: &str, outcomes: &[Outcome]) -> io::Result<()> {
    let done = format!("Successfully completed leader election ({election}) for partitions");
    for (elected, words) in
        [(true, &*done), (false, "Valid replica already elected for partitions")]
    {
        let chosen = outcomes.iter().filter(|(_, result)| result.as_ref().ok() == Some(&elected));
        let partitions = joined(chosen.map(|(partition, _)| partition), ", ");
        if !partitions.is_empty() {
            out.line(format_args!("{words} {}", plain(&partitions)))?;
        }
    }
    for (partition, result) in outcomes {
        if let Err(error) = result {
            out.line(format_args!(
                "Error completing leader election ({election}) for partition: {}: {}",
                plain(&partition.to_string()),
                refusal::exception(error)
            ))?;
        }
    }
    Ok(())
}

fn print_json(out: &mut Output, outcomes: &[Outcome]) -> io::Result<()> {
    outcomes.iter().try_for_each(|(partition, result)| {
        out.json(&json!({
            "topic": partition.topic(),
            "partition": partition.partition(),
            "elected": matches!(result, Ok(true)),
            "error": refusal::json(result.as_ref().err()),
        }))
    })
}

fn parse(text: &str) -> Result<BTreeSet<TopicPartition>> {
    let mut partitions = BTreeSet::new();
    for Entry { topic, partition } in serde_json::from_str::<File>(text)?.partitions {
        let partition = TopicPartition::new(topic, partition);
        ensure!(
            partitions.insert(partition.clone()),
            "it names {} twice",
            plain(&partition.to_string())
        );
    }
    Ok(partitions)
}
