//! Running a node until it is told to stop.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use klamm_broker::{Broker, Threads};
use klamm_cluster::settings::Settings;
use klamm_log::disk::OsDisk;
use klamm_net::Tcp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// Plenty, and as many as Linux lets a process have.
const WANTED_DESCRIPTORS: u64 = 1 << 20;
/// What macOS allows when it claims to have no limit.
const FALLBACK_DESCRIPTORS: u64 = 10_240;

pub(super) fn run(settings: Settings) -> Result<()> {
    tracing_subscriber::registry()
        .with(
            tracing_subscriber::fmt::layer()
                .with_writer(std::io::stderr)
                .with_ansi(std::io::stderr().is_terminal())
                .with_target(false),
        )
        // The quorum reports its own failures, in words that an operator can use.
        .with(Targets::new().with_target("klamm", Level::INFO))
        .init();
    let max_descriptors = raise_descriptor_limit();
    let threads = Threads::start(&settings).context("cannot start threads")?;
    let host = threads.host(Arc::new(OsDisk));
    threads.network().block_on(async {
        let mut signals = Signals::listen().context("cannot listen for signals")?;
        let broker = tokio::select! {
            broker = Broker::start(settings, host, &Tcp, max_descriptors) => broker?,
            () = signals.next() => return Ok(()),
        };
        for listening in broker.listening() {
            // Nobody may be reading, which is no reason to stop.
            let _ = writeln!(std::io::stdout(), "Listening on {listening}");
        }
        let failure = tokio::select! {
            failure = broker.failed() => Some(failure),
            () = signals.next() => None,
        };
        tokio::select! {
            stopped = broker.shutdown() => Ok(failure.map_or(stopped, Err)?),
            () = signals.next() => bail!("stopped at once; the next start recovers the logs"),
        }
    })
}

/// Gives the number of files and sockets that the process may then have open.
fn raise_descriptor_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(WANTED_DESCRIPTORS);
    let raised = [WANTED_DESCRIPTORS, FALLBACK_DESCRIPTORS]
        .map(|wanted| maximum.map_or(wanted, |maximum| maximum.min(wanted)))
        .into_iter()
        .filter(|&limit| limit > current)
        .find(|&limit| {
            setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum }).is_ok()
        });
    usize::try_from(raised.unwrap_or(current)).unwrap_or(usize::MAX)
}

/// SIGTERM and Ctrl-C.
struct Signals([Signal; 2]);

impl Signals {
    fn listen() -> std::io::Result<Signals> {
        Ok(Signals([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
