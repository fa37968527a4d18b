//! The ZooKeeper that comes with an old Kafka.

use std::net::TcpStream;

use anyhow::Result;

use super::broker::{data_dir, new_home};
use super::kafka::free_address;
use super::{Broker, CHEAP_JVM, Jars};

/// Starts one server with empty storage, and returns as soon as it listens.
pub(super) fn start(jars: &Jars) -> Result<Broker> {
    let (home, address) = (new_home()?, free_address()?);
    let settings = home.path().join("zoo.cfg");
    let text = format!(
        "dataDir={}\nclientPortAddress={}\nclientPort={}\nadmin.enableServer=false\nforceSync=no\n",
        data_dir(&home).display(),
        address.ip(),
        address.port()
    );
    std::fs::write(&settings, text)?;
    let mut java = jars.java(CHEAP_JVM);
    java.arg("org.apache.zookeeper.server.ZooKeeperServerMain").arg(&settings);
    Broker::start("zookeeper", java, home, |_| TcpStream::connect(address).ok().map(|_| address))
}
