//! Apache Kafka as one node: both broker and controller, or beside a ZooKeeper if it is old.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::broker::{data_dir, new_home};
use super::{Broker, CHEAP_JVM, Jars, run, zookeeper};

/// A formatted node that has not been started.
#[derive(Debug)]
pub(crate) struct Kafka {
    jars: Jars,
    home: TempDir,
    properties: PathBuf,
    address: SocketAddr,
    zookeeper: Option<Box<Broker>>,
}

impl Kafka {
    /// Writes the node's settings, among which `settings` prevail, and formats its storage.
    pub(crate) fn format(jars: &Jars, settings: &[(&str, &str)]) -> Result<Kafka> {
        let home = new_home()?;
        let address = free_address()?;
        let zookeeper = jars.needs_zookeeper().then(|| zookeeper::start(jars)).transpose()?;
        let roles = match &zookeeper {
            Some(zookeeper) => format!(
                "broker.id=1\n\
                 zookeeper.connect={}\n\
                 listeners=PLAINTEXT://{address}\n",
                zookeeper.address()
            ),
            None => format!(
                "process.roles=broker,controller\n\
                 node.id=1\n\
                 controller.quorum.voters=1@{controller}\n\
                 controller.listener.names=CONTROLLER\n\
                 listeners=PLAINTEXT://{address},CONTROLLER://{controller}\n",
                controller = free_address()?
            ),
        };
        let mut text = format!(
            "{roles}\
             advertised.listeners=PLAINTEXT://{address}\n\
             log.dirs={}\n\
             offsets.topic.replication.factor=1\n\
             transaction.state.log.replication.factor=1\n\
             transaction.state.log.min.isr=1\n\
             share.coordinator.state.topic.replication.factor=1\n\
             share.coordinator.state.topic.min.isr=1\n",
            data_dir(&home).display()
        );
        text.extend(settings.iter().map(|(key, value)| format!("{key}={value}\n")));
        let properties = home.path().join("server.properties");
        std::fs::write(&properties, text)?;

        if zookeeper.is_none() {
            format_storage(jars, &properties)?;
        }
        let zookeeper = zookeeper.map(Box::new);
        Ok(Kafka { jars: jars.clone(), home, properties, address, zookeeper })
    }

    /// For settings with `listeners` of their own: the address of the one without security.
    pub(crate) fn at(self, address: SocketAddr) -> Kafka {
        Kafka { address, ..self }
    }

    /// Starts the node, and returns as soon as it answers a request.
    pub(crate) fn start(self, jvm_flags: &[&str]) -> Result<Broker> {
        let mut java = self.jars.java(jvm_flags);
        java.arg("kafka.Kafka").arg(&self.properties);
        let address = self.address;
        let ready = |_: &str| ask_versions(address).ok().map(|()| address);
        let mut broker = Broker::start("kafka", java, self.home, ready)?;
        broker.zookeeper = self.zookeeper;
        Ok(broker)
    }
}

pub(super) fn format_storage(jars: &Jars, properties: &Path) -> Result<()> {
    let mut format = jars.java(CHEAP_JVM);
    format.args(["kafka.tools.StorageTool", "format", "-t", "AAAAAAAAAAAAAAAAAAAAAg"]);
    run(format.arg("-c").arg(properties)).map(drop)
}

pub(super) fn ask_versions(address: SocketAddr) -> std::io::Result<()> {
    // The size, then ApiVersions at version 0, with correlation id 0 and no client id.
    const REQUEST: [u8; 14] = [0, 0, 0, 10, 0, 18, 0, 0, 0, 0, 0, 0, 0xff, 0xff];
    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(Duration::from_secs(5)))?;
    socket.write_all(&REQUEST)?;
    socket.read_exact(&mut [0; 4])
}

/// Kafka must be told its ports. They come from below the range that systems give to outgoing
/// connections, so that none is taken in the seconds before Kafka binds it.
pub(crate) fn free_address() -> Result<SocketAddr> {
    const FIRST: u32 = 20_000;
    const COUNT: u32 = 12_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let start = std::process::id().wrapping_mul(101) % COUNT;
    (0..COUNT)
        .map(|_| FIRST + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % COUNT)
        .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port as u16)))
        .find(|address| TcpListener::bind(address).is_ok())
        .context("no free port on loopback")
}
