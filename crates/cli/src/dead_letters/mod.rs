//! `klamm dead-letters`.

mod list;
mod reading;
mod replay;

use anyhow::Result;
use clap::ArgGroup;

use crate::connect::{self, Connect};
use crate::output::{Format, Output};

/// The group whose offsets say how far each topic has been replayed.
const GROUP: &str = "klamm-dead-letters";

const EXAMPLES: &str = "\
Examples:
  klamm dead-letters --list
  klamm dead-letters --list --topic orders-dlt
  klamm dead-letters --replay --topic orders-dlt
  klamm dead-letters --replay --topic orders-dlt --partition 0 --offset 17

--list shows what --replay would send with the same flags. A replay deletes nothing. It notes how
far it has got in the group klamm-dead-letters, unless --offset or --cause picks among the letters.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("action").required(true)))]
pub(crate) struct Args {
    /// Prints a topic's dead letters with their causes, or else the dead-letter topics
    #[arg(long, group = "action")]
    list: bool,

    /// Sends a topic's dead letters back to where they came from
    #[arg(long, group = "action", requires = "topic")]
    replay: bool,

    /// The dead-letter topic, such as orders-dlt
    #[arg(long)]
    topic: Option<String>,

    /// Only the letters in this partition of it
    #[arg(long, requires = "topic", value_parser = clap::value_parser!(i32).range(0..))]
    partition: Option<i32>,

    /// Only the letter at this offset, even if it has been replayed
    #[arg(long, requires = "partition", value_parser = clap::value_parser!(i64).range(0..))]
    offset: Option<i64>,

    /// Only the letters whose failure has this text in its type or message
    #[arg(long, value_name = "TEXT", requires = "topic")]
    cause: Option<String>,

    /// Also the letters that have been replayed
    #[arg(long, requires = "topic")]
    all: bool,

    /// Replays to this topic, and not to each letter's own
    #[arg(long, value_name = "TOPIC", conflicts_with = "list")]
    to: Option<String>,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let mut properties = args.connect.properties()?;
    // The file may be an application's, whose offsets must be left alone.
    properties.set("group.id", GROUP);
    klamm_operations::replay::add_defaults(&mut properties);
    let client = connect::client(properties)?;
    Output::with(|out| match &args.topic {
        None => list::topics(&client, args.format, out),
        Some(topic) if args.replay => replay::replay(&client, topic, args, out),
        Some(topic) => list::letters(&client, topic, args, out),
    })
}
