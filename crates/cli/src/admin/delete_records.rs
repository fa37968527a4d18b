//! `klamm delete-records`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use klamm::admin::DeleteBefore;
use klamm::{Blocking, TopicPartition};
use serde::Deserialize;
use serde_json::json;

use super::{refusal, text_file};
use crate::connect::Connect;
use crate::output::{Format, Output, Reported};

#[derive(Debug, clap::Args)]
#[command(after_help = r#"Example:
  echo '{"partitions": [{"topic": "orders", "partition": 0, "offset": 100}]}' > offsets.json
  klamm delete-records --offset-json-file offsets.json"#)]
pub(crate) struct Args {
    /// The partitions, and in each the offset of the first record that stays; -1 deletes all
    #[arg(long, value_name = "FILE")]
    offset_json_file: PathBuf,

    #[command(flatten)]
    format: Format,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Deserialize)]
struct File {
    version: Option<i64>,
    partitions: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    topic: String,
    partition: i32,
    offset: i64,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let path = &args.offset_json_file;
    let cuts = parse(&text_file::read(path)?).with_context(|| format!("cannot use {path:?}"))?;
    let results = args.connect.client()?.admin().delete_records(cuts).wait();
    let printed = Output::with(|out| {
        if !args.format.json {
            out.line("Executing records delete operation\nRecords delete operation completed:")?;
        }
        for (partition, result) in &results {
            match result {
                _ if args.format.json => out.json(&json!({
                    "topic": partition.topic(),
                    "partition": partition.partition(),
                    "low_watermark": result.as_ref().ok(),
                    "error": refusal::json(result.as_ref().err()),
                }))?,
                Ok(start) => {
                    out.line(format_args!("partition: {partition}\tlow_watermark: {start}"))?;
                }
                Err(error) => {
                    let error = refusal::exception(error);
                    out.line(format_args!("partition: {partition}\terror: {error}"))?;
                }
            }
        }
        Ok(())
    });
    Reported::unless(results.all().is_ok(), printed)
}

/// A fault anywhere in the file keeps all of it from being carried out.
fn parse(text: &str) -> Result<BTreeMap<TopicPartition, DeleteBefore>> {
    let file: File = serde_json::from_str(text)?;
    let version = file.version.unwrap_or(1);
    ensure!(version == 1, "it has version {version}, and only 1 is known");
    let mut cuts = BTreeMap::new();
    for Entry { topic, partition, offset } in file.partitions {
        let partition = TopicPartition::new(topic, partition);
        let before = match offset {
            0.. => DeleteBefore::Offset(offset),
            -1 => DeleteBefore::End,
            _ => bail!("the offset of {partition} is {offset}, and the least is -1"),
        };
        ensure!(cuts.insert(partition.clone(), before).is_none(), "it names {partition} twice");
    }
    Ok(cuts)
}
