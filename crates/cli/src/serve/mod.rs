//! `klamm serve`.

mod args;
mod local;
mod run;
mod shape;
mod sources;
#[cfg(test)]
mod tests;

pub(crate) use args::Args;
use klamm_cluster::settings::{Configs, Settings, Warning};

pub(crate) fn serve(args: &Args) -> anyhow::Result<()> {
    let given = sources::gather(args, std::env::vars_os())?;
    if args.nodes > 1 {
        let (plan, warnings) = local::Plan::new(args, given)?;
        report(warnings);
        return run::cluster(&plan);
    }
    let (settings, warnings) = Settings::parse(given)?;
    report(warnings);
    for directory in settings.resolve(&Configs::new(), &Configs::new()).log_dirs {
        shape::check(&directory, 1)?;
    }
    run::node(settings)
}

fn report(warnings: Vec<Warning>) {
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
}
