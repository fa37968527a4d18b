use std::time::Duration;

use klamm_protocol::record::Compression;

use super::properties::Origin;
use super::table::Role;
use super::values::Values;
use super::{Acks, ClientConfig, Properties};
use crate::Error;

/// The batches of a producer that a broker remembers, for each partition.
const MAX_IDEMPOTENT_IN_FLIGHT: usize = 5;

/// A built-in partitioner. All but the first two are librdkafka's, under its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PartitionerChoice {
    /// Java's: murmur2 of the key, and sticky without one.
    Default,
    RoundRobin,
    /// CRC32 of the key. Null and empty keys all go to one partition.
    Consistent,
    /// CRC32 of the key. Null and empty keys are spread.
    ConsistentRandom,
    /// Java's hash, but null keys all go where the empty key does.
    Murmur2,
    /// FNV-1a of the key. Null keys all go where the empty key does.
    Fnv1a,
    /// FNV-1a of the key. Null keys are spread.
    Fnv1aRandom,
}

/// The producer's settings. The table says what each means.
#[derive(Clone, Debug)]
pub(crate) struct ProducerConfig {
    pub(crate) client: ClientConfig,
    pub(crate) acks: Acks,
    pub(crate) enable_idempotence: bool,
    /// Never more than `buffer_memory`.
    pub(crate) batch_size: usize,
    pub(crate) linger: Duration,
    pub(crate) buffer_memory: usize,
    pub(crate) max_block: Duration,
    pub(crate) max_request_size: usize,
    pub(crate) max_in_flight_requests_per_connection: usize,
    pub(crate) retries: u32,
    pub(crate) delivery_timeout: Duration,
    pub(crate) compression: Compression,
    pub(crate) compression_level: Option<i32>,
    pub(crate) partitioner: PartitionerChoice,
    pub(crate) partitioner_ignore_keys: bool,
    pub(crate) partitioner_adaptive_partitioning_enable: bool,
    pub(crate) partitioner_availability_timeout: Option<Duration>,
    pub(crate) metadata_max_idle: Duration,
    pub(crate) allow_auto_create_topics: bool,
    pub(crate) transaction: Option<TransactionConfig>,
}

#[derive(Clone, Debug)]
pub(crate) struct TransactionConfig {
    pub(crate) id: String,
    pub(crate) timeout: Duration,
    /// Whatever the cluster's `transaction.version`. Only tests set it.
    pub(crate) is_first_generation: bool,
}

impl ProducerConfig {
    pub(crate) fn resolve(properties: &Properties) -> Result<ProducerConfig, Error> {
        let client = ClientConfig::resolve(properties)?;
        let values = Values::read(properties, Role::Producer)?;
        let acks = match values.text("acks") {
            "0" => Acks::None,
            "1" => Acks::Leader,
            _ => Acks::All,
        };
        let transaction = transaction(&values, acks)?;
        let enable_idempotence = transaction.is_some() || idempotence(&values, acks)?;
        let (compression, compression_level) = compression(&values)?;
        let (partitioner, spreads_keys) = partitioner(&values)?;
        let buffer_memory = values.size("buffer.memory");
        let availability_timeout = values.duration("partitioner.availability.timeout.ms");
        Ok(ProducerConfig {
            acks,
            enable_idempotence,
            batch_size: values.size("batch.size").min(buffer_memory),
            linger: values.duration("linger.ms"),
            buffer_memory,
            max_block: values.duration("max.block.ms"),
            max_request_size: values.size("max.request.size"),
            max_in_flight_requests_per_connection: in_flight(&values, enable_idempotence)?,
            retries: values.number("retries") as u32,
            delivery_timeout: delivery_timeout(&values, client.request_timeout)?,
            compression,
            compression_level,
            partitioner,
            partitioner_ignore_keys: spreads_keys || values.flag("partitioner.ignore.keys"),
            partitioner_adaptive_partitioning_enable: values
                .flag("partitioner.adaptive.partitioning.enable"),
            partitioner_availability_timeout: Some(availability_timeout).filter(|t| !t.is_zero()),
            metadata_max_idle: values.duration("metadata.max.idle.ms"),
            allow_auto_create_topics: values.flag("allow.auto.create.topics")
                || values.origin("allow.auto.create.topics") == Some(Origin::Java),
            transaction,
            client,
        })
    }
}

fn transaction(values: &Values<'_>, acks: Acks) -> Result<Option<TransactionConfig>, Error> {
    const NAME: &str = "transactional.id";
    let Some(id) = values.name(NAME)? else { return Ok(None) };
    let (obstacle, why) = if acks != Acks::All {
        ("acks", "transactions need acks=all")
    } else if values.number("retries") == 0 {
        ("retries", "transactions need retries")
    } else if values.is_set("enable.idempotence") && !values.flag("enable.idempotence") {
        ("enable.idempotence", "transactions need idempotence")
    } else {
        let timeout = values.duration("transaction.timeout.ms");
        return Ok(Some(TransactionConfig { id, timeout, is_first_generation: false }));
    };
    Err(values.contradiction(NAME, obstacle, why))
}

fn idempotence(values: &Values<'_>, acks: Acks) -> Result<bool, Error> {
    let (obstacle, why) = if !values.flag("enable.idempotence") {
        return Ok(false);
    } else if acks != Acks::All {
        ("acks", "idempotence needs acks=all")
    } else if values.number("retries") == 0 {
        ("retries", "idempotence needs retries")
    } else {
        return Ok(true);
    };
    if values.is_set("enable.idempotence") {
        return Err(values.contradiction("enable.idempotence", obstacle, why));
    }
    tracing::info!("idempotence is off because of {}", values.show(obstacle));
    Ok(false)
}

fn in_flight(values: &Values<'_>, idempotent: bool) -> Result<usize, Error> {
    const NAME: &str = "max.in.flight.requests.per.connection";
    match values.size(NAME) {
        limit if !idempotent || limit <= MAX_IDEMPOTENT_IN_FLIGHT => Ok(limit),
        _ if !values.is_set(NAME) => Ok(MAX_IDEMPOTENT_IN_FLIGHT),
        _ => Err(values.contradiction(NAME, "enable.idempotence", "idempotence allows at most 5")),
    }
}

fn delivery_timeout(values: &Values<'_>, request_timeout: Duration) -> Result<Duration, Error> {
    const NAME: &str = "delivery.timeout.ms";
    let (timeout, linger) = (values.duration(NAME), values.duration("linger.ms"));
    let least = (linger + request_timeout).min(Duration::from_millis(i32::MAX as u64));
    if !values.is_set(NAME) {
        Ok(timeout.max(least))
    } else if values.librdkafka {
        // librdkafka lets a record time out sooner than its request, and many rely on that.
        let why = "a record would time out before it is sent";
        (timeout > linger).then_some(timeout).ok_or(values.contradiction(NAME, "linger.ms", why))
    } else if timeout < least {
        let (linger, request) = (linger.as_millis(), request_timeout.as_millis());
        let why = format!("it must cover linger.ms ({linger}) plus request.timeout.ms ({request})");
        Err(values.invalid(NAME, why))
    } else {
        Ok(timeout)
    }
}

fn compression(values: &Values<'_>) -> Result<(Compression, Option<i32>), Error> {
    let level = |name| values.number(name) as i32;
    let gzip_level = level("compression.gzip.level");
    if gzip_level == 0 {
        return Err(values.invalid("compression.gzip.level", "it must be from 1 to 9, or -1"));
    }
    Ok(match values.text("compression.type") {
        "none" => (Compression::None, None),
        "gzip" => (Compression::Gzip, Some(gzip_level).filter(|&level| level > 0)),
        "snappy" => (Compression::Snappy, None),
        "lz4" => (Compression::Lz4, None),
        #[cfg(feature = "zstd")]
        "zstd" => (Compression::Zstd, Some(level("compression.zstd.level"))),
        _ => return Err(values.invalid("compression.type", "this build lacks the zstd feature")),
    })
}

/// The partitioner, and whether it is one that takes no notice of keys.
fn partitioner(values: &Values<'_>) -> Result<(PartitionerChoice, bool), Error> {
    let Some(class) = values.optional("partitioner.class") else {
        return Ok(match values.text("partitioner") {
            "consistent" => (PartitionerChoice::Consistent, false),
            "consistent_random" => (PartitionerChoice::ConsistentRandom, false),
            "murmur2" => (PartitionerChoice::Murmur2, false),
            "fnv1a" => (PartitionerChoice::Fnv1a, false),
            "fnv1a_random" => (PartitionerChoice::Fnv1aRandom, false),
            other => (PartitionerChoice::Default, other == "random"),
        });
    };
    if values.origin("partitioner") >= values.origin("partitioner.class") {
        return Err(values.contradiction("partitioner", "partitioner.class", "set only one"));
    }
    match class.strip_prefix("org.apache.kafka.clients.producer.") {
        Some("RoundRobinPartitioner") => Ok((PartitionerChoice::RoundRobin, false)),
        Some("internals.DefaultPartitioner") => Ok((PartitionerChoice::Default, false)),
        Some("UniformStickyPartitioner") => Ok((PartitionerChoice::Default, true)),
        _ => Err(values.invalid(
            "partitioner.class",
            "Java classes cannot be loaded, so give the builder a partitioner instead",
        )),
    }
}
