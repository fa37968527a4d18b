//! The default view of `klamm groups --describe`: offsets and lag.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use klamm::admin::{GroupDescription, MemberDescription, OffsetSpec};
use klamm::consumer::Offset;
use klamm::{Blocking, TopicPartition};
use serde_json::json;

use super::{LAST, NAME, Tool};
use crate::admin::partitions;
use crate::output::Width::Fixed;
use crate::output::{Table, or_dash};

struct Row<'a> {
    partition: &'a TopicPartition,
    member: Option<&'a MemberDescription>,
    committed: Option<&'a Offset>,
}

impl Tool<'_> {
    pub(super) fn lag(&mut self, groups: &[GroupDescription]) -> Result<()> {
        // Commits are read before ends, so that a lag is never negative for that reason.
        let committed =
            self.admin.list_group_offsets(groups.iter().map(|g| g.id())).wait().all()?;
        let rows = Vec::from_iter(groups.iter().zip(&committed).map(|(group, c)| rows(group, c)));
        let mut led =
            partitions::led(&self.admin, rows.iter().flatten().map(|r| r.partition)).wait()?;
        led.retain(|_, is_led| *is_led);
        let ends = partitions::offsets(&self.admin, led.keys(), OffsetSpec::Latest).wait()?;
        for (group, rows) in groups.iter().zip(&rows) {
            self.note_state(group)?;
            self.print_lag(group.id(), rows, &ends)?;
        }
        Ok(())
    }

    fn print_lag(
        &mut self,
        group: &str,
        rows: &[Row],
        ends: &BTreeMap<TopicPartition, i64>,
    ) -> Result<()> {
        let mut table = Table::showing([
            ("GROUP", NAME, true),
            ("TOPIC", NAME, true),
            ("PARTITION", Fixed(10), true),
            ("LEADER-EPOCH", Fixed(15), self.args.verbose),
            ("CURRENT-OFFSET", Fixed(15), true),
            ("LOG-END-OFFSET", Fixed(15), true),
            ("LAG", Fixed(15), true),
            ("CONSUMER-ID", NAME, true),
            ("HOST", NAME, true),
            ("CLIENT-ID", LAST, true),
        ]);
        for Row { partition, member, committed } in rows {
            let (offset, end) = (committed.map(Offset::offset), ends.get(partition));
            let epoch = committed.and_then(Offset::leader_epoch);
            let lag = end.zip(offset).map(|(end, offset)| end - offset);
            let id = member.map(MemberDescription::id);
            let host = member.map(MemberDescription::host);
            let client = member.map(MemberDescription::client_id);
            if self.args.format.json {
                self.out.json(&json!({
                    "group": group,
                    "topic": partition.topic(),
                    "partition": partition.partition(),
                    "leader_epoch": epoch,
                    "current_offset": offset,
                    "log_end_offset": end,
                    "lag": lag,
                    "consumer_id": id,
                    "host": host,
                    "client_id": client,
                }))?;
                continue;
            }
            table.row([
                group,
                partition.topic(),
                &partition.partition().to_string(),
                &or_dash(epoch),
                &or_dash(offset),
                &or_dash(end),
                &or_dash(lag),
                &or_dash(id),
                &or_dash(host),
                &or_dash(client),
            ]);
        }
        if !self.args.format.json && !rows.is_empty() {
            self.table(&table)?;
        }
        Ok(())
    }
}

/// The busiest member's partitions come first, and last those that nobody has.
fn rows<'a>(
    group: &'a GroupDescription,
    committed: &'a BTreeMap<TopicPartition, Offset>,
) -> Vec<Row<'a>> {
    let assigned = |member: &'a MemberDescription| member.assignment().unwrap_or_default();
    let mut members = Vec::from_iter(group.members());
    members.sort_by_key(|member| Reverse(assigned(member).len()));
    let taken = BTreeSet::from_iter(members.iter().flat_map(|member| assigned(member)));
    let owned = members.into_iter().flat_map(|m| assigned(m).iter().map(move |p| (p, Some(m))));
    let free = committed.keys().filter(|p| !taken.contains(p)).map(|p| (p, None));
    let row = |(partition, member)| Row { partition, member, committed: committed.get(partition) };
    owned.chain(free).map(row).collect()
}
