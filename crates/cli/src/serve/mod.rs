//! `klamm serve`.

mod args;
mod console;
mod local;
mod logging;
mod run;
mod shape;
mod sources;
#[cfg(test)]
mod tests;

pub(crate) use args::Args;
use klamm_cluster::settings::{Configs, Settings};

pub(crate) fn serve(args: &Args) -> anyhow::Result<()> {
    args.log_format.start(args.nodes > 1);
    start(args).map_err(|error| args.log_format.fail(error))
}

fn start(args: &Args) -> anyhow::Result<()> {
    let given = sources::gather(args, std::env::vars_os())?;
    if args.nodes > 1 {
        let (plan, warnings) = local::Plan::new(args, given)?;
        args.log_format.warn(warnings);
        return run::cluster(&plan, args.console.prepare()?);
    }
    let (settings, warnings) = Settings::parse(given)?;
    args.log_format.warn(warnings);
    for directory in settings.resolve(&Configs::new(), &Configs::new()).log_dirs {
        shape::check(&directory, 1)?;
    }
    run::node(settings, args.console.prepare()?)
}
