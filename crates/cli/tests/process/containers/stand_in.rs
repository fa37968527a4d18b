//! Stands in for Docker: a container is a process, its ports are loopback's, and its volume is a
//! temporary folder. Nothing else in its settings is changed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use regex_lite::{Captures, Regex};
use tempfile::{NamedTempFile, TempDir};
use tokio::net::TcpSocket;

use super::files::Container;
use crate::server::KLAMM;

pub(super) struct StandIn {
    containers: Vec<Container>,
    volumes: Vec<TempDir>,
    addresses: RefCell<BTreeMap<(usize, u16), SocketAddr>>,
    processes: Vec<Child>,
    log: NamedTempFile,
}

impl StandIn {
    pub(super) fn new(containers: Vec<Container>) -> StandIn {
        let volumes = containers.iter().map(|_| TempDir::new().unwrap()).collect();
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        StandIn { containers, volumes, addresses: RefCell::default(), processes: Vec::new(), log }
    }

    /// What stands for a port of a container.
    pub(super) fn inside(&self, index: usize, port: u16) -> SocketAddr {
        *self.addresses.borrow_mut().entry((index, port)).or_insert_with(free_address)
    }

    /// What stands for each container's port on the host.
    pub(super) fn published(&self) -> impl Iterator<Item = SocketAddr> {
        self.containers.iter().enumerate().map(|(index, it)| self.inside(index, it.published.1))
    }

    pub(super) fn volumes(&self) -> impl Iterator<Item = &Path> {
        self.volumes.iter().map(TempDir::path)
    }

    pub(super) fn start(&mut self, index: usize) {
        let Container { entrypoint, command, environment, .. } = &self.containers[index];
        assert_eq!(entrypoint[0], "klamm");
        let args = entrypoint[1..].iter().chain(command).map(|arg| self.mapped(index, "", arg));
        let variables = environment.iter().map(|(name, it)| (name, self.mapped(index, name, it)));
        let mut klamm = Command::new(KLAMM);
        klamm.args(args).env_clear().envs(variables).current_dir("/");
        klamm.stdout(Stdio::null()).stderr(self.log.as_file().try_clone().unwrap());
        self.processes.push(klamm.spawn().unwrap());
    }

    pub(super) fn is_healthy(&mut self, index: usize) -> bool {
        assert!(self.processes.iter_mut().all(|it| it.try_wait().unwrap().is_none()), "one ended");
        let port = Regex::new(r"/dev/tcp/127\.0\.0\.1/(\d+)").unwrap();
        let own = |found: &Captures<'_>| {
            format!("/dev/tcp/127.0.0.1/{}", self.inside(index, found[1].parse().unwrap()).port())
        };
        let (program, args) = self.containers[index].health_check.split_first().unwrap();
        let args = args.iter().map(|arg| port.replace_all(arg, own).into_owned());
        let status = Command::new(program).args(args).output().unwrap().status;
        assert!(matches!(status.code(), Some(0 | 1)), "Docker knows no health of {status}");
        status.success()
    }

    fn mapped(&self, index: usize, variable: &str, value: &str) -> String {
        let place = |is_it: &dyn Fn(&Container) -> bool| {
            let found = self.containers.iter().position(is_it);
            found.unwrap_or_else(|| panic!("{variable}={value} leads to no container"))
        };
        let address = |found: &Captures<'_>| {
            let port = found[2].parse().unwrap();
            let address = match &found[1] {
                "" => self.inside(index, port),
                // The host's, which only its clients can reach.
                "127.0.0.1" if variable == "KAFKA_ADVERTISED_LISTENERS" => {
                    let owner = place(&|it| it.published.0 == port);
                    assert_eq!(owner, index, "{variable}={value} leads to another container");
                    self.inside(owner, self.containers[owner].published.1)
                }
                name => self.inside(place(&|it| it.name == name), port),
            };
            address.to_string()
        };
        let value = Regex::new(r"([\w.-]*):(\d+)").unwrap().replace_all(value, address);
        value.replace(&self.containers[index].volume, self.volumes[index].path().to_str().unwrap())
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
        if std::thread::panicking() {
            eprintln!("the nodes' logs:\n{}", fs::read_to_string(self.log.path()).unwrap());
        }
    }
}

/// It is below the ports that the system hands out, so no other test takes it meanwhile.
fn free_address() -> SocketAddr {
    static NEXT: LazyLock<AtomicU16> =
        LazyLock::new(|| AtomicU16::new(rand::random_range(20_000..30_000)));
    let next = || SocketAddr::from(([127, 0, 0, 1], NEXT.fetch_add(1, Ordering::Relaxed)));
    // It does not listen, or a child that another test is starting could hold the port a moment longer.
    let is_free = |address| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(address).is_ok()
    };
    std::iter::repeat_with(next).take(1000).find(|it| is_free(*it)).unwrap()
}
