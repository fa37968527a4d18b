//! Working out a group's new offsets.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use klamm::admin::{Admin, OffsetSpec};
use klamm::consumer::Offset;
use klamm::{Blocking, TopicPartition};

use super::plan_file::{self, Plan};
use super::{Args, Tool};
use crate::admin::{joined, partitions, refusal, text_file};
use crate::output::{note, plain};

/// Where offsets are reset to.
pub(super) enum Target {
    Earliest,
    Latest,
    Current,
    Offset(i64),
    Shift(i64),
    /// In milliseconds since 1970.
    Time(i64),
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
            args.to_earliest.then_some(Target::Earliest),
            args.to_latest.then_some(Target::Latest),
            args.to_current.then_some(Target::Current),
            args.to_offset.map(Target::Offset),
            args.shift_by.map(Target::Shift),
            args.to_datetime.or(args.by_duration.map(|span| now - span)).map(Target::Time),
        ];
        targets.into_iter().flatten().next().context(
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
            _ if self.args.all_topics => committed(&self.admin, group)?.into_keys().collect(),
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
    let committed = committed(admin, group)?;
    check_led(admin, &scope)?;
    let look_up = |spec| partitions::offsets(admin, &scope, spec);
    let starts = look_up(OffsetSpec::Earliest)?;
    let timed = match target {
        Target::Time(time) => look_up(OffsetSpec::Timestamp(*time))?,
        _ => BTreeMap::new(),
    };
    let ends = look_up(OffsetSpec::Latest)?;

    let (mut plan, mut empty) = (Plan::new(), Vec::new());
    for partition in scope {
        let range = starts.get(&partition).zip(ends.get(&partition));
        let (&start, &end) = range.ok_or_else(|| anyhow!("{partition} has been deleted"))?;
        let current = committed.get(&partition).map(|offset| offset.offset());
        let nearest = |wanted| nearest(&partition, wanted, start, end);
        let offset = match target {
            Target::Earliest => start,
            Target::Latest => end,
            Target::Current => current.unwrap_or(end),
            Target::Offset(offset) => nearest(*offset),
            Target::File(plans) => nearest(plans[group][&partition]),
            Target::Shift(count) => nearest(count.saturating_add(current.ok_or_else(|| {
                anyhow!(
                    "Cannot shift offset for partition {partition} since there is no current \
                         committed offset"
                )
            })?)),
            Target::Time(_) if timed.contains_key(&partition) => timed[&partition],
            Target::Time(_) => {
                empty.push(partition.clone());
                end
            }
        };
        plan.insert(partition, offset);
    }
    Ok((plan, empty))
}

fn check_led(admin: &Admin, scope: &BTreeSet<TopicPartition>) -> Result<()> {
    let led = partitions::led(admin, scope)?;
    for (state, fault) in [(None, "do not exist"), (Some(&false), "have no leader")] {
        let faulty = joined(scope.iter().filter(|p| led.get(p) == state), ",");
        ensure!(faulty.is_empty(), "The partitions \"{faulty}\" {fault}");
    }
    Ok(())
}

fn committed(admin: &Admin, group: &str) -> Result<BTreeMap<TopicPartition, Offset>> {
    Ok(admin.list_group_offsets([group]).wait().all()?.remove(0))
}

fn nearest(partition: &TopicPartition, wanted: i64, start: i64, end: i64) -> i64 {
    let offset = wanted.max(start).min(end);
    if offset != wanted {
        note(format_args!("warning: {partition} has no offset {wanted}, so {offset} is taken"));
    }
    offset
}
