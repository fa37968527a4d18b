//! Three machines on one: each node has a network namespace and a disk in memory.
//!
//! The clients run in the namespace in the middle, which routes between the nodes and so can drop
//! their packets in silence. All of it ends with the last process.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::peers::{Place, run};

pub(super) const NODES: i32 = 3;
const CLIENT_PORT: u16 = 9092;
const CONTROLLER_PORT: u16 = 9093;
const DISKS: &str = "/run/disks";
/// Memory is taken only as it is used.
const DISK_BYTES: u64 = 8 << 30;
const NEEDS: &str = "the fault run needs Linux, the commands `ip` (iproute2), `unshare` and `mount`, \
                     and either root or user namespaces: without them no link can be cut and no \
                     disk filled";

/// A command that runs its arguments in new network and mount namespaces.
pub(super) fn enter() -> Result<Command> {
    let unshare = || {
        let mut unshare = Command::new("unshare");
        unshare.args(["--net", "--mount"]);
        unshare.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
        unshare
    };
    run(unshare().args(["ip", "link", "set", "lo", "up"])).context(NEEDS)?;
    Ok(unshare())
}

/// Names this process's network and mount namespaces.
pub(super) fn namespaces() -> Result<PathBuf> {
    Ok(fs::read_link("/proc/self/ns/net")?.join(fs::read_link("/proc/self/ns/mnt")?))
}

/// What a cut stops on its way from one node to another.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cut {
    Packets,
    /// The connections that the first makes, and not its replies on those of the second.
    Calls,
}

#[derive(Debug)]
pub(super) struct Lab(());

impl Lab {
    /// `outside` is what [`namespaces`] gave before [`enter`].
    pub(super) fn build(outside: &Path) -> Result<Lab> {
        let inside = namespaces()?;
        let is_apart =
            outside.iter().count() == 2 && outside.iter().zip(&inside).all(|(a, b)| a != b);
        ensure!(is_apart, "--inside is only for the command's own use");
        let build = || {
            // `ip netns` keeps its names there.
            tool("mount -t tmpfs none /run")?;
            tool("ip link set lo up")?;
            fs::write("/proc/sys/net/ipv4/ip_forward", "1")?;
            for id in 1..=NODES {
                let (node, router) = (address(id), Ipv4Addr::new(10, 0, id as u8, 1));
                tool(&format!("ip netns add node{id}"))?;
                tool(&format!("ip link add to{id} type veth peer name eth0 netns node{id}"))?;
                tool(&format!("ip address add {router}/24 dev to{id}"))?;
                tool(&format!("ip link set to{id} up"))?;
                tool(&format!("ip -n node{id} address add {node}/24 dev eth0"))?;
                tool(&format!("ip -n node{id} link set lo up"))?;
                tool(&format!("ip -n node{id} link set eth0 up"))?;
                tool(&format!("ip -n node{id} route add default via {router}"))?;
                fs::create_dir_all(disk(id))?;
                tool(&format!("mount -t tmpfs -o size={DISK_BYTES} none {DISKS}/{id}"))?;
            }
            anyhow::Ok(Lab(()))
        };
        build().context(NEEDS)
    }

    pub(super) fn places(&self) -> Vec<Place> {
        let place = |id| Place {
            client: (address(id), CLIENT_PORT).into(),
            controller: (address(id), CONTROLLER_PORT).into(),
            data_dir: Some(disk(id).join("data")),
            wrapper: ["ip", "netns", "exec", &format!("node{id}")].map(String::from).into(),
        };
        (1..=NODES).map(place).collect()
    }

    pub(super) fn cut(&self, from: i32, to: i32, cut: Cut) -> Result<()> {
        tool(&format!("ip rule add {}", rule(from, to, cut)))
    }

    pub(super) fn mend(&self, from: i32, to: i32, cut: Cut) -> Result<()> {
        tool(&format!("ip rule delete {}", rule(from, to, cut)))
    }

    /// Shrinks a disk to a little over what it holds, and takes the rest.
    pub(super) fn fill_disk(&self, id: i32) -> Result<()> {
        let space = rustix::fs::statvfs(disk(id))?;
        resize(id, (space.f_blocks - space.f_bfree) * space.f_frsize + (32 << 20))?;
        let (mut ballast, block) = (File::create(disk(id).join("ballast"))?, vec![0; 1 << 20]);
        loop {
            match ballast.write_all(&block) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::StorageFull => return Ok(()),
                Err(error) => bail!("filling the disk of node {id}: {error}"),
            }
        }
    }

    pub(super) fn free_disk(&self, id: i32) -> Result<()> {
        fs::remove_file(disk(id).join("ballast"))?;
        resize(id, DISK_BYTES)
    }

    pub(super) fn copy_disks(&self, to: &Path) -> Result<()> {
        run(Command::new("cp").arg("-r").args((1..=NODES).map(disk)).arg(to)).map(drop)
    }
}

fn address(id: i32) -> Ipv4Addr {
    Ipv4Addr::new(10, 0, id as u8, 2)
}

fn disk(id: i32) -> PathBuf {
    Path::new(DISKS).join(id.to_string())
}

fn rule(from: i32, to: i32, cut: Cut) -> String {
    let ports = match cut {
        Cut::Packets => String::new(),
        Cut::Calls => format!("ipproto tcp dport {CLIENT_PORT}-{CONTROLLER_PORT}"),
    };
    format!("from {} to {} {ports} blackhole", address(from), address(to))
}

fn resize(id: i32, bytes: u64) -> Result<()> {
    tool(&format!("mount --options-mode ignore -o remount,size={bytes} {DISKS}/{id}"))
}

/// Runs a command none of whose words has a space.
fn tool(line: &str) -> Result<()> {
    let mut words = line.split_whitespace();
    run(Command::new(words.next().context("an empty command")?).args(words)).map(drop)
}
