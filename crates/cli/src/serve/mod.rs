//! `klamm serve`.

mod args;
mod sources;
#[cfg(test)]
mod tests;

pub(crate) use args::Args;
use klamm_cluster::settings::Settings;

pub(crate) fn serve(args: &Args) -> anyhow::Result<()> {
    let (_settings, warnings) = Settings::parse(sources::gather(args, std::env::vars_os())?)?;
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
    anyhow::bail!("the settings are valid, but this build has no broker to start")
}
