//! Checks that the settings describe a cluster of this one node.

use super::listeners::parse_address;
use super::value::Values;
use super::{Listener, SettingsError, quoted};

pub(super) fn check(values: &Values, controllers: &[Listener]) -> Result<(), SettingsError> {
    if values.list("process.roles").len() != 2 {
        return Err(SettingsError::NotSingleNode("process.roles must be broker,controller".into()));
    }
    check_voters(values)?;
    check_bootstrap_servers(values, controllers)
}

fn check_voters(values: &Values) -> Result<(), SettingsError> {
    let node_id: i32 = values.integer("node.id");
    for voter in values.list("controller.quorum.voters") {
        let parts = voter.split_once('@').filter(|(_, address)| parse_address(address).is_some());
        let id: i32 = parts.and_then(|(id, _)| id.parse().ok()).ok_or_else(|| {
            SettingsError::Invalid(format!(
                "controller.quorum.voters has {}, which is not id@host:port",
                quoted(voter)
            ))
        })?;
        if id != node_id {
            return Err(SettingsError::NotSingleNode(format!(
                "controller.quorum.voters lists node {id}, and this is node {node_id}"
            )));
        }
    }
    Ok(())
}

/// A host name cannot be told from this node's without the network, so only the port is compared.
fn check_bootstrap_servers(values: &Values, controllers: &[Listener]) -> Result<(), SettingsError> {
    const KEY: &str = "controller.quorum.bootstrap.servers";
    let server = match values.list(KEY) {
        [] => return Ok(()),
        [server] => server,
        servers => {
            let count = servers.len();
            return Err(SettingsError::NotSingleNode(format!("{KEY} lists {count} controllers")));
        }
    };
    let (_, port) = parse_address(server).ok_or_else(|| {
        SettingsError::Invalid(format!("{KEY} has {}, which is not host:port", quoted(server)))
    })?;
    let is_ours = |listener: &Listener| [listener.port, listener.advertised_port].contains(&port);
    if !controllers.is_empty() && !controllers.iter().any(is_ours) {
        return Err(SettingsError::NotSingleNode(format!(
            "{KEY} lists {server}, and this node's controller listener has another port"
        )));
    }
    Ok(())
}
