//! The `klamm` command.
//!
//! No thread or runtime starts before the subcommand is known, so `serve` pays nothing for the
//! tools. A tool flattens [`connect::Connect`] into its arguments, and prints to [`output::Output`].

mod completions;
#[allow(dead_code)]
mod connect;
mod dead_letters;
mod invocation;
#[allow(dead_code)]
mod output;
mod serve;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

/// A Kafka broker and Kafka's tools, in one small binary.
#[derive(Debug, Parser)]
#[command(name = "klamm", bin_name = "klamm", version, propagate_version = true)]
#[allow(clippy::large_enum_variant, reason = "there is one, for the life of the process")]
enum Command {
    /// Runs a broker.
    Serve(serve::Args),
    /// Lists the records that listeners gave up on, with their causes, and replays them.
    DeadLetters(dead_letters::Args),
    /// Prints a script that completes these commands in a shell.
    Completions(completions::Args),
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => serve::serve(&args),
        Command::DeadLetters(args) => dead_letters::run(&args),
        Command::Completions(args) => completions::run(&args),
    }
}

/// Every failure exits with 1, as in Kafka's tools, a mistake in the arguments included.
fn main() -> ExitCode {
    let command = match invocation::parse(std::env::args_os()) {
        Ok(command) => command,
        // Clap hands over help and the version as errors too, and those go to standard output.
        Err(usage) => {
            let unwritten = usage.print().is_err_and(|error| !output::is_broken_pipe(&error));
            let failed = unwritten || usage.use_stderr();
            return if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    match run(command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
