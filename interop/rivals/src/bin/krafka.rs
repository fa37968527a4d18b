//! krafka, behind the benchmark's commands that interop/README.md describes.

use std::time::Duration;

use krafka::consumer::IsolationLevel;
use krafka::producer::Acks;
use krafka::{Compression, Kafka, Record};
use rivals::{Result, Round, Tally, await_start};

/// Its guide says to raise this for throughput. Half and twice as many both cost more CPU.
const BUFFERED_RECORDS: i32 = 10_000;

fn main() -> Result<()> {
    rivals::serve(produce, consume)
}

/// Also gives the settings that are left for the producer or the consumer.
async fn connect<'a>(round: &Round<'a>) -> Result<(Kafka, Vec<(&'a str, &'a str)>)> {
    let (mut address, mut rest) = ("", Vec::new());
    for &setting in &round.settings {
        match setting {
            ("bootstrap.servers", servers) => address = servers,
            // It does so anyway.
            ("send.buffer.bytes" | "receive.buffer.bytes", "-1")
            | ("max.in.flight.requests.per.connection", "5")
            | ("check.crcs", "true") => {}
            _ => rest.push(setting),
        }
    }
    Ok((Kafka::builder(address).connect().await?, rest))
}

async fn produce(round: Round<'_>) -> Result<()> {
    let (kafka, settings) = connect(&round).await?;
    let mut builder = kafka.producer();
    for setting in settings {
        builder = match setting {
            ("acks", "all") => builder.acks(Acks::All),
            ("batch.size", bytes) => builder.batch_size(bytes.parse()?),
            ("buffer.memory", bytes) => builder.buffer_memory(bytes.parse()?),
            ("compression.type", "none") => builder.compression(Compression::None),
            ("compression.type", "lz4") => builder.compression(Compression::Lz4),
            ("compression.type", "zstd") => builder.compression(Compression::Zstd),
            ("compression.zstd.level", level) => builder.compression_level(Some(level.parse()?)),
            ("enable.idempotence", is_on) => builder.idempotent(is_on.parse()?),
            ("linger.ms", ms) => builder.linger(Duration::from_millis(ms.parse()?)),
            ("max.request.size", bytes) => builder.max_request_size(bytes.parse()?),
            (name, value) => return Err(format!("no such setting: {name}={value}").into()),
        };
    }
    let producer = builder.build().await?;
    let send = async |partition: i32, value: &'static [u8]| {
        producer.enqueue(Record::new(round.topic, value).partition(partition)).await
    };
    round.produce(send).await?;
    Ok(producer.close().await?)
}

async fn consume(round: Round<'_>) -> Result<()> {
    let (kafka, settings) = connect(&round).await?;
    let mut builder = kafka.consumer_without_group().max_buffered_records(BUFFERED_RECORDS);
    for setting in settings {
        builder = match setting {
            ("enable.auto.commit", is_on) => builder.enable_auto_commit(is_on.parse()?),
            ("fetch.max.bytes", bytes) => builder.fetch_max_bytes(bytes.parse()?),
            ("fetch.max.wait.ms", ms) => builder.fetch_max_wait(Duration::from_millis(ms.parse()?)),
            ("isolation.level", "read_uncommitted") => {
                builder.isolation_level(IsolationLevel::ReadUncommitted)
            }
            ("max.partition.fetch.bytes", bytes) => {
                builder.max_partition_fetch_bytes(bytes.parse()?)
            }
            (name, value) => return Err(format!("no such setting: {name}={value}").into()),
        };
    }
    let consumer = builder.build().await?;
    consumer.fetch_metadata(Some(round.topic)).await?;
    await_start()?;
    consumer.assign(round.topic, (0..round.partitions).collect()).await?;
    for partition in 0..round.partitions {
        consumer.seek(round.topic, partition, 0).await?;
    }
    let mut tally = Tally::default();
    while tally.count < round.records {
        for record in &consumer.poll(Duration::from_secs(1)).await? {
            tally.add(record.value.as_deref())?;
        }
    }
    tally.report();
    Ok(consumer.close().await?)
}
