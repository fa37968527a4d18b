//! Streams beside Java's Kafka Streams, and under `kill -9`. Neither case uses the shared broker.

mod kills;
mod parity;

use std::process::Command;

use anyhow::Result;

use super::{Options, Subject, Tally};
use crate::peers::Built;

pub(super) fn run(options: &Options, tally: &mut Tally) {
    let is_selected = |name: &str| name.starts_with(&options.filter);
    if is_selected("streams/parity") {
        tally.report("streams/parity", parity::run(options.seeds));
    }
    if is_selected("streams/kills") && options.against == Subject::Klamm {
        tally.report("streams/kills", kills::run(options.kills));
    }
}

fn program(built: &Built, arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(built.path("bin", "interop-streams")?);
    command.args(arguments);
    Ok(command)
}
