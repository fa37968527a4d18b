//! The things that are compared, and how each is made ready and started.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::clients::Clients;
use super::listener_rows::{self, Listeners};
use super::rows::Group;
use super::streams_rows::Streams;
use super::{cluster_rows, load};
use crate::peers::{
    Broker, Built, Cluster, Jars, Java, KAFKA_VERSION, Kafka, Klamm, SPRING_VERSION, Software,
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
    /// For the producer that works on the clusters.
    java: Option<Java>,
    clients: Clients,
    listeners: Listeners,
    pub(super) streams: Streams,
}

impl Stage {
    pub(super) fn prepare(wanted: &[(Group, Side)]) -> Result<Stage> {
        let sides = |of: Group| -> BTreeSet<Side> {
            wanted.iter().filter(|(group, _)| *group == of).map(|(_, side)| *side).collect()
        };
        let (clusters, clients) = (sides(Group::Cluster), sides(Group::Client));
        let (brokers, tools) = (
            &(&sides(Group::Broker) | &sides(Group::Transactions)) | &clusters,
            sides(Group::Tools),
        );
        let mut software = BTreeMap::new();
        if wanted.iter().any(|&pair| pair != (Group::Broker, Side::Kafka)) {
            let klamm = Klamm::among(&Built::release("klamm-cli")?)?;
            software.insert(Side::Klamm, Software::Klamm(klamm));
        }
        if brokers.contains(&Side::Kafka) || tools.contains(&Side::Kafka) {
            software.insert(Side::Kafka, Software::Kafka(Jars::fetch(KAFKA_VERSION)?, KAFKA_JVM));
        }
        let listeners = Listeners::prepare(&sides(Group::Listener))?;
        let streams = Streams::prepare(&sides(Group::Streams))?;
        let java = (!clusters.is_empty()).then(|| Java::compile(Jars::fetch(KAFKA_VERSION)?));
        let (warm, clusters, java) = (BTreeMap::new(), BTreeMap::new(), java.transpose()?);
        Ok(Stage {
            software,
            warm,
            clusters,
            java,
            clients: Clients::prepare(clients)?,
            listeners,
            streams,
        })
    }

    /// A new broker on an empty directory, with nothing else running, and when it was launched.
    pub(super) fn fresh_broker(&mut self, side: Side) -> Result<(Broker, Instant)> {
        self.rest();
        self.start(side, &[])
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

    /// The side's three long-running nodes, warmed up, and Kafka's client to work on them.
    pub(super) fn warm_cluster(&mut self, side: Side) -> Result<(&mut Cluster, &Java)> {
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
        Ok((cluster, self.java.as_ref().context("no cluster was prepared")?))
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
