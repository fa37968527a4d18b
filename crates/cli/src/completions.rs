//! `klamm completions`.

use std::io::Write;

use clap::CommandFactory;

use crate::output::Output;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  source <(klamm completions bash)")]
pub(crate) struct Args {
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    // The generator panics if a write fails, so it gets no pipe to write to.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Command::command(), "klamm", &mut script);
    Output::with(|out| Ok(out.write_all(&script)?))
}
