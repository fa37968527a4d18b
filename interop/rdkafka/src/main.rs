//! rdkafka, behind the benchmark's commands that interop/README.md describes.

use std::error::Error;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PATIENCE: Duration = Duration::from_secs(60);

struct Round {
    topic: String,
    partitions: u64,
    records: u64,
    size: usize,
    config: ClientConfig,
}

fn main() -> Result<()> {
    while let Some(line) = next_line()? {
        let fields: Vec<&str> = line.split('\t').collect();
        let round = Round {
            topic: fields[1].to_owned(),
            partitions: fields[2].parse()?,
            records: fields[3].parse()?,
            size: fields[4].parse()?,
            config: translate(&fields[5..])?,
        };
        match fields[0] {
            "produce" => produce(round)?,
            "consume" => consume(round)?,
            other => return Err(format!("no such command: {other}").into()),
        }
        println!("closed");
    }
    Ok(())
}

fn next_line() -> Result<Option<String>> {
    Ok(std::io::stdin().lines().next().transpose()?)
}

fn await_start() -> Result<()> {
    println!("ready");
    next_line().map(drop)
}

/// Java's settings in librdkafka's words. It refuses any that it does not know.
fn translate(settings: &[&str]) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    config.set("socket.nagle.disable", "true");
    for setting in settings {
        match setting.split_once('=').ok_or("a setting has no value")? {
            ("send.buffer.bytes", "-1") => config.set("socket.send.buffer.bytes", "0"),
            ("receive.buffer.bytes", "-1") => config.set("socket.receive.buffer.bytes", "0"),
            ("max.request.size", bytes) => config.set("message.max.bytes", bytes),
            ("fetch.max.wait.ms", ms) => config.set("fetch.wait.max.ms", ms),
            ("buffer.memory", bytes) => {
                config.set("queue.buffering.max.kbytes", (bytes.parse::<u64>()? / 1024).to_string())
            }
            (name, value) => config.set(name, value),
        };
    }
    Ok(config)
}

#[derive(Default)]
struct Acknowledgements(AtomicU64);

impl ClientContext for Acknowledgements {}

impl ProducerContext for Acknowledgements {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => self.0.fetch_add(1, Relaxed),
            Err((error, _)) => panic!("a record failed: {error}"),
        };
    }
}

/// A `BaseProducer` that is polled now and then needs neither a thread nor a future per record.
fn produce(round: Round) -> Result<()> {
    let producer: BaseProducer<_> = round.config.create_with_context(Acknowledgements::default())?;
    let await_acknowledgements = |count: u64| {
        // `flush` sleeps for 100 ms at a time, which would count against the rate.
        while producer.context().0.load(Relaxed) < count {
            producer.poll(Duration::from_millis(2));
        }
    };
    let mut value = vec![b'x'; round.size];
    for number in 0..round.records {
        value[..8].copy_from_slice(&number.to_be_bytes());
        let partition = (number % round.partitions) as i32;
        let mut record = BaseRecord::<(), _>::to(&round.topic).partition(partition).payload(&value);
        while let Err((error, refused)) = producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            producer.poll(Duration::from_millis(2));
            record = refused;
        }
        if number == 0 {
            await_acknowledgements(1);
            await_start()?;
        } else if (number as usize).is_multiple_of((64 << 10) / round.size) {
            producer.poll(Duration::ZERO);
        }
    }
    await_acknowledgements(round.records);
    println!("done\t{}", producer.context().0.load(Relaxed));
    Ok(())
}

fn consume(mut round: Round) -> Result<()> {
    // It wants a group's name even to be assigned partitions, and by default it stops fetching for
    // a second whenever its queue is full.
    round.config.set("group.id", "unused").set("enable.auto.offset.store", "false");
    let consumer: BaseConsumer = round.config.set("fetch.queue.backoff.ms", "5").create()?;
    consumer.fetch_metadata(Some(&round.topic), PATIENCE)?;
    let mut partitions = TopicPartitionList::new();
    for partition in 0..round.partitions {
        partitions.add_partition_offset(&round.topic, partition as i32, Offset::Offset(0))?;
    }
    await_start()?;
    consumer.assign(&partitions)?;
    let (mut count, mut bytes, mut sum) = (0, 0, 0);
    while count < round.records {
        let record = consumer.poll(PATIENCE).ok_or("no record came")??;
        let value = record.payload().ok_or("a record has no value")?;
        count += 1;
        bytes += value.len();
        sum += u64::from_be_bytes(value[..8].try_into()?);
    }
    println!("done\t{count}\t{bytes}\t{sum}");
    Ok(())
}
