//! The `klamm` binary of this checkout.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use super::broker::{data_dir, new_home};
use super::{Broker, run};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Profile {
    Debug,
    Release,
}

#[derive(Clone, Debug)]
pub(crate) struct Klamm {
    pub(crate) binary: PathBuf,
}

impl Klamm {
    pub(crate) fn build(profile: Profile) -> Result<Klamm> {
        let profile = match profile {
            Profile::Debug => "dev",
            Profile::Release => "release",
        };
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--package", "klamm-cli", "--profile", profile]);
        cargo.arg("--message-format=json-render-diagnostics");
        let messages = run(cargo.current_dir(crate::root()).stderr(Stdio::inherit()))?;
        let binary = messages
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .find_map(|message| message["executable"].as_str().map(PathBuf::from))
            .context("cargo built no executable")?;
        Ok(Klamm { binary })
    }

    /// Starts a node with empty storage, and returns as soon as it says that it listens.
    pub(crate) fn start(&self, settings: &[(&str, &str)]) -> Result<Broker> {
        let home = new_home()?;
        let mut serve = Command::new(&self.binary);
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
