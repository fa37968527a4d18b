//! From the flags to a group's new offsets.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use klamm::admin::Admin;
use klamm::{Blocking, TopicPartition};
use klamm_operations::reset::{self, Caveat, Position, Step};

use super::plan_file::{self, Plan};
use super::{Args, Tool};
use crate::admin::{refusal, text_file};
use crate::output::{note, plain};

/// Where offsets are reset to.
pub(super) enum Target {
    All(Position),
    File(BTreeMap<String, Plan>),
}

impl Target {
    pub(super) fn of(args: &Args) -> Result<Target> {
        if let Some(path) = &args.from_file {
            if !args.topic.is_empty() {
                note("warning: --topic is not used, since --from-file names the partitions");
            }
            let plans = plan_file::parse(&text_file::read(path)?, args.only_group());
            return Ok(Target::File(plans.with_context(|| format!("cannot use {path:?}"))?));
        }
        let now = chrono::Utc::now().timestamp_millis();
        let targets = [
            args.to_earliest.then_some(Position::Earliest),
            args.to_latest.then_some(Position::Latest),
            args.to_current.then_some(Position::Current),
            args.to_offset.map(Position::Offset),
            args.shift_by.map(Position::Shift),
            args.to_datetime.or(args.by_duration.map(|span| now - span)).map(Position::Time),
        ];
        targets.into_iter().flatten().next().map(Target::All).context(
            "--reset-offsets needs one of --to-earliest, --to-latest, --to-current, --to-offset, \
             --shift-by, --to-datetime, --by-duration and --from-file",
        )
    }
}

impl Tool<'_> {
    pub(super) fn plan(&mut self, group: &str, target: &Target) -> Result<Plan> {
        let scope = match target {
            Target::File(plans) => match plans.get(group) {
                Some(plan) => plan.keys().cloned().collect(),
                None => {
                    self.error(format_args!("No reset plan for group {} found.", plain(group)))?;
                    BTreeSet::new()
                }
            },
            _ if self.args.all_topics => {
                reset::committed(&self.admin, group).wait()?.into_keys().collect()
            }
            _ => match self.named_partitions() {
                (named, failures) if failures.is_empty() => named,
                (_, failures) => {
                    let (topic, error) = &failures[0];
                    bail!("{} (topic {topic:?})", refusal::exception(error));
                }
            },
        };
        let (plan, empty) = offsets_at(&self.admin, group, target, scope)?;
        for partition in empty {
            self.remark(format_args!(
                "Warn: Partition {} from topic {} is empty. Falling back to latest known \
                         offset.",
                partition.partition(),
                partition.topic()
            ))?;
        }
        Ok(plan)
    }
}

/// Also gives the partitions that have no record as late as the time that was asked for.
pub(super) fn offsets_at(
    admin: &Admin,
    group: &str,
    target: &Target,
    scope: BTreeSet<TopicPartition>,
) -> Result<(Plan, Vec<TopicPartition>)> {
    let wanted = scope.into_iter().map(|partition| {
        let position = match target {
            Target::All(position) => *position,
            Target::File(plans) => Position::Offset(plans[group][&partition]),
        };
        (partition, position)
    });
    let (mut plan, mut empty) = (Plan::new(), Vec::new());
    for step in reset::plan(admin, group, wanted.collect()).wait()? {
        let Step { partition, offset, caveat, .. } = step;
        match caveat {
            Some(Caveat::NoSuchOffset(wanted)) => note(format_args!(
                "warning: {partition} has no offset {wanted}, so {offset} is taken"
            )),
            Some(Caveat::NothingSoLate) => empty.push(partition.clone()),
            None => {}
        }
        plan.insert(partition, offset);
    }
    Ok((plan, empty))
}
