//! The `klamm` binary of this checkout.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::broker::{data_dir, new_home};
use super::{Broker, Built};

#[derive(Clone, Debug)]
pub(crate) struct Klamm {
    binary: PathBuf,
}

impl Klamm {
    pub(crate) fn among(built: &Built) -> Result<Klamm> {
        Ok(Klamm { binary: built.path("bin", "klamm")? })
    }

    /// The binary, ready for a subcommand.
    pub(crate) fn command(&self) -> Command {
        Command::new(&self.binary)
    }

    /// Starts a node with empty storage, and returns as soon as it says that it listens.
    pub(crate) fn start(&self, settings: &[(&str, &str)]) -> Result<Broker> {
        let home = new_home()?;
        let mut serve = self.command();
        serve.args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(data_dir(&home));
        for (key, value) in settings {
            serve.arg("--override").arg(format!("{key}={value}"));
        }
        // Klamm takes settings from these, and the caller's are not meant for this node.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"KAFKA_") {
                serve.env_remove(name);
            }
        }
        Broker::start("klamm", serve, home, |log| {
            let log = std::fs::read_to_string(log).ok()?;
            let (_, rest) = log.split_once("Listening on PLAINTEXT://")?;
            rest.split_once('\n')?.0.parse().ok()
        })
    }
}
