//! A broker's port, which stays bound while the broker is down so that nobody else can take it.
//!
//! The port takes the clients' connections and gives each a [relay](crate::relay). The broker is
//! handed a [`Network`] whose connections are in-memory pipes from those relays. Nodes reach
//! each other by such pipes alone, so no rule touches their requests.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use klamm_net::{
    Accepted, BoxFuture, DialError, DialOptions, Dialer, ListenOptions, Listener, Network, Socket,
    plain_socket,
};
use parking_lot::Mutex;
use tokio::io::DuplexStream;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::relay::{self, Traffic};
use crate::settings::CONTROLLER_ID;

const PIPE_BYTES: usize = 256 << 10;
/// Connections that the broker has not taken yet. More are closed.
const BACKLOG: usize = 1024;
/// The pause after a failed accept, which usually means that file descriptors have run out.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// All of a cluster's ports, by their nodes' ids.
#[derive(Clone, Debug)]
pub(crate) struct Ports(pub(crate) BTreeMap<i32, Port>);

impl Ports {
    pub(crate) fn of_brokers(&self) -> impl Iterator<Item = (i32, &Port)> {
        self.0.range(CONTROLLER_ID + 1..).map(|(id, port)| (*id, port))
    }
}

impl Dialer for Ports {
    fn dial<'a>(
        &'a self,
        _: &'a str,
        number: u16,
        _: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        Box::pin(async move {
            let port = self.0.values().find(|port| port.address.port() == number);
            let pipe = port.and_then(Port::connect).map(plain_socket);
            pipe.ok_or(DialError::Connect(io::ErrorKind::ConnectionRefused.into()))
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    /// None while the broker is down.
    open: Arc<Mutex<Option<Open>>>,
}

#[derive(Debug)]
struct Open {
    to_broker: mpsc::Sender<Accepted>,
    /// For what passes no relay. It leads to a listener of its own if that for clients has SASL.
    inside: mpsc::Sender<Accepted>,
    max_request_bytes: usize,
    relays: JoinSet<()>,
}

impl Port {
    /// Takes a free port, and serves it for as long as the current runtime lasts.
    pub(crate) async fn bind(node_id: i32, traffic: Arc<Traffic>) -> io::Result<Port> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = Port { address: listener.local_addr()?, open: Arc::default() };
        let open = port.open.clone();
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((client, peer)) => {
                        if let Some(open) = &mut *open.lock() {
                            open.admit(client, peer, node_id, &traffic);
                        }
                    }
                    Err(error) => {
                        tracing::warn!("a test broker cannot accept a connection: {error}");
                        sleep(ACCEPT_BACKOFF).await;
                    }
                }
            }
        });
        Ok(port)
    }

    /// Lets connections through to the broker that is started on the result.
    pub(crate) fn open(&self, max_request_bytes: usize, listeners: usize) -> impl Network {
        let (senders, receivers): (Vec<_>, Vec<_>) =
            (0..listeners).map(|_| mpsc::channel(BACKLOG)).unzip();
        let (to_broker, inside) = (senders[0].clone(), senders[listeners - 1].clone());
        *self.open.lock() =
            Some(Open { to_broker, inside, max_request_bytes, relays: JoinSet::new() });
        let each =
            receivers.into_iter().map(|arrivals| Arrivals { address: self.address, arrivals });
        Pipes(Mutex::new(each.collect()))
    }

    /// A connection that passes no relay and needs no login; none while the node is down.
    pub(crate) fn connect(&self) -> Option<DuplexStream> {
        pipe(&self.open.lock().as_ref()?.inside, (Ipv4Addr::LOCALHOST, 0).into())
    }

    /// Gives connections `grace` to pass on their last replies, and closes them. From now on, new
    /// ones are closed as they arrive.
    pub(crate) async fn close(&self, grace: Duration) {
        let Some(Open { mut relays, .. }) = self.open.lock().take() else { return };
        if !grace.is_zero() {
            let _ = timeout(grace, async { while relays.join_next().await.is_some() {} }).await;
        }
        relays.shutdown().await;
    }
}

fn pipe(listener: &mpsc::Sender<Accepted>, peer: SocketAddr) -> Option<DuplexStream> {
    let (near, far) = tokio::io::duplex(PIPE_BYTES);
    listener.try_send((plain_socket(far), peer)).ok().map(|()| near)
}

impl Open {
    fn admit(&mut self, client: TcpStream, peer: SocketAddr, id: i32, traffic: &Arc<Traffic>) {
        while self.relays.try_join_next().is_some() {}
        if let Some(pipe) = pipe(&self.to_broker, peer) {
            // This fails only if the client has already gone, which the first read will say.
            let _ = client.set_nodelay(true);
            self.relays.spawn(relay::run(
                client,
                pipe,
                id,
                self.max_request_bytes,
                traffic.clone(),
            ));
        }
    }
}

#[derive(Debug)]
struct Pipes(Mutex<VecDeque<Arrivals>>);

impl Network for Pipes {
    fn listen<'a>(
        &'a self,
        _: &'a str,
        _: u16,
        _: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        Box::pin(async {
            let next = self.0.lock().pop_front().ok_or(io::ErrorKind::AddrInUse)?;
            Ok(Box::new(next) as Box<dyn Listener>)
        })
    }
}

#[derive(Debug)]
struct Arrivals {
    address: SocketAddr,
    arrivals: mpsc::Receiver<Accepted>,
}

impl Listener for Arrivals {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn accept(&mut self) -> BoxFuture<'_, io::Result<Accepted>> {
        Box::pin(async {
            match self.arrivals.recv().await {
                Some(accepted) => Ok(accepted),
                // The port has closed, so the broker is about to end.
                None => std::future::pending().await,
            }
        })
    }
}
