//! A client that consumes in a group.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::client::Client;
use super::process::{Process, eventually};
use super::record::{self, Record};
use super::stage::Stage;

pub(super) const EAGER: &str = "range";
pub(super) const ROUND_ROBIN: &str = "roundrobin";
pub(super) const STICKY: &str = "sticky";
pub(super) const COOPERATIVE: &str = "cooperative-sticky";
/// These two stand for the consumer protocol, with the broker's assignor of that name.
pub(super) const SERVER_UNIFORM: &str = "server-uniform";
pub(super) const SERVER_RANGE: &str = "server-range";

#[derive(Clone, Copy, Debug)]
pub(super) struct Membership<'a> {
    pub(super) topic: &'a str,
    pub(super) group: &'a str,
    pub(super) assignor: &'a str,
    /// Whether the client's name is its instance id.
    pub(super) is_static: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Assigned(BTreeSet<usize>),
    Revoked(BTreeSet<usize>),
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) client: Client,
    /// What it asks for, if it speaks the consumer protocol.
    pub(super) server_assignor: Option<String>,
    process: Process,
}

impl Member {
    pub(super) fn join(stage: &Stage, client: Client, how: Membership) -> Result<Member> {
        Member::join_with(stage, client, how, &[])
    }

    /// `options` go at the end of its program's arguments.
    pub(super) fn join_with(
        stage: &Stage,
        client: Client,
        how: Membership,
        options: &[&str],
    ) -> Result<Member> {
        let instance = how.is_static.then_some(client.name());
        let mut command = client.command(stage);
        if client == Client::Kcat {
            let assignor = format!("partition.assignment.strategy={}", how.assignor);
            let instance = instance.map(|name| format!("group.instance.id={name}"));
            let settings = [
                "auto.offset.reset=earliest",
                "auto.commit.interval.ms=200",
                "heartbeat.interval.ms=300",
                "check.crcs=true",
                &assignor,
            ];
            for setting in settings.into_iter().chain(instance.as_deref()) {
                command.args(["-X", setting]);
            }
            command.args(["-u", "-f", "record\t%p\t%o\t%T\t%K:%k\t%S:%s\t%h\n"]);
            command.args(["-G", how.group, how.topic]);
        } else {
            command.args(["consume", &stage.address, how.topic, how.group, how.assignor]);
            command.args(instance);
        }
        let server_assignor = how.assignor.strip_prefix("server-").map(String::from);
        Ok(Member {
            client,
            server_assignor,
            process: Process::spawn(client.name(), command.args(options))?,
        })
    }

    /// A member of a group of its own, which is named for the topic and the client.
    pub(super) fn alone(stage: &Stage, client: Client, topic: &str) -> Result<Member> {
        let group = &format!("{topic}-{}", client.name());
        Member::join(stage, client, Membership { topic, group, assignor: EAGER, is_static: false })
    }

    /// The lines of the records that it has consumed.
    pub(super) fn records(&self) -> Vec<String> {
        self.process.stdout().into_iter().filter(|line| line.starts_with("record\t")).collect()
    }

    pub(super) fn events(&self) -> Vec<Event> {
        match self.client {
            Client::Kcat => self.process.stderr().iter().filter_map(|l| kcat_event(l)).collect(),
            _ => self.process.stdout().iter().filter_map(|line| event(line)).collect(),
        }
    }

    pub(super) fn partitions(&self) -> BTreeSet<usize> {
        self.events().iter().fold(BTreeSet::new(), |owned, event| match event {
            Event::Assigned(more) => &owned | more,
            Event::Revoked(fewer) => &owned - fewer,
        })
    }

    pub(super) fn describe(&self) -> String {
        format!("{} had {:?}{}", self.client.name(), self.events(), self.process.last_words())
    }

    /// Makes it commit and close, and waits until it has.
    pub(super) fn leave(&mut self) -> Result<()> {
        if self.client == Client::Kcat {
            self.process.terminate()?;
        }
        self.process.finish()
    }

    pub(super) fn await_records(&self, expected: usize) -> Result<()> {
        eventually(|| {
            let count = self.records().len();
            ensure!(count >= expected, "only {count} of {expected} records");
            Ok(())
        })
    }

    /// Checks that it consumes exactly `records`, and makes it leave.
    pub(super) fn reads(mut self, records: &[Record]) -> Result<()> {
        self.await_records(records.len())
            .and_then(|()| self.leave())
            .and_then(|()| record::expect(&self.records(), records))
            .with_context(|| self.describe())
    }
}

fn event(line: &str) -> Option<Event> {
    let mut fields = line.split('\t');
    let kind = match fields.next()? {
        "assigned" => Event::Assigned,
        "revoked" => Event::Revoked,
        _ => return None,
    };
    Some(kind(fields.filter_map(|partition| partition.parse().ok()).collect()))
}

/// Reads lines like `% Group g rebalanced (memberid m): assigned: topic [0], topic [1]`.
fn kcat_event(line: &str) -> Option<Event> {
    let (_, what) = line.split_once(" rebalanced")?;
    let assigned = what.contains("): assigned:") || what.contains("incremental assignment");
    let partitions = what.split('[').filter_map(|part| part.split_once(']')?.0.parse().ok());
    Some(if assigned { Event::Assigned } else { Event::Revoked }(partitions.collect()))
}
