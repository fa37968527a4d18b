//! `klamm streams-reset`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;
use klamm::admin::{Admin, GroupFilter, MemberIdentity};
use klamm::{Blocking, TopicPartition};
use klamm_operations::reset::Position;

use super::plan::{Target, offsets_at};
use super::plan_file::{self, Plan};
use super::time;
use crate::admin::{joined, partitions, refusal, text_file};
use crate::connect::{self, Connect};
use crate::output::{Output, note, plain};

/// The last two are those of Kafka Streams' foreign-key joins.
const INTERNAL_ENDINGS: [&str; 4] = [
    "-changelog",
    "-repartition",
    "-subscription-registration-topic",
    "-subscription-response-topic",
];

#[derive(Debug, clap::Args)]
#[command(group = ArgGroup::new("target").requires("input_topics"))]
#[command(mut_arg("command_config", connect::alias("config-file")))]
#[command(after_help = "\
It cannot be undone, so try --dry-run first. Output topics stay as they are. Klamm's streams notice
that their local state is out of date; that of Java's Kafka Streams must be deleted.

Examples:
  klamm streams-reset --application-id word-count --input-topics lines --dry-run
  klamm streams-reset --application-id word-count --input-topics lines --by-duration PT2H")]
pub(crate) struct Args {
    /// The application, all of whose processes must have stopped
    #[arg(long, value_name = "ID")]
    application_id: String,

    /// The topics to read again, by default from their oldest records
    #[arg(long, value_name = "TOPICS", value_delimiter = ',')]
    input_topics: Vec<String>,

    /// The topics that it both writes and reads, which are skipped to their ends
    #[arg(long, value_name = "TOPICS", value_delimiter = ',')]
    intermediate_topics: Vec<String>,

    /// Deletes only these of its internal topics
    #[arg(long, value_name = "TOPICS", value_delimiter = ',')]
    internal_topics: Vec<String>,

    /// To the oldest record
    #[arg(long, group = "target")]
    to_earliest: bool,

    /// To the end
    #[arg(long, group = "target")]
    to_latest: bool,

    /// To this offset, or the nearest that the partition has
    #[arg(long, group = "target", value_name = "OFFSET")]
    to_offset: Option<i64>,

    /// Forward by this many records, or back if it is negative
    #[arg(long, group = "target", value_name = "COUNT")]
    shift_by: Option<i64>,

    /// To the first record since a time such as 2026-03-01T09:30:00.000, in UTC unless it has a zone
    #[arg(long, group = "target", value_name = "TIME", value_parser = time::datetime)]
    to_datetime: Option<i64>,

    /// To the first record within a span before now, such as PT30M or P1DT12H
    #[arg(long, group = "target", value_name = "SPAN", value_parser = time::duration)]
    by_duration: Option<i64>,

    /// To the offsets in a CSV file of TOPIC,PARTITION,OFFSET
    #[arg(long, group = "target", value_name = "FILE")]
    from_file: Option<PathBuf>,

    /// Only prints what would be done
    #[arg(long)]
    dry_run: bool,

    /// First removes the members that have stopped, and that the group has yet to miss
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    connect: Connect,
}

impl Args {
    fn target(&self) -> Result<Target> {
        if let Some(path) = &self.from_file {
            let plans = plan_file::parse(&text_file::read(path)?, Some(&self.application_id));
            return Ok(Target::File(plans.with_context(|| format!("cannot use {path:?}"))?));
        }
        let since = self.by_duration.map(|span| chrono::Utc::now().timestamp_millis() - span);
        let targets = [
            self.to_latest.then_some(Position::Latest),
            self.to_offset.map(Position::Offset),
            self.shift_by.map(Position::Shift),
            self.to_datetime.or(since).map(Position::Time),
        ];
        Ok(Target::All(targets.into_iter().flatten().next().unwrap_or(Position::Earliest)))
    }
}

fn names(list: &[String]) -> BTreeSet<&str> {
    list.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect()
}

/// Everything is planned before anything is done, so a mistake changes nothing.
pub(crate) fn run(args: &Args) -> Result<()> {
    let (application, target) = (&args.application_id, args.target()?);
    ensure!(!application.trim().is_empty(), "--application-id must not be empty");
    let admin = args.connect.client()?.admin();
    let members = members(&admin, application)?;
    ensure!(
        members.is_empty() || args.force,
        "the application {application:?} still has the members {}. Stop all its processes, and \
         then wait for their sessions to end or use --force",
        joined(members.iter().map(|id| plain(id)), ", ")
    );

    let topics = admin.list_topics().wait()?;
    let topics: BTreeMap<_, _> = topics.iter().map(|topic| (topic.name(), topic)).collect();
    let partitions_of = |names: &BTreeSet<&str>| -> Result<BTreeSet<TopicPartition>> {
        let missing = Vec::from_iter(names.iter().filter(|name| !topics.contains_key(*name)));
        ensure!(missing.is_empty(), "the topics {missing:?} do not exist");
        Ok(names.iter().flat_map(|name| partitions::of(topics[name])).collect())
    };
    let (inputs, intermediates) = (names(&args.input_topics), names(&args.intermediate_topics));
    let mut plan = Plan::new();
    for (names, target) in [(&inputs, &target), (&intermediates, &Target::All(Position::Latest))] {
        let scope = partitions_of(names)?;
        if let Target::File(plans) = target {
            let has =
                |name: &&_| plans.get(application).is_some_and(|plan| plan.contains_key(name));
            let lacking = joined(scope.iter().filter(|name| !has(name)), ", ");
            ensure!(lacking.is_empty(), "the file has no offset for {lacking}");
        }
        plan.extend(offsets_at(&admin, application, target, scope)?.0);
    }
    let others =
        topics.keys().filter(|name| !inputs.contains(*name) && !intermediates.contains(*name));
    let internal = internal_topics(&admin, args, others.copied())?;

    if !args.dry_run {
        if !members.is_empty() {
            let members = members.into_iter().map(MemberIdentity::Id);
            admin.remove_members(application, members).wait().all()?;
        }
        admin.alter_group_offsets(application, plan.clone()).wait().all()?;
        admin.delete_topics(&internal).wait().all()?;
    }
    Output::with(|out| {
        let [set, delete] =
            if args.dry_run { ["Would set", "Would delete"] } else { ["Set", "Deleted"] };
        for (partition, offset) in &plan {
            out.line(format_args!("{set} {partition} to offset {offset}."))?;
        }
        for topic in &internal {
            out.line(format_args!("{delete} the internal topic {topic}."))?;
        }
        if plan.is_empty() {
            note("warning: no offsets are reset, since there are no --input-topics");
        }
        Ok(out.line("Done.")?)
    })
}

fn members(admin: &Admin, application: &str) -> Result<Vec<String>> {
    match admin.describe_groups([application]).wait().all() {
        Err(error) if refusal::is_missing(&error) => Ok(Vec::new()),
        groups => Ok(groups?[0].members().iter().map(|member| member.id().to_owned()).collect()),
    }
}

/// The topics of an application whose id only starts with this one's are left alone, unless named.
fn internal_topics<'a>(
    admin: &Admin,
    args: &Args,
    topics: impl Iterator<Item = &'a str>,
) -> Result<BTreeSet<&'a str>> {
    let is_of = |application: &str, topic: &str| {
        let rest = topic.strip_prefix(application).and_then(|rest| rest.strip_prefix('-'));
        rest.is_some_and(|rest| INTERNAL_ENDINGS.iter().any(|ending| rest.ends_with(ending)))
    };
    let mut internal: BTreeSet<&str> =
        topics.filter(|it| is_of(&args.application_id, it)).collect();
    let named = names(&args.internal_topics);
    if !named.is_empty() {
        let foreign = Vec::from_iter(named.iter().filter(|name| !internal.contains(*name)));
        ensure!(foreign.is_empty(), "{foreign:?} are not among its internal topics, {internal:?}");
        internal.retain(|topic| named.contains(topic));
        return Ok(internal);
    }
    let groups = admin.list_groups(GroupFilter::default()).wait()?;
    let longer =
        groups.iter().map(|group| group.id()).filter(|id| id.len() > args.application_id.len());
    internal.retain(|topic| {
        let owner = longer.clone().find(|id| is_of(id, topic));
        if let Some(owner) = owner {
            note(format_args!(
                "warning: {topic} stays, since it may belong to {owner:?}. To delete it, name it in \
                 --internal-topics"
            ));
        }
        owner.is_none()
    });
    Ok(internal)
}
