//! `klamm perf`: Kafka's three measuring tools. Their memory does not grow with the length of a run.

mod consume;
mod date;
mod latency;
mod metrics;
mod pace;
mod payload;
mod produce;
mod stats;
#[cfg(test)]
mod tests;
mod writer;

const EXAMPLE: &str = "\
Example:
  klamm perf produce --topic test --num-records 1000000 --record-size 100 --throughput -1
  klamm perf consume --topic test --num-records 1000000";

/// The most that a record's key, value or header may be asked to have.
const MAX_FIELD_BYTES: i64 = 128 << 20;

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct Args {
    #[command(subcommand)]
    tool: Tool,
}

#[derive(Debug, clap::Subcommand)]
enum Tool {
    /// Measures a producer's rate and latency (kafka-producer-perf-test).
    Produce(produce::Args),
    /// Measures a consumer's rate (kafka-consumer-perf-test).
    Consume(consume::Args),
    /// Measures the time from a producer to a consumer (kafka-e2e-latency).
    Latency(latency::Args),
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    match &args.tool {
        Tool::Produce(args) => produce::run(args),
        Tool::Consume(args) => consume::run(args),
        Tool::Latency(args) => latency::run(args),
    }
}
