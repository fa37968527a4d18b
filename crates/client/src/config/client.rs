use std::net::Ipv6Addr;
use std::time::Duration;

use klamm_security::Protocol;

use super::table::Role;
use super::values::{Values, excerpt, invalid};
use super::{Properties, SecurityConfig};
use crate::Error;

const DEFAULT_PORT: u16 = 9092;

/// The settings of connections and metadata. The table says what each means.
#[derive(Clone, Debug)]
pub(crate) struct ClientConfig {
    /// Never empty. An IPv6 address has no brackets.
    pub(crate) bootstrap_servers: Vec<(String, u16)>,
    pub(crate) client_id: String,
    pub(crate) request_timeout: Duration,
    pub(crate) default_api_timeout: Duration,
    pub(crate) metadata_max_age: Duration,
    /// Like the next two firsts, never more than its `_max`.
    pub(crate) retry_backoff: Duration,
    pub(crate) retry_backoff_max: Duration,
    pub(crate) reconnect_backoff: Duration,
    pub(crate) reconnect_backoff_max: Duration,
    pub(crate) socket_connection_setup_timeout: Duration,
    pub(crate) socket_connection_setup_timeout_max: Duration,
    pub(crate) connections_max_idle: Option<Duration>,
    pub(crate) send_buffer_bytes: Option<usize>,
    pub(crate) receive_buffer_bytes: Option<usize>,
    pub(crate) rebootstrap: bool,
    pub(crate) metrics_sample_window: Duration,
    pub(crate) security: SecurityConfig,
}

impl ClientConfig {
    pub(crate) fn resolve(properties: &Properties) -> Result<ClientConfig, Error> {
        let values = Values::read(properties, Role::Client)?;
        let request_timeout = values.duration("request.timeout.ms");
        let mut default_api_timeout = values.duration("default.api.timeout.ms");
        if !values.is_set("default.api.timeout.ms") {
            default_api_timeout = default_api_timeout.max(request_timeout);
        }
        let reconnect_backoff = values.duration("reconnect.backoff.ms");
        let constant = values.is_set("reconnect.backoff.ms")
            && !values.is_set("reconnect.backoff.max.ms")
            && !values.librdkafka;
        let reconnect_backoff_max =
            if constant { reconnect_backoff } else { values.duration("reconnect.backoff.max.ms") };
        let retry_backoff_max = values.duration("retry.backoff.max.ms");
        let setup_timeout = values.duration("socket.connection.setup.timeout.ms");
        let mut setup_timeout_max = values.duration("socket.connection.setup.timeout.max.ms");
        if values.librdkafka && !values.is_set("socket.connection.setup.timeout.max.ms") {
            setup_timeout_max = setup_timeout;
        }
        let buffer = |name| Some(values.size(name)).filter(|&bytes| bytes > 0);
        Ok(ClientConfig {
            bootstrap_servers: bootstrap_servers(&values)?,
            client_id: values.name("client.id")?.unwrap_or_else(|| "klamm".to_owned()),
            request_timeout,
            default_api_timeout,
            metadata_max_age: values.duration("metadata.max.age.ms"),
            retry_backoff: values.duration("retry.backoff.ms").min(retry_backoff_max),
            retry_backoff_max,
            reconnect_backoff: reconnect_backoff.min(reconnect_backoff_max),
            reconnect_backoff_max,
            socket_connection_setup_timeout: setup_timeout.min(setup_timeout_max),
            socket_connection_setup_timeout_max: setup_timeout_max,
            connections_max_idle: (values.number("connections.max.idle.ms") >= 0)
                .then(|| values.duration("connections.max.idle.ms")),
            send_buffer_bytes: buffer("send.buffer.bytes"),
            receive_buffer_bytes: buffer("receive.buffer.bytes"),
            rebootstrap: values.text("metadata.recovery.strategy") == "rebootstrap",
            security: SecurityConfig::read(&values),
            metrics_sample_window: values.duration("metrics.sample.window.ms"),
        })
    }
}

fn bootstrap_servers(values: &Values<'_>) -> Result<Vec<(String, u16)>, Error> {
    let mut servers = Vec::new();
    for server in values.text("bootstrap.servers").split([',', ' ', '\t']) {
        let (scheme, rest) = server.split_once("://").unwrap_or(("", server));
        // To Java the scheme is a listener's name, but librdkafka takes it for the protocol.
        let own = Protocol::from_name(values.text("security.protocol"));
        if values.librdkafka && Protocol::from_name(scheme).is_some_and(|it| Some(it) != own) {
            return Err(values.contradiction(
                "bootstrap.servers",
                "security.protocol",
                "the protocols differ",
            ));
        }
        if !server.is_empty() {
            servers.push(address(rest).ok_or_else(|| {
                let why = format!("\"{}\" is not a host and a port", excerpt(server));
                values.invalid("bootstrap.servers", why)
            })?);
        }
    }
    if servers.is_empty() {
        return Err(invalid("bootstrap.servers must name a broker, as in localhost:9092".into()));
    }
    Ok(servers)
}

fn address(text: &str) -> Option<(String, u16)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok().filter(|&port| port != 0)?),
        None => (text, DEFAULT_PORT),
    };
    let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let is_ipv6 = host.split('%').next().is_some_and(|ip| ip.parse::<Ipv6Addr>().is_ok());
    ((1..=255).contains(&host.len()) && (is_name || is_ipv6)).then(|| (host.to_owned(), port))
}
