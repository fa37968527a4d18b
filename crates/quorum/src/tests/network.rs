//! A network in memory. A host's name is `n` and its number.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use klamm_net::{
    Accepted, BoxFuture, DialError, DialOptions, Dialer, Listener, Socket, plain_socket,
};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex, split};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

#[derive(Clone, Debug, Default)]
pub(super) struct Wires {
    listeners: Arc<Mutex<BTreeMap<i32, mpsc::UnboundedSender<DuplexStream>>>>,
    pub faults: watch::Sender<Faults>,
}

#[derive(Debug, Default)]
pub(super) struct Faults {
    /// Bytes from the first host to the second are held until it is healed, even if the sender dies.
    pub cut: BTreeSet<(i32, i32)>,
    pub delays: BTreeMap<(i32, i32), Duration>,
    /// A change breaks every connection.
    pub resets: u32,
}

impl Wires {
    pub(super) fn listen(&self, host: i32) -> Box<dyn Listener> {
        let (sender, connections) = mpsc::unbounded_channel();
        self.listeners.lock().insert(host, sender);
        Box::new(Port(connections))
    }

    pub(super) fn dialer(&self, from: i32) -> Arc<dyn Dialer> {
        Arc::new(Plug(self.clone(), from))
    }

    pub(super) fn cut(&self, from: i32, to: i32) {
        self.faults.send_modify(|faults| faults.cut.extend([(from, to)]));
    }

    pub(super) fn isolate(&self, host: i32) {
        for other in (0..20).filter(|&other| other != host) {
            self.cut(host, other);
            self.cut(other, host);
        }
    }

    pub(super) fn heal(&self) {
        self.faults
            .send_modify(|faults| *faults = Faults { resets: faults.resets, ..Faults::default() });
    }

    async fn travel(&self, way: (i32, i32)) {
        let delay = self.faults.borrow().delays.get(&way).copied();
        sleep(delay.unwrap_or(Duration::from_millis(1))).await;
        drop(self.faults.subscribe().wait_for(|faults| !faults.cut.contains(&way)).await);
    }

    async fn carry(
        self,
        way: (i32, i32),
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) {
        let (resets, mut faults) = (self.faults.borrow().resets, self.faults.subscribe());
        let carrying = async {
            let mut bytes = Vec::with_capacity(1024);
            loop {
                let read = from.read_buf(&mut bytes).await.unwrap_or(0);
                if bytes.len() == bytes.capacity() && bytes.len() < 1 << 20 {
                    bytes.reserve(1 << 20);
                }
                self.travel(way).await;
                if read == 0 || to.write_all(&bytes).await.is_err() {
                    break;
                }
                bytes.clear();
            }
        };
        tokio::select! {
            biased;
            _ = faults.wait_for(|faults| faults.resets != resets) => {}
            () = carrying => {}
        }
        drop(to.shutdown().await);
    }
}

struct Port(mpsc::UnboundedReceiver<DuplexStream>);

impl Listener for Port {
    fn address(&self) -> SocketAddr {
        ([127, 0, 0, 1], 9093).into()
    }

    fn accept(&mut self) -> BoxFuture<'_, io::Result<Accepted>> {
        Box::pin(async {
            let stream = self.0.recv().await.ok_or(io::ErrorKind::NotConnected)?;
            Ok((plain_socket(stream), self.address()))
        })
    }
}

#[derive(Debug)]
struct Plug(Wires, i32);

impl Dialer for Plug {
    fn dial<'a>(
        &'a self,
        host: &'a str,
        _: u16,
        _: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        Box::pin(async move {
            let (Plug(wires, from), to) = (self, host[1..].parse().unwrap());
            wires.travel((*from, to)).await;
            let ((client, near), (far, server)) = (duplex(1 << 20), duplex(1 << 20));
            let listener = wires.listeners.lock().get(&to).cloned();
            if listener.is_none_or(|listener| listener.send(server).is_err()) {
                return Err(DialError::Connect(io::ErrorKind::ConnectionRefused.into()));
            }
            let (near, far) = (split(near), split(far));
            tokio::spawn(wires.clone().carry((*from, to), near.0, far.1));
            tokio::spawn(wires.clone().carry((to, *from), far.0, near.1));
            Ok(plain_socket(client))
        })
    }
}
