//! The arguments of `klamm groups`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;

use super::time;
use crate::connect::Connect;
use crate::output::Format;

const NOT_RESET: [&str; 4] = ["list", "describe", "delete", "delete_offsets"];
const NOT_DESCRIBE: [&str; 4] = ["list", "delete", "reset_offsets", "delete_offsets"];
const NOT_LIST: [&str; 4] = ["describe", "delete", "reset_offsets", "delete_offsets"];
const RESETTING: &str = "Resetting offsets";

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("action").required(true))]
#[command(group = ArgGroup::new("view"))]
#[command(group = ArgGroup::new("target").conflicts_with_all(NOT_RESET))]
#[command(after_help = "\
Examples:
  klamm groups --describe --group billing
  klamm groups --reset-offsets --group billing --topic orders --by-duration PT2H --execute")]
pub(crate) struct Args {
    /// Prints the consumer groups' ids
    #[arg(long, group = "action")]
    pub(super) list: bool,

    /// Prints groups' offsets and lag, or their --members or --state
    #[arg(long, group = "action")]
    pub(super) describe: bool,

    /// Deletes groups without members, with their offsets
    #[arg(long, group = "action")]
    pub(super) delete: bool,

    /// Plans new offsets for groups without members, and with --execute commits them
    #[arg(long, group = "action")]
    pub(super) reset_offsets: bool,

    /// Forgets one group's offsets for some topics
    #[arg(long, group = "action")]
    pub(super) delete_offsets: bool,

    /// Says whether a pattern to subscribe by is a valid regular expression
    #[arg(long, value_name = "PATTERN", group = "action")]
    pub(super) validate_regex: Option<String>,

    /// A group; may be repeated
    #[arg(long, value_name = "ID", conflicts_with_all = ["list", "all_groups"])]
    pub(super) group: Vec<String>,

    /// Every consumer group
    #[arg(long, conflicts_with = "delete_offsets")]
    pub(super) all_groups: bool,

    /// A topic, or some of its partitions as in orders:0,1,2; may be repeated
    #[arg(long, value_parser = topic, conflicts_with_all = ["list", "describe", "delete"])]
    pub(super) topic: Vec<Topic>,

    /// Describes the offsets, as is the default
    #[arg(long, group = "view", conflicts_with_all = NOT_DESCRIBE)]
    offsets: bool,

    /// Describes the members
    #[arg(long, group = "view", conflicts_with_all = NOT_DESCRIBE)]
    pub(super) members: bool,

    /// Describes or lists the state. A list may be narrowed to some, such as stable,empty
    #[arg(long, value_name = "STATES", group = "view", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with_all = ["delete", "reset_offsets", "delete_offsets"])]
    pub(super) state: Option<String>,

    /// Lists the type too. The list may be narrowed to classic or consumer
    #[arg(long = "type", value_name = "TYPES", num_args = 0..=1, default_missing_value = "")]
    #[arg(conflicts_with_all = NOT_LIST)]
    pub(super) group_type: Option<String>,

    /// Describes epochs and assignments too
    #[arg(long, conflicts_with_all = NOT_DESCRIBE)]
    pub(super) verbose: bool,

    /// How long each step may take, in milliseconds
    #[arg(long, value_name = "MS", default_value = "30000")]
    pub(super) timeout: u64,

    /// Every partition that the group has an offset for
    #[arg(long, help_heading = RESETTING, conflicts_with_all = NOT_RESET, conflicts_with = "topic")]
    pub(super) all_topics: bool,

    /// To the oldest record
    #[arg(long, help_heading = RESETTING, group = "target")]
    pub(super) to_earliest: bool,

    /// To the end
    #[arg(long, help_heading = RESETTING, group = "target")]
    pub(super) to_latest: bool,

    /// To the committed offset, or to the end if there is none
    #[arg(long, help_heading = RESETTING, group = "target")]
    pub(super) to_current: bool,

    /// To this offset, or the nearest that the partition has
    #[arg(long, help_heading = RESETTING, group = "target", value_name = "OFFSET")]
    pub(super) to_offset: Option<i64>,

    /// Forward by this many records, or back if it is negative
    #[arg(long, help_heading = RESETTING, group = "target", value_name = "COUNT")]
    pub(super) shift_by: Option<i64>,

    /// To the first record since a time such as 2026-03-01T09:30:00.000, in UTC unless it has a zone
    #[arg(long, help_heading = RESETTING, group = "target", value_name = "TIME")]
    #[arg(value_parser = time::datetime)]
    pub(super) to_datetime: Option<i64>,

    /// To the first record within a span before now, such as PT30M or P1DT12H
    #[arg(long, help_heading = RESETTING, group = "target", value_name = "SPAN")]
    #[arg(value_parser = time::duration)]
    pub(super) by_duration: Option<i64>,

    /// To the offsets in a CSV file, such as --export writes
    #[arg(long, help_heading = RESETTING, group = "target", value_name = "FILE")]
    pub(super) from_file: Option<PathBuf>,

    /// Only prints the plan, as is the default
    #[arg(long, help_heading = RESETTING, conflicts_with_all = NOT_RESET)]
    pub(super) dry_run: bool,

    /// Commits the new offsets
    #[arg(long, help_heading = RESETTING, conflicts_with = "dry_run")]
    #[arg(conflicts_with_all = ["list", "describe"])]
    pub(super) execute: bool,

    /// Prints the plan as CSV
    #[arg(long, help_heading = RESETTING, conflicts_with_all = NOT_RESET, conflicts_with = "json")]
    pub(super) export: bool,

    #[command(flatten)]
    pub(super) format: Format,

    #[command(flatten)]
    pub(super) connect: Connect,
}

/// A `--topic`.
#[derive(Clone, Debug)]
pub(super) struct Topic {
    pub(super) name: String,
    /// None stands for all.
    pub(super) partitions: Option<Vec<i32>>,
}

fn topic(text: &str) -> Result<Topic> {
    let Some((name, list)) = text.split_once(':') else {
        return Ok(Topic { name: text.to_owned(), partitions: None });
    };
    let numbers = list.trim_end_matches(',').split(',').map(|number| number.trim().parse().ok());
    let numbers = numbers.collect::<Option<_>>().context("only numbers may follow the colon")?;
    Ok(Topic { name: name.to_owned(), partitions: Some(numbers) })
}

impl Args {
    /// The group, if just one is named. A CSV file then has no column for it.
    pub(super) fn only_group(&self) -> Option<&str> {
        (self.group.len() == 1).then(|| self.group[0].as_str())
    }

    /// The rules that clap cannot express.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.list || self.all_groups || !self.group.is_empty(), "name a --group");
        ensure!(
            !self.describe || self.state.as_ref().is_none_or(String::is_empty),
            "--state takes no value with --describe"
        );
        ensure!(
            !self.delete_offsets || self.group.len() == 1 && !self.topic.is_empty(),
            "--delete-offsets needs one --group, and a --topic"
        );
        ensure!(
            !self.reset_offsets
                || self.all_topics
                || !self.topic.is_empty()
                || self.from_file.is_some(),
            "--reset-offsets needs --topic or --all-topics"
        );
        Ok(())
    }
}
