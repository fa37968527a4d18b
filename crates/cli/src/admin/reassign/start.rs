//! `--generate` and `--execute`.

use anyhow::{Result, bail, ensure};
use klamm::Blocking;
use klamm::admin::NewReassignment;
use serde_json::json;

use super::plan::{self, LogDirs, Plan, PlanFile};
use super::{Tool, names, plural, print, propose, throttle, without};

impl Tool<'_> {
    /// Without `topics`, the plan empties brokers.
    pub(super) fn generate(&self, topics: Option<Vec<String>>) -> Result<()> {
        let proposed = match topics {
            Some(topics) => {
                let current = plan::of(&self.admin.describe_topics(topics).wait().all()?);
                let placer = &mut propose::placer(self.args, &self.cluster)?;
                let factor = self.args.replication_factor.map(usize::from);
                propose::spread(placer, &self.once_moved(current), factor)?
            }
            None => self.emptying()?,
        };
        let file = serde_json::to_string(&PlanFile::new(&proposed, &LogDirs::new()))?;
        if self.args.format.json {
            return print(&[file], true);
        }
        let current =
            serde_json::to_string(&self.file_of(&plan::current(&self.admin, &proposed)?))?;
        let lines = [
            format!("Current partition replica assignment\n{current}\n"),
            format!("Proposed partition reassignment configuration\n{file}"),
        ];
        print(&lines, true)
    }

    /// The plan for `--empty-broker`. Moves away from it that are under way stay as they are.
    pub(super) fn emptying(&self) -> Result<Plan> {
        let (leaving, now) = (&self.args.empty_broker, self.everything()?);
        let mut moving = Plan::new();
        for (partition, it) in
            self.moves.iter().filter(|(_, it)| self.is_on_leaving_broker(it.replicas()))
        {
            moving.insert(partition.clone(), without(it.replicas(), it.removing_replicas()));
        }
        let placer = &mut propose::placer(self.args, &self.cluster)?;
        let may_drop = self.args.allow_fewer_replicas;
        moving.extend(propose::empty(placer, &self.once_moved(now), leaving, may_drop)?);
        Ok(moving)
    }

    pub(super) fn execute(&self, plan: &Plan) -> Result<()> {
        let (args, running) = (self.args, self.running());
        if plan.is_empty() {
            return self.verify_empty();
        }
        ensure!(
            args.additional || self.moves.is_empty(),
            "Cannot execute because there is an existing partition assignment. Add --additional \
             to start these moves beside it, or to change its throttle"
        );
        let current = plan::current(&self.admin, plan)?;
        for (partition, target) in plan {
            let Some(replicas) = current.get(partition) else {
                bail!("Unable to find partition: {}", names([partition]));
            };
            // A broker that is down may keep a replica, but could not copy a new one.
            if let Some(id) = without(target, replicas).iter().find(|id| !running.contains(id)) {
                bail!("Unknown broker id {id}");
            }
        }

        let rollback = self.file_of(&current);
        let mut lines = vec![match args.format.json {
            true => json!({ "rollback": rollback }).to_string(),
            false => format!(
                "Current partition replica assignment\n\n{}\n\n\
                 Save this to use as the --reassignment-json-file option during rollback",
                serde_json::to_string(&rollback)?
            ),
        }];
        if let Some(rate) = args.throttle.filter(|&rate| rate >= 0) {
            // A topic has one list of throttled replicas, so it must cover the earlier moves too.
            let (mut from, mut to) = (current, Plan::new());
            for (partition, it) in &self.moves {
                from.insert(partition.clone(), without(it.replicas(), it.adding_replicas()));
                to.insert(partition.clone(), it.replicas().to_vec());
            }
            to.extend(plan.clone());
            throttle::set(&self.admin, &from, &to, &running, rate)?;
            lines.extend((!args.format.json).then(|| format!(
                "Warning: You must run --verify periodically, until the reassignment completes, \
                 to ensure the throttle is removed.\n\
                 The inter-broker throttle limit was set to {rate} B/s"
            )));
        }

        let (outcomes, all_started) = self.alter(plan.iter().map(|(partition, target)| {
            NewReassignment::start(partition, target.iter().copied())
                .keep_replication_factor(args.disallow_replication_factor_change)
        }));
        lines.extend((!args.format.json).then(|| match all_started {
            true => format!(
                "Successfully started partition reassignment{} for {}",
                plural(plan.len()),
                names(plan.keys())
            ),
            false => "Error reassigning partition(s):".to_owned(),
        }));
        print(&[lines, outcomes].concat(), all_started)
    }

    /// Where partitions will be when the moves that are under way have ended.
    fn once_moved(&self, mut plan: Plan) -> Plan {
        for (partition, it) in &self.moves {
            let target = without(it.replicas(), it.removing_replicas());
            plan.entry(partition.clone()).and_modify(|replicas| *replicas = target);
        }
        plan
    }

    fn file_of(&self, current: &Plan) -> PlanFile {
        PlanFile::new(current, &plan::log_dirs(&self.admin, current, &self.running()))
    }
}
