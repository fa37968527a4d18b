//! Makes plans, by the rules that the controller places new partitions by.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use klamm::{Cluster, TopicPartition};
use klamm_cluster::controller::Placer;
use klamm_cluster::metadata::Broker;
use klamm_protocol::NodeId;

use super::args::Args;
use super::plan::{Plan, is_distinct};

/// A placer over the brokers that the plan may move replicas to.
pub(super) fn placer(args: &Args, cluster: &Cluster) -> Result<Placer> {
    ensure!(is_distinct(&args.broker_list), "--broker-list names a broker twice");
    for &id in &args.broker_list {
        ensure!(cluster.broker(id).is_some(), "--broker-list has {id}, which is no running broker");
    }
    let is_chosen = |id: i32| {
        !args.empty_broker.contains(&id)
            && (args.broker_list.is_empty() || args.broker_list.contains(&id))
    };
    let brokers = cluster.brokers().filter(|it| is_chosen(it.id())).map(|it| Broker {
        id: NodeId(it.id()),
        rack: it.rack().filter(|_| !args.disable_rack_aware).map(str::to_owned),
        ..Default::default()
    });
    let brokers = Vec::from_iter(brokers);
    ensure!(
        brokers.iter().all(|it| it.rack.is_some()) || brokers.iter().all(|it| it.rack.is_none()),
        "only some of the brokers have a rack; add --disable-rack-aware to do without racks"
    );
    Ok(Placer::new(&brokers, &mut rand::make_rng()))
}

/// Deals out the partitions anew, each with `factor` replicas or else as many as it has.
pub(super) fn spread(placer: &mut Placer, current: &Plan, factor: Option<usize>) -> Result<Plan> {
    let mut by_factor: BTreeMap<usize, Vec<TopicPartition>> = BTreeMap::new();
    for (partition, replicas) in current {
        by_factor.entry(factor.unwrap_or(replicas.len())).or_default().push(partition.clone());
    }
    let mut plan = Plan::new();
    for (factor, partitions) in by_factor {
        let placed = placer.place(partitions.len(), factor).with_context(|| {
            format!("{} needs {factor} brokers, and --broker-list has fewer", partitions[0])
        })?;
        let ids = |nodes: Vec<NodeId>| nodes.into_iter().map(|node| node.0).collect();
        plan.extend(partitions.into_iter().zip(placed.into_iter().map(ids)));
    }
    Ok(plan)
}

/// Replaces the `leaving` brokers wherever they are among `all` partitions, and moves nothing else.
pub(super) fn empty(
    placer: &mut Placer,
    all: &Plan,
    leaving: &[i32],
    may_drop: bool,
) -> Result<Plan> {
    let staying = |replicas: &[i32]| -> Vec<NodeId> {
        replicas.iter().filter(|id| !leaving.contains(id)).map(|&id| NodeId(id)).collect()
    };
    all.values().for_each(|replicas| placer.count(&staying(replicas)));
    let mut plan = Plan::new();
    for (partition, replicas) in all {
        let mut holders = staying(replicas);
        if holders.len() == replicas.len() {
            continue;
        }
        // In the same position, so that a preferred leader's successor is preferred too.
        let successor = |&id: &i32| match leaving.contains(&id) {
            true => placer.another(&holders).inspect(|&new| holders.push(new)).map(|new| new.0),
            false => Some(id),
        };
        let target = Vec::from_iter(replicas.iter().filter_map(successor));
        ensure!(!target.is_empty(), "no other broker is there to hold {partition}");
        ensure!(
            may_drop || target.len() == replicas.len(),
            "too few brokers are left for the {} replicas of {partition}; start another, or add \
             --allow-fewer-replicas",
            replicas.len()
        );
        plan.insert(partition.clone(), target);
    }
    Ok(plan)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn emptied(
        racks: &[(i32, &str)],
        replicas: &[&[i32]],
        may_drop: bool,
    ) -> Result<Vec<Vec<i32>>> {
        let broker = |&(id, rack): &(i32, &str)| Broker {
            id: NodeId(id),
            rack: Some(rack.into()),
            ..Default::default()
        };
        let brokers = Vec::from_iter(racks.iter().map(broker));
        let all = (0..).zip(replicas).map(|(n, ids)| (TopicPartition::new("t", n), ids.to_vec()));
        let placer = &mut Placer::new(&brokers, &mut rand::make_rng());
        Ok(empty(placer, &all.collect(), &[9], may_drop)?.into_values().collect())
    }

    #[test]
    fn a_leaving_broker_is_replaced_in_place_by_the_idlest_of_another_rack() {
        let racks = [(1, "a"), (2, "a"), (3, "b"), (4, "b")];
        let plan = emptied(&racks, &[&[9, 1], &[1, 3], &[3, 9]], false).unwrap();
        assert_eq!(plan, [[4, 1], [3, 2]]);
    }

    #[test]
    fn a_replica_is_dropped_only_if_that_is_allowed() {
        let (racks, replicas) = ([(1, "a"), (2, "a")], [&[9, 1, 2][..]]);
        assert!(emptied(&racks, &replicas, false).is_err());
        assert_eq!(emptied(&racks, &replicas, true).unwrap(), [[1, 2]]);
    }
}
