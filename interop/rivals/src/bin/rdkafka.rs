//! rdkafka, behind the benchmark's commands that interop/README.md describes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};
use rivals::{Result, Round, Tally, await_start};

const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result<()> {
    rivals::serve(async |round| produce(round), async |round| consume(round))
}

/// Java's settings in librdkafka's words. It refuses any that it does not know.
fn translate(settings: &[(&str, &str)]) -> Result<ClientConfig> {
    let mut config = ClientConfig::new();
    config.set("socket.nagle.disable", "true");
    for &setting in settings {
        match setting {
            ("send.buffer.bytes", "-1") => config.set("socket.send.buffer.bytes", "0"),
            ("receive.buffer.bytes", "-1") => config.set("socket.receive.buffer.bytes", "0"),
            ("max.request.size", bytes) => config.set("message.max.bytes", bytes),
            ("compression.zstd.level", level) => config.set("compression.level", level),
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
fn produce(round: Round<'_>) -> Result<()> {
    let config = translate(&round.settings)?;
    let producer: BaseProducer<_> = config.create_with_context(Acknowledgements::default())?;
    // `poll` with a timeout spins through its last millisecond, which would count as CPU.
    let pause = || {
        std::thread::sleep(Duration::from_millis(1));
        let mut before = None;
        while before != Some(producer.context().0.load(Relaxed)) {
            before = Some(producer.context().0.load(Relaxed));
            producer.poll(Duration::ZERO);
        }
    };
    let await_acknowledgements = |count: u64| {
        // `flush` sleeps for 100 ms at a time, which would count against the rate.
        while producer.context().0.load(Relaxed) < count {
            pause();
        }
    };
    for (number, (partition, value)) in round.records()?.enumerate() {
        let mut record = BaseRecord::<(), _>::to(round.topic).partition(partition).payload(value);
        while let Err((error, refused)) = producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            pause();
            record = refused;
        }
        if number == 0 {
            await_acknowledgements(1);
            await_start()?;
        } else if number.is_multiple_of((64 << 10) / round.size) {
            producer.poll(Duration::ZERO);
        }
    }
    await_acknowledgements(round.records as u64);
    println!("done\t{}", producer.context().0.load(Relaxed));
    Ok(())
}

fn consume(round: Round<'_>) -> Result<()> {
    let mut config = translate(&round.settings)?;
    // It wants a group's name even to be assigned partitions, and by default it stops fetching for
    // a second whenever its queue is full.
    config.set("group.id", "unused").set("enable.auto.offset.store", "false");
    let consumer: BaseConsumer = config.set("fetch.queue.backoff.ms", "5").create()?;
    consumer.fetch_metadata(Some(round.topic), PATIENCE)?;
    let mut partitions = TopicPartitionList::new();
    for partition in 0..round.partitions {
        partitions.add_partition_offset(round.topic, partition, Offset::Offset(0))?;
    }
    await_start()?;
    consumer.assign(&partitions)?;
    let mut tally = Tally::default();
    while tally.count < round.records {
        tally.add(consumer.poll(PATIENCE).ok_or("no record came")??.payload())?;
    }
    tally.report();
    Ok(())
}
