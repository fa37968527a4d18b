//! `klamm cluster`: Kafka's kafka-cluster and kafka-metadata-quorum in one.

mod brokers;
mod quorum;
mod recover;
mod voters;

use anyhow::{Result, ensure};

use crate::connect::{self, Connect};
use crate::output::Format;

// One of Kafka's tools has these flags before its command, and the other after it.
#[derive(Debug, clap::Args)]
#[command(
    mut_args(|arg| arg.global(true)),
    mut_arg("bootstrap_server", |arg| arg.short('b')),
    mut_arg("command_config", |arg| connect::alias("config")(arg).short('c')),
    after_help = "\
Examples:
  klamm cluster list-endpoints --include-fenced-brokers
  klamm cluster describe --status --bootstrap-server one:9092"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    format: Format,

    #[arg(long, short = 'C', hide = true)]
    bootstrap_controller: Option<String>,

    #[command(flatten)]
    connect: Connect,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Prints the cluster's id.
    #[command(after_help = "Example:\n  klamm cluster cluster-id --bootstrap-server one:9092")]
    ClusterId,
    /// Lists the brokers and their addresses.
    ListEndpoints(brokers::List),
    /// Makes the cluster forget a broker that is gone for good.
    Unregister(brokers::Unregister),
    /// Describes the quorum of controllers.
    Describe(quorum::Describe),
    /// Makes a running controller a voter.
    AddController(voters::Add),
    /// Takes a controller's vote away.
    RemoveController(voters::Remove),
    /// Makes a stopped voter the only one, after most voters were lost for good.
    Recover(recover::Recover),
}

pub(crate) fn run(args: &Args) -> Result<()> {
    ensure!(
        args.bootstrap_controller.is_none(),
        "--bootstrap-controller cannot work: tools speak to brokers. Use --bootstrap-server"
    );
    let (connect, format) = (&args.connect, args.format);
    match &args.action {
        Action::ClusterId => brokers::cluster_id(connect, format),
        Action::ListEndpoints(list) => list.run(connect, format),
        Action::Unregister(unregister) => unregister.run(connect, format),
        Action::Describe(describe) => describe.run(connect, format),
        Action::AddController(add) => add.run(connect, format),
        Action::RemoveController(remove) => remove.run(connect, format),
        Action::Recover(recover) => recover.run(format),
    }
}
