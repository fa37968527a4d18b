//! The thread that owns a cluster's brokers, ports and directory, so that no caller's executor does.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use tempfile::TempDir;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{mpsc, oneshot};

use crate::node::Node;
use crate::port::{Port, Ports};
use crate::relay::Traffic;
use crate::settings::{CONTROLLER_ID, Plan};
use crate::{ClusterError, inspect};

type Change = fn(&mut Node) -> Result<(), ClusterError>;

struct Order {
    broker_id: i32,
    change: Change,
    done: oneshot::Sender<Result<(), ClusterError>>,
}

/// Where a cluster is.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) ports: Ports,
    pub(crate) directory: PathBuf,
    /// The runtime that serves the ports.
    pub(crate) relays: Handle,
}

/// Dropping it ends the cluster, and waits until that is done.
#[derive(Debug)]
pub(crate) struct Supervisor {
    /// Declared first: closing it is what ends the thread.
    orders: mpsc::Sender<Order>,
    _thread: Joined,
}

impl Supervisor {
    pub(crate) async fn start(
        plan: Plan,
        traffic: Arc<Traffic>,
    ) -> Result<(Supervisor, Layout), ClusterError> {
        let (orders, mut taken) = mpsc::channel::<Order>(1);
        let (started, layout) = oneshot::channel();
        let run = move || match Site::start(&plan, traffic) {
            Err(error) => drop(started.send(Err(error))),
            Ok((mut site, layout)) => {
                drop(started.send(Ok(layout)));
                while let Some(Order { broker_id, change, done }) = taken.blocking_recv() {
                    drop(done.send(site.broker(broker_id).and_then(change)));
                }
            }
        };
        let thread = std::thread::Builder::new().name("klamm-testing".into()).spawn(run);
        let thread = thread.map_err(ClusterError::cannot("start threads"))?;
        let supervisor = Supervisor { orders, _thread: Joined(Some(thread)) };
        Ok((supervisor, layout.await.map_err(ended)??))
    }

    /// Changes are made one at a time, in order.
    pub(crate) async fn change(&self, broker_id: i32, change: Change) -> Result<(), ClusterError> {
        let (done, result) = oneshot::channel();
        self.orders.send(Order { broker_id, change, done }).await.map_err(ended)?;
        result.await.map_err(ended)?
    }
}

pub(crate) fn ended<E>(_: E) -> ClusterError {
    ClusterError("the test cluster's thread has panicked".into())
}

#[derive(Debug)]
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        // A panic there has been printed, and has failed whatever call was waiting.
        let _ = self.0.take().map(JoinHandle::join);
    }
}

/// All that a cluster takes from the machine, in the order in which it is given back.
struct Site {
    nodes: BTreeMap<i32, Node>,
    _relays: Runtime,
    _directory: TempDir,
}

impl Site {
    fn start(plan: &Plan, traffic: Arc<Traffic>) -> Result<(Site, Layout), ClusterError> {
        let ids = plan.ids()?;
        let directory = TempDir::with_prefix("klamm-test-")
            .map_err(ClusterError::cannot("make a temporary directory"))?;
        let relays = Builder::new_multi_thread()
            .thread_name("klamm-relay")
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(ClusterError::cannot("start threads"))?;
        let bind = |id| Ok((id, relays.block_on(Port::bind(id, traffic.clone()))?));
        let ports = ids.into_iter().map(bind).collect::<io::Result<_>>();
        let ports = Ports(ports.map_err(ClusterError::cannot("take a port"))?);
        let addresses = ports.0.iter().map(|(id, port)| (*id, port.address)).collect();
        let mut nodes = BTreeMap::new();
        for &id in ports.0.keys() {
            let data = directory.path().join(id.to_string());
            let settings = plan.settings_of(id, &addresses, &data)?;
            nodes.insert(id, Node::new(id, settings, data, &ports, relays.handle().clone()));
        }
        let layout = Layout {
            ports,
            directory: directory.path().to_owned(),
            relays: relays.handle().clone(),
        };
        let mut site = Site { nodes, _relays: relays, _directory: directory };
        site.start_nodes()?;
        layout.relays.block_on(inspect::until_acquainted(&layout.ports));
        Ok((site, layout))
    }

    /// The controller first, so that the others need not look for it twice; then those together.
    fn start_nodes(&mut self) -> Result<(), ClusterError> {
        let mut nodes = self.nodes.values_mut();
        nodes.next().map_or(Ok(()), Node::start)?;
        std::thread::scope(|scope| {
            let starts: Vec<_> = nodes.map(|node| scope.spawn(|| node.start())).collect();
            starts.into_iter().try_for_each(|start| start.join().map_err(ended)?)
        })
    }

    fn broker(&mut self, id: i32) -> Result<&mut Node, ClusterError> {
        let ids: Vec<i32> = self.nodes.keys().copied().filter(|id| *id != CONTROLLER_ID).collect();
        let broker = self.nodes.get_mut(&id).filter(|_| id != CONTROLLER_ID);
        broker.ok_or_else(|| ClusterError::no_broker(id, &ids))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        for error in self.nodes.values_mut().rev().filter_map(|node| node.crash().err()) {
            tracing::warn!("{error}");
        }
    }
}
