//! Where the node listens, and what it tells clients.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::value::{Values, items};
use super::{SettingsError, quoted};

const PROTOCOLS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

/// The longest name that DNS allows.
const MAX_HOST_BYTES: usize = 253;

/// A port to accept connections on. Hosts are names, or addresses without brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
    /// `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`.
    pub protocol: &'static str,
    /// None is every interface.
    pub host: Option<String>,
    /// 0 is any free port.
    pub port: u16,
    /// None is "as bound", which happens only if `host` is none or a wildcard address,
    /// or if `advertised.listeners` leaves the host out.
    pub advertised_host: Option<String>,
    /// 0 is "as bound".
    pub advertised_port: u16,
}

/// Reads and checks the listeners. Gives those for clients, then those for controllers.
pub(super) fn read(
    values: &Values,
    protocols: &Protocols,
    is_broker: bool,
) -> Result<(Vec<Listener>, Vec<Listener>), SettingsError> {
    let controller_names = values.list("controller.listener.names");
    let is_controller =
        |name: &str| controller_names.iter().any(|other| other.eq_ignore_ascii_case(name));
    let mut listeners = read_list(values, "listeners")?;
    for listener in listeners.iter_mut().filter(|listener| !is_controller(&listener.name)) {
        listener.protocol = protocols.of(&listener.name).ok_or_else(|| unmapped(&listener.name))?;
    }

    for advertised in read_list(values, "advertised.listeners")? {
        let name = &advertised.name;
        if advertised.host.as_deref().is_some_and(is_wildcard) {
            return Err(SettingsError::Invalid(format!(
                "advertised.listeners gives {name} a wildcard address, which no client can \
                 connect to: name the host"
            )));
        }
        match listeners.iter_mut().find(|listener| listener.name == *name) {
            Some(listener) => {
                listener.advertised_host = advertised.host;
                listener.advertised_port = advertised.port;
            }
            None if is_controller(name) => {}
            None => {
                return Err(SettingsError::Invalid(format!(
                    "advertised.listeners names {name}, which is not in listeners"
                )));
            }
        }
    }

    let (mut controllers, clients): (Vec<_>, Vec<_>) =
        listeners.into_iter().partition(|listener| is_controller(&listener.name));
    if is_broker && clients.is_empty() {
        return Err(SettingsError::Invalid(
            "listeners needs one for clients, which is not in controller.listener.names".into(),
        ));
    }
    for listener in &mut controllers {
        listener.protocol = protocols.of_controllers(&listener.name, &clients)?;
    }
    Ok((clients, controllers))
}

/// The name of the listener that brokers use among themselves. Empty on a node that is no broker.
pub(super) fn between_brokers(
    values: &Values,
    protocol: Option<&String>,
    clients: &[Listener],
) -> Result<String, SettingsError> {
    let Some(first) = clients.first() else { return Ok(String::new()) };
    let find = |name: &str| clients.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let (setting, name) = match (values.text("inter.broker.listener.name"), protocol) {
        (Some(name), _) => ("inter.broker.listener.name", name),
        (None, Some(name)) => ("security.inter.broker.protocol", name.as_str()),
        (None, None) => return Ok(find("PLAINTEXT").unwrap_or(first).name.clone()),
    };
    match find(name) {
        Some(found) if protocol.is_none_or(|it| it.eq_ignore_ascii_case(found.protocol)) => {
            Ok(found.name.clone())
        }
        Some(found) => Err(SettingsError::Invalid(format!(
            "security.inter.broker.protocol is not {}, the protocol of the listener {}",
            found.protocol, found.name
        ))),
        None => Err(SettingsError::Invalid(format!(
            "{setting} is {}, which is not one of the listeners for clients",
            quoted(name)
        ))),
    }
}

/// `listener.security.protocol.map`. A listener that is named after a protocol need not be in it.
pub(super) struct Protocols(BTreeMap<String, &'static str>);

impl Protocols {
    pub(super) fn read(values: &Values) -> Result<Protocols, SettingsError> {
        read_protocols(values).map(Protocols)
    }

    fn of(&self, name: &str) -> Option<&'static str> {
        self.0.get(name).copied().or(PROTOCOLS.into_iter().find(|protocol| *protocol == name))
    }

    /// Beside a secured listener, an open one for controllers has to be asked for.
    pub(super) fn of_controllers(
        &self,
        name: &str,
        clients: &[Listener],
    ) -> Result<&'static str, SettingsError> {
        let all_are_open = clients.iter().all(|listener| listener.protocol == "PLAINTEXT");
        self.of(name).or(all_are_open.then_some("PLAINTEXT")).ok_or_else(|| unmapped(name))
    }

    pub(super) fn names(&self, of_controllers: &[String]) -> BTreeSet<String> {
        let given = self.0.keys().chain(of_controllers).map(|name| name.to_ascii_uppercase());
        given.chain(PROTOCOLS.map(str::to_owned)).collect()
    }
}

fn unmapped(name: &str) -> SettingsError {
    SettingsError::Invalid(format!(
        "the listener {name} has no protocol: add {name}:PLAINTEXT, or another protocol, to \
         listener.security.protocol.map"
    ))
}

fn read_list(values: &Values, key: &str) -> Result<Vec<Listener>, SettingsError> {
    let mut listeners: Vec<Listener> = Vec::new();
    for item in values.list(key) {
        let listener = parse_listener(item).ok_or_else(|| {
            let item = quoted(item);
            SettingsError::Invalid(format!("{key} has {item}, which is not NAME://host:port"))
        })?;
        if listeners.iter().any(|other| other.name == listener.name) {
            return Err(SettingsError::Invalid(format!("{key} names {} twice", listener.name)));
        }
        listeners.push(listener);
    }
    Ok(listeners)
}

fn parse_listener(text: &str) -> Option<Listener> {
    let (name, address) = text.split_once("://")?;
    let (host, port) = parse_address(address)?;
    is_name(name).then(|| Listener {
        name: name.to_ascii_uppercase(),
        protocol: "PLAINTEXT",
        host: host.map(str::to_owned),
        port,
        advertised_host: host.filter(|host| !is_wildcard(host)).map(str::to_owned),
        advertised_port: port,
    })
}

/// Reads `host:port`, `[address]:port` or `:port`.
pub fn parse_address(text: &str) -> Option<(Option<&str>, u16)> {
    let (host, port) = text.rsplit_once(':')?;
    let port = port.parse().ok()?;
    if let Some(bracketed) = host.strip_prefix('[') {
        let host = bracketed.strip_suffix(']')?;
        let (address, zone) = host.split_once('%').unwrap_or((host, "none"));
        return (address.parse::<IpAddr>().is_ok() && is_name(zone)).then_some((Some(host), port));
    }
    match host {
        "" => Some((None, port)),
        _ => (is_name(host) || host.parse::<IpAddr>().is_ok()).then_some((Some(host), port)),
    }
}

fn is_name(text: &str) -> bool {
    (1..=MAX_HOST_BYTES).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

pub(super) fn is_wildcard(host: &str) -> bool {
    host.parse::<IpAddr>().is_ok_and(|address| address.is_unspecified())
}

fn read_protocols(values: &Values) -> Result<BTreeMap<String, &'static str>, SettingsError> {
    let mut protocols = BTreeMap::new();
    for item in items(values.text("listener.security.protocol.map").unwrap_or_default()) {
        let invalid = |problem: &str| {
            let item = quoted(item);
            SettingsError::Invalid(format!("listener.security.protocol.map has {item}, {problem}"))
        };
        let (name, protocol) =
            item.split_once(':').ok_or_else(|| invalid("which is not NAME:PROTOCOL"))?;
        let protocol = PROTOCOLS
            .into_iter()
            .find(|known| known.eq_ignore_ascii_case(protocol.trim()))
            .ok_or_else(|| invalid(&format!("but the protocols are {}", PROTOCOLS.join(", "))))?;
        let earlier = protocols.insert(name.trim().to_ascii_uppercase(), protocol);
        if earlier.is_some_and(|earlier| earlier != protocol) {
            return Err(invalid("and another protocol for the same listener"));
        }
    }
    Ok(protocols)
}
