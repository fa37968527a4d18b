//! The node's place in its cluster: its roles, its listeners, and where the controllers are.

use std::collections::BTreeSet;

use super::listeners::{self, Protocols, is_wildcard, parse_address};
use super::value::Values;
use super::{Listener, SettingsError, quoted};
use klamm_protocol::NodeId;

const VOTERS: &str = "controller.quorum.voters";
const SERVERS: &str = "controller.quorum.bootstrap.servers";

/// Where the settings say that a controller listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControllerAddress {
    /// None if it comes from `controller.quorum.bootstrap.servers`.
    pub id: Option<NodeId>,
    /// A name, or an address without brackets.
    pub host: String,
    pub port: u16,
}

/// See the fields of the same names in [`super::BrokerSettings`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) is_broker: bool,
    pub(super) is_controller: bool,
    pub(super) is_alone: bool,
    pub(super) client_listeners: Vec<Listener>,
    pub(super) controller_listener: Option<Listener>,
    pub(super) controllers: Vec<ControllerAddress>,
    pub(super) inter_broker_listener_name: String,
    pub(super) controller_listener_name: String,
    pub(super) controller_protocol: &'static str,
    /// Every name that a listener could have on some node with these settings.
    pub(super) listener_names: BTreeSet<String>,
}

impl Place {
    /// `between_brokers` is `security.inter.broker.protocol`, if that was given.
    pub(super) fn read(
        values: &Values,
        between_brokers: Option<&String>,
    ) -> Result<Place, SettingsError> {
        let has_role = |role: &str| values.list("process.roles").iter().any(|it| it == role);
        let (is_broker, is_controller) = (has_role("broker"), has_role("controller"));
        let protocols = Protocols::read(values)?;
        let (client_listeners, controller_listeners) =
            listeners::read(values, &protocols, is_broker)?;
        let controllers = read_controllers(values)?;
        let controller_names = values.list("controller.listener.names");
        let controller_name =
            controller_names.first().cloned().unwrap_or_default().to_ascii_uppercase();
        let meets_controllers = !controllers.is_empty() || !controller_listeners.is_empty();
        let mut place = Place {
            inter_broker_listener_name: listeners::between_brokers(
                values,
                between_brokers,
                &client_listeners,
            )?,
            controller_protocol: match meets_controllers {
                true => protocols.of_controllers(&controller_name, &client_listeners)?,
                false => "PLAINTEXT",
            },
            controller_listener_name: controller_name,
            listener_names: protocols.names(controller_names),
            is_broker,
            is_controller,
            is_alone: false,
            client_listeners,
            controller_listener: controller_listeners.into_iter().next(),
            controllers,
        };
        let node_id = NodeId(values.integer("node.id"));
        place.is_alone = is_controller
            && match place.controllers.as_slice() {
                [] => true,
                [only] => only.id.map_or_else(|| place.is_own(only), |id| id == node_id),
                _ => false,
            };
        place.check(node_id).map_err(|problem| SettingsError::Invalid(problem.into()))?;
        Ok(place)
    }

    fn check(&self, node_id: NodeId) -> Result<(), &'static str> {
        let is_voter = self.controllers.iter().any(|it| it.id == Some(node_id));
        let listens = self.controller_listener.is_some();
        Err(if !self.is_broker && !self.is_controller {
            "process.roles must have broker, controller or both"
        } else if !self.is_broker && !self.client_listeners.is_empty() {
            "process.roles lacks broker, so listeners may have only those in \
             controller.listener.names"
        } else if !self.is_controller && listens {
            "process.roles lacks controller, so listeners may have none of \
             controller.listener.names"
        } else if !self.is_controller && is_voter {
            "process.roles lacks controller, so controller.quorum.voters may not list this node.id"
        } else if !self.is_controller && self.controllers.is_empty() {
            "process.roles lacks controller, so controller.quorum.bootstrap.servers or \
             controller.quorum.voters must say where the controllers are"
        } else if self.is_controller && !listens && !(self.is_alone && self.is_broker) {
            "a controller that other nodes must reach needs one of controller.listener.names in \
             listeners"
        } else {
            return Ok(());
        })
    }

    /// Whether the settings alone show that the address is this node's. To mistake another's for
    /// it would found a second cluster, so a port in common is not enough.
    fn is_own(&self, address: &ControllerAddress) -> bool {
        let own = self.controller_listener.as_ref();
        let is_local = |host: &str| ["localhost", "127.0.0.1", "::1"].contains(&host);
        let bound = own.and_then(|it| it.host.as_deref()).filter(|host| !is_wildcard(host));
        // A listener on every interface is also reached by the names that the others have.
        let others = self.client_listeners.iter().filter(|_| bound.is_none());
        let mut names = others.chain(own).flat_map(|it| it.host.iter().chain(&it.advertised_host));
        own.is_none_or(|it| [it.port, it.advertised_port].contains(&address.port))
            && (names.any(|name| name.eq_ignore_ascii_case(&address.host))
                || is_local(&address.host) && bound.is_none_or(is_local))
    }
}

fn read_controllers(values: &Values) -> Result<Vec<ControllerAddress>, SettingsError> {
    let address = |id: Option<NodeId>, text: &str| {
        let (host, port) = parse_address(text)?;
        Some(ControllerAddress { id, host: host?.to_owned(), port })
    };
    let malformed = |key: &str, text: &str, form: &str| {
        SettingsError::Invalid(format!("{key} has {}, which is not {form}", quoted(text)))
    };
    let mut voters: Vec<ControllerAddress> = Vec::new();
    for text in values.list(VOTERS) {
        let voter = text
            .split_once('@')
            .and_then(|(id, rest)| address(Some(NodeId::from_wire(id.parse().ok()?)?), rest))
            .ok_or_else(|| malformed(VOTERS, text, "id@host:port"))?;
        if voters.iter().any(|other| other.id == voter.id) {
            let id = NodeId::to_wire(voter.id);
            return Err(SettingsError::Invalid(format!("{VOTERS} lists node {id} twice")));
        }
        voters.push(voter);
    }
    let server =
        |text: &String| address(None, text).ok_or_else(|| malformed(SERVERS, text, "host:port"));
    let servers = values.list(SERVERS).iter().map(server).collect::<Result<_, _>>()?;
    Ok(if voters.is_empty() { servers } else { voters })
}
