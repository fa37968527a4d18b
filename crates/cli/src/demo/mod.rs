//! `klamm demo`: a broker on a temporary folder, a producer and a consumer group.

mod show;
mod teller;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use klamm_broker::{Broker, StartError, Threads};
use klamm_cluster::settings::Settings;
use klamm_log::disk::OsDisk;
use klamm_net::Tcp;
use tokio::signal::unix::{SignalKind, signal};

use crate::console::{self, Port};
use crate::output::{Format, note};
use teller::{Event, Teller};

/// Within what every system allows a process without asking.
const MAX_DESCRIPTORS: usize = 256;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm demo")]
pub(crate) struct Args {
    /// The port to listen on, at 127.0.0.1. If it is taken, any free one is used
    #[arg(long, default_value_t = 9092)]
    port: u16,

    /// Where to serve the web console [default: 127.0.0.1:8080, or any free port if that is taken]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "once")]
    console: Option<String>,

    /// Ends after the tour, where it would keep the broker running until Ctrl-C
    #[arg(long)]
    once: bool,

    #[command(flatten)]
    format: Format,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let teller = Teller::new(args.format)?;
    let port = match &args.console {
        _ if args.once => None,
        Some(address) => Some(Port::take(address)?),
        None => Some(Port::take(console::DEFAULT_ADDRESS).or_else(|_| Port::take(":0"))?),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Before the folder is made, so that no signal can leave it behind.
    let [mut interrupt, mut terminate, mut hangup] = {
        let _inside = runtime.enter();
        let [a, b, c] = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        [signal(a)?, signal(b)?, signal(c)?]
    };
    let folder = tempfile::Builder::new().prefix("klamm-demo-").tempdir();
    let folder = folder.context("cannot make a temporary folder")?;

    let threads = Threads::start(&settings(folder.path(), 0)?).context("cannot start threads")?;
    let start = |port: u16| -> Result<Result<Broker, StartError>> {
        let (settings, host) = (settings(folder.path(), port)?, threads.host(Arc::new(OsDisk)));
        Ok(threads.network().block_on(Broker::start(settings, host, &Tcp, MAX_DESCRIPTORS)))
    };
    let (broker, taken_port) = match start(args.port)? {
        Err(StartError::PortTaken { .. }) => (start(0)??, Some(args.port)),
        started => (started?, None),
    };
    let address: SocketAddr = broker.listening()[0].address;

    let shown = runtime.block_on(async {
        teller.tell(Event::Started { address, taken_port, folder: folder.path() })?;
        let console = port.map(|port| port.serve_plain(address)).transpose()?;
        if let Some(warning) = console.as_ref().and_then(|console| console.warning) {
            note(format_args!("warning: {warning}"));
        }
        let url = console.as_ref().map(|console| console.url.as_str());
        tokio::select! {
            shown = show::run(address, &teller, url) => shown,
            failure = broker.failed() => Err(failure.into()),
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
        }
    });
    let stopped = threads.network().block_on(broker.shutdown());
    drop(threads);
    folder.close().context("cannot remove the temporary folder")?;
    shown?;
    stopped?;
    teller.tell(Event::Stopped)
}

fn settings(folder: &Path, port: u16) -> Result<Settings> {
    let folder = folder.to_str().filter(|path| !path.contains(',')).with_context(|| {
        format!("log.dirs cannot name {folder:?}; set TMPDIR to a plainer path")
    })?;
    let pairs = [
        ("listeners", &*format!("PLAINTEXT://127.0.0.1:{port}")),
        ("log.dirs", folder),
        ("group.initial.rebalance.delay.ms", "0"),
        ("offsets.topic.num.partitions", "1"),
    ];
    Ok(Settings::parse(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())))?.0)
}
