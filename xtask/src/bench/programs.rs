//! This checkout's own optimised programs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::peers::{Built, Klamm};

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Programs {
    /// Take klamm, bench-bare, bench-client, interop-listener and interop-streams from this folder
    /// instead of building them.
    #[arg(long = "programs", value_name = "FOLDER")]
    folder: Option<PathBuf>,
    #[arg(skip)]
    bare: Option<PathBuf>,
    #[arg(skip)]
    client: Option<PathBuf>,
}

impl Programs {
    pub(super) fn klamm(&self) -> Result<Klamm> {
        self.find("klamm-cli", "klamm").map(Klamm::at)
    }

    pub(super) fn prepare_bare(&mut self) -> Result<()> {
        self.bare = Some(self.find("klamm-bare", "bench-bare")?);
        Ok(())
    }

    pub(super) fn prepare_client(&mut self) -> Result<()> {
        self.client = Some(self.find("klamm-interop", "bench-client")?);
        Ok(())
    }

    pub(super) fn bare(&self) -> Result<&Path> {
        self.bare.as_deref().context("no row asked for the bare program")
    }

    pub(super) fn client(&self) -> Result<&Path> {
        self.client.as_deref().context("no row asked for Klamm's client")
    }

    pub(super) fn find(&self, package: &str, name: &str) -> Result<PathBuf> {
        let Some(folder) = &self.folder else { return Built::release(package)?.path("bin", name) };
        let path = folder.join(name);
        let hint = format!("`cargo build --release -p {package}` makes it");
        ensure!(path.is_file(), "there is no {}: {hint}", path.display());
        Ok(path)
    }
}
