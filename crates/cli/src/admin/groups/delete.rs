//! `klamm groups --delete` and `--delete-offsets`.

use anyhow::Result;
use klamm::{Blocking, Error, ErrorCode};
use serde_json::json;

use super::{NAME, Tool};
use crate::admin::{joined, refusal};
use crate::output::Width::Fixed;
use crate::output::{Table, or_dash, plain};

/// The refusals that are about one partition, and not about the group.
const OF_A_PARTITION: [ErrorCode; 3] = [
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC,
    ErrorCode::TOPIC_AUTHORIZATION_FAILED,
];

impl Tool<'_> {
    pub(super) fn delete(&mut self) -> Result<()> {
        let results = self.admin.delete_groups(self.groups()?).wait();
        self.has_failed = results.iter().any(|(_, result)| result.is_err());
        if self.args.format.json {
            for (group, result) in &results {
                let error = refusal::json(result.as_ref().err());
                self.out
                    .json(&json!({ "group": group, "deleted": result.is_ok(), "error": error }))?;
            }
            return Ok(());
        }
        let deleted = results.iter().filter(|(_, result)| result.is_ok());
        let deleted = joined(deleted.map(|(group, _)| format!("'{}'", plain(group))), ", ");
        if !self.has_failed {
            let line = format!("Deletion of requested consumer groups ({deleted}) was successful.");
            return Ok(self.out.line(line)?);
        }
        self.error("Deletion of some consumer groups failed:")?;
        for (group, result) in &results {
            if let Err(error) = result {
                let (group, why) = (plain(group), refusal::exception(error));
                self.out
                    .line(format_args!("* Group '{group}' could not be deleted due to: {why}"))?;
            }
        }
        if !deleted.is_empty() {
            self.remark(format_args!(
                "These consumer groups were deleted successfully: {deleted}"
            ))?;
        }
        Ok(())
    }

    pub(super) fn delete_offsets(&mut self) -> Result<()> {
        let group = &self.args.group[0];
        let (partitions, unknown) = self.named_partitions();
        let results = self.admin.delete_group_offsets(group, partitions).wait();
        let mut rows: Vec<(&str, Option<i32>, Option<&Error>)> = Vec::new();
        rows.extend(
            results.iter().map(|(p, r)| (p.topic(), Some(p.partition()), r.as_ref().err())),
        );
        let first_error = rows.iter().find_map(|(_, _, error)| *error);
        rows.extend(unknown.iter().map(|(topic, error)| (topic.as_str(), None, Some(error))));
        rows.sort_by_cached_key(|(topic, partition, _)| format!("{topic}{}", or_dash(*partition)));
        self.has_failed = rows.iter().any(|(_, _, error)| error.is_some());

        if self.args.format.json {
            for (topic, partition, error) in rows {
                self.out.json(&json!({
                    "group": group,
                    "topic": topic,
                    "partition": partition,
                    "deleted": error.is_none(),
                    "error": refusal::json(error),
                }))?;
            }
            return Ok(());
        }
        match first_error {
            None => self.out.line(format_args!(
                "Request succeeded for deleting offsets from group {}.",
                plain(group)
            )),
            Some(error) if error.code().is_some_and(|code| OF_A_PARTITION.contains(&code)) => {
                self.error("Encountered some partition-level error, see the follow-up details.")
            }
            Some(error) => self.error(refusal::message(error)),
        }?;
        let mut table =
            Table::new([("TOPIC", NAME), ("PARTITION", Fixed(10)), ("STATUS", Fixed(15))]);
        for (topic, partition, error) in rows {
            let status = error.map(|error| format!("Error: {}", refusal::exception(error)));
            table.row([topic, &or_dash(partition), status.as_deref().unwrap_or("Successful")]);
        }
        Ok(self.table(&table)?)
    }
}
