//! The `klamm` binary of this checkout.

use std::ffi::OsStr;
use std::net::SocketAddr;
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
        built.path("bin", "klamm").map(Klamm::at)
    }

    pub(crate) fn at(binary: PathBuf) -> Klamm {
        Klamm { binary }
    }

    /// The binary, ready for a subcommand.
    pub(crate) fn command(&self) -> Command {
        Command::new(&self.binary)
    }

    /// Starts a node with empty storage, and returns as soon as it says that it listens.
    pub(crate) fn start(&self, settings: &[(&str, &str)]) -> Result<Broker> {
        self.start_at_listeners(&[settings, &[("listeners", "PLAINTEXT://127.0.0.1:0")]].concat())
    }

    /// The same for settings with `listeners` of their own, one of which is named `PLAINTEXT`.
    pub(crate) fn start_at_listeners(&self, settings: &[(&str, &str)]) -> Result<Broker> {
        let home = new_home()?;
        let mut serve = self.serve(&[]);
        serve.arg("--data-dir").arg(data_dir(&home));
        for (key, value) in settings {
            serve.arg("--override").arg(format!("{key}={value}"));
        }
        Broker::start("klamm", serve, home, listening)
    }

    /// `klamm serve`, run by the command `wrapper` if there is one.
    pub(super) fn serve(&self, wrapper: &[String]) -> Command {
        let mut words = wrapper.iter().map(OsStr::new).chain([self.binary.as_os_str()]);
        let mut serve = Command::new(words.next().expect("there is the binary at least"));
        serve.args(words).arg("serve");
        // Klamm takes settings from these, and the caller's are not meant for this node.
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"KAFKA_") {
                serve.env_remove(name);
            }
        }
        serve
    }
}

/// The address for clients, once a node's output gives it.
pub(super) fn listening(output: &str) -> Option<SocketAddr> {
    let (_, rest) = output.split_once("Listening on PLAINTEXT://")?;
    rest.split_once('\n')?.0.parse().ok()
}
