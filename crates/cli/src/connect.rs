//! The flags that say which cluster a tool works on, and the client that they make.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use klamm::config::Properties;
use klamm::{Blocking, Client};

const DEFAULT_SERVER: &str = "localhost:9092";

/// How long a silent address is waited for. A person is waiting too, so it is less than Java's.
const SETUP_TIMEOUT_MS: &str = "3000";

/// Flatten it into a tool's arguments. The tool adds its own older spellings by a field's name:
/// `#[command(mut_arg("command_config", connect::alias("producer.config")))]`.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct Connect {
    /// The brokers to ask first, with commas between them [default: localhost:9092]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Connection")]
    bootstrap_server: Option<String>,

    /// A .properties file of client settings
    #[arg(long, value_name = "FILE", help_heading = "Connection")]
    command_config: Option<PathBuf>,

    /// A client setting, which wins over the file's; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value, help_heading = "Connection")]
    command_property: Vec<(String, String)>,

    #[arg(long, hide = true)]
    zookeeper: Option<String>,
}

impl Connect {
    /// The file's settings, with the flags' laid over them.
    pub(crate) fn properties(&self) -> Result<Properties> {
        if self.zookeeper.is_some() {
            bail!("--zookeeper cannot work: tools speak to brokers. Use --bootstrap-server");
        }
        let from_file = self.command_config.as_ref().map(Properties::from_file).transpose()?;
        let mut properties = from_file.unwrap_or_default();
        properties.extend(self.command_property.iter().map(|(key, value)| (key, value)));
        if let Some(servers) = &self.bootstrap_server {
            properties.set("bootstrap.servers", servers);
        }
        set_default(&mut properties, "bootstrap.servers", DEFAULT_SERVER);
        set_default(&mut properties, "socket.connection.setup.timeout.ms", SETUP_TIMEOUT_MS);
        Ok(properties)
    }

    /// A client that a broker has answered.
    pub(crate) fn client(&self) -> Result<Client> {
        client(self.properties()?)
    }
}

/// As [`Connect::client`], for a tool that has added to [`Connect::properties`].
pub(crate) fn client(properties: Properties) -> Result<Client> {
    Ok(Client::with_properties(properties).connect().wait()?)
}

/// Sets `key`, unless the user has.
pub(crate) fn set_default(properties: &mut Properties, key: &str, value: &str) {
    if properties.get(key).is_none() {
        properties.set(key, value);
    }
}

/// Gives one of [`Connect`]'s flags another name, for clap's `mut_arg`.
pub(crate) fn alias(name: &'static str) -> impl FnOnce(clap::Arg) -> clap::Arg {
    move |arg| arg.visible_alias(name)
}

/// Parses a flag's `KEY=VALUE`. The value may hold further `=` signs.
pub(crate) fn key_value(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    let (key, value) = pair.context("it must have the form KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
