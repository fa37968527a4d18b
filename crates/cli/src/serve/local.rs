//! `--nodes`: a cluster in this one process.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use klamm_broker::{StartError, listen_options};
use klamm_cluster::settings::{
    Configs, Settings, Warning, is_placement, local_replication, parse_address,
};
use klamm_net::{BoxFuture, ListenOptions, Listener, Network, Tcp};

use super::sources::Pair;
use super::{Args, shape};

const DEFAULT_ADDRESS: &str = "127.0.0.1:9092";
const DEFAULT_DIRECTORY: &str = "klamm-data";
/// Only these nodes need to reach a controller, wherever clients come from.
const CONTROLLER_HOST: &str = "127.0.0.1";

/// What was asked for, checked.
#[derive(Debug)]
pub(super) struct Plan<'a> {
    count: u16,
    /// Empty for every interface.
    host: &'a str,
    /// 0 if any free ports will do.
    first_port: u16,
    /// The host and the first port for HTTP.
    http: Option<(String, u16)>,
    directory: &'a str,
    /// The settings that all nodes have.
    shared: Vec<Pair>,
    options: ListenOptions,
}

impl Plan<'_> {
    pub(super) fn new(args: &Args, given: Vec<Pair>) -> Result<(Plan<'_>, Vec<Warning>)> {
        if let Some((name, _)) = given.iter().find(|(name, _)| is_placement(name)) {
            bail!(
                "--nodes sets {} for each node: remove that setting, and use --listen and \
                 --data-dir to place the cluster",
                name.trim()
            );
        }
        let (count, address) = (args.nodes, args.listen.as_deref().unwrap_or(DEFAULT_ADDRESS));
        let (host, first_port) = parse_address(address).context("--listen is not HOST:PORT")?;
        let fit = |first: u16, ports: u16| {
            first.checked_add(ports - 1).with_context(|| {
                format!("{count} nodes need {ports} ports from {first}, and 65535 is the last")
            })
        };
        fit(first_port, 2 * count)?;

        let mut shared = Vec::from_iter(local_replication(count.into()));
        // The nodes stop together, so there is nobody to hand leaderships to.
        shared.push(("controlled.shutdown.enable".into(), "false".into()));
        shared.extend(given);
        let (settings, warnings) = Settings::parse(shared.clone())?;
        let settings = settings.resolve(&Configs::new(), &Configs::new());
        let options = listen_options(&settings);
        let http = settings.http_listener;
        http.as_ref().map(|&(_, first)| fit(first, count)).transpose()?;
        let directory = args.data_dir.as_deref().unwrap_or(DEFAULT_DIRECTORY);
        let host = host.unwrap_or_default();
        Ok((Plan { count, host, first_port, http, directory, shared, options }, warnings))
    }

    /// Takes every port, and only then touches the disk. Gives each node's settings.
    pub(super) async fn claim(&self) -> Result<(Vec<Settings>, Bound)> {
        let (mut listeners, mut addresses) = (BTreeMap::new(), Vec::new());
        for (host, port) in self.ports() {
            let listener = Tcp.listen(host, port, self.options).await.map_err(|cause| {
                let address = join(host, port);
                match cause.kind() {
                    io::ErrorKind::AddrInUse => StartError::PortTaken { address },
                    _ => StartError::Listen { address, cause },
                }
            })?;
            let port = listener.address().port();
            addresses.push(join(host, port));
            listeners.insert((host.to_owned(), port), listener);
        }
        let nodes = (1..=self.count.into()).map(|id| self.settings_of(id, &addresses));
        let nodes = nodes.collect::<Result<_>>()?;
        shape::claim(Path::new(self.directory), self.count)?;
        Ok((nodes, Bound(Mutex::new(listeners))))
    }

    /// Those for clients, then the controllers', then any for HTTP.
    pub(super) fn ports(&self) -> impl Iterator<Item = (&str, u16)> {
        let port = |first: u16, place: u16| if first == 0 { 0 } else { first + place };
        let own = (0..2 * self.count).map(move |place| {
            let host = if place < self.count { self.host } else { CONTROLLER_HOST };
            (host, port(self.first_port, place))
        });
        own.chain(self.http.iter().flat_map(move |(host, first)| {
            (0..self.count).map(move |place| (host.as_str(), port(*first, place)))
        }))
    }

    /// `addresses` are in the order of [`ports`](Self::ports).
    fn settings_of(&self, id: usize, addresses: &[String]) -> Result<Settings> {
        let (clients, rest) = addresses.split_at(self.count.into());
        let ((controllers, http), client) = (rest.split_at(self.count.into()), &clients[id - 1]);
        let voters = (1..).zip(controllers).map(|(id, address)| format!("{id}@{address}"));
        let own = [
            ("node.id", id.to_string()),
            ("process.roles", "broker,controller".into()),
            ("listeners", format!("PLAINTEXT://{client},CONTROLLER://{}", controllers[id - 1])),
            ("controller.listener.names", "CONTROLLER".into()),
            ("controller.quorum.voters", voters.collect::<Vec<_>>().join(",")),
            ("log.dirs", format!("{}/node-{id}", self.directory)),
            ("http.listener", http.get(id - 1).cloned().unwrap_or_default()),
        ];
        let own = own.map(|(name, value)| (name.to_owned(), value));
        Ok(Settings::parse(self.shared.iter().cloned().chain(own))?.0)
    }
}

pub(super) fn join(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// Ports that were taken ahead, for the nodes to collect.
pub(super) struct Bound(Mutex<BTreeMap<(String, u16), Box<dyn Listener>>>);

impl std::fmt::Debug for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Bound")
    }
}

impl Network for Bound {
    fn listen<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        _: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        let listener = self.0.lock().expect("nothing panics here").remove(&(host.to_owned(), port));
        Box::pin(async { listener.ok_or(io::ErrorKind::AddrNotAvailable.into()) })
    }
}
