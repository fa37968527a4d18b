//! The `klamm` command.

mod serve;

use std::process::ExitCode;

use clap::Parser;

/// A Kafka broker in one small binary.
#[derive(Debug, Parser)]
#[command(name = "klamm", version)]
enum Command {
    /// Runs a broker.
    Serve(serve::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::try_parse() {
        Ok(Command::Serve(args)) => serve::serve(&args),
        // Clap hands over help and the version as errors too, and those go to standard output.
        Err(usage) => {
            let failed = usage.print().is_err() || usage.use_stderr();
            return if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
