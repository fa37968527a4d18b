//! The client of the tools that move records. Producers and consumers wait patiently for a broker
//! that is away, so these tools check first that there is one, and say when they are waiting.

use std::fmt::{self, Write};

use anyhow::{Context as _, Result};
use klamm::config::Properties;
use klamm::{Blocking, BrokerMetadata, Client};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::connect;
use crate::output::note;

/// As [`connect::client`]. From then on, warnings go to standard error.
pub(crate) fn client(properties: Properties) -> Result<Client> {
    let client = connect::client(properties.clone())?;
    reach_a_broker(&client, properties)?;
    let wanted = Targets::new().with_target("klamm_client", Level::WARN);
    // This fails only for a second client.
    let _ = tracing_subscriber::registry().with(Warnings).with(wanted).try_init();
    Ok(client)
}

/// Records go to the addresses that the brokers advertise, which need not be the one that answered.
fn reach_a_broker(client: &Client, mut properties: Properties) -> Result<()> {
    let Ok(cluster) = client.admin().describe_cluster().wait() else { return Ok(()) };
    let address = |broker: &BrokerMetadata| match broker.host().contains(':') {
        true => format!("[{}]:{}", broker.host(), broker.port()),
        false => format!("{}:{}", broker.host(), broker.port()),
    };
    let all = cluster.brokers().map(address).collect::<Vec<_>>().join(",");
    if all.is_empty() || properties.get("bootstrap.servers") == Some(&all) {
        return Ok(());
    }
    properties.set("bootstrap.servers", all);
    connect::client(properties).map(drop).context(
        "the cluster answers, but not at the addresses that it gives out, so its \
         advertised.listeners is probably wrong for this machine",
    )
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = "warning:".to_owned();
        event.record(&mut |_: &_, value: &dyn fmt::Debug| _ = write!(line, " {value:?}"));
        note(line);
    }
}
