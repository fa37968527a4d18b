//! `klamm dump-log`: prints and checks a partition's files, Klamm's or Apache Kafka's.
//!
//! It only reads, and needs no broker. As in Kafka's tool, what it finds wrong with a file that it
//! can read is output, not a failure.

mod control;
mod decoder;
mod findings;
mod index;
mod log;
mod producers;
mod segment;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::output::{self, Format, Output, note, plain};
use decoder::Decoder;

const EXAMPLE: &str = "\
Example:
  klamm dump-log --print-data-log --files klamm-data/orders-0/00000000000000000000.log";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct Args {
    /// Files ending in .log, .index, .timeindex, .aborted, .txnindex, .snapshot, .checkpoint or .cut
    #[arg(long, required = true, value_name = "FILE,FILE", value_delimiter = ',', num_args = 1..)]
    files: Vec<PathBuf>,

    /// Prints each record of a batch
    #[arg(long)]
    deep_iteration: bool,

    /// Prints each record with its key and value. Any decoder does so too
    #[arg(long)]
    print_data_log: bool,

    /// Prints only the key and value of a record
    #[arg(long)]
    skip_record_metadata: bool,

    /// Reads only this much of a log
    #[arg(long, value_name = "BYTES")]
    max_bytes: Option<u64>,

    /// Checks an index against its log without printing it
    #[arg(long)]
    verify_index_only: bool,

    /// Checks only an index's size and its last entry
    #[arg(long)]
    index_sanity_check: bool,

    /// The largest batch that an index may point to [default: any]
    #[arg(long, value_name = "BYTES")]
    max_message_size: Option<usize>,

    /// StringDecoder, IntegerDecoder, LongDecoder or DefaultDecoder
    #[arg(long, value_name = "CLASS", num_args = 0..=1, default_missing_value = "StringDecoder")]
    key_decoder_class: Option<String>,

    /// The same for values
    #[arg(long, value_name = "CLASS", num_args = 0..=1, default_missing_value = "StringDecoder")]
    value_decoder_class: Option<String>,

    /// Reads the records of __consumer_offsets
    #[arg(long)]
    offsets_decoder: bool,

    /// Reads the records of __transaction_state
    #[arg(long)]
    transaction_log_decoder: bool,

    #[arg(long, hide = true)]
    cluster_metadata_decoder: bool,
    #[arg(long, hide = true)]
    remote_log_metadata_decoder: bool,
    #[arg(long, hide = true)]
    share_group_state_decoder: bool,

    #[command(flatten)]
    format: Format,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let decoder = Decoder::new(args)?;
    let mut failed = 0;
    Output::with(|out| {
        for path in &args.files {
            let mut dump = Dump { args, decoder, path, out, is_incomplete: false };
            match dump.file() {
                Err(error) if output::is_closed(&error) => return Err(error),
                Err(error) => dump.trouble(&error)?,
                Ok(()) => {}
            }
            failed += usize::from(dump.is_incomplete);
        }
        Ok(())
    })?;
    ensure!(failed == 0, "{failed} of {} files could not be read in full", args.files.len());
    Ok(())
}

/// The work on one file.
struct Dump<'a> {
    args: &'a Args,
    /// None unless keys and values are printed.
    decoder: Option<Decoder>,
    path: &'a Path,
    out: &'a mut Output,
    is_incomplete: bool,
}

impl Dump<'_> {
    fn file(&mut self) -> Result<()> {
        let shown = self.shown();
        self.print(|| format!("Dumping {shown}"), || json!({"type": "file", "path": shown}))?;
        match self.path.extension().and_then(|extension| extension.to_str()) {
            Some("checkpoint") if self.name() == "klamm.checkpoint" => {
                bail!("it is Klamm's own summary of a log, and holds no records")
            }
            Some("log" | "checkpoint" | "cut") => self.log(),
            Some("index") => self.offset_index(),
            Some("timeindex") => self.time_index(),
            Some("aborted") => self.aborted_index(),
            Some("txnindex") => self.aborted_transactions(),
            Some("snapshot") => self.producer_snapshot(),
            _ if self.path.is_dir() => bail!("it is a folder: name its files, such as its *.log"),
            _ => self.remark(&format!("Ignoring unknown file {shown}")),
        }
    }

    /// One line, in the form that was asked for.
    fn print(&mut self, text: impl FnOnce() -> String, json: impl FnOnce() -> Value) -> Result<()> {
        Ok(if self.args.format.json { self.out.json(&json()) } else { self.out.line(text()) }?)
    }

    /// A line on standard error, in its place among the others.
    fn remark(&mut self, line: &str) -> Result<()> {
        self.out.flush()?;
        note(line);
        Ok(())
    }

    /// Says why a part of the file cannot be read. The tool will fail, once it has read the rest.
    fn trouble(&mut self, error: &anyhow::Error) -> Result<()> {
        self.is_incomplete = true;
        self.remark(&format!("error: {}: {error:#}", self.shown()))
    }

    fn shown(&self) -> String {
        plain(&self.path.to_string_lossy()).into_owned()
    }

    fn name(&self) -> String {
        plain(&self.path.file_name().unwrap_or_default().to_string_lossy()).into_owned()
    }

    /// The offset that the file is named for.
    fn base_offset(&self) -> Result<i64> {
        let offset = self.name().split('.').next().and_then(|digits| digits.parse().ok());
        offset.context("its name must be its first offset, such as 00000000000000000000")
    }
}
