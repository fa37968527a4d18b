//! From a node's settings to what guards each of its listeners, and its way to other nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_cluster::settings::BrokerSettings;
use klamm_net::{BoxFuture, DialError, DialOptions, Dialer, Socket};
use klamm_security::client::{Connector, SecureDialer};
use klamm_security::sasl::Mechanism;
use klamm_security::server::{Acceptor, options_for};
use klamm_security::{ConfigError, Options, Protocol, World};

use crate::{Host, StartError};

/// Nothing here is set up for what is plain text.
#[derive(Debug)]
pub(crate) struct Security {
    /// By the listener's name.
    acceptors: BTreeMap<String, Arc<Acceptor>>,
    pub(crate) to_brokers: Arc<dyn Dialer>,
    pub(crate) to_controllers: Arc<dyn Dialer>,
}

/// One of the two listeners at which nodes call on each other.
struct Meeting<'a> {
    listener: &'a str,
    protocol: Protocol,
    mechanism: Result<Mechanism, ConfigError>,
}

impl Security {
    /// Reads the files and fetches the keys that the settings name. Safe to cancel.
    pub(crate) async fn load(
        host: &Host,
        settings: &Arc<BrokerSettings>,
    ) -> Result<Security, StartError> {
        let listeners = settings.client_listeners.iter().chain(&settings.controller_listener);
        let mut protocols = listeners.map(|it| it.protocol).chain([settings.controller_protocol]);
        if protocols.all(|name| protocol(name).is_plaintext()) {
            if let Some((name, _)) = settings.security.iter().next() {
                tracing::warn!("{name:?} has no effect: every listener is PLAINTEXT");
            }
            let (to_brokers, to_controllers) = (host.dialer.clone(), host.dialer.clone());
            return Ok(Security { acceptors: BTreeMap::new(), to_brokers, to_controllers });
        }
        let (own_host, settings) = (host.clone(), settings.clone());
        let security = host.blocking(move || Security::new(&own_host, &settings)).await?;
        for (name, acceptor) in &security.acceptors {
            acceptor.prepare().await.map_err(|cause| failed(name, cause))?;
        }
        Ok(security)
    }

    fn new(host: &Host, settings: &BrokerSettings) -> Result<Security, StartError> {
        let world: Arc<dyn World> = Arc::new(host.clone());
        let options = Options::from_iter(settings.security.iter());
        let meeting = |listener, name, setting| {
            let mechanism = Mechanism::from_setting(setting, options.get(setting));
            Meeting { listener, protocol: protocol(name), mechanism }
        };
        let inter_broker = &settings.inter_broker_listener_name;
        let own = settings.client_listeners.iter().find(|it| it.name == *inter_broker);
        let brokers = meeting(
            inter_broker,
            own.map_or("PLAINTEXT", |it| it.protocol),
            "sasl.mechanism.inter.broker.protocol",
        );
        let controllers = meeting(
            &settings.controller_listener_name,
            settings.controller_protocol,
            "sasl.mechanism.controller.protocol",
        );

        let mut acceptors = BTreeMap::new();
        for listener in settings.client_listeners.iter().chain(&settings.controller_listener) {
            let (name, protocol) = (&listener.name, protocol(listener.protocol));
            if !protocol.is_plaintext() {
                let meeting = [&brokers, &controllers].into_iter().find(|it| it.listener == name);
                let between_nodes = meeting.and_then(|it| it.mechanism.clone().ok());
                let acceptor =
                    Acceptor::new(world.clone(), name, protocol, &options, between_nodes);
                acceptors.insert(name.clone(), Arc::new(acceptor.map_err(|it| failed(name, it))?));
            }
        }
        let dialer = |meeting: Meeting<'_>| -> Result<Arc<dyn Dialer>, StartError> {
            let Meeting { listener, protocol, mechanism } = meeting;
            let (plain, own) =
                (host.dialer.clone(), options_for(&options, listener, mechanism.clone().ok()));
            if protocol.is_plaintext() {
                return Ok(plain);
            }
            match Connector::new(world.clone(), protocol, mechanism, &own, None) {
                Ok(connector) => {
                    Ok(Arc::new(SecureDialer { plain, connector: Arc::new(connector) }))
                }
                // It needs no login of its own unless another node joins it.
                Err(cause) if settings.is_alone() => Ok(Arc::new(Unprepared(cause))),
                Err(cause) => Err(StartError::Login { listener: listener.to_owned(), cause }),
            }
        };
        Ok(Security {
            acceptors,
            to_brokers: dialer(brokers)?,
            to_controllers: dialer(controllers)?,
        })
    }

    pub(crate) fn acceptor(&self, listener: &str) -> Option<&Arc<Acceptor>> {
        self.acceptors.get(listener)
    }
}

fn protocol(name: &str) -> Protocol {
    Protocol::from_name(name).expect("the settings allow no other protocol")
}

fn failed(listener: &str, cause: ConfigError) -> StartError {
    StartError::Security { listener: listener.to_owned(), cause }
}

/// Stands for a dialer that the settings are not enough for.
#[derive(Debug)]
struct Unprepared(ConfigError);

impl Dialer for Unprepared {
    fn dial<'a>(
        &'a self,
        _: &'a str,
        _: u16,
        _: DialOptions,
    ) -> BoxFuture<'a, Result<Box<dyn Socket>, DialError>> {
        Box::pin(async { Err(DialError::Secure(format!("this node cannot log in: {}", self.0))) })
    }
}
