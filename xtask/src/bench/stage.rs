//! The things that are compared, and how each is made ready and started.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use anyhow::Result;

use super::load;
use crate::peers::{Broker, Jars, KAFKA_VERSION, Kafka, Klamm, Profile};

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
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Side::Klamm => f.write_str("Klamm"),
            Side::Kafka => write!(f, "Apache Kafka {KAFKA_VERSION}"),
        }
    }
}

enum Software {
    Klamm(Klamm),
    Kafka(Jars),
}

/// The sides' software, and the warm brokers that the rows share.
pub(super) struct Stage {
    software: BTreeMap<Side, Software>,
    warm: BTreeMap<Side, Broker>,
}

impl Stage {
    pub(super) fn prepare(sides: impl Iterator<Item = Side>) -> Result<Stage> {
        let mut software = BTreeMap::new();
        for side in sides.collect::<std::collections::BTreeSet<Side>>() {
            let ready = match side {
                Side::Klamm => Software::Klamm(Klamm::build(Profile::Release)?),
                Side::Kafka => Software::Kafka(Jars::fetch(KAFKA_VERSION)?),
            };
            software.insert(side, ready);
        }
        Ok(Stage { software, warm: BTreeMap::new() })
    }

    /// A new broker on an empty directory, with nothing else running, and when it was launched.
    pub(super) fn fresh_broker(&mut self, side: Side) -> Result<(Broker, Instant)> {
        self.warm.clear();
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

    fn start(&self, side: Side, kafka_settings: &[(&str, &str)]) -> Result<(Broker, Instant)> {
        match &self.software[&side] {
            Software::Klamm(klamm) => {
                let launched = Instant::now();
                Ok((klamm.start(&[])?, launched))
            }
            Software::Kafka(jars) => {
                let formatted = Kafka::format(jars, kafka_settings)?;
                let launched = Instant::now();
                Ok((formatted.start(KAFKA_JVM)?, launched))
            }
        }
    }
}
