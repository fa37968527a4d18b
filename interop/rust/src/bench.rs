//! Klamm's client, behind the benchmark's commands that interop/README.md describes.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use klamm::config::Properties;
use klamm::producer::{Producer, Record, RecordMetadata, SendError};
use klamm::serialization::Bytes;
use klamm::{Blocking, Client, ErrorKind, TopicPartition};

/// As the other async clients' programs have it.
const WINDOW_BYTES: usize = 4 << 20;

static ACKNOWLEDGED: AtomicU64 = AtomicU64::new(0);

struct Round<'a> {
    topic: &'a str,
    partitions: u64,
    records: u64,
    size: usize,
    client: Client,
}

fn main() -> Result<()> {
    while let Some(line) = next_line()? {
        let fields: Vec<&str> = line.split('\t').collect();
        let [command, topic, partitions, records, size, ref settings @ ..] = fields[..] else {
            bail!("too few fields: {line}");
        };
        let mut properties = Properties::new();
        for setting in settings {
            let (name, value) = setting.split_once('=').context("a setting has no value")?;
            properties.set(name, value);
        }
        let round = Round {
            topic,
            partitions: partitions.parse()?,
            records: records.parse()?,
            size: size.parse()?,
            client: Client::with_properties(properties).connect().wait()?,
        };
        match command {
            "produce" => match std::env::args().nth(1) {
                Some(file) => produce_from(round, std::fs::read(file)?).wait()?,
                None => produce(round).wait()?,
            },
            "consume" => consume(round).wait()?,
            "overflow" => overflow(round).wait()?,
            _ => bail!("no such command: {command}"),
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

fn acknowledge(result: Result<RecordMetadata, SendError>) {
    if result.is_ok() {
        ACKNOWLEDGED.fetch_add(1, Relaxed);
    }
}

/// Buffers all the round's records, or stops at one that is refused and gives its number.
async fn enqueue_all(
    producer: &Producer<(), Bytes>,
    round: &Round<'_>,
) -> Result<Option<(u64, SendError)>> {
    ACKNOWLEDGED.store(0, Relaxed);
    let mut value = vec![b'x'; round.size];
    for number in 0..round.records {
        value[..8].copy_from_slice(&number.to_be_bytes());
        let partition = (number % round.partitions) as i32;
        let record = Record::to(round.topic).partition(partition).value(&value);
        if let Err(error) = producer.enqueue_with(record, acknowledge).await {
            return Ok(Some((number, error)));
        }
        if number == 0 {
            producer.flush().await?;
            await_start()?;
        }
    }
    Ok(None)
}

async fn produce(round: Round<'_>) -> Result<()> {
    let producer = round.client.producer().build()?;
    if let Some((_, error)) = enqueue_all(&producer, &round).await? {
        return Err(error.into());
    }
    producer.flush().await?;
    println!("done\t{}", ACKNOWLEDGED.load(Relaxed));
    Ok(producer.close(Duration::from_secs(60)).await?)
}

/// Sends the values that `text` is cut into, and awaits each delivery.
async fn produce_from(round: Round<'_>, mut text: Vec<u8>) -> Result<()> {
    let producer: Producer<(), Bytes> = round.client.producer().build()?;
    for (number, value) in (0u64..).zip(text.chunks_exact_mut(round.size)) {
        value[..8].copy_from_slice(&number.to_be_bytes());
    }
    let partitions = (0..round.partitions as i32).cycle();
    let records = partitions.zip(text.chunks_exact(round.size).cycle());
    let (mut pending, mut acknowledged) = (VecDeque::new(), 0u64);
    let window = WINDOW_BYTES / round.size;
    for (number, (partition, value)) in (0..round.records).zip(records) {
        let record = Record::to(round.topic).partition(partition).value(value);
        pending.push_back(producer.enqueue(record).await?);
        if number == 0 {
            producer.flush().await?;
            await_start()?;
        } else if pending.len() > window {
            // The newest of the oldest quarter first, so that this thread sleeps only once.
            for delivery in pending.drain(..=window / 4).rev() {
                delivery.await?;
                acknowledged += 1;
            }
        }
    }
    producer.flush().await?;
    for delivery in pending {
        delivery.await?;
        acknowledged += 1;
    }
    println!("done\t{acknowledged}");
    Ok(producer.close(Duration::from_secs(60)).await?)
}

async fn overflow(round: Round<'_>) -> Result<()> {
    let producer = round.client.producer().build()?;
    let (buffered, error) = enqueue_all(&producer, &round).await?.context("every record fitted")?;
    ensure!(error.kind() == ErrorKind::Timeout, error);
    println!("full\t{buffered}");
    Ok(())
}

async fn consume(round: Round<'_>) -> Result<()> {
    let mut consumer = round.client.consumer_builder().assign(Vec::<TopicPartition>::new())?;
    let partitions = consumer.partitions(round.topic).await?;
    await_start()?;
    consumer.assign(partitions.clone())?;
    partitions.into_iter().try_for_each(|partition| consumer.seek(partition, 0))?;
    let (mut count, mut bytes, mut sum) = (0, 0, 0);
    while count < round.records {
        let record = consumer.recv().await?.context("the consumer has stopped")?;
        let value = record.value().context("a record has no value")?;
        count += 1;
        bytes += value.len();
        sum += u64::from_be_bytes(value[..8].try_into()?);
    }
    println!("done\t{count}\t{bytes}\t{sum}");
    Ok(consumer.close(Duration::from_secs(60)).await?)
}
