//! Running nodes until they are told to stop.

use std::future::poll_fn;
use std::io::{self, Write};
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::future::{join_all, select_all, try_join_all};
use futures_util::{FutureExt, TryFutureExt};
use klamm_broker::{Broker, Threads};
use klamm_cluster::settings::Settings;
use klamm_log::disk::OsDisk;
use klamm_net::{Network, Tcp};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::runtime::Builder;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::console::Pending;
use super::local::Plan;
use crate::console::Served;

/// Plenty, and as many as Linux lets a process have.
const WANTED_DESCRIPTORS: u64 = 1 << 20;
/// What macOS allows when it claims to have no limit.
const FALLBACK_DESCRIPTORS: u64 = 10_240;
/// For its visitors' connections, and their clients'.
const CONSOLE_DESCRIPTORS: usize = 2048;

pub(super) fn node(settings: Settings, console: Option<Pending>) -> Result<()> {
    let max_descriptors = descriptors_for_nodes(console.is_some());
    let threads = Threads::start(&settings).context("cannot start threads")?;
    threads.network().block_on(live(vec![(settings, &threads)], &Tcp, max_descriptors, console))
}

pub(super) fn cluster(plan: &Plan<'_>, console: Option<Pending>) -> Result<()> {
    let max_descriptors = descriptors_for_nodes(console.is_some());
    let main =
        Builder::new_current_thread().enable_all().build().context("cannot start threads")?;
    let (nodes, network) = main.block_on(plan.claim())?;
    let start = |(id, settings)| Threads::named(&format!("node-{id}"), settings);
    let threads: io::Result<Vec<_>> = (1..).zip(&nodes).map(start).collect();
    let threads = threads.context("cannot start threads")?;
    let nodes = nodes.into_iter().zip(&threads).collect();
    main.block_on(live(nodes, &network, max_descriptors / threads.len(), console))
}

/// Starts the nodes together, and stops them together at a signal or when one fails.
async fn live(
    nodes: Vec<(Settings, &Threads)>,
    network: &dyn Network,
    max_descriptors: usize,
    console: Option<Pending>,
) -> Result<()> {
    let mut signals = Signals::listen().context("cannot listen for signals")?;
    let console = console.map(|console| (console, nodes[0].0.clone()));
    let starts = nodes.into_iter().map(|(settings, threads)| {
        let host = threads.host(Arc::new(OsDisk));
        let start = Broker::start(settings, host, network, max_descriptors);
        within(threads, start).map_ok(move |broker| (broker, threads))
    });
    let brokers = tokio::select! {
        brokers = try_join_all(starts) => brokers?,
        () = signals.next() => return Ok(()),
    };
    // Each node's first listener, then each one's second, so that those for clients come first.
    let all = brokers.iter().flat_map(|(broker, _)| broker.listening().iter().enumerate());
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(place, _)| *place);
    for (_, listening) in all {
        // Nobody may be reading, which is no reason to stop.
        let _ = writeln!(io::stdout(), "Listening on {listening}");
    }
    for address in brokers.iter().filter_map(|(broker, _)| broker.http_address()) {
        let _ = writeln!(io::stdout(), "Listening on http://{address}");
    }
    let start =
        |(console, settings): (Pending, _)| console.start(&settings, brokers[0].0.listening());
    let console = console.map(start).transpose();
    console.iter().flatten().for_each(Served::announce);
    let failures = brokers.iter().map(|(broker, _)| Box::pin(broker.failed()));
    let failure = match console {
        Ok(_console) => tokio::select! {
            failure = select_all(failures).map(|(failure, ..)| failure) => Some(failure.into()),
            () = signals.next() => None,
        },
        Err(error) => Some(error),
    };
    let stops = brokers.into_iter().map(|(broker, threads)| within(threads, broker.shutdown()));
    tokio::select! {
        stopped = join_all(stops) => failure.map_or_else(|| Ok(stopped.into_iter().collect::<Result<(), _>>()?), Err),
        () = signals.next() => bail!("stopped at once; the next start recovers the logs"),
    }
}

/// Has `work` put its tasks, sockets and timers on a node's own threads.
async fn within<T>(threads: &Threads, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|cx| {
        let _entered = threads.network().enter();
        work.as_mut().poll(cx)
    })
    .await
}

fn descriptors_for_nodes(has_console: bool) -> usize {
    let all = raise_descriptor_limit();
    if has_console { all - CONSOLE_DESCRIPTORS.min(all / 4) } else { all }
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
    fn listen() -> io::Result<Signals> {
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
