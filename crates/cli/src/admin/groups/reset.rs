//! `klamm groups --reset-offsets`.

use std::collections::BTreeMap;
use std::io;

use anyhow::Result;
use klamm::Blocking;
use klamm::admin::GroupState;
use serde_json::json;

use super::plan::Target;
use super::plan_file::{self, Plan};
use super::{LAST, NAME, Tool};
use crate::admin::refusal;
use crate::output::{Table, Width, note, plain};

impl Tool<'_> {
    pub(super) fn reset(&mut self, target: &Target) -> Result<()> {
        if !self.args.execute && !self.args.dry_run {
            note("WARN: No action will be performed as the --execute option is missing.");
        }
        let groups = self.groups()?;
        if let Target::File(plans) = target {
            for group in plans.keys().filter(|group| !groups.contains(*group)) {
                note(format_args!("warning: the file's lines for group {group:?} are not used"));
            }
        }
        // Every plan is made before any is carried out, so a mistake changes nothing.
        let mut plans = BTreeMap::new();
        for (group, described) in self.admin.describe_groups(groups).wait() {
            let state = match described {
                Err(error) if refusal::is_missing(&error) => GroupState::Empty,
                described => described?.state(),
            };
            let plan = if state == GroupState::Empty {
                self.plan(&group, target)?
            } else {
                self.error(format_args!(
                    "Assignments can only be reset if the group '{}' is inactive, but the current \
                     state is {state}.",
                    plain(&group)
                ))?;
                Plan::new()
            };
            plans.insert(group, plan);
        }
        let refused = if self.args.execute { self.commit(&mut plans) } else { Vec::new() };
        for error in refused {
            self.failed(&error.into())?;
        }
        Ok(self.print_plans(&plans)?)
    }

    /// Leaves in the plans only what was committed, and gives each group's first error.
    fn commit(&self, plans: &mut BTreeMap<String, Plan>) -> Vec<klamm::Error> {
        let mut errors = Vec::new();
        for (group, plan) in plans {
            let mut first = None;
            for (partition, result) in self.admin.alter_group_offsets(group, plan.clone()).wait() {
                if let Err(error) = result {
                    plan.remove(&partition);
                    first.get_or_insert(error);
                }
            }
            errors.extend(first);
        }
        errors
    }

    fn print_plans(&mut self, plans: &BTreeMap<String, Plan>) -> io::Result<()> {
        let rows = plans.iter().flat_map(|(group, plan)| plan.iter().map(move |row| (group, row)));
        if self.args.format.json {
            for (group, (partition, offset)) in rows {
                self.out.json(&json!({
                    "group": group,
                    "topic": partition.topic(),
                    "partition": partition.partition(),
                    "new_offset": offset,
                    "executed": self.args.execute,
                }))?;
            }
            return Ok(());
        }
        if self.args.export || plans.is_empty() {
            for (group, (partition, offset)) in rows {
                let group = self.args.only_group().is_none().then_some(group.as_str());
                self.out.line(plan_file::line(group, partition, *offset))?;
            }
            return self.out.line("");
        }
        let longest = plans.keys().map(|group| group.chars().count()).fold(15, usize::max);
        let mut table = Table::new([
            ("GROUP", Width::AtLeast(longest)),
            ("TOPIC", NAME),
            ("PARTITION", Width::Fixed(10)),
            ("NEW-OFFSET", LAST),
        ]);
        for (group, (partition, offset)) in rows {
            let [number, offset] = [partition.partition().into(), *offset].map(|n| n.to_string());
            table.row([group, partition.topic(), &number, &offset]);
        }
        self.table(&table)
    }
}
