//! `--console`. It is a client of this node like any other, and has none of its rights.

use std::path::PathBuf;

use anyhow::{Context, Result};
use klamm::config::Properties;
use klamm_broker::Listening;
use klamm_cluster::settings::{Configs, Settings};
use klamm_console::{Cluster, Options};

use crate::console::{Port, Served, host_name};

/// The listener's settings that its clients need too, and their names for a client.
const BORROWED: [(&str, &str); 5] = [
    ("sasl.enabled.mechanisms", "sasl.mechanism"),
    ("ssl.truststore.certificates", "ssl.truststore.certificates"),
    ("ssl.truststore.location", "ssl.truststore.location"),
    ("ssl.truststore.password", "ssl.truststore.password"),
    ("ssl.truststore.type", "ssl.truststore.type"),
];

#[derive(Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub(super) struct Flags {
    /// Serves the web console here, such as 127.0.0.1:8080
    #[arg(long, value_name = "HOST:PORT", help_heading = "Console")]
    console: Option<String>,

    /// Has the console refuse every change
    #[arg(long, requires = "console", help_heading = "Console")]
    console_read_only: bool,

    /// A name that browsers may use for it, besides localhost and addresses; may be repeated
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    #[arg(requires = "console", help_heading = "Console")]
    console_allow_host: Vec<String>,

    /// A .properties file of client settings, for another listener or trust store than it chooses
    #[arg(long, value_name = "FILE", requires = "console", help_heading = "Console")]
    console_config: Option<PathBuf>,
}

/// A console that waits for its node to start.
#[derive(Debug)]
pub(super) struct Pending {
    port: Port,
    options: Options,
    file: Option<Properties>,
}

impl Flags {
    /// Takes the port, so that a taken one leaves the disk untouched.
    pub(super) fn prepare(&self) -> Result<Option<Pending>> {
        let Some(address) = &self.console else { return Ok(None) };
        let file = self.console_config.as_ref().map(Properties::from_file).transpose()?;
        let hosts = self.console_allow_host.clone();
        let options = Options { is_read_only: self.console_read_only, hosts };
        Ok(Some(Pending { port: Port::take(address)?, options, file }))
    }
}

impl Pending {
    pub(super) fn start(self, settings: &Settings, listening: &[Listening]) -> Result<Served> {
        let resolved = settings.resolve(&Configs::new(), &Configs::new());
        // An open listener beside a secured one is for the trusted few, which visitors are not.
        let chosen = resolved.client_listeners.iter().zip(listening).min_by_key(|(listener, _)| {
            let is_for_nodes = listener.name == resolved.inter_broker_listener_name;
            (!listener.protocol.starts_with("SASL"), listener.protocol == "PLAINTEXT", is_for_nodes)
        });
        let (listener, Listening { advertised, .. }) =
            chosen.context("--console needs a broker, and this node is only a controller")?;
        let address = super::local::join(&advertised.host, advertised.port);

        let mut properties = Properties::new();
        properties.set("security.protocol", listener.protocol);
        let own = format!("listener.name.{}.", listener.name.to_lowercase());
        for (name, for_client) in BORROWED {
            let is_of_use = name.starts_with("sasl.") || listener.protocol.ends_with("SSL");
            let find = |prefix: &str| {
                resolved.security.iter().find(|(given, _)| given.strip_prefix(prefix) == Some(name))
            };
            let found = find(&own).or_else(|| find("")).filter(|_| is_of_use);
            properties.extend(found.map(|(_, value)| (for_client, value)));
        }
        let mut properties = self.file.unwrap_or(properties);
        crate::connect::set_default(&mut properties, "bootstrap.servers", &address);
        crate::connect::set_default(&mut properties, "security.protocol", listener.protocol);
        let cluster = Cluster::new(&properties).context("cannot start the console")?;
        let served = self.port.serve(cluster, self.options)?;
        if let Some(warning) = served.warning {
            tracing::warn!("{warning}");
        }
        Ok(served)
    }
}
