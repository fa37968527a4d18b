//! Building this checkout's own programs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;

use super::run;

/// Cargo, without the variables that `cargo run` has given this program. ring's build script
/// watches them, so all that depends on it would be built again each time that they come or go.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    for (name, _) in std::env::vars_os() {
        let text = name.as_encoded_bytes();
        if text.starts_with(b"CARGO_PKG_") || text.starts_with(b"CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// The executables that one run of Cargo built or found fresh, by their targets' kinds and names.
#[derive(Clone, Debug)]
pub(crate) struct Built(BTreeMap<(String, String), PathBuf>);

impl Built {
    /// The programs of one package, optimised.
    pub(crate) fn release(package: &str) -> Result<Built> {
        Built::by_cargo(&["--release", "--package", package])
    }

    /// The broker, the client's program, suite and examples. Cargo chooses the same features as
    /// for `cargo test --workspace`, so nothing which that has compiled is compiled again.
    pub(crate) fn for_tests() -> Result<Built> {
        let programs = ["klamm", "interop-client", "interop-listener", "interop-streams", "sqlite"];
        let programs = programs.map(|name| ["--bin", name]).concat();
        Built::by_cargo(
            &[&["--workspace", "--examples", "--test", "suite"], &programs[..]].concat(),
        )
    }

    fn by_cargo(selection: &[&str]) -> Result<Built> {
        let mut cargo = cargo();
        cargo.arg("build").args(selection).arg("--message-format=json-render-diagnostics");
        let messages = run(cargo.current_dir(crate::root()).stderr(Stdio::inherit()))?;
        let executables = messages.lines().filter_map(|line| {
            let message: Value = serde_json::from_str(line).ok()?;
            let target = &message["target"];
            let (kind, name) = (target["kind"][0].as_str()?, target["name"].as_str()?);
            Some(((kind.to_owned(), name.to_owned()), message["executable"].as_str()?.into()))
        });
        Ok(Built(executables.collect()))
    }

    /// `kind` is `bin`, `test` or `example`.
    pub(crate) fn path(&self, kind: &str, name: &str) -> Result<PathBuf> {
        let path = self.0.get(&(kind.to_owned(), name.to_owned()));
        path.cloned().with_context(|| format!("cargo built no {kind} named {name}"))
    }
}
