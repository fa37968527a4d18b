//! The things that are compared, and how each is made ready and started.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use super::clients::Clients;
use super::listener_rows::{self, Listeners};
use super::passes::Passes;
use super::programs::Programs;
use super::rows::Group;
use super::streams_rows::Streams;
use super::{cluster_rows, load, system_rows};
use crate::peers::{
    Broker, Cluster, Jars, Java, KAFKA_VERSION, Kafka, Klamm, Place, SPRING_VERSION, Software,
};

/// The heap and collector that Kafka's own start script chooses.
pub(super) const KAFKA_JVM: &[&str] = &[
    "-Xms1G",
    "-Xmx1G",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
];

/// Without these Kafka keeps a deleted topic's files for a minute, into the next rounds.
const KAFKA_PROMPT_DELETION: &[(&str, &str)] =
    &[("log.segment.delete.delay.ms", "500"), ("log.initial.task.delay.ms", "500")];

/// One of the things that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Side {
    Klamm,
    Kafka,
    Java,
    Rdkafka,
    FranzGo,
    Kacrab,
    Krafka,
    Spring,
    KafkaStreams,
    Kcat,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Side::Klamm => f.write_str("Klamm"),
            Side::Kafka => write!(f, "Apache Kafka {KAFKA_VERSION}"),
            Side::Java => write!(f, "Java client {KAFKA_VERSION}"),
            Side::Rdkafka => f.write_str("rdkafka 0.40"),
            Side::FranzGo => f.write_str("franz-go 1.22"),
            Side::Kacrab => f.write_str("kacrab 0.4"),
            Side::Krafka => f.write_str("krafka 0.28"),
            Side::Spring => write!(f, "Spring Kafka {SPRING_VERSION}"),
            Side::KafkaStreams => write!(f, "Kafka Streams {KAFKA_VERSION}"),
            Side::Kcat => f.write_str("kcat"),
        }
    }
}

/// The sides' software, and the warm brokers that the rows share.
pub(super) struct Stage {
    software: BTreeMap<Side, Software>,
    warm: BTreeMap<Side, Broker>,
    clusters: BTreeMap<Side, Cluster>,
    /// For the Java clients that work on both sides' brokers.
    java: Option<Java>,
    clients: Clients,
    listeners: Listeners,
    pub(super) streams: Streams,
    pub(super) system: system_rows::System,
    pub(super) programs: Programs,
    pub(super) passes: Passes,
    lasting: Vec<TempDir>,
}

impl Stage {
    pub(super) fn prepare(wanted: &[(Group, Side)], mut programs: Programs) -> Result<Stage> {
        let sides = |of: Group| -> BTreeSet<Side> {
            wanted.iter().filter(|(group, _)| *group == of).map(|(_, side)| *side).collect()
        };
        let has = |groups: &[Group]| wanted.iter().any(|(group, _)| groups.contains(group));
        let clients = sides(Group::Client);
        if has(&[Group::Broker, Group::System, Group::Cluster, Group::Growth]) {
            programs.prepare_bare()?;
        }
        if has(&[Group::System, Group::Growth]) {
            programs.prepare_client()?;
        }
        let mut software = BTreeMap::new();
        if wanted.iter().any(|&pair| pair != (Group::Broker, Side::Kafka)) {
            software.insert(Side::Klamm, Software::Klamm(programs.klamm()?));
        }
        // Latency is taken at a rate that Kafka sets, even if only Klamm is measured.
        if wanted.iter().any(|(_, side)| *side == Side::Kafka) || has(&[Group::System]) {
            software.insert(Side::Kafka, Software::Kafka(Jars::fetch(KAFKA_VERSION)?, KAFKA_JVM));
        }
        let listeners = Listeners::prepare(&sides(Group::Listener), &programs)?;
        let streams = Streams::prepare(&sides(Group::Streams), &programs)?;
        let java = has(&[Group::Failover, Group::System])
            .then(|| Java::compile(Jars::fetch(KAFKA_VERSION)?));
        let (warm, clusters, java) = (BTreeMap::new(), BTreeMap::new(), java.transpose()?);
        Ok(Stage {
            software,
            warm,
            clusters,
            java,
            clients: Clients::prepare(clients, &programs)?,
            listeners,
            streams,
            system: system_rows::System::default(),
            programs,
            passes: Passes::default(),
            lasting: Vec::new(),
        })
    }

    /// A new broker on an empty directory, with nothing else running, and when it was launched.
    pub(super) fn fresh_broker(&mut self, side: Side) -> Result<(Broker, Instant)> {
        self.rest();
        self.start(side, &[])
    }

    /// A new node that can be killed and started again, with nothing else running. Without a
    /// `data_dir`, its data goes when it does.
    pub(super) fn fresh_node(&mut self, side: Side, data_dir: Option<PathBuf>) -> Result<Cluster> {
        self.rest();
        let place = Place { data_dir, ..Place::on_loopback()? };
        Cluster::start_at(vec![place], self.software[&side].clone(), &[])
    }

    /// A new folder that stays until the run ends, for a round that makes thousands of files.
    /// Without a journal, ext4 steps over each inode that was freed in the last minute whenever it
    /// makes a file, so deleting them would slow the next round down.
    pub(super) fn lasting_folder(&mut self) -> Result<PathBuf> {
        let folder = tempfile::tempdir_in(crate::peers::folder("brokers")?)?;
        Ok(self.lasting.push_mut(folder).path().to_owned())
    }

    /// Ends every process, and deletes the lasting folders unless it is to `leave` them.
    pub(super) fn close(mut self, leave: bool) {
        self.rest();
        // A file system that discards blocks as it frees them waits for the disk at each file.
        std::thread::scope(|scope| {
            for folder in self.lasting {
                if leave {
                    eprintln!("left {}", folder.keep().display());
                } else {
                    eprintln!("deleting {}", folder.path().display());
                    scope.spawn(|| drop(folder));
                }
            }
        });
    }

    /// The side's long-running broker, which has been through [`load::warm_up`].
    pub(super) fn warm_broker(&mut self, side: Side) -> Result<&Broker> {
        if !self.warm.contains_key(&side) {
            eprintln!("warming {side} up");
            let (broker, _) = self.start(side, KAFKA_PROMPT_DELETION)?;
            load::warm_up(&broker)?;
            self.warm.insert(side, broker);
        }
        Ok(&self.warm[&side])
    }

    /// The side's three long-running nodes, warmed up.
    pub(super) fn warm_cluster(&mut self, side: Side) -> Result<&mut Cluster> {
        let cluster = match self.clusters.entry(side) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(place) => {
                eprintln!("warming a cluster of {side} up");
                let settings = if side == Side::Kafka { KAFKA_PROMPT_DELETION } else { &[] };
                let mut cluster = Cluster::start(self.software[&side].clone(), settings)?;
                cluster_rows::warm_up(&mut cluster)?;
                place.insert(cluster)
            }
        };
        Ok(cluster)
    }

    pub(super) fn java(&self) -> Result<Java> {
        self.java.clone().context("no row asked for the Java programs")
    }

    /// The client programs, and the Klamm that they all work on.
    pub(super) fn clients(&mut self) -> Result<(&mut Clients, &Broker)> {
        if !self.warm.contains_key(&Side::Klamm) {
            let (broker, _) = self.start(Side::Klamm, &[])?;
            self.warm.insert(Side::Klamm, broker);
        }
        Ok((&mut self.clients, &self.warm[&Side::Klamm]))
    }

    /// The listener programs, and the Klamm that they all work on.
    pub(super) fn listeners(&mut self) -> Result<(&mut Listeners, &Broker)> {
        if !self.warm.contains_key(&Side::Klamm) {
            self.warm.insert(Side::Klamm, self.klamm()?.start(listener_rows::BROKER)?);
        }
        Ok((&mut self.listeners, &self.warm[&Side::Klamm]))
    }

    /// A new Klamm and a new process of its client, with nothing else running.
    pub(super) fn fresh_client(&mut self) -> Result<(&mut Clients, Broker)> {
        let (broker, _) = self.fresh_broker(Side::Klamm)?;
        Ok((&mut self.clients, broker))
    }

    /// The release build, for its tools.
    pub(super) fn klamm(&self) -> Result<&Klamm> {
        match self.software.get(&Side::Klamm) {
            Some(Software::Klamm(klamm)) => Ok(klamm),
            _ => bail!("no row asked for Klamm"),
        }
    }

    /// Apache Kafka, for its tools.
    pub(super) fn jars(&self) -> Result<&Jars> {
        match self.software.get(&Side::Kafka) {
            Some(Software::Kafka(jars, _)) => Ok(jars),
            _ => bail!("no row asked for Apache Kafka"),
        }
    }

    /// Ends every process.
    pub(super) fn rest(&mut self) {
        self.clients.end_all();
        self.listeners.end_all();
        self.streams.end_all();
        self.system.end_all();
        self.warm.clear();
        self.clusters.clear();
    }

    fn start(&self, side: Side, kafka_settings: &[(&str, &str)]) -> Result<(Broker, Instant)> {
        match &self.software[&side] {
            Software::Klamm(klamm) => {
                let launched = Instant::now();
                Ok((klamm.start(&[])?, launched))
            }
            Software::Kafka(jars, jvm_flags) => {
                let formatted = Kafka::format(jars, kafka_settings)?;
                let launched = Instant::now();
                Ok((formatted.start(jvm_flags)?, launched))
            }
        }
    }
}
