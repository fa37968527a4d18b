//! Several processes of Klamm or of Apache Kafka as one cluster, from the same settings.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use tempfile::TempDir;

use super::broker::{log_file, new_home};
use super::daemon::Daemon;
use super::kafka::{ask_versions, format_storage, free_address};
use super::klamm::listening;
use super::{Jars, Klamm};

/// What the nodes run.
#[derive(Clone, Debug)]
pub(crate) enum Software {
    Klamm(Klamm),
    /// With these flags for the JVM.
    Kafka(Jars, &'static [&'static str]),
}

/// Where one node runs.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) client: SocketAddr,
    pub(crate) controller: SocketAddr,
    /// None for a temporary folder.
    pub(crate) data_dir: Option<PathBuf>,
    /// For Klamm, a command that becomes the node's own, such as `ip netns exec NAME`.
    pub(crate) wrapper: Vec<String>,
}

impl Place {
    pub(crate) fn on_loopback() -> Result<Place> {
        let (client, controller) = (free_address()?, free_address()?);
        Ok(Place { client, controller, data_dir: None, wrapper: Vec::new() })
    }
}

/// Nodes whose ids count from 1. Dropping it kills them and deletes their data; their logs stay.
#[derive(Debug)]
pub(crate) struct Cluster {
    software: Software,
    /// The lines of settings that all nodes have.
    shared: String,
    nodes: Vec<Node>,
    home: TempDir,
}

#[derive(Debug)]
struct Node {
    /// None while it is down.
    process: Option<Daemon>,
    place: Place,
    spare: SocketAddr,
    properties: PathBuf,
    data_dir: PathBuf,
    log: PathBuf,
}

impl Cluster {
    /// Settings for a run without faults: a busy machine moves no leader, and the coordinators'
    /// topics are small.
    pub(crate) const STEADY: &[(&str, &str)] = &[
        ("broker.session.timeout.ms", "60000"),
        ("default.replication.factor", "3"),
        ("offsets.topic.num.partitions", "6"),
        ("transaction.state.log.num.partitions", "6"),
    ];

    /// Starts three nodes on loopback, and returns once all serve. Each is broker and controller.
    /// In a setting's value, `{id}` stands for the node's id, `{listeners}` for the listeners that
    /// it would have, and `{spare}` for an address that is free for one more.
    pub(crate) fn start(software: Software, settings: &[(&str, &str)]) -> Result<Cluster> {
        let places = (0..3).map(|_| Place::on_loopback()).collect::<Result<_>>()?;
        Cluster::start_at(places, software, settings)
    }

    pub(crate) fn start_at(
        places: Vec<Place>,
        software: Software,
        settings: &[(&str, &str)],
    ) -> Result<Cluster> {
        let voters = (1..).zip(&places).map(|(id, place)| format!("{id}@{}", place.controller));
        let voters = voters.collect::<Vec<_>>().join(",");
        let mut shared =
            format!("controller.quorum.voters={voters}\ncontroller.listener.names=CONTROLLER\n");
        shared.extend(settings.iter().map(|(key, value)| format!("{key}={value}\n")));
        let mut cluster = Cluster { software, shared, nodes: Vec::new(), home: new_home()? };
        for place in places {
            let listeners =
                format!("PLAINTEXT://{},CONTROLLER://{}", place.client, place.controller);
            cluster.prepare(place, "broker,controller", &listeners)?;
        }
        cluster.ids().try_for_each(|id| cluster.launch(id))?;
        cluster.ids().try_for_each(|id| cluster.until_serving(id))?;
        Ok(cluster)
    }

    /// Starts one more node, which is only a broker, and gives its id once it serves.
    pub(crate) fn add_broker(&mut self) -> Result<i32> {
        let id = self.launch_broker(&[])?;
        self.until_serving(id)?;
        Ok(id)
    }

    /// The same with `settings` over the shared ones, and without waiting for it.
    pub(crate) fn launch_broker(&mut self, settings: &[(&str, &str)]) -> Result<i32> {
        let place = Place::on_loopback()?;
        let listeners = format!("PLAINTEXT://{}", place.client);
        let id = self.prepare(place, "broker", &listeners)?;
        let mut text = std::fs::read_to_string(&self.node(id).properties)?;
        text.extend(settings.iter().map(|(key, value)| format!("{key}={value}\n")));
        std::fs::write(&self.node(id).properties, text)?;
        self.launch(id)?;
        Ok(id)
    }

    pub(crate) fn ids(&self) -> RangeInclusive<i32> {
        1..=self.nodes.len() as i32
    }

    /// The value of `bootstrap.servers`.
    pub(crate) fn bootstrap(&self) -> String {
        self.ids().map(|id| self.address(id).to_string()).collect::<Vec<_>>().join(",")
    }

    /// Where clients reach a node.
    pub(crate) fn address(&self, id: i32) -> SocketAddr {
        self.node(id).place.client
    }

    /// What `{spare}` stood for in a node's settings.
    pub(crate) fn spare_address(&self, id: i32) -> SocketAddr {
        self.node(id).spare
    }

    pub(crate) fn data_dir(&self, id: i32) -> &Path {
        &self.node(id).data_dir
    }

    /// The file that receives a node's standard output and error, through all its restarts.
    pub(crate) fn log(&self, id: i32) -> &Path {
        &self.node(id).log
    }

    pub(crate) fn pid(&mut self, id: i32) -> Result<u32> {
        Ok(self.process(id)?.pid())
    }

    /// Fails if a node has ended that was neither stopped nor killed.
    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        let mut processes = self.nodes.iter_mut().filter_map(|node| node.process.as_mut());
        processes.try_for_each(Daemon::ensure_running)
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self, id: i32) -> Result<()> {
        self.process(id)?.ensure_running()?;
        self.node_mut(id).process = None;
        Ok(())
    }

    /// Sends SIGTERM and waits for a clean end.
    pub(crate) fn stop(&mut self, id: i32) -> Result<()> {
        self.process(id)?.stop()?;
        self.node_mut(id).process = None;
        Ok(())
    }

    pub(crate) fn signal(&mut self, id: i32, signal: Signal) -> Result<()> {
        self.process(id)?.signal(signal)
    }

    /// Starts a node, after stopping it if it is up, and returns once it serves. That takes a
    /// quorum: to bring several back, [`launch`](Self::launch) them all first.
    pub(crate) fn restart(&mut self, id: i32) -> Result<()> {
        if self.node(id).process.is_some() {
            self.stop(id)?;
        }
        self.launch(id)?;
        self.until_serving(id)
    }

    /// Starts the process of a node that is down, and does not wait for it.
    pub(crate) fn launch(&mut self, id: i32) -> Result<()> {
        let node = self.node(id);
        ensure!(node.process.is_none(), "node {id} is up already");
        let mut command = match &self.software {
            Software::Klamm(klamm) => klamm.serve(&node.place.wrapper),
            Software::Kafka(jars, jvm_flags) => {
                let mut java = jars.java(jvm_flags);
                java.arg("kafka.Kafka");
                java
            }
        };
        let process =
            Daemon::spawn(&format!("node {id}"), command.arg(&node.properties), &node.log);
        self.node_mut(id).process = Some(process?);
        Ok(())
    }

    pub(crate) fn until_serving(&mut self, id: i32) -> Result<()> {
        let (address, is_klamm) = (self.address(id), matches!(self.software, Software::Klamm(_)));
        self.process(id)?.until_ready(|output| {
            if is_klamm { listening(output).map(drop) } else { ask_versions(address).ok() }
        })
    }

    /// Writes the next node's settings, formats its storage if it needs that, and gives its id.
    fn prepare(&mut self, place: Place, roles: &str, listeners: &str) -> Result<i32> {
        let id = self.ids().end() + 1;
        let data_dir = place.data_dir.clone();
        let data_dir = data_dir.unwrap_or_else(|| self.home.path().join(format!("data-{id}")));
        let spare = free_address()?;
        let shared = self.shared.replace("{id}", &id.to_string()).replace("{listeners}", listeners);
        let text = format!(
            "node.id={id}\nprocess.roles={roles}\nlisteners={listeners}\nlog.dirs={}\n{}",
            data_dir.display(),
            shared.replace("{spare}", &spare.to_string())
        );
        let properties = self.home.path().join(format!("{id}.properties"));
        std::fs::write(&properties, text)?;
        let name = match &self.software {
            Software::Klamm(_) => "klamm",
            Software::Kafka(jars, _) => format_storage(jars, &properties).map(|()| "kafka")?,
        };
        let log = log_file(&format!("{name}-node{id}"), &self.home)?;
        self.nodes.push(Node { process: None, place, spare, properties, data_dir, log });
        Ok(id)
    }

    fn node(&self, id: i32) -> &Node {
        &self.nodes[id as usize - 1]
    }

    fn node_mut(&mut self, id: i32) -> &mut Node {
        &mut self.nodes[id as usize - 1]
    }

    fn process(&mut self, id: i32) -> Result<&mut Daemon> {
        self.node_mut(id).process.as_mut().with_context(|| format!("node {id} is down"))
    }
}
