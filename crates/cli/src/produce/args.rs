//! The flags of `klamm produce`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use klamm::config::Properties;

use super::parser::{Parser, TextParser};
use crate::connect::{self, Connect, key_value};
use crate::records::class_name;
use crate::records::options::Options;

const EXAMPLES: &str = "\
Reader properties, with their defaults:
  parse.key=false      key.separator=<tab>      null.marker=<none>   ignore.error=false
  parse.headers=false  headers.delimiter=<tab>  headers.separator=,  headers.key.separator=:

Examples:
  klamm produce --topic orders < orders.txt
  echo 'ann:2 pears' | klamm produce --topic orders --reader-property parse.key=true \\
      --reader-property key.separator=:
  klamm consume --topic orders --from-beginning --until-end --json | klamm produce --topic copy --json";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("bootstrap_server", connect::alias("broker-list")))]
#[command(mut_arg("command_config", connect::alias("producer.config")))]
#[command(mut_arg("command_property", connect::alias("producer-property")))]
pub(crate) struct Args {
    /// The topic to write to
    #[arg(long)]
    pub(super) topic: String,

    /// Reads JSON Lines, as `klamm consume --json` prints them
    #[arg(long, conflicts_with_all = ["reader_property", "reader_config", "line_reader"])]
    json: bool,

    /// Writes each record to the partition that its JSON names
    #[arg(long, requires = "json")]
    keep_partition: bool,

    /// Says how a line is split; may be repeated
    #[arg(long, visible_alias = "property", value_name = "KEY=VALUE", value_parser = key_value)]
    reader_property: Vec<(String, String)>,

    /// A file of reader properties
    #[arg(long, value_name = "FILE")]
    reader_config: Option<PathBuf>,

    /// Only Kafka's own LineMessageReader is built in
    #[arg(long, value_name = "CLASS")]
    line_reader: Option<String>,

    /// The length at which a line is an error
    #[arg(long, value_name = "BYTES", default_value_t = 16 << 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 30))]
    pub(super) max_line_bytes: u32,

    /// Waits for each line's acknowledgement before it sends the next
    #[arg(long)]
    pub(super) sync: bool,

    #[command(flatten)]
    tuning: Tuning,

    #[command(flatten)]
    connect: Connect,
}

/// Flags that each stand for a setting. The client checks their values.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Producer settings")]
struct Tuning {
    /// compression.type: none, gzip, snappy, lz4 or zstd. Without a value, gzip
    #[arg(long, value_name = "CODEC", num_args = 0..=1, default_missing_value = "gzip")]
    compression_codec: Option<String>,
    /// batch.size
    #[arg(long, value_name = "BYTES")]
    batch_size: Option<String>,
    /// batch.size, and it wins over --batch-size
    #[arg(long, value_name = "BYTES")]
    max_partition_memory_bytes: Option<String>,
    /// linger.ms
    #[arg(long, value_name = "MS")]
    timeout: Option<String>,
    /// acks
    #[arg(long, value_name = "ACKS")]
    request_required_acks: Option<String>,
    /// request.timeout.ms
    #[arg(long, value_name = "MS")]
    request_timeout_ms: Option<String>,
    /// retries
    #[arg(long, value_name = "COUNT")]
    message_send_max_retries: Option<String>,
    /// retry.backoff.ms
    #[arg(long, value_name = "MS")]
    retry_backoff_ms: Option<String>,
    /// max.block.ms
    #[arg(long, value_name = "MS")]
    max_block_ms: Option<String>,
    /// buffer.memory
    #[arg(long, value_name = "BYTES")]
    max_memory_bytes: Option<String>,
    /// metadata.max.age.ms
    #[arg(long, value_name = "MS")]
    metadata_expiry_ms: Option<String>,
    /// send.buffer.bytes
    #[arg(long, value_name = "BYTES")]
    socket_buffer_size: Option<String>,
}

impl Args {
    pub(super) fn properties(&self) -> Result<Properties> {
        let (mut properties, flags) = (self.connect.properties()?, &self.tuning);
        let flags = [
            ("compression.type", &flags.compression_codec),
            ("batch.size", &flags.batch_size),
            ("batch.size", &flags.max_partition_memory_bytes),
            ("linger.ms", &flags.timeout),
            ("acks", &flags.request_required_acks),
            ("request.timeout.ms", &flags.request_timeout_ms),
            ("retries", &flags.message_send_max_retries),
            ("retry.backoff.ms", &flags.retry_backoff_ms),
            ("max.block.ms", &flags.max_block_ms),
            ("buffer.memory", &flags.max_memory_bytes),
            ("metadata.max.age.ms", &flags.metadata_expiry_ms),
            ("send.buffer.bytes", &flags.socket_buffer_size),
        ];
        properties.extend(flags.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))));
        connect::set_default(&mut properties, "client.id", "console-producer");
        if self.sync {
            // Nothing could join the batch while it lingered.
            properties.set("linger.ms", 0);
        }
        Ok(properties)
    }

    pub(super) fn parser(&self) -> Result<Parser> {
        if self.json {
            return Ok(Parser::Json { keeps_partition: self.keep_partition });
        }
        if let Some(class) = &self.line_reader {
            let name = class_name(class, &["org.apache.kafka.tools", "kafka.tools"]);
            ensure!(
                matches!(name, Some("LineMessageReader" | "ConsoleProducer$LineMessageReader")),
                "--line-reader: the Java class {class:?} cannot be loaded. Only LineMessageReader \
                 is built in; --json takes any record"
            );
        }
        let mut options =
            Options::new(self.reader_config.as_deref(), self.reader_property.clone())?;
        let parser = TextParser::new(&mut options)?;
        options.finish("reader");
        Ok(Parser::Text(Box::new(parser)))
    }
}
