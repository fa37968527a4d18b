//! Making a fault, undoing it, and telling when the cluster has got over it.

use std::thread::sleep;

use anyhow::{Context, Result, ensure};
use klamm_protocol::Uuid;
use rustix::process::Signal;

use super::clients::Clients;
use super::lab::{Cut, Lab, NODES};
use super::plan::{Fault, Kind, Target};
use crate::peers::Cluster;
use crate::peers::process::eventually;

pub(super) struct Victims<'a> {
    cluster: &'a mut Cluster,
    lab: &'a Lab,
    /// The data directories that are gone, and so must not stay voters.
    wiped: Vec<Uuid>,
}

impl<'a> Victims<'a> {
    pub(super) fn new(cluster: &'a mut Cluster, lab: &'a Lab) -> Victims<'a> {
        Victims { cluster, lab, wiped: Vec::new() }
    }

    /// Returns once the fault is undone and every node serves, in sync or not.
    pub(super) fn inflict(&mut self, fault: &Fault) -> Result<()> {
        let id = match fault.target {
            Target::Node(id) => id,
            Target::Controller => eventually(|| self.cluster.quorum())?.leader_id,
        };
        let (next, last) = (id % NODES + 1, (id + 1) % NODES + 1);
        let cuts = cuts(fault, id, [next, last]);

        let mut down = Vec::new();
        match fault.kind {
            Kind::Kill => down.push(id),
            Kind::KillAll => down.extend([id, next, last]),
            Kind::Wipe => {
                let voters = eventually(|| self.cluster.quorum())?.current_voters;
                let voter = voters.iter().find(|voter| voter.replica_id == id);
                self.wiped.push(voter.context("it is no voter")?.replica_directory_id);
                down.push(id);
            }
            Kind::Pause => self.cluster.signal(id, Signal::STOP)?,
            Kind::FullDisk => self.lab.fill_disk(id)?,
            Kind::RollingRestart => return self.roll([id, next, last], fault),
            Kind::Isolate | Kind::CutLink | Kind::OneWayPackets | Kind::OneWayCalls => {
                cuts.iter().try_for_each(|&(from, to, cut)| self.lab.cut(from, to, cut))?;
            }
        }
        down.iter().try_for_each(|&id| self.cluster.kill(id))?;
        if fault.kind == Kind::Wipe {
            std::fs::remove_dir_all(self.cluster.data_dir(id))?;
        }

        sleep(fault.length / 2);
        if fault.with_kill {
            self.cluster.kill(last)?;
            down.push(last);
        }
        sleep(fault.length / 2);

        match fault.kind {
            Kind::Pause => self.cluster.signal(id, Signal::CONT)?,
            Kind::FullDisk => self.lab.free_disk(id)?,
            _ => cuts.iter().try_for_each(|&(from, to, cut)| self.lab.mend(from, to, cut))?,
        }
        down.iter().try_for_each(|&id| self.cluster.launch(id))?;
        self.cluster.ensure_running()?;
        down.iter().try_for_each(|&id| self.cluster.until_serving(id))
    }

    /// Waits until the cluster is whole, and both clients write to every partition.
    pub(super) fn until_recovered(&mut self, clients: &mut Clients) -> Result<()> {
        self.until_whole()?;
        clients.until_all_write()
    }

    /// Waits until every replica is in sync, and every node is a voter with the disk that it has.
    pub(super) fn until_whole(&mut self) -> Result<()> {
        let outcome = eventually(|| {
            self.cluster.ensure_in_sync()?;
            let voters = self.cluster.quorum()?.current_voters;
            let are_new = voters.iter().all(|v| !self.wiped.contains(&v.replica_directory_id));
            ensure!(are_new && voters.len() == NODES as usize, "the voters are {voters:?}");
            Ok(())
        });
        self.cluster.ensure_running().and(outcome)
    }

    fn roll(&mut self, order: [i32; 3], fault: &Fault) -> Result<()> {
        for id in order {
            self.cluster.stop(id)?;
            sleep(fault.length);
            self.cluster.restart(id)?;
        }
        Ok(())
    }
}

/// The links that a fault at node `id` cuts, each from one node to another.
fn cuts(fault: &Fault, id: i32, others: [i32; 2]) -> Vec<(i32, i32, Cut)> {
    let both_ways = |other: i32| [(id, other, Cut::Packets), (other, id, Cut::Packets)];
    let one_way = |cut: Cut| {
        others
            .map(|other| if fault.is_outward { (id, other, cut) } else { (other, id, cut) })
            .into()
    };
    match fault.kind {
        Kind::Isolate => others.map(both_ways).concat(),
        Kind::CutLink => both_ways(others[0]).into(),
        Kind::OneWayPackets => one_way(Cut::Packets),
        Kind::OneWayCalls => one_way(Cut::Calls),
        _ => Vec::new(),
    }
}
