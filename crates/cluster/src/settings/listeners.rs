//! Where the node listens, and what it tells clients.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::value::{Values, items};
use super::{SettingsError, quoted};

const PROTOCOLS: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];

/// The longest name that DNS allows.
const MAX_HOST_BYTES: usize = 253;

/// A port to accept plain-text connections on. Hosts are names, or addresses without brackets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case.
    pub name: String,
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
    is_broker: bool,
) -> Result<(Vec<Listener>, Vec<Listener>), SettingsError> {
    let controller_names = values.list("controller.listener.names");
    let is_controller =
        |name: &str| controller_names.iter().any(|other| other.eq_ignore_ascii_case(name));
    let mut listeners = read_list(values, "listeners")?;
    let protocols = read_protocols(values)?;
    for Listener { name, .. } in &listeners {
        let unmapped = PROTOCOLS.into_iter().find(|protocol| protocol == name);
        let unmapped = unmapped.or(is_controller(name).then_some("PLAINTEXT"));
        match protocols.get(name).copied().or(unmapped) {
            Some("PLAINTEXT") => {}
            Some(protocol) => {
                return Err(SettingsError::SecureListener { name: name.clone(), protocol });
            }
            None => {
                return Err(SettingsError::Invalid(format!(
                    "the listener {name} has no protocol: add {name}:PLAINTEXT to \
                     listener.security.protocol.map"
                )));
            }
        }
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

    let (controllers, clients): (Vec<_>, Vec<_>) =
        listeners.into_iter().partition(|listener| is_controller(&listener.name));
    if is_broker && clients.is_empty() {
        return Err(SettingsError::Invalid(
            "listeners needs one for clients, which is not in controller.listener.names".into(),
        ));
    }
    if let Some(name) = values.text("inter.broker.listener.name")
        && is_broker
        && !clients.iter().any(|listener| listener.name.eq_ignore_ascii_case(name))
    {
        return Err(SettingsError::Invalid(format!(
            "inter.broker.listener.name is {}, which is not one of the listeners for clients",
            quoted(name)
        )));
    }
    Ok((clients, controllers))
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
