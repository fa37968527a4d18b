//! `klamm reassign`.

mod args;
mod follow;
mod plan;
mod propose;
mod start;
mod throttle;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
pub(crate) use args::Args;
use klamm::admin::{Admin, NewReassignment, Reassignment};
use klamm::{Blocking, Cluster, TopicPartition};
use serde_json::json;

use self::plan::Plan;
use super::{joined, refusal};
use crate::output::{Output, Reported, plain};

/// What every action starts from.
struct Tool<'a> {
    args: &'a Args,
    admin: Admin,
    cluster: Cluster,
    /// The moves that are under way.
    moves: BTreeMap<TopicPartition, Reassignment>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(
        args.replica_alter_log_dirs_throttle.is_none_or(|rate| rate < 0),
        "--replica-alter-log-dirs-throttle cannot work: this tool moves replicas only between brokers"
    );
    let given = args.reassignment_json_file.as_deref().map(plan::read).transpose()?;
    let topics = args.topics_to_move_json_file.as_deref().map(plan::read_topics).transpose()?;
    let mut admin = args.connect.client()?.admin();
    if let Some(millis) = args.timeout {
        admin = admin.with_timeout(Duration::from_millis(millis));
    }
    let (moves, cluster) = (admin.list_reassignments().wait()?, admin.describe_cluster().wait()?);
    let tool = Tool { args, admin, cluster, moves };
    // An action prints once it has done its work, so that a closed pipe does not cut that short.
    match given {
        _ if args.list => tool.list(),
        _ if args.generate => tool.generate(topics),
        Some(plan) if args.execute => tool.execute(&plan),
        None if args.execute => tool.execute(&tool.emptying()?),
        Some(plan) if args.verify => tool.verify(&plan),
        None if args.verify => tool.verify_empty(),
        given => tool.cancel(given),
    }
}

impl Tool<'_> {
    fn running(&self) -> BTreeSet<i32> {
        self.cluster.brokers().map(|broker| broker.id()).collect()
    }

    /// Where every partition of the cluster is.
    fn everything(&self) -> Result<Plan> {
        Ok(plan::of(&self.admin.list_topics().wait()?))
    }

    fn is_on_leaving_broker(&self, replicas: &[i32]) -> bool {
        replicas.iter().any(|id| self.args.empty_broker.contains(id))
    }

    /// Starts or cancels moves. Gives a line for each that was refused or, in JSON, for each.
    fn alter(&self, changes: impl Iterator<Item = NewReassignment>) -> (Vec<String>, bool) {
        let results = self.admin.alter_reassignments(changes).wait();
        let lines = results.iter().filter_map(|(partition, result)| match result {
            _ if self.args.format.json => Some(
                json!({
                    "topic": partition.topic(),
                    "partition": partition.partition(),
                    "error": refusal::json(result.as_ref().err()),
                })
                .to_string(),
            ),
            Ok(()) => None,
            Err(error) => Some(format!("{}: {}", names([partition]), refusal::message(error))),
        });
        (lines.collect(), results.all().is_ok())
    }
}

fn print(lines: &[String], all_is_well: bool) -> Result<()> {
    let printed = Output::with(|out| Ok(lines.iter().try_for_each(|line| out.line(line))?));
    Reported::unless(all_is_well, printed)
}

fn names(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    plain(&joined(items, ",")).into_owned()
}

fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

fn without(replicas: &[i32], others: &[i32]) -> Vec<i32> {
    replicas.iter().copied().filter(|id| !others.contains(id)).collect()
}
