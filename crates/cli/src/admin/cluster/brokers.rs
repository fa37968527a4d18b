//! The cluster's id, and its brokers.

use anyhow::{Context, Result};
use klamm::Blocking;
use klamm::admin::{Admin, BrokerListing};
use serde_json::json;

use crate::connect::Connect;
use crate::output::{Format, Output, plain};

/// Kafka's width for the racks where no broker has one.
const NO_RACKS_WIDTH: usize = 10;

pub(super) fn id_of(admin: &Admin) -> Result<String> {
    let cluster = admin.describe_cluster().wait()?;
    Ok(cluster.id().context("the cluster has no id")?.to_owned())
}

pub(super) fn cluster_id(connect: &Connect, format: Format) -> Result<()> {
    let id = id_of(&connect.client()?.admin())?;
    Output::with(|out| match format.json {
        true => Ok(out.json(&json!({ "cluster_id": id }))?),
        false => Ok(out.line(format_args!("Cluster ID: {}", plain(&id)))?),
    })
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm cluster list-endpoints --include-fenced-brokers")]
pub(super) struct List {
    /// Also lists those that are stopped, silent or still starting
    #[arg(long)]
    include_fenced_brokers: bool,
}

impl List {
    pub(super) fn run(&self, connect: &Connect, format: Format) -> Result<()> {
        let mut brokers = connect.client()?.admin().list_brokers().wait()?;
        brokers.retain(|broker| self.include_fenced_brokers || !broker.is_fenced());
        Output::with(|out| {
            if !format.json {
                return print(out, &brokers);
            }
            for it in &brokers {
                out.json(&json!({
                    "id": it.id(),
                    "host": it.host(),
                    "port": it.port(),
                    "rack": it.rack(),
                    "fenced": it.is_fenced(),
                }))?;
            }
            Ok(())
        })
    }
}

/// As in Kafka, a title may be wider than its column.
fn print(out: &mut Output, brokers: &[BrokerListing]) -> Result<()> {
    let width = |text: &str| text.chars().count();
    let hosts = brokers.iter().map(|it| width(it.host())).max().unwrap_or(0);
    let racks =
        brokers.iter().filter_map(|it| it.rack().map(width)).max().unwrap_or(NO_RACKS_WIDTH);
    let mut row = |[id, host, port, rack, state, kind]: [&str; 6]| {
        let (host, rack) = (plain(host), plain(rack));
        out.line(format_args!("{id:10} {host:hosts$} {port:10} {rack:racks$} {state:10} {kind:15}"))
    };
    row(["ID", "HOST", "PORT", "RACK", "STATE", "ENDPOINT_TYPE"])?;
    for it in brokers {
        let state = if it.is_fenced() { "fenced" } else { "unfenced" };
        let (id, port) = (it.id().to_string(), it.port().to_string());
        row([&id, it.host(), &port, it.rack().unwrap_or("null"), state, "broker"])?;
    }
    Ok(())
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Its partitions are not moved: do that first, and then stop it.

Example:
  klamm reassign --execute --empty-broker 4
  klamm cluster unregister --id 4")]
pub(super) struct Unregister {
    /// The broker's node.id
    #[arg(long, short)]
    id: i32,
}

impl Unregister {
    pub(super) fn run(&self, connect: &Connect, format: Format) -> Result<()> {
        connect.client()?.admin().unregister_broker(self.id).wait()?;
        Output::with(|out| match format.json {
            true => Ok(out.json(&json!({ "unregistered": self.id }))?),
            false => Ok(out.line(format_args!("Broker {} is no longer registered.", self.id))?),
        })
    }
}
