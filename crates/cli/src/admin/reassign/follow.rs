//! `--list`, `--verify` and `--cancel`.

use std::collections::BTreeSet;

use anyhow::Result;
use klamm::admin::NewReassignment;
use serde_json::json;

use super::plan::{self, Plan};
use super::{Tool, names, plural, print, throttle};

impl Tool<'_> {
    pub(super) fn list(&self) -> Result<()> {
        let is_json = self.args.format.json;
        let mut lines = Vec::from_iter((!is_json).then(|| match self.moves.is_empty() {
            true => "No partition reassignments found.".to_owned(),
            false => "Current partition reassignments:".to_owned(),
        }));
        for (partition, it) in &self.moves {
            let (replicas, adding, removing) =
                (it.replicas(), it.adding_replicas(), it.removing_replicas());
            lines.push(if is_json {
                let (topic, partition) = (partition.topic(), partition.partition());
                json!({
                    "topic": topic,
                    "partition": partition,
                    "replicas": replicas,
                    "adding": adding,
                    "removing": removing,
                })
                .to_string()
            } else {
                let lists = [("replicas", replicas), ("adding", adding), ("removing", removing)];
                let lists = lists.into_iter().filter(|(_, ids)| !ids.is_empty());
                let lists = lists.map(|(name, ids)| format!(" {name}: {}.", names(ids)));
                format!("{partition}:{}", String::from_iter(lists))
            });
        }
        print(&lines, true)
    }

    pub(super) fn verify(&self, plan: &Plan) -> Result<()> {
        let (current, is_json) = (plan::current(&self.admin, plan)?, self.args.format.json);
        let mut lines =
            Vec::from_iter((!is_json).then(|| "Status of partition reassignment:".into()));
        for (partition, target) in plan {
            let (name, replicas) =
                (names([partition]), current.get(partition).map_or(&[][..], |it| it));
            let (status, words) = if self.moves.contains_key(partition) {
                ("in_progress", format!("Reassignment of partition {name} is still in progress."))
            } else if replicas == target {
                ("completed", format!("Reassignment of partition {name} is completed."))
            } else {
                let words = format!(
                    "There is no active reassignment of partition {name}, but replica set is {} \
                     rather than {}.",
                    names(replicas),
                    names(target)
                );
                ("differs", words)
            };
            lines.push(match is_json {
                true => json!({
                    "topic": partition.topic(),
                    "partition": partition.partition(),
                    "status": status,
                    "replicas": replicas,
                    "target": target,
                })
                .to_string(),
                false => words,
            });
        }
        lines.extend((!is_json).then(String::new));
        if self.moves.is_empty() {
            lines.extend(self.lift_throttles(Some(plan))?);
        }
        print(&lines, true)
    }

    /// Fails while a broker has a replica, so that a script can wait for it.
    pub(super) fn verify_empty(&self) -> Result<()> {
        let (all, mut lines, mut are_empty) = (self.everything()?, Vec::new(), true);
        for id in &self.args.empty_broker {
            let held = all.values().filter(|replicas| replicas.contains(id)).count();
            let leaving =
                self.moves.values().filter(|it| it.removing_replicas().contains(id)).count();
            are_empty &= held == 0;
            lines.push(match held {
                _ if self.args.format.json => {
                    json!({ "broker": id, "replicas": held, "leaving": leaving }).to_string()
                }
                0 => format!("Broker {id} holds no replicas."),
                _ => format!(
                    "Broker {id} holds {held} replica{}, {leaving} being moved.",
                    plural(held)
                ),
            });
        }
        if self.args.verify && self.moves.is_empty() {
            lines.extend(self.lift_throttles(None)?);
        }
        print(&lines, are_empty)
    }

    /// Without a plan, it takes back the moves away from the brokers to be emptied.
    pub(super) fn cancel(&self, plan: Option<Plan>) -> Result<()> {
        let active = self.moves.iter().filter(|(partition, it)| match &plan {
            Some(plan) => plan.contains_key(partition),
            None => self.is_on_leaving_broker(it.removing_replicas()),
        });
        let active = Vec::from_iter(active.map(|(partition, _)| partition));
        let (mut lines, all_cancelled) =
            self.alter(active.iter().map(|&it| NewReassignment::cancel(it)));
        if !self.args.format.json {
            let s = plural(active.len());
            lines.insert(
                0,
                match all_cancelled {
                    _ if active.is_empty() => {
                        "None of the specified partition reassignments are active.".into()
                    }
                    true => format!(
                        "Successfully cancelled partition reassignment{s} for: {}",
                        names(&active)
                    ),
                    false => format!("Error cancelling partition reassignment{s} for:"),
                },
            );
            // Kafka's tool says this of moves between directories.
            lines.extend(
                all_cancelled.then(|| "None of the specified partition moves are active.".into()),
            );
        }
        if all_cancelled {
            lines.extend(self.lift_throttles(plan.as_ref())?);
        }
        print(&lines, all_cancelled)
    }

    /// From the running brokers, and from the plan's topics or those of the brokers to be emptied.
    fn lift_throttles(&self, plan: Option<&Plan>) -> Result<Vec<String>> {
        if self.args.preserve_throttles {
            return Ok(Vec::new());
        }
        let topics: BTreeSet<String> = match plan {
            Some(plan) => plan::topics(plan).into_iter().map(str::to_owned).collect(),
            None => {
                let all = self.everything()?;
                throttle::topics_leaving(&self.admin, plan::topics(&all), &self.args.empty_broker)?
            }
        };
        let brokers = self.running();
        throttle::clear(&self.admin, &brokers, &topics)?;
        if self.args.format.json {
            let cleared = json!({ "cleared_throttles": { "brokers": brokers, "topics": topics } });
            return Ok(vec![cleared.to_string()]);
        }
        let levels =
            [("broker", brokers.len(), names(&brokers)), ("topic", topics.len(), names(&topics))];
        let lines =
            levels.into_iter().filter(|(_, count, _)| *count > 0).map(|(level, count, names)| {
                format!("Clearing {level}-level throttles on {level}{} {names}", plural(count))
            });
        Ok(lines.collect())
    }
}
