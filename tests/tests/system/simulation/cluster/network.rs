//! The simulated network. As under TCP, what a connection delivers is a prefix of what was sent.
//!
//! So a frame that is dropped takes all later ones with it, with a reset or without a word, and a
//! request that is repeated comes on a connection of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_net::{Accepted, BoxFuture, DialError, DialOptions, ListenOptions, Listener, Socket};
use klamm_protocol::ApiKey;
use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::socket::{Connection, End, Ending};
use super::{TICK, Time};

pub(super) const CLIENTS: i32 = 0;
/// How long the connection of a repeated request stays open.
const ECHO_LIFE: Time = 100;

/// The network as one node reaches it.
#[derive(Clone, Debug, Default)]
pub(super) struct Network {
    node: i32,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    listeners: BTreeMap<(i32, u16), mpsc::UnboundedSender<Accepted>>,
    connections: Vec<Arc<Mutex<Connection>>>,
    /// From whom to whom nothing passes. A pair may be here more than once.
    blocked: Vec<(i32, i32)>,
    without_power: BTreeSet<i32>,
}

impl State {
    fn passes(&self, from: i32, to: i32) -> bool {
        !self.blocked.contains(&(from, to))
            && !self.without_power.contains(&from)
            && !self.without_power.contains(&to)
    }

    /// None if nobody answers.
    fn connect(&mut self, from: i32, to: i32, port: u16) -> Option<io::Result<End>> {
        if !self.passes(from, to) || !self.passes(to, from) {
            return None;
        }
        let Some(listener) = self.listeners.get(&(to, port)).filter(|it| !it.is_closed()) else {
            return Some(Err(io::ErrorKind::ConnectionRefused.into()));
        };
        let connection = Connection { nodes: [from, to], port, ..Connection::default() };
        let connection = Arc::new(Mutex::new(connection));
        let [near, far] = [0, 1].map(|side| End { connection: connection.clone(), side });
        assert!(listener.send((Box::new(far), address(from, 50_000))).is_ok());
        self.connections.push(connection);
        Some(Ok(near))
    }
}

fn address(node: i32, port: u16) -> SocketAddr {
    ([192, 0, 2, node as u8], port).into()
}

impl Network {
    pub(super) fn of(&self, node: i32) -> Network {
        Network { node, state: self.state.clone() }
    }

    pub(super) async fn connect(&self, to: i32, port: u16) -> io::Result<End> {
        sleep(Duration::from_millis(1)).await;
        loop {
            if let Some(result) = self.state.lock().connect(self.node, to, port) {
                return result;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Takes back what the node has written in this tick.
    pub(super) fn unsend(&self) {
        for connection in &self.state.lock().connections {
            let Connection { nodes, pipes, .. } = &mut *connection.lock();
            let own = nodes.iter().zip(pipes).filter(|(node, _)| **node == self.node);
            own.for_each(|(_, pipe)| pipe.written.clear());
        }
    }

    /// Its peers hear nothing until they write to it once it is back.
    pub(super) fn cut_power(&self) {
        let mut state = self.state.lock();
        state.without_power.insert(self.node);
        for connection in &state.connections {
            let Connection { nodes, pipes, .. } = &mut *connection.lock();
            let own = nodes.iter().zip(pipes).filter(|(node, _)| **node == self.node);
            own.for_each(|(_, pipe)| pipe.is_lost = true);
        }
    }

    pub(super) fn restore_power(&self) {
        self.state.lock().without_power.remove(&self.node);
    }
}

impl klamm_net::Network for Network {
    fn listen<'a>(
        &'a self,
        _: &'a str,
        port: u16,
        _: ListenOptions,
    ) -> BoxFuture<'a, io::Result<Box<dyn Listener>>> {
        let (sender, backlog) = mpsc::unbounded_channel();
        self.state.lock().listeners.insert((self.node, port), sender);
        let address = address(self.node, port);
        Box::pin(async move { Ok(Box::new(crate::rig::Backlog(backlog, address)) as _) })
    }
}

impl klamm_net::Dialer for Network {
    fn dial<'a>(
        &'a self,
        host: &'a str,
        port: u16,
        _: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        let to = host.strip_prefix("node").and_then(|id| id.parse().ok());
        let to = to.unwrap_or_else(|| panic!("no node is called {host:?}"));
        Box::pin(async move {
            Ok(Box::new(self.connect(to, port).await.map_err(DialError::Connect)?) as _)
        })
    }
}

/// Moves the frames, and decides what happens to each.
pub(super) struct Switch {
    network: Network,
    rng: StdRng,
    /// The chance of each kind of trouble for a frame.
    pub(super) trouble: f64,
    /// Requests to be repeated, each with its time, its connection's nodes and its port.
    echoes: Vec<(Time, [i32; 2], u16, Bytes)>,
    echoing: Vec<(Time, End)>,
    hasher: DefaultHasher,
}

impl Switch {
    pub(super) fn new(rng: StdRng) -> Switch {
        let (network, echoes, echoing, hasher) = Default::default();
        Switch { network, rng, trouble: 0.0, echoes, echoing, hasher }
    }

    pub(super) fn network(&self) -> Network {
        self.network.clone()
    }

    pub(super) fn block(&self, pairs: &[(i32, i32)]) {
        self.network.state.lock().blocked.extend(pairs);
    }

    pub(super) fn unblock(&self, pairs: &[(i32, i32)]) {
        let blocked = &mut self.network.state.lock().blocked;
        for pair in pairs {
            blocked.swap_remove(blocked.iter().position(|it| it == pair).expect("it was blocked"));
        }
    }

    /// Lets all that is delayed arrive now.
    pub(super) fn hurry(&mut self) {
        self.echoes.iter_mut().for_each(|echo| echo.0 = 0);
        for connection in &self.network.state.lock().connections {
            let pipes = &mut connection.lock().pipes;
            pipes.iter_mut().flat_map(|pipe| &mut pipe.in_flight).for_each(|frame| frame.0 = 0);
        }
    }

    pub(super) fn fingerprint(&self) -> u64 {
        self.hasher.finish()
    }

    pub(super) fn step(&mut self, now: Time) {
        let shared = self.network.state.clone();
        let mut state = shared.lock();
        self.echoing.retain(|(until, _)| now < *until);
        for (_, [from, to], port, frame) in self.echoes.extract_if(.., |echo| echo.0 <= now) {
            if let Some(Ok(end)) = state.connect(from, to, port) {
                end.connection.lock().pipes[0].in_flight.push_back((now, frame));
                self.echoing.push((now + ECHO_LIFE, end));
            }
        }
        for connection in &state.connections {
            let connection = &mut *connection.lock();
            for side in [0, 1] {
                self.send(connection, side, now);
                if state.passes(connection.nodes[side], connection.nodes[1 - side]) {
                    self.deliver(connection, side, now);
                }
            }
        }
        state.connections.retain(|connection| Arc::strong_count(connection) > 1);
    }

    fn send(&mut self, connection: &mut Connection, side: usize, now: Time) {
        let Connection { nodes, port, pipes } = connection;
        while let Some(frame) = pipes[side].take_frame() {
            let [is_late, is_dropped, is_repeated] =
                [1.0, 0.3, 2.0].map(|share| self.rng.random_bool(self.trouble * share));
            let delay = match is_late {
                true => self.rng.random_range(20..1000),
                false => TICK * [0, 0, 0, 0, 0, 1, 1, 2][self.rng.random_range(0..8)],
            };
            if is_repeated && side == 0 && (nodes[0] != CLIENTS || is_repeatable(&frame)) {
                let at = now + self.rng.random_range(0..3000);
                self.echoes.push((at, *nodes, *port, frame.clone()));
            }
            if is_dropped && self.rng.random() {
                pipes.iter_mut().for_each(|pipe| pipe.end(Ending::Reset));
            }
            let pipe = &mut pipes[side];
            pipe.is_lost |= is_dropped;
            if !pipe.is_lost && pipe.ending.is_none() {
                pipe.in_flight.push_back((now + delay, frame));
            }
        }
    }

    fn deliver(
        &mut self,
        Connection { nodes, pipes, .. }: &mut Connection,
        side: usize,
        now: Time,
    ) {
        while let Some((_, frame)) = pipes[side].in_flight.pop_front_if(|(at, _)| *at <= now) {
            (now, &nodes, side, &frame).hash(&mut self.hasher);
            if pipes[1 - side].is_dropped && pipes[1 - side].in_flight.is_empty() {
                pipes[1 - side].end(Ending::Reset);
            }
            pipes[side].arrived.extend_from_slice(&frame);
            pipes[side].wake();
        }
        let pipe = &mut pipes[side];
        if pipe.is_closed && !pipe.is_lost && pipe.in_flight.is_empty() && pipe.ending.is_none() {
            pipe.end(Ending::Closed);
        }
    }
}

/// The requests of a client that are promised to do no harm when repeated.
fn is_repeatable(frame: &[u8]) -> bool {
    let [key, version] = [4, 6].map(|at| i16::from_be_bytes([frame[at], frame[at + 1]]));
    let is_fenced = key == ApiKey::EndTxn as i16 || key == ApiKey::TxnOffsetCommit as i16;
    key == ApiKey::Produce as i16 || is_fenced && version >= 5
}
