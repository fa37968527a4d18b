//! What goes wrong, and when. It stays within the guarantee: a machine that may have lost records
//! counts as lost until the `admin` has seen it back in every in-sync set, and fewer than
//! `min.insync.replicas` are ever lost at once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use klamm_log::directory::DataDir;
use klamm_log::disk::Disk;
use rand::RngExt;
use rand::rngs::StdRng;

use super::admin::Loss;
use super::clients::World;
use super::machine::Machine;
use super::network::Switch;
use super::{PATIENCE, Time, pick};

/// How long faults go on once the topics exist.
const SPAN: Time = 6000;
/// With transactions, which need most of the cluster at once, the same faults take this much longer.
const TRANSACTION_STRETCH: Time = 2;
/// And before that, in the seeds that have them.
const FORMING_SPAN: Time = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    Kill,
    KillAll,
    /// In the middle of a disk operation.
    Crash,
    Stop,
    Pause,
    PowerCut,
    PowerCutOfAll,
    Wipe,
    /// The second of two directories fails, and may come back empty.
    BrokenDirectory,
    SlowDisk,
    FullDisk,
    Isolation,
    /// Between two nodes, or in one direction only.
    PartialPartition,
    /// Many frames are late, dropped or repeated.
    Storm,
}

impl Fault {
    pub(super) const ALL: [Fault; 14] = {
        use Fault::*;
        [
            Kill,
            KillAll,
            Crash,
            Stop,
            Pause,
            PowerCut,
            PowerCutOfAll,
            Wipe,
            BrokenDirectory,
            SlowDisk,
            FullDisk,
            Isolation,
            PartialPartition,
            Storm,
        ]
    };
}

/// A fault that has yet to end.
struct Ongoing {
    fault: Fault,
    node: i32,
    until: Time,
    blocked: Vec<(i32, i32)>,
}

pub(super) struct Faults {
    world: Rc<World>,
    rng: StdRng,
    /// Each seed leaves some kinds out, and so has more of the others.
    kinds: Vec<Fault>,
    usual_trouble: f64,
    max_interval: Time,
    next: Time,
    calm_from: Option<Time>,
    ongoing: Vec<Ongoing>,
    tally: BTreeMap<Fault, usize>,
}

impl Faults {
    pub(super) fn new(world: Rc<World>, mut rng: StdRng) -> Faults {
        let mut kinds = vec![pick(&mut rng, &[Fault::Kill, Fault::Isolation, Fault::Pause])];
        for fault in Fault::ALL {
            let weights: &[usize] = match fault {
                Fault::KillAll => &[0, 0, 0, 1],
                Fault::PowerCut | Fault::Wipe | Fault::Isolation => &[0, 2, 4],
                _ => &[0, 0, 1, 2],
            };
            kinds.extend(vec![fault; pick(&mut rng, weights)]);
        }
        Faults {
            usual_trouble: pick(&mut rng, &[0.0, 0.0005, 0.003]),
            max_interval: pick(&mut rng, &[400, 800, 1400]),
            world,
            rng,
            kinds,
            next: 0,
            calm_from: None,
            ongoing: Vec::new(),
            tally: BTreeMap::new(),
        }
    }

    /// By when the run must be over.
    pub(super) fn deadline(&self) -> Time {
        self.calm_from.unwrap_or(FORMING_SPAN) + PATIENCE
    }

    pub(super) fn into_tally(self) -> BTreeMap<Fault, usize> {
        self.tally
    }

    pub(super) fn step(&mut self, now: Time, machines: &mut [Machine], switch: &mut Switch) {
        let world = self.world.clone();
        for (node, loss) in &mut *world.losses.borrow_mut() {
            let machine = &machines[*node as usize - 1];
            loss.is_back = machine.is_serving() && !machine.has_broken_directory;
        }
        let stretch = if world.plan.has_transactions { TRANSACTION_STRETCH } else { 1 };
        if world.is_formed.get() {
            self.calm_from.get_or_insert(now + stretch * SPAN);
        }
        let is_stormy = match self.calm_from {
            Some(calm_from) => now < calm_from,
            None => world.plan.has_faults_while_forming && now < FORMING_SPAN,
        };
        let is_calm = self.calm_from.is_some() && !is_stormy;
        let ended: Vec<_> = self.ongoing.extract_if(.., |it| is_calm || it.until <= now).collect();
        for ongoing in ended {
            self.end(&mut machines[ongoing.node as usize - 1], switch, ongoing);
        }
        if is_stormy && now >= self.next {
            let (fault, node) =
                (pick(&mut self.rng, &self.kinds), self.rng.random_range(world.plan.nodes()));
            if self.begin(fault, node, now, machines, switch) {
                *self.tally.entry(fault).or_default() += 1;
                self.next = now + stretch * self.rng.random_range(0..self.max_interval);
            }
        }
        switch.trouble = match self.ongoing.iter().any(|it| it.fault == Fault::Storm) {
            true => 0.04,
            false => self.usual_trouble * f64::from(is_stormy),
        };
        if is_calm && !world.is_calm.replace(true) {
            tracing::info!("the faults stop");
            switch.hurry();
            for machine in machines {
                machine.disk.heal();
                machine.down_until = 0;
            }
        }
    }

    /// Returns whether it could be done now.
    fn begin(
        &mut self,
        fault: Fault,
        node: i32,
        now: Time,
        machines: &mut [Machine],
        switch: &Switch,
    ) -> bool {
        let plan = self.world.plan.clone();
        let longest = pick(&mut self.rng, &[100, 900, 900, 1800]);
        let until = now + self.rng.random_range(longest / 4..longest);
        let is_own = |it: &Ongoing| it.node == node && it.blocked.is_empty();
        let is_broken = |it: &Ongoing| it.fault == Fault::BrokenDirectory;
        if self.ongoing.iter().any(is_own) && fault < Fault::Isolation {
            return false;
        }
        let (machine, mut blocked) = (&mut machines[node as usize - 1], Vec::new());
        let is_harmless = plan.is_synced || !plan.brokers.contains(&node);
        match fault {
            Fault::Kill => machine.kill(),
            Fault::Stop => machine.stop(),
            Fault::Crash => machine.disk.crash_at(self.rng.random_range(0..80)),
            Fault::Pause => machine.is_paused = true,
            Fault::PowerCut if is_harmless || self.lose(machine, false) => machine.cut_power(),
            Fault::Wipe if self.lose(machine, true) => machine.replace_disk(),
            Fault::BrokenDirectory
                if plan.directories.len() > 1
                    && plan.brokers.contains(&node)
                    && self.lose(machine, false) =>
            {
                machine.has_broken_directory = true;
                machine.disk.fail_next_sync(plan.directories[1]);
                if self.rng.random() {
                    machine.disk.fail_next_write(plan.directories[1]);
                }
            }
            Fault::KillAll | Fault::PowerCutOfAll
                if (plan.is_synced || fault == Fault::KillAll)
                    && !self.ongoing.iter().any(is_broken) =>
            {
                for machine in &mut *machines {
                    if fault == Fault::KillAll {
                        machine.kill()
                    } else {
                        machine.cut_power()
                    }
                    machine.down_until = now + self.rng.random_range(0..400);
                }
            }
            Fault::SlowDisk => machine.pool.slow_down(pick(&mut self.rng, &[30, 150, 700])),
            Fault::FullDisk => machine.fill_disk(self.rng.random_range(0..1000)),
            Fault::Isolation | Fault::PartialPartition => {
                let others = plan.nodes().filter(|other| *other != node);
                blocked.extend(others.flat_map(|other| [(node, other), (other, node)]));
                let other = pick(&mut self.rng, &blocked);
                match self.rng.random_range(0..4) {
                    _ if fault == Fault::Isolation => {}
                    0 => blocked.retain(|pair| pair.0 == node),
                    1 => blocked.retain(|pair| pair.1 == node),
                    2 => blocked = vec![other],
                    _ => blocked = vec![other, (other.1, other.0)],
                }
                switch.block(&blocked);
            }
            Fault::Storm => {}
            _ => return false,
        }
        if matches!(fault, Fault::Kill | Fault::Stop | Fault::PowerCut | Fault::Wipe) {
            machines[node as usize - 1].down_until = until;
        }
        tracing::info!("{fault:?} at node {node} until {until} {blocked:?}");
        self.ongoing.push(Ongoing { fault, node, until, blocked });
        true
    }

    fn end(&mut self, machine: &mut Machine, switch: &Switch, ongoing: Ongoing) {
        switch.unblock(&ongoing.blocked);
        match ongoing.fault {
            Fault::Pause => machine.is_paused = false,
            Fault::SlowDisk => machine.pool.slow_down(0),
            Fault::FullDisk => machine.free_disk(),
            Fault::BrokenDirectory => {
                machine.cut_power();
                machine.disk.heal();
                let directory = Path::new(self.world.plan.directories[1]);
                if self.rng.random() && machine.disk.remove_dir(directory).is_ok() {
                    tracing::info!("node {} gets an empty {directory:?}", machine.id);
                    machine.disk.sync_dir(Path::new("/")).unwrap();
                }
            }
            _ => {}
        }
        machine.has_broken_directory &= ongoing.fault != Fault::BrokenDirectory;
    }

    /// Counts the machine as lost, if the guarantee allows that now.
    fn lose(&self, machine: &Machine, is_wiped: bool) -> bool {
        let World { plan, losses, is_formed, .. } = &*self.world;
        let (mut losses, node) = (losses.borrow_mut(), machine.id);
        let brokers: BTreeSet<_> =
            losses.keys().chain([&node]).filter(|node| plan.brokers.contains(node)).collect();
        let loses_vote = is_wiped && plan.controllers.contains(&node);
        let has_spare_vote =
            plan.controllers.clone().count() > 1 && losses.values().all(|it| it.vote.is_none());
        if !is_formed.get()
            || losses.contains_key(&node)
            || brokers.len() >= plan.min_in_sync
            || loses_vote && !has_spare_vote
        {
            return false;
        }
        machine.disk.heal();
        let identity = || DataDir::inspect(&machine.disk, Path::new(plan.directories[0]));
        let vote = loses_vote.then(|| identity().unwrap().expect("it has run").directory_id);
        losses.insert(node, Loss { vote, is_back: false });
        true
    }
}
