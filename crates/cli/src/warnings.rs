//! The client's warnings, for tools that run long enough to meet a broker that is away.

use std::fmt::{self, Write};

use anyhow::Result;
use klamm::Client;
use klamm::config::Properties;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::connect;
use crate::output::note;

/// As [`connect::client`]. From then on, warnings go to standard error.
pub(crate) fn client(properties: Properties) -> Result<Client> {
    let client = connect::client(properties)?;
    let wanted = Targets::new().with_target("klamm_client", Level::WARN);
    // This fails only for a second client.
    let _ = tracing_subscriber::registry().with(Warnings).with(wanted).try_init();
    Ok(client)
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = "warning:".to_owned();
        event.record(&mut |_: &_, value: &dyn fmt::Debug| _ = write!(line, " {value:?}"));
        note(line);
    }
}
