//! `klamm groups`.

mod args;
mod delete;
mod describe;
mod lag;
mod list;
mod plan;
mod plan_file;
mod reset;
pub(crate) mod streams_reset;
mod time;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;
use std::time::Duration;

use anyhow::Result;
use klamm::admin::Admin;
use klamm::{Blocking, TopicPartition};
use serde_json::json;

pub(crate) use args::Args;

use super::{partitions, refusal};
use crate::output::{Output, Reported, Width, is_broken_pipe, note, plain};

/// The width of a column of names.
const NAME: Width = Width::AtLeast(15);
/// The last column is not padded.
const LAST: Width = Width::Fixed(0);

/// One run of the tool.
struct Tool<'a> {
    args: &'a Args,
    admin: Admin,
    out: &'a mut Output,
    /// Whether some group or partition failed, while the others went on.
    has_failed: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if let Some(pattern) = &args.validate_regex {
        return validate(pattern, args.format.json);
    }
    args.check()?;
    let filter = list::filter(args)?;
    let target = args.reset_offsets.then(|| plan::Target::of(args)).transpose()?;
    let admin = args.connect.client()?.admin().with_timeout(Duration::from_millis(args.timeout));
    Output::with(|out| {
        let mut tool = Tool { args, admin, out, has_failed: false };
        let outcome = match target {
            Some(target) => tool.reset(&target),
            None if args.list => tool.list(filter),
            None if args.describe => tool.describe(),
            None if args.delete => tool.delete(),
            None => tool.delete_offsets(),
        };
        let printed = match outcome {
            Err(error) if !error.is::<io::Error>() => tool.failed(&error).map_err(Into::into),
            outcome => outcome,
        };
        Reported::unless(!tool.has_failed, printed)
    })
}

fn validate(pattern: &str, as_json: bool) -> Result<()> {
    let fault = regex_lite::Regex::new(pattern).err().map(|why| why.to_string());
    let printed = Output::with(|out| {
        let start = format!("The regular expression `{}` is", plain(pattern));
        Ok(match &fault {
            _ if as_json => {
                out.json(&json!({ "pattern": pattern, "valid": fault.is_none(), "reason": fault }))
            }
            Some(why) => out.line(format_args!("{start} invalid: {why}.")),
            None => out.line(format_args!("{start} valid.")),
        }?)
    });
    Reported::unless(fault.is_none(), printed)
}

impl Tool<'_> {
    /// The groups that the flags name, in order.
    fn groups(&self) -> Result<BTreeSet<String>> {
        if !self.args.all_groups {
            return Ok(self.args.group.iter().cloned().collect());
        }
        let listed = self.admin.list_groups(list::consumer_groups()).wait()?;
        Ok(listed.iter().map(|group| group.id().to_owned()).collect())
    }

    /// The partitions that `--topic` names, and the whole topics that could not be looked up.
    fn named_partitions(&self) -> (BTreeSet<TopicPartition>, Vec<(String, klamm::Error)>) {
        let (mut named, mut whole, mut failures) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for args::Topic { name, partitions } in &self.args.topic {
            match partitions {
                Some(some) => named.extend(some.iter().map(|&p| TopicPartition::new(&**name, p))),
                None => _ = whole.insert(name),
            }
        }
        for (name, topic) in self.admin.describe_topics(whole).wait() {
            match topic {
                Ok(topic) => named.extend(partitions::of(&topic)),
                Err(error) => failures.push((name, error)),
            }
        }
        (named, failures)
    }

    /// Kafka's tool says these things on standard output. They must not spoil JSON or CSV.
    fn remark(&mut self, text: impl Display) -> io::Result<()> {
        if self.args.format.json || self.args.export {
            note(text);
            return Ok(());
        }
        match self.out.line(format_args!("\n{text}")) {
            // A reset goes on, whether or not anyone reads its warnings.
            Err(error) if is_broken_pipe(&error) => Ok(()),
            written => written,
        }
    }

    fn error(&mut self, text: impl Display) -> io::Result<()> {
        self.has_failed = true;
        self.remark(format_args!("Error: {text}"))
    }

    fn failed(&mut self, error: &anyhow::Error) -> io::Result<()> {
        let why = error.downcast_ref().map_or_else(|| error.to_string(), refusal::exception);
        self.error(format_args!("Executing consumer group command failed due to {why}"))
    }
}
