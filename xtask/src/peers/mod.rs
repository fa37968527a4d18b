//! Other people's Kafka software, fetched into `target/peers/`, and brokers to run it against.

mod broker;
mod cargo;
mod clients;
mod cluster;
pub(crate) mod connection;
mod daemon;
mod jars;
mod java;
mod kafka;
mod klamm;
pub(crate) mod process;
mod programs;
mod pulse;
mod survey;
mod zookeeper;

use std::path::PathBuf;

pub(crate) use broker::{Broker, segments};
pub(crate) use cargo::{Built, cargo};
pub(crate) use clients::{go_program, playwright, python, rival};
pub(crate) use cluster::{Cluster, Place, Software};
pub(crate) use jars::{CHEAP_JVM, Jars, KAFKA_VERSION, SPRING_VERSION};
pub(crate) use java::Java;
pub(crate) use kafka::{Kafka, free_address};
pub(crate) use klamm::Klamm;
pub(crate) use programs::{Program, require, run};
pub(crate) use pulse::{Ack, Pulse, Sent, now_ms};

/// A folder under `target/peers/`, which is created if it is missing.
pub(crate) fn folder(name: &str) -> anyhow::Result<PathBuf> {
    let path = crate::root().join("target/peers").join(name);
    std::fs::create_dir_all(&path)?;
    Ok(path)
}

/// Runs `fetch` on the folder `name`, unless it last succeeded there with the same `recipe`.
pub(crate) fn cached(
    name: &str,
    recipe: &str,
    fetch: impl FnOnce(&std::path::Path) -> anyhow::Result<()>,
) -> anyhow::Result<PathBuf> {
    let lock = std::fs::File::create(folder("")?.join(format!("{name}.lock")))?;
    lock.lock()?;
    let path = folder(name)?;
    let stamp = path.join("recipe");
    if !std::fs::read_to_string(&stamp).is_ok_and(|old| old == recipe) {
        eprintln!("fetching {name} into {}", path.display());
        std::fs::remove_dir_all(&path)?;
        std::fs::create_dir(&path)?;
        fetch(&path)?;
        std::fs::write(stamp, recipe)?;
    }
    Ok(path)
}
