//! The thread that owns a cluster's brokers, ports and directory, so that no caller's executor does.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{mpsc, oneshot};

use crate::node::Node;
use crate::port::Port;
use crate::relay::Traffic;
use crate::{ClusterError, settings};

/// The id of the only broker, which is also a server's default.
const BROKER_ID: i32 = 1;

type Change = fn(&mut Node) -> Result<(), ClusterError>;

struct Order {
    broker_id: i32,
    change: Change,
    done: oneshot::Sender<Result<(), ClusterError>>,
}

/// Where a cluster is.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) addresses: BTreeMap<i32, SocketAddr>,
    pub(crate) directory: PathBuf,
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
        given: Vec<(String, String)>,
        traffic: Arc<Traffic>,
    ) -> Result<(Supervisor, Layout), ClusterError> {
        let (orders, mut taken) = mpsc::channel::<Order>(1);
        let (started, layout) = oneshot::channel();
        let run = move || match Site::start(&given, traffic) {
            Err(error) => drop(started.send(Err(error))),
            Ok((mut site, layout)) => {
                drop(started.send(Ok(layout)));
                while let Some(Order { broker_id, change, done }) = taken.blocking_recv() {
                    drop(done.send(site.node(broker_id).and_then(change)));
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

fn ended<E>(_: E) -> ClusterError {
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
    fn start(
        given: &[(String, String)],
        traffic: Arc<Traffic>,
    ) -> Result<(Site, Layout), ClusterError> {
        let directory = TempDir::with_prefix("klamm-test-")
            .map_err(ClusterError::cannot("make a temporary directory"))?;
        let relays = Builder::new_multi_thread()
            .thread_name("klamm-relay")
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(ClusterError::cannot("start threads"))?;
        let port =
            relays.block_on(Port::bind(traffic)).map_err(ClusterError::cannot("take a port"))?;
        let data = directory.path().join(BROKER_ID.to_string());
        let settings = settings::of_broker(BROKER_ID, port.address, &data, given)?;
        let addresses = BTreeMap::from([(BROKER_ID, port.address)]);
        let layout = Layout { addresses, directory: directory.path().to_owned() };
        let mut node = Node::new(settings, port, relays.handle().clone());
        node.restart()?;
        let nodes = BTreeMap::from([(BROKER_ID, node)]);
        Ok((Site { nodes, _relays: relays, _directory: directory }, layout))
    }

    fn node(&mut self, id: i32) -> Result<&mut Node, ClusterError> {
        let ids: Vec<i32> = self.nodes.keys().copied().collect();
        self.nodes.get_mut(&id).ok_or_else(|| {
            ClusterError(format!("the test cluster has no broker {id}; its ids are {ids:?}"))
        })
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        for error in self.nodes.values_mut().filter_map(|node| node.crash().err()) {
            tracing::warn!("{error}");
        }
    }
}
