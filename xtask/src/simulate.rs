//! Running the cluster's simulation on many seeds.

use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many seeds to run.
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The first of them.
    #[arg(long, default_value_t = 0)]
    first: u64,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let status = crate::peers::cargo()
        .args(["test", "--locked", "--profile", "simulation", "--package", "klamm-tests"])
        .args(["--test", "system", "simulation::cluster", "--", "--show-output"])
        .env("KLAMM_SEED", options.first.to_string())
        .env("KLAMM_SEEDS", options.seeds.to_string())
        .current_dir(crate::root())
        .status()?;
    ensure!(status.success(), "the simulation failed");
    Ok(())
}
