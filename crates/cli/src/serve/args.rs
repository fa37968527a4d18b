//! The arguments of `klamm serve`.

use std::path::PathBuf;

use super::console;
use super::logging::LogFormat;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Settings have Kafka's names. They come from the file, then from variables such as \
KAFKA_NUM_PARTITIONS, then from --override, then from the other flags. The last one wins.")]
pub(crate) struct Args {
    /// A file of settings, such as Kafka's server.properties
    pub(super) file: Option<PathBuf>,

    /// Sets one setting; may be repeated
    #[arg(long = "override", value_name = "KEY=VALUE")]
    pub(super) overrides: Vec<String>,

    /// Where to keep the data, in place of log.dirs [default: ./klamm-data]
    #[arg(long, value_name = "DIR")]
    pub(super) data_dir: Option<String>,

    /// Where to listen, in place of listeners and advertised.listeners; port 0 takes any free port
    /// [default: 127.0.0.1:9092]
    #[arg(long, value_name = "HOST:PORT")]
    pub(super) listen: Option<String>,

    /// Runs a cluster of this many nodes, up to 9, in one process. Clients use the N ports from that
    /// of --listen on, and the controllers the next N. Each node has a folder in --data-dir
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=9))]
    pub(super) nodes: u16,

    /// Serves /metrics, /healthz and /readyz here, in place of http.listener. With --nodes, each
    /// node takes the next port
    #[arg(long, value_name = "HOST:PORT")]
    pub(super) http: Option<String>,

    /// How the log is written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(super) log_format: LogFormat,

    #[command(flatten)]
    pub(super) console: console::Flags,
}
