//! `klamm console`, and what `serve` and `demo` need to have a console too.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Context, Result, anyhow, ensure};
use klamm::config::Properties;
use klamm_cluster::settings::parse_address;
use klamm_console::{Cluster, Console, Options};

use crate::connect::{self, Connect};
use crate::interrupt::Watch;
use crate::output::note;

pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:8080";

const EXAMPLES: &str = "\
Examples:
  klamm console --bootstrap-server kafka.example.com:9092
  klamm console --command-config tls.properties --read-only

On a secured cluster, each visitor signs in. The settings only say where the cluster is and how to
trust it: a password or a key among them is never used.";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Where to serve the pages; port 0 takes any free port
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    listen: String,

    /// Refuses to create topics, send records, reset offsets and replay dead letters
    #[arg(long)]
    read_only: bool,

    /// A name that browsers may use for it, besides localhost and addresses; may be repeated
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,

    #[command(flatten)]
    connect: Connect,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let properties = args.connect.properties()?;
    let cluster = Cluster::new(&properties)?;
    // Otherwise there is nobody to connect as yet.
    if !cluster.is_secured() {
        connect::client(properties)?;
    }
    let (stop, stopped) = std::sync::mpsc::channel();
    Watch::default().start(move |_| _ = stop.send(()))?;
    let port = Port::take(&args.listen)?;
    let options = Options { is_read_only: args.read_only, hosts: args.allow_host.clone() };
    let served = port.serve(cluster, options)?;
    if let Some(warning) = &served.warning {
        note(format_args!("warning: {warning}"));
    }
    served.announce();
    Ok(stopped.recv()?)
}

/// Parses a flag's host name.
pub(crate) fn host_name(text: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    let name = text.trim();
    ensure!(
        !name.is_empty() && name.chars().all(is_plain),
        "it must be a name such as kafka.example.com, without a scheme or a port"
    );
    Ok(name.to_owned())
}

/// A console's port, taken before there is anything to show.
#[derive(Debug)]
pub(crate) struct Port {
    listener: TcpListener,
    host: String,
}

/// A console, which runs until this is dropped.
#[derive(Debug)]
pub(crate) struct Served {
    _console: Console,
    pub(crate) url: String,
    pub(crate) warning: Option<&'static str>,
}

impl Port {
    /// An address without a host is on the loopback interface.
    pub(crate) fn take(address: &str) -> Result<Port> {
        let parsed = parse_address(address.trim());
        let (host, port) = parsed
            .with_context(|| format!("the console's address {address:?} is not HOST:PORT"))?;
        let host = host.unwrap_or("127.0.0.1");
        let listener = TcpListener::bind((host, port)).map_err(|cause| match cause.kind() {
            io::ErrorKind::AddrInUse => {
                anyhow!(
                    "the port is already in use; stop the program that has it, or choose another"
                )
            }
            _ => cause.into(),
        });
        let listener =
            listener.with_context(|| format!("the console cannot listen on {address}"))?;
        Ok(Port { listener, host: host.to_owned() })
    }

    /// For a plain broker at `broker`.
    pub(crate) fn serve_plain(self, broker: SocketAddr) -> Result<Served> {
        let properties = Properties::from([("bootstrap.servers", broker)]);
        self.serve(Cluster::new(&properties)?, Options::default())
    }

    pub(crate) fn serve(self, cluster: Cluster, mut options: Options) -> Result<Served> {
        let mut address = self.listener.local_addr()?;
        let warning = (!address.ip().is_loopback()).then_some(match cluster.is_secured() {
            true => "the console speaks plain HTTP, so credentials need a TLS proxy in front of it",
            false => "whoever can reach the console can read every record, without signing in",
        });
        if address.ip() == Ipv4Addr::UNSPECIFIED {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        options.hosts.push(self.host);
        let console = Console::start(self.listener, cluster, options);
        let console = console.context("cannot start the console")?;
        Ok(Served { _console: console, url: format!("http://{address}"), warning })
    }
}

impl Served {
    pub(crate) fn announce(&self) {
        // Nobody may be reading, which is no reason to stop.
        let _ = writeln!(io::stdout(), "Console on {}", self.url);
    }
}
