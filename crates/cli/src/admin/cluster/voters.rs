//! `klamm cluster add-controller` and `remove-controller`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use klamm::Blocking;
use klamm::admin::{Endpoint, Voter};
use klamm::config::Properties;
use klamm_cluster::settings::{parse_address, table};
use klamm_log::directory::DataDir;
use klamm_log::disk::OsDisk;
use klamm_protocol::Uuid;
use serde_json::json;

use crate::admin::joined;
use crate::connect::{self, Connect};
use crate::output::{Format, Output, plain};

/// The client's settings that may stand in a controller's file. It would refuse some of the rest.
const CLIENT_SETTINGS: &[&str] = &[
    "bootstrap.servers",
    "client.id",
    "default.api.timeout.ms",
    "request.timeout.ms",
    "sasl.jaas.config",
    "sasl.mechanism",
    "sasl.oauthbearer.client.credentials.client.id",
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.token.endpoint.url",
    "security.protocol",
    "socket.connection.setup.timeout.ms",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.password",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
    "ssl.truststore.password",
];

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Run it on the new controller's machine, and give that controller's own file as --command-config.

Example:
  klamm cluster add-controller --command-config server.properties --bootstrap-server one:9092")]
pub(super) struct Add {
    /// Prints what would be done, and does not do it
    #[arg(long)]
    dry_run: bool,
}

impl Add {
    pub(super) fn run(&self, connect: &Connect, format: Format) -> Result<()> {
        let properties = connect.properties()?;
        let (id, directory_id, endpoints) = read_controller(&properties)
            .context("--command-config must be the file of the controller to add")?;
        if !self.dry_run {
            let given = CLIENT_SETTINGS.iter().filter_map(|key| Some((key, properties.get(key)?)));
            let voter =
                endpoints.iter().cloned().fold(Voter::new(id, &directory_id), Voter::endpoint);
            connect::client(given.collect())?.admin().add_voter(voter).wait()?;
        }
        Output::with(|out| match format.json {
            true => Ok(out.json(&json!({
                "added": id,
                "directory_id": directory_id,
                "endpoints": Vec::from_iter(endpoints.iter().map(ToString::to_string)),
                "dry_run": self.dry_run,
            }))?),
            false => Ok(out.line(format_args!(
                "{} controller {id} with directory id {directory_id} and endpoints: {}",
                if self.dry_run { "DRY RUN of adding" } else { "Added" },
                plain(&joined(&endpoints, ", "))
            ))?),
        })
    }
}

/// Its id, the id of its metadata directory, and its controller listeners. The file may be one of
/// Apache Kafka's, with settings that Klamm's broker would refuse.
fn read_controller(properties: &Properties) -> Result<(i32, String, Vec<Endpoint>)> {
    let list = |name: &str| -> Vec<&str> {
        let text = properties.get(name).or_else(|| table::broker_key(name)?.default);
        text.unwrap_or_default().split(',').map(str::trim).filter(|it| !it.is_empty()).collect()
    };
    let id = properties.get("node.id").context("it has no node.id")?.trim().parse().ok();
    let id = id.filter(|&id| id >= 0).context("its node.id is not a whole number, 0 or more")?;
    ensure!(list("process.roles").contains(&"controller"), "its process.roles lacks controller");

    let listeners = [list("advertised.listeners"), list("listeners")].concat();
    let endpoint = |name: &str| {
        let addresses = listeners.iter().filter_map(|listener| listener.split_once("://"));
        let mut named = addresses.filter(|(other, _)| other.eq_ignore_ascii_case(name));
        let address = named.next().and_then(|(_, address)| parse_address(address));
        let (host, port) = address.with_context(|| format!("it has no listener {name:?}"))?;
        Ok(Endpoint::new(name.to_ascii_uppercase(), host.unwrap_or("localhost"), port))
    };
    let endpoints = list("controller.listener.names").into_iter().map(endpoint);
    let endpoints = endpoints.collect::<Result<_>>()?;

    let directories = ["metadata.log.dir", "log.dirs", "log.dir"].map(list).concat();
    let directory = Path::new(directories.first().context("it names no directory")?);
    Ok((id, directory_id(directory)?.to_string(), endpoints))
}

fn directory_id(directory: &Path) -> Result<Uuid> {
    let of_kafka = directory.join("meta.properties");
    if of_kafka.exists() {
        let id =
            Properties::from_file(&of_kafka)?.get("directory.id").and_then(|id| id.parse().ok());
        return id.with_context(|| format!("{of_kafka:?} has no directory.id"));
    }
    let identity = DataDir::inspect(&OsDisk, directory)?;
    Ok(identity.with_context(|| format!("no node has been started in {directory:?}"))?.directory_id)
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm cluster remove-controller --controller-id 3")]
pub(super) struct Remove {
    /// The voter's node.id
    #[arg(long, short = 'i', value_name = "ID", value_parser = clap::value_parser!(i32).range(0..))]
    controller_id: i32,

    /// The id of its metadata directory [default: the one that it votes with]
    #[arg(long, short = 'd', value_name = "ID")]
    controller_directory_id: Option<Uuid>,

    /// Prints what would be done, and does not do it
    #[arg(long)]
    dry_run: bool,
}

impl Remove {
    pub(super) fn run(&self, connect: &Connect, format: Format) -> Result<()> {
        let (id, admin) = (self.controller_id, connect.client()?.admin());
        let directory_id = match self.controller_directory_id {
            Some(given) => given.to_string(),
            None => {
                match admin.describe_quorum().wait()?.voters().iter().find(|it| it.id() == id) {
                    Some(voter) => {
                        voter.directory_id().context("this quorum's voters cannot change")?
                    }
                    None => bail!("node {id} is not a voter"),
                }
            }
        };
        if !self.dry_run {
            admin.remove_voter(Voter::new(id, &directory_id)).wait()?;
        }
        Output::with(|out| match format.json {
            true => Ok(out.json(
                &json!({ "removed": id, "directory_id": directory_id, "dry_run": self.dry_run }),
            )?),
            false => Ok(out.line(format_args!(
                "{}KRaft controller {id} with directory id {directory_id}",
                if self.dry_run { "DRY RUN of removing " } else { "Removed " }
            ))?),
        })
    }
}
