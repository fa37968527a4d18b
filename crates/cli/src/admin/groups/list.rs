//! `klamm groups --list`.

use anyhow::{Context, Result, ensure};
use klamm::Blocking;
use klamm::admin::{GroupFilter, GroupState};
use serde_json::json;

use super::{Args, Tool};
use crate::admin::joined;
use crate::output::{Table, Width, plain};

const STATES: [GroupState; 7] = [
    GroupState::PreparingRebalance,
    GroupState::CompletingRebalance,
    GroupState::Assigning,
    GroupState::Reconciling,
    GroupState::Stable,
    GroupState::Empty,
    GroupState::Dead,
];

const TYPES: [&str; 2] = ["Classic", "Consumer"];

/// Those of consumers, and those that only hold offsets.
pub(super) fn consumer_groups() -> GroupFilter {
    GroupFilter::new().protocol_type("consumer").protocol_type("")
}

pub(super) fn filter(args: &Args) -> Result<GroupFilter> {
    let mut filter = consumer_groups();
    for name in words(&args.state) {
        let state = STATES.into_iter().find(|state| state.to_string().eq_ignore_ascii_case(name));
        filter = filter.state(state.with_context(|| {
            format!("--state has {name:?}, but the states are {}", joined(STATES, ", "))
        })?);
    }
    for name in words(&args.group_type) {
        let is_known = TYPES.iter().any(|known| known.eq_ignore_ascii_case(name));
        ensure!(is_known, "--type has {name:?}, but the types are {}", TYPES.join(", "));
        filter = filter.group_type(name);
    }
    Ok(filter)
}

fn words(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split_terminator(',')).map(str::trim)
}

/// As Kafka's tool spells it.
pub(super) fn type_name(group_type: &str) -> &'static str {
    TYPES.into_iter().find(|name| name.eq_ignore_ascii_case(group_type)).unwrap_or("Unknown")
}

impl Tool<'_> {
    pub(super) fn list(&mut self, filter: GroupFilter) -> Result<()> {
        let groups = self.admin.list_groups(filter).wait()?;
        let shown = [true, self.args.group_type.is_some(), self.args.state.is_some()];
        if self.args.format.json {
            for group in &groups {
                let (kind, state) = (type_name(group.group_type()), group.state().to_string());
                self.out.json(&json!({ "group": group.id(), "type": kind, "state": state }))?;
            }
        } else if shown == [true, false, false] {
            groups.iter().try_for_each(|group| self.out.line(plain(group.id())))?;
        } else {
            let longest =
                groups.iter().map(|group| group.id().chars().count()).fold(15, usize::max);
            let mut table = Table::showing([
                ("GROUP", Width::Fixed(longest + 10), shown[0]),
                ("TYPE", Width::Fixed(20), shown[1]),
                ("STATE", Width::Fixed(20), shown[2]),
            ]);
            for group in &groups {
                table.row([group.id(), type_name(group.group_type()), &group.state().to_string()]);
            }
            table.print(self.out)?;
        }
        Ok(())
    }
}
