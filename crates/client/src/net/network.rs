//! What all of a client's connections share: the dialer, and what is known of each address.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use klamm_net::Dialer;
use klamm_protocol::ErrorCode;
use klamm_security::client::Connector;
use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::time::Instant;

use super::Address;
use super::handshake::HandshakeError;
use crate::config::ClientConfig;
use crate::metrics::{ClientMetrics, Meter};
use crate::{Error, ErrorKind};

/// Past this many, addresses that are not in use are forgotten.
const MAX_REMEMBERED_ADDRESSES: usize = 4096;
/// The most addresses that one error names.
const MAX_NAMED_ADDRESSES: usize = 10;

#[derive(Debug)]
pub(crate) struct Network {
    pub(super) dialer: Arc<dyn Dialer>,
    pub(super) connector: Option<Arc<Connector>>,
    pub(crate) bootstrap: Vec<Address>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    addresses: BTreeMap<Address, Health>,
    rng: StdRng,
    connections_made: u64,
    sent_bytes: Meter,
    received_bytes: Meter,
    latency_ms: Meter,
}

/// What has been seen of one address.
#[derive(Clone, Debug, Default)]
pub(super) struct Health {
    pub(super) connections: usize,
    pub(super) in_flight: usize,
    /// Attempts to connect that have failed in a row.
    pub(super) failures: u32,
    /// How far the last of them got, and when to try again.
    pub(super) trouble: Option<(String, Instant)>,
    /// Set if that attempt ended in a refusal, with its code if it had one.
    refusal: Option<Option<ErrorCode>>,
    has_answered: bool,
    pub(super) wants_sasl: Suspicion,
}

/// A listener with SASL closes the connection at the first request of a client without.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Suspicion {
    #[default]
    None,
    /// The next connection asks the listener.
    Raised,
    Cleared,
}

impl Network {
    pub(crate) fn new(
        config: &ClientConfig,
        dialer: Arc<dyn Dialer>,
        connector: Option<Arc<Connector>>,
        rng: StdRng,
    ) -> Network {
        let address =
            |(host, port): &(String, u16)| Address { host: host.as_str().into(), port: *port };
        let meter = || Meter::new(config.metrics_sample_window);
        let state = State {
            addresses: BTreeMap::new(),
            rng,
            connections_made: 0,
            sent_bytes: meter(),
            received_bytes: meter(),
            latency_ms: meter(),
        };
        let bootstrap = config.bootstrap_servers.iter().map(address).collect();
        Network { dialer, connector, bootstrap, state: Mutex::new(state) }
    }

    pub(crate) fn random(&self) -> u64 {
        self.state.lock().rng.random()
    }

    /// The pause after `failures` failures in a row: it doubles up to `max`, give or take a fifth.
    pub(crate) fn backoff(&self, first: Duration, max: Duration, failures: u32) -> Duration {
        let doubled = first.saturating_mul(1 << failures.saturating_sub(1).min(30));
        let jitter = self.state.lock().rng.random_range(0.8..1.2);
        doubled.min(max).min(crate::FOREVER).mul_f64(jitter).min(max)
    }

    pub(super) fn health(&self, address: &Address) -> Health {
        self.state.lock().addresses.get(address).cloned().unwrap_or_default()
    }

    fn update(&self, address: &Address, change: impl FnOnce(&mut Health)) {
        let addresses = &mut self.state.lock().addresses;
        if let Some(health) = addresses.get_mut(address) {
            return change(health);
        }
        if addresses.len() >= MAX_REMEMBERED_ADDRESSES {
            addresses.retain(|_, health| health.connections > 0);
        }
        change(addresses.entry(address.clone()).or_default());
    }

    pub(super) fn note_failure(
        &self,
        address: &Address,
        how_far: &HandshakeError,
        retry_at: Instant,
    ) {
        self.update(address, |health| {
            health.failures = health.failures.saturating_add(1);
            health.trouble = Some((how_far.to_string(), retry_at));
            health.refusal = how_far.refusal();
        });
    }

    pub(super) fn note_opened(&self, address: &Address) {
        self.update(address, |health| {
            health.connections += 1;
            (health.failures, health.trouble, health.has_answered) = (0, None, true);
            health.refusal = None;
            if health.wants_sasl == Suspicion::Raised {
                health.wants_sasl = Suspicion::Cleared;
            }
        });
        self.state.lock().connections_made += 1;
    }

    /// For a connection that the broker ended in place of its first answer.
    pub(super) fn note_snub(&self, address: &Address) {
        let has_sasl = self.connector.as_ref().is_some_and(|connector| connector.has_sasl());
        self.update(address, |health| {
            if !has_sasl && health.wants_sasl == Suspicion::None {
                health.wants_sasl = Suspicion::Raised;
            }
        });
    }

    pub(super) fn note_closed(&self, address: &Address, in_flight: usize) {
        self.update(address, |health| {
            health.connections -= 1;
            health.in_flight -= in_flight;
        });
    }

    pub(super) fn note_request(&self, address: &Address, bytes: usize, is_answered: bool) {
        self.update(address, |health| health.in_flight += usize::from(is_answered));
        self.state.lock().sent_bytes.record(bytes as f64, Instant::now());
    }

    pub(super) fn note_response(&self, address: &Address, bytes: usize, sent_at: Instant) {
        self.update(address, |health| health.in_flight -= 1);
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.received_bytes.record(bytes as f64, now);
        state.latency_ms.record((now - sent_at).as_secs_f64() * 1000.0, now);
    }

    /// An error that says how far the connection to each address got, and what that suggests.
    /// A refusal by any of them goes before all else.
    pub(crate) fn unreachable<'a>(
        &self,
        addresses: impl IntoIterator<Item = &'a Address>,
    ) -> Error {
        let state = self.state.lock();
        let health = |address: &Address| state.addresses.get(address);
        let addresses = Vec::from_iter(addresses);
        for &address in &addresses {
            if let Some(Health { trouble: Some((why, _)), refusal: Some(code), .. }) =
                health(address)
            {
                let message = format!("cannot authenticate with {address}: {why}");
                return Error::authentication(message, *code);
            }
        }
        let mut message = String::from("cannot reach");
        let mut advertised = None;
        for (at, address) in addresses.into_iter().take(MAX_NAMED_ADDRESSES).enumerate() {
            let trouble = health(address).and_then(|health| health.trouble.as_ref());
            let how_far = trouble.map_or("it has not answered", |(how_far, _)| how_far);
            let _ = write!(message, "{} {address}: {how_far}", if at == 0 { "" } else { "; nor" });
            if !self.bootstrap.contains(address) && !health(address).is_some_and(|h| h.has_answered)
            {
                advertised = Some(address);
            }
        }
        let works =
            |address: &&Address| health(address).is_some_and(|h| h.has_answered && h.failures == 0);
        if let (Some(advertised), Some(working)) = (advertised, self.bootstrap.iter().find(works)) {
            let _ = write!(
                message,
                ". {working} does answer, and gave {advertised} as a broker's address: if that \
                 broker is running, its advertised.listeners is probably wrong for this machine"
            );
        }
        Error::new(ErrorKind::Network, message)
    }

    pub(crate) fn metrics(&self) -> ClientMetrics {
        let (state, now) = (self.state.lock(), Instant::now());
        ClientMetrics {
            connections: state.addresses.values().map(|health| health.connections).sum(),
            connections_made: state.connections_made,
            requests_in_flight: state.addresses.values().map(|health| health.in_flight).sum(),
            request_bytes: state.sent_bytes.summary(now),
            response_bytes: state.received_bytes.summary(now),
            request_latency_ms: state.latency_ms.summary(now),
        }
    }
}
