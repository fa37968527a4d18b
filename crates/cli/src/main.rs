//! The `klamm` command.
//!
//! No thread or runtime starts before the subcommand is known, so `serve` pays nothing for the
//! tools. A tool flattens [`connect::Connect`] into its arguments, and prints to [`output::Output`].

mod admin;
mod completions;
mod connect;
mod console;
mod consume;
mod data_client;
mod dead_letters;
mod demo;
mod dump_log;
mod interrupt;
mod invocation;
mod output;
mod perf;
mod produce;
mod progress;
mod records;
mod serve;

use std::process::ExitCode;

use clap::Parser;

/// A Kafka broker and Kafka's tools, in one small binary.
#[derive(Debug, Parser)]
#[command(name = "klamm", bin_name = "klamm", version, propagate_version = true)]
#[allow(clippy::large_enum_variant, reason = "there is one, for the life of the process")]
enum Command {
    /// Runs a broker.
    Serve(serve::Args),
    /// Serves a web console for any Kafka cluster.
    Console(console::Args),
    /// Lists, describes, creates, grows and deletes topics.
    Topics(admin::topics::Args),
    /// Lists, describes and deletes consumer groups, and resets their offsets.
    Groups(admin::groups::Args),
    /// Describes and changes the configs of topics, brokers and groups, and clients' quotas.
    Configs(admin::configs::Args),
    /// Adds, removes and lists ACLs (kafka-acls).
    Acls(admin::acls::Args),
    /// Prints where partitions start and end, or their offsets at a time.
    Offsets(admin::offsets::Args),
    /// Deletes the oldest records of partitions.
    DeleteRecords(admin::delete_records::Args),
    /// Shows a producer and a consumer group at work on a temporary broker. Start here.
    Demo(demo::Args),
    /// Writes each line of standard input to a topic (kafka-console-producer).
    Produce(produce::Args),
    /// Prints a topic's records (kafka-console-consumer).
    Consume(consume::Args),
    /// Prints and checks a partition's files (kafka-dump-log).
    DumpLog(dump_log::Args),
    /// Measures rates and latency.
    Perf(perf::Args),
    /// Lists the records that listeners gave up on, with their causes, and replays them.
    DeadLetters(dead_letters::Args),
    /// Has a streams application start afresh (kafka-streams-application-reset).
    StreamsReset(admin::groups::streams_reset::Args),
    /// Describes brokers and the quorum, and changes its voters (kafka-cluster, kafka-metadata-quorum).
    Cluster(admin::cluster::Args),
    /// Moves partitions between brokers (kafka-reassign-partitions).
    Reassign(admin::reassign::Args),
    /// Elects partitions' leaders (kafka-leader-election).
    Elect(admin::elect::Args),
    /// Lists and describes transactions and producers, and ends those that hang (kafka-transactions).
    Transactions(admin::transactions::Args),
    /// Prints a script that completes these commands in a shell.
    Completions(completions::Args),
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(args) => serve::serve(&args),
        Command::Console(args) => console::run(&args),
        Command::Topics(args) => admin::topics::run(&args),
        Command::Groups(args) => admin::groups::run(&args),
        Command::Configs(args) => admin::configs::run(&args),
        Command::Acls(args) => admin::acls::run(&args),
        Command::Offsets(args) => admin::offsets::run(&args),
        Command::DeleteRecords(args) => admin::delete_records::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Produce(args) => produce::run(&args),
        Command::Consume(args) => consume::run(&args),
        Command::DumpLog(args) => dump_log::run(&args),
        Command::Perf(args) => perf::run(&args),
        Command::DeadLetters(args) => dead_letters::run(&args),
        Command::StreamsReset(args) => admin::groups::streams_reset::run(&args),
        Command::Cluster(args) => admin::cluster::run(&args),
        Command::Reassign(args) => admin::reassign::run(&args),
        Command::Elect(args) => admin::elect::run(&args),
        Command::Transactions(args) => admin::transactions::run(&args),
        Command::Completions(args) => completions::run(&args),
    }
}

/// A broken invariant must end the node, not one of its tasks, whatever profile it is built with.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

/// Every failure exits with 1, as in Kafka's tools, a mistake in the arguments included.
fn main() -> ExitCode {
    abort_on_panic();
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
        Err(error) if error.is::<output::Reported>() => ExitCode::FAILURE,
        Err(error) => {
            output::note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
