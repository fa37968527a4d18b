//! From the words of a command line to a [`Command`], with the habits of Kafka's scripts.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};

use crate::Command;

/// The names of Kafka's scripts, less `.sh`, and the subcommand that a link of that name runs.
const LINKS: &[(&str, &[&str])] = &[
    ("kafka-acls", &["acls"]),
    ("kafka-cluster", &["cluster"]),
    ("kafka-configs", &["configs"]),
    ("kafka-console-consumer", &["consume"]),
    ("kafka-console-producer", &["produce"]),
    ("kafka-consumer-groups", &["groups"]),
    ("kafka-consumer-perf-test", &["perf", "consume"]),
    ("kafka-delete-records", &["delete-records"]),
    ("kafka-streams-application-reset", &["streams-reset"]),
    ("kafka-dump-log", &["dump-log"]),
    ("kafka-e2e-latency", &["perf", "latency"]),
    ("kafka-get-offsets", &["offsets"]),
    ("kafka-leader-election", &["elect"]),
    ("kafka-metadata-quorum", &["cluster"]),
    ("kafka-producer-perf-test", &["perf", "produce"]),
    ("kafka-reassign-partitions", &["reassign"]),
    ("kafka-topics", &["topics"]),
    ("kafka-transactions", &["transactions"]),
];

/// The first of `words` is the name that the program was called by.
pub(crate) fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Command, clap::Error> {
    let mut words: Vec<OsString> = words.into_iter().collect();
    if let Some(subcommand) = words.first().and_then(|program| linked(Path::new(program))) {
        words.splice(1..1, subcommand.iter().map(OsString::from));
    }
    let grammar = Command::command().mut_subcommands(lenient);
    double_dashes(&grammar, &mut words);
    Command::from_arg_matches_mut(&mut grammar.try_get_matches_from(words)?)
}

fn linked(program: &Path) -> Option<&'static [&'static str]> {
    let name = program.file_name()?.to_str()?;
    let name = name.strip_suffix(".sh").unwrap_or(name);
    LINKS.iter().find(|(link, _)| *link == name).map(|(_, subcommand)| *subcommand)
}

/// In Kafka's tools a switch may be repeated, and a value may start with a dash: `--shift-by -2`.
fn lenient(tool: clap::Command) -> clap::Command {
    if tool.get_name() == "serve" {
        return tool;
    }
    tool.mut_subcommands(lenient).mut_args(|arg| match arg.get_action() {
        ArgAction::SetTrue => {
            let id = arg.get_id().clone();
            arg.overrides_with(id)
        }
        _ if needs_one_value(&arg) => arg.allow_hyphen_values(true),
        _ if arg.get_num_args().is_some_and(|count| !count.takes_values()) => arg,
        action if action.takes_values() => arg.allow_negative_numbers(true),
        _ => arg,
    })
}

fn needs_one_value(arg: &Arg) -> bool {
    let just_one = arg.get_num_args().is_none_or(|count| count == 1.into());
    arg.get_long().is_some() && arg.get_action().takes_values() && just_one
}

/// Kafka's tools take `-topic` for `--topic`.
fn double_dashes(mut grammar: &clap::Command, words: &mut [OsString]) {
    let mut words = words.iter_mut().skip(1);
    while let Some(word) = words.next() {
        let Some(text) = word.to_str() else { continue };
        if let Some(subcommand) = grammar.find_subcommand(text) {
            grammar = subcommand;
            continue;
        }
        let Some(flag) = text.strip_prefix("--").or(text.strip_prefix('-')) else { continue };
        if flag.is_empty() && text == "--" {
            return;
        }
        let name = flag.split('=').next().unwrap_or(flag);
        let is_named = |arg: &&Arg| {
            arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|a| a.contains(&name))
        };
        let arg = grammar.get_arguments().find(is_named);
        if arg.is_some_and(needs_one_value) && name == flag {
            words.next();
        }
        if arg.is_some() || name == "help" || name == "version" {
            *word = format!("--{flag}").into();
        }
    }
}
