//! The flags of `klamm consume`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm::config::Properties;

use super::formatter::Formatter;
use crate::connect::{self, Connect, key_value};
use crate::records::options::Options;

const EXAMPLES: &str = "\
Formatter properties, with their defaults:
  print.value=true     print.key, print.headers, print.timestamp, print.partition, print.offset,
                       print.epoch and print.delivery=false
  key.separator=<tab>  line.separator=<newline>  headers.separator=,  null.literal=null
  key.deserializer, value.deserializer, headers.deserializer

Examples:
  klamm consume --topic orders --from-beginning --formatter-property print.key=true
  klamm consume --topic orders --group export --from-beginning --until-end --json > orders.jsonl";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("topics").args(["topic", "include"]).required(true))]
#[command(mut_arg("command_config", connect::alias("consumer.config")))]
#[command(mut_arg("command_property", connect::alias("consumer-property")))]
pub(crate) struct Args {
    /// The topic to read
    #[arg(long)]
    pub(super) topic: Option<String>,

    /// Reads each topic whose whole name matches
    #[arg(long, visible_alias = "whitelist", value_name = "REGEX")]
    pub(super) include: Option<String>,

    /// Reads only this partition
    #[arg(long, conflicts_with_all = ["include", "group"])]
    pub(super) partition: Option<i32>,

    /// Where to start in that partition: a number, earliest or latest
    #[arg(long, requires = "partition", conflicts_with = "from_beginning", value_parser = start)]
    pub(super) offset: Option<Start>,

    /// Joins this group, and commits there what has been written out
    #[arg(long)]
    group: Option<String>,

    /// Starts at the oldest record, unless the group has an offset
    #[arg(long)]
    pub(super) from_beginning: bool,

    /// Ends after the records that are there now
    #[arg(long)]
    pub(super) until_end: bool,

    /// Ends after this many records
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i64).range(-1..))]
    max_messages: Option<i64>,

    /// Ends once no record has come for this long
    #[arg(long, value_name = "MS")]
    timeout_ms: Option<i64>,

    /// Whether records of open and aborted transactions are read
    #[arg(long, value_name = "LEVEL", value_parser = ["read_uncommitted", "read_committed"])]
    #[arg(ignore_case = true)]
    isolation_level: Option<String>,

    /// Passes over a record that cannot be read or formatted, with a warning
    #[arg(long)]
    pub(super) skip_message_on_error: bool,

    /// Prints shutdown_complete at the end, for Kafka's system tests
    #[arg(long)]
    pub(super) enable_systest_events: bool,

    /// Prints JSON Lines, which keep all of each record
    #[arg(long, conflicts_with = "Formatting")]
    json: bool,

    #[command(flatten)]
    formatting: Formatting,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Formatting")]
struct Formatting {
    /// One of Kafka's: DefaultMessageFormatter, OffsetsMessageFormatter and so on
    #[arg(long, value_name = "CLASS")]
    formatter: Option<String>,

    /// Says what is printed, and how; may be repeated
    #[arg(long, visible_alias = "property", value_name = "KEY=VALUE", value_parser = key_value)]
    formatter_property: Vec<(String, String)>,

    /// A file of formatter properties
    #[arg(long, value_name = "FILE")]
    formatter_config: Option<PathBuf>,

    /// One of Java's built-in deserializers, such as LongDeserializer
    #[arg(long, value_name = "CLASS")]
    key_deserializer: Option<String>,

    /// The same for values
    #[arg(long, value_name = "CLASS")]
    value_deserializer: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    Earliest,
    Latest,
    At(i64),
}

fn start(text: &str) -> Result<Start> {
    Ok(match text.to_ascii_lowercase().as_str() {
        "earliest" => Start::Earliest,
        "latest" => Start::Latest,
        number => Start::At(
            (number.parse().ok().filter(|offset| *offset >= 0))
                .context("it must be earliest, latest or a number from 0")?,
        ),
    })
}

impl Args {
    pub(super) fn properties(&self) -> Result<Properties> {
        let mut properties = self.connect.properties()?;
        if let Some(group) = &self.group {
            let set = properties.get("group.id").unwrap_or(group);
            ensure!(set == group, "--group is {group:?}, but group.id is {set:?}");
            properties.set("group.id", group);
        }
        if properties.get("group.id").is_none() {
            properties.set("enable.auto.commit", false);
        } else {
            ensure!(self.partition.is_none(), "--partition and a group.id do not go together");
        }
        if self.from_beginning {
            let reset = properties.get("auto.offset.reset").unwrap_or("earliest");
            ensure!(reset == "earliest", "--from-beginning contradicts auto.offset.reset={reset}");
            properties.set("auto.offset.reset", "earliest");
        }
        if let Some(level) = &self.isolation_level {
            properties.set("isolation.level", level.to_ascii_lowercase());
        }
        connect::set_default(&mut properties, "client.id", "console-consumer");
        // Only what has been written out is stored for a commit.
        properties.set("enable.auto.offset.store", false);
        Ok(properties)
    }

    pub(super) fn formatter(&self) -> Result<Formatter> {
        if self.json {
            return Ok(Formatter::Json);
        }
        let given = &self.formatting;
        let classes = [("key", &given.key_deserializer), ("value", &given.value_deserializer)];
        let classes = classes
            .into_iter()
            .filter_map(|(field, class)| Some((format!("{field}.deserializer"), class.clone()?)));
        let pairs = classes.chain(given.formatter_property.iter().cloned());
        let mut options = Options::new(given.formatter_config.as_deref(), pairs)?;
        let formatter = Formatter::new(given.formatter.as_deref(), &mut options)?;
        options.finish("formatter");
        Ok(formatter)
    }

    /// In Kafka's tool a negative number means that there is none.
    pub(super) fn max_messages(&self) -> Option<u64> {
        self.max_messages?.try_into().ok()
    }

    pub(super) fn timeout(&self) -> Option<Duration> {
        self.timeout_ms?.try_into().ok().map(Duration::from_millis)
    }
}
