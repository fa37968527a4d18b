use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::Request;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::{Address, Connection, Network, handshake};
use crate::Error;
use crate::config::ClientConfig;

type Slot = Arc<tokio::sync::Mutex<Option<Connection>>>;

/// At most one connection to each broker, made when it is needed.
///
/// A broker answers a connection's requests in order, so whoever sends long polls or joins keeps a
/// set of links for them alone.
#[derive(Debug)]
pub(crate) struct Links {
    network: Arc<Network>,
    config: ClientConfig,
    slots: Mutex<BTreeMap<Address, Slot>>,
}

impl Links {
    pub(crate) fn new(network: Arc<Network>, config: ClientConfig) -> Links {
        Links { network, config, slots: Mutex::default() }
    }

    pub(crate) fn config(&self) -> &ClientConfig {
        &self.config
    }

    /// The connection to `address`, if one is open.
    pub(crate) fn open(&self, address: &Address) -> Option<Connection> {
        let slots = self.slots.lock();
        slots.get(address)?.try_lock().ok()?.clone().filter(|connection| !connection.is_closed())
    }

    /// Lets go of a connection, which closes once nobody waits for a response on it.
    pub(crate) fn disconnect(&self, address: &Address) {
        self.slots.lock().remove(address);
    }

    /// The open connection, or one attempt to make it, after the pause that earlier failures call
    /// for. An error says how far it got. Safe to cancel.
    pub(crate) async fn connect(&self, address: &Address) -> Result<Connection, Error> {
        if let Some(open) = self.open(address) {
            return Ok(open);
        }
        let (slot, failures_before) = (self.slot(address), self.network.health(address).failures);
        let mut slot = slot.lock().await;
        if let Some(open) = slot.clone().filter(|connection| !connection.is_closed()) {
            return Ok(open);
        }
        let (network, config) = (&self.network, &self.config);
        let health = network.health(address);
        if health.failures > failures_before {
            // The attempt that this one waited behind has answered for both.
            return Err(network.unreachable([address]));
        }
        if let Some((_, retry_at)) = health.trouble {
            sleep_until(retry_at).await;
        }
        let attempt = health.failures;
        let first = config.socket_connection_setup_timeout;
        let longest = config.socket_connection_setup_timeout_max.max(first);
        let patience = first.saturating_mul(1 << attempt.min(8)).min(longest).min(crate::FOREVER);
        match handshake::open(network, address, config, patience, attempt).await {
            Ok(opened) => {
                tracing::debug!(%address, client_id = config.client_id, "connected");
                let connection =
                    Connection::start(network.clone(), address.clone(), opened, config);
                Ok(slot.insert(connection).clone())
            }
            Err(how_far) => {
                let (first, longest) = (config.reconnect_backoff, config.reconnect_backoff_max);
                let pause = network.backoff(first, longest.max(first), attempt.saturating_add(1));
                network.note_failure(address, &how_far, Instant::now() + pause);
                let error = network.unreachable([address]);
                match attempt {
                    0 => tracing::warn!("{error}"),
                    _ => tracing::debug!("{error}"),
                }
                Err(error)
            }
        }
    }

    fn slot(&self, address: &Address) -> Slot {
        let mut slots = self.slots.lock();
        let is_open =
            |slot: &Slot| slot.try_lock().is_ok_and(|s| s.as_ref().is_some_and(|c| !c.is_closed()));
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || is_open(slot));
        slots.entry(address.clone()).or_default().clone()
    }

    /// A connection to the least loaded of `brokers` that answers. If none does, or none is known,
    /// the bootstrap addresses are tried. Safe to cancel.
    pub(crate) async fn connect_any(&self, brokers: Vec<Address>) -> Result<Connection, Error> {
        let mut bootstrap = self.network.bootstrap.clone();
        bootstrap.retain(|address| !brokers.contains(address));
        if !brokers.is_empty() && !self.config.rebootstrap {
            bootstrap.clear();
        }
        let candidates = [self.by_load(brokers), self.by_load(bootstrap)].concat();
        // One that failed a moment ago goes last, and is not waited for while another may do.
        let is_resting = |address: &&Address| {
            self.network
                .health(address)
                .trouble
                .is_some_and(|(_, retry_at)| retry_at > Instant::now())
        };
        let (resting, ready): (Vec<_>, Vec<_>) = candidates.iter().partition(is_resting);
        for address in ready.into_iter().chain(resting) {
            if let Ok(connection) = self.connect(address).await {
                return Ok(connection);
            }
        }
        Err(self.network.unreachable(&candidates))
    }

    fn by_load(&self, mut addresses: Vec<Address>) -> Vec<Address> {
        addresses.sort_by_cached_key(|address| {
            let health = self.network.health(address);
            (health.failures, health.in_flight, self.open(address).is_none(), self.network.random())
        });
        addresses
    }

    /// Sends one request, built for the newest version that both ends speak, and waits for its
    /// response for `request.timeout.ms`. Gives the version too.
    pub(crate) async fn call<R: Request>(
        &self,
        address: &Address,
        build: impl FnOnce(i16) -> Result<R, Error>,
    ) -> Result<(R::Response, i16), Error> {
        self.call_on(&self.connect(address).await?, build).await
    }

    /// As [`call`](Self::call), on a connection that the caller has chosen.
    pub(crate) async fn call_on<R: Request>(
        &self,
        connection: &Connection,
        build: impl FnOnce(i16) -> Result<R, Error>,
    ) -> Result<(R::Response, i16), Error> {
        let version = connection.version::<R>()?;
        let response = connection.send(&build(version)?, version, self.config.request_timeout);
        Ok((response.await?, version))
    }

    /// The pause before a request is tried again, after `failures` failures in a row.
    pub(crate) fn retry_backoff(&self, failures: u32) -> Duration {
        self.network.backoff(self.config.retry_backoff, self.config.retry_backoff_max, failures)
    }
}
