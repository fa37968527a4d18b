//! A test node's settings: defaults that suit tests, then the test's own.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;

use klamm_cluster::settings::{Settings, Warning, is_placement, local_replication};
use klamm_security::Secret;

use crate::ClusterError;

/// The node that controls a cluster of several brokers. A lone broker is its own controller.
pub(crate) const CONTROLLER_ID: i32 = 0;
/// Each has threads and descriptors of its own.
const MAX_BROKERS: usize = 9;

const PROTOCOLS: &str = "listener.security.protocol.map";

const DEFAULTS: [(&str, &str); 7] = [
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "10"),
    ("group.consumer.heartbeat.interval.ms", "50"),
    ("group.consumer.min.heartbeat.interval.ms", "10"),
    ("group.consumer.assignment.interval.ms", "0"),
    ("offsets.topic.num.partitions", "2"),
    ("num.network.threads", "2"),
];

/// The cluster that a test asks for.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) brokers: usize,
    pub(crate) racks: BTreeMap<i32, String>,
    /// Any of them may hold a password.
    pub(crate) settings: Vec<(String, Secret)>,
    /// With their passwords. If there are any, clients must log in.
    pub(crate) users: Vec<(String, Secret)>,
}

fn refuse(why: String) -> ClusterError {
    ClusterError::cannot("start")(why)
}

impl Plan {
    /// The ids of its nodes, a controller's first.
    pub(crate) fn ids(&self) -> Result<Vec<i32>, ClusterError> {
        let Plan { brokers, racks, settings, .. } = self;
        if !(1..=MAX_BROKERS).contains(brokers) {
            return Err(refuse(format!("it has 1 to {MAX_BROKERS} brokers, not {brokers}")));
        }
        let ids = 1..=*brokers as i32;
        if let Some(id) = racks.keys().find(|id| !ids.contains(id)) {
            return Err(refuse(format!("there is no broker {id} to put in a rack")));
        }
        if let Some((name, _)) =
            settings.iter().find(|(name, _)| is_placement(name) || name.trim() == PROTOCOLS)
        {
            return Err(refuse(format!("it sets {name:?} itself")));
        }
        Ok((*brokers > 1).then_some(CONTROLLER_ID).into_iter().chain(ids).collect())
    }

    fn logins(&self) -> Vec<(String, String)> {
        let quote = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""));
        let each = self.users.iter().map(|(name, password)| {
            format!(" {}={}", quote(&format!("user_{name}")), quote(password.expose()))
        });
        let users: String = each.collect();
        let entry = |mechanism: &str, module: &str| {
            let name = format!("listener.name.sasl_plaintext.{mechanism}.sasl.jaas.config");
            (name, format!("org.apache.kafka.common.security.{module} required{users};"))
        };
        vec![
            ("sasl.enabled.mechanisms".into(), "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512".into()),
            entry("plain", "plain.PlainLoginModule"),
            entry("scram-sha-256", "scram.ScramLoginModule"),
            entry("scram-sha-512", "scram.ScramLoginModule"),
        ]
    }

    /// A setting that a server would only warn about is refused, since nobody reads a passing
    /// test's log.
    pub(crate) fn settings_of(
        &self,
        id: i32,
        addresses: &BTreeMap<i32, SocketAddr>,
        directory: &Path,
    ) -> Result<Settings, ClusterError> {
        let directory = directory.to_str().filter(|path| !path.contains(',')).ok_or_else(|| {
            refuse(format!("log.dirs cannot name {directory:?}; set TMPDIR to a plainer path"))
        })?;
        let (role, listener) = if id == CONTROLLER_ID {
            ("controller", "CONTROLLER")
        } else {
            ("broker", "PLAINTEXT")
        };
        let mut own = vec![
            ("node.id", id.to_string()),
            ("listeners", format!("{listener}://{}", addresses[&id])),
            ("log.dirs", directory.to_owned()),
        ];
        if let Some(controller) = addresses.get(&CONTROLLER_ID) {
            own.extend([
                ("process.roles", role.to_owned()),
                ("controller.listener.names", "CONTROLLER".to_owned()),
                ("controller.quorum.voters", format!("{CONTROLLER_ID}@{controller}")),
            ]);
        }
        own.extend(self.racks.get(&id).map(|rack| ("broker.rack", rack.clone())));

        let mut logins = Vec::new();
        if !self.users.is_empty() && id != CONTROLLER_ID {
            let address = addresses[&id];
            own.extend([
                ("listeners", format!("SASL_PLAINTEXT://{address},PLAINTEXT://{address}")),
                ("inter.broker.listener.name", "PLAINTEXT".to_owned()),
                (PROTOCOLS, "CONTROLLER:PLAINTEXT".to_owned()),
            ]);
            logins = self.logins();
        }
        if !self.users.is_empty() {
            // Only the cluster itself can reach the listeners that have no login.
            let given = self.settings.iter().rfind(|(name, _)| name.trim() == "super.users");
            let given = given.map_or("", |(_, users)| users.expose());
            own.push(("super.users", format!("User:ANONYMOUS;{given}")));
        }

        let defaults = DEFAULTS.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let pairs = (defaults.into_iter().chain(local_replication(self.brokers)))
            .chain(logins)
            .chain(self.settings.iter().map(|(name, value)| (name.clone(), value.expose().into())))
            .chain(own.into_iter().map(|(name, value)| (name.to_owned(), value)));
        let (settings, warnings) = Settings::parse(pairs).map_err(|why| refuse(why.to_string()))?;
        match warnings.first() {
            None => Ok(settings),
            Some(Warning::Unsupported { name }) => {
                Err(refuse(format!("the setting {name:?} is not supported")))
            }
            Some(Warning::Unknown { name, suggestion }) => {
                let hint = suggestion.map(|name| format!("; did you mean {name}?"));
                Err(refuse(format!("{name:?} is not a broker setting{}", hint.unwrap_or_default())))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_builder_shows_no_password() {
        let builder = crate::TestCluster::builder().user("ann", "hunter2");
        let shown = format!("{:?}", builder.set("ssl.key.password", "hunter2"));
        assert!(shown.contains("ssl.key.password") && !shown.contains("hunter2"), "{shown}");
    }
}
