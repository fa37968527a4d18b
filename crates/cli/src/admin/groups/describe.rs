//! `klamm groups --describe`, and its views of members and state.

use std::io::{self, Write};

use anyhow::Result;
use klamm::admin::{GroupDescription, GroupState, MemberDescription};
use klamm::{Blocking, TopicPartition};
use serde_json::{Value, json};

use super::list::type_name;
use super::{LAST, NAME, Tool};
use crate::admin::{joined, refusal};
use crate::output::Width::{AtLeast, Fixed};
use crate::output::{Table, note, or_dash, plain};

impl Tool<'_> {
    pub(super) fn describe(&mut self) -> Result<()> {
        let mut groups = Vec::new();
        for (_, group) in self.admin.describe_groups(self.groups()?).wait() {
            match group {
                Ok(group) => groups.push(group),
                // It has been deleted since it was listed.
                Err(error) if self.args.all_groups && refusal::is_missing(&error) => {}
                Err(error) => self.failed(&error.into())?,
            }
        }
        if !self.args.members && self.args.state.is_none() {
            return self.lag(&groups);
        }
        for group in &groups {
            self.note_state(group)?;
            match (self.args.members, self.args.format.json) {
                (true, false) => self.members(group)?,
                (false, false) => self.state(group)?,
                (true, true) => (group.members().iter())
                    .try_for_each(|member| self.out.json(&member_json(group, member)))?,
                (false, true) => self.out.json(&state_json(group))?,
            }
        }
        Ok(())
    }

    /// Says on standard error why the group's table may look odd.
    pub(super) fn note_state(&mut self, group: &GroupDescription) -> io::Result<()> {
        // On a terminal, the note belongs below the tables before it.
        self.out.flush()?;
        let id = plain(group.id());
        match group.state() {
            GroupState::Stable => {}
            _ if self.args.format.json => {}
            GroupState::Empty => {
                note(format_args!("\nConsumer group '{id}' has no active members."))
            }
            _ => note(format_args!("\nWarning: Consumer group '{id}' is rebalancing.")),
        }
        Ok(())
    }

    /// A table, after an empty line.
    pub(super) fn table(&mut self, table: &Table) -> io::Result<()> {
        self.out.line("")?;
        table.print(self.out)
    }

    fn members(&mut self, group: &GroupDescription) -> io::Result<()> {
        let (members, verbose) = (group.members(), self.args.verbose);
        let has_static = members.iter().any(|member| member.instance_id().is_some());
        let has = |upgraded| members.iter().any(|member| member.is_upgraded() == Some(upgraded));
        let mut table = Table::showing([
            ("GROUP", NAME, true),
            ("CONSUMER-ID", NAME, true),
            ("GROUP-INSTANCE-ID", AtLeast(17), has_static),
            ("HOST", NAME, true),
            ("CLIENT-ID", NAME, true),
            ("#PARTITIONS", Fixed(if verbose { 15 } else { 16 }), true),
            ("CURRENT-EPOCH", Fixed(15), verbose),
            ("CURRENT-ASSIGNMENT", AtLeast(20), verbose),
            ("TARGET-EPOCH", Fixed(15), verbose),
            ("TARGET-ASSIGNMENT", AtLeast(20), verbose),
            ("UPGRADED", LAST, verbose && has(true) && has(false)),
        ]);
        for member in members {
            table.row([
                group.id(),
                member.id(),
                member.instance_id().unwrap_or_default(),
                member.host(),
                member.client_id(),
                &member.assignment().unwrap_or_default().len().to_string(),
                &or_dash(member.epoch()),
                &assignment(member.assignment()),
                &or_dash(group.target_assignment_epoch()),
                &assignment(member.target_assignment()),
                &or_dash(member.is_upgraded()),
            ]);
        }
        self.table(&table)
    }

    fn state(&mut self, group: &GroupDescription) -> io::Result<()> {
        let mut table = Table::showing([
            ("GROUP", NAME, true),
            ("COORDINATOR (ID)", AtLeast(25), true),
            ("ASSIGNMENT-STRATEGY", Fixed(20), true),
            ("STATE", Fixed(20), true),
            ("GROUP-EPOCH", Fixed(15), self.args.verbose),
            ("TARGET-ASSIGNMENT-EPOCH", Fixed(25), self.args.verbose),
            ("#MEMBERS", LAST, true),
        ]);
        let coordinator =
            group.coordinator().map(|at| format!("{}:{}  ({})", at.host(), at.port(), at.id()));
        table.row([
            group.id(),
            &or_dash(coordinator),
            &or_dash(group.assignor()),
            &group.state().to_string(),
            &or_dash(group.epoch()),
            &or_dash(group.target_assignment_epoch()),
            &group.members().len().to_string(),
        ]);
        self.table(&table)
    }
}

/// Such as `orders:0,1;payments:2`.
fn assignment(partitions: Option<&[TopicPartition]>) -> String {
    let topics = partitions.unwrap_or_default().chunk_by(|a, b| a.topic() == b.topic());
    let mut topics = Vec::from_iter(topics.map(|run| {
        format!("{}:{}", run[0].topic(), joined(run.iter().map(TopicPartition::partition), ","))
    }));
    topics.sort();
    or_dash((!topics.is_empty()).then(|| topics.join(";")))
}

fn member_json(group: &GroupDescription, member: &MemberDescription) -> Value {
    let partitions = |partitions: &[TopicPartition]| {
        let object = |p: &TopicPartition| json!({ "topic": p.topic(), "partition": p.partition() });
        Vec::from_iter(partitions.iter().map(object))
    };
    json!({
        "group": group.id(),
        "consumer_id": member.id(),
        "group_instance_id": member.instance_id(),
        "host": member.host(),
        "client_id": member.client_id(),
        "current_epoch": member.epoch(),
        "current_assignment": member.assignment().map(partitions),
        "target_epoch": group.target_assignment_epoch(),
        "target_assignment": member.target_assignment().map(partitions),
        "upgraded": member.is_upgraded(),
    })
}

fn state_json(group: &GroupDescription) -> Value {
    let coordinator = group
        .coordinator()
        .map(|at| json!({ "id": at.id(), "host": at.host(), "port": at.port() }));
    json!({
        "group": group.id(),
        "type": type_name(group.group_type()),
        "coordinator": coordinator,
        "assignment_strategy": group.assignor(),
        "state": group.state().to_string(),
        "group_epoch": group.epoch(),
        "target_assignment_epoch": group.target_assignment_epoch(),
        "members": group.members().len(),
    })
}
