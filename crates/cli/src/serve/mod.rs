//! `klamm serve`.

mod args;
mod run;
mod sources;
#[cfg(test)]
mod tests;

pub(crate) use args::Args;
use klamm_cluster::settings::Settings;

pub(crate) fn serve(args: &Args) -> anyhow::Result<()> {
    let (settings, warnings) = Settings::parse(sources::gather(args, std::env::vars_os())?)?;
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
    run::run(settings)
}
