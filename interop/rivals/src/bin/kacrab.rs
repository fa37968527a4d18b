//! kacrab, behind the benchmark's commands that interop/README.md describes.

use std::sync::Arc;
use std::time::Duration;

use kacrab::common::TopicPartition;
use kacrab::consumer::Consumer;
use kacrab::producer::{Producer, ProducerRecord};
use rivals::{Result, Round, Tally, await_start};

fn main() -> Result<()> {
    rivals::serve(produce, consume)
}

/// It knows Java's names, and refuses any other.
fn settings(round: &Round<'_>) -> Vec<(String, String)> {
    round.settings.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

async fn produce(round: Round<'_>) -> Result<()> {
    let producer = Producer::from_map(settings(&round)).await?;
    let topic = Arc::<str>::from(round.topic);
    let send = async |partition: i32, value: &'static [u8]| {
        producer.send(ProducerRecord::new(topic.clone(), partition).value(value))
    };
    round.produce(send).await?;
    Ok(producer.close().await?)
}

async fn consume(round: Round<'_>) -> Result<()> {
    let mut consumer = Consumer::from_map(settings(&round)).await?;
    let partitions = (0..round.partitions).map(|number| TopicPartition::new(round.topic, number));
    let partitions = Vec::from_iter(partitions);
    consumer.beginning_offsets(&partitions).await?;
    await_start()?;
    consumer.assign(partitions.clone())?;
    partitions.iter().try_for_each(|partition| consumer.seek(partition, 0))?;
    let mut tally = Tally::default();
    while tally.count < round.records {
        for record in &consumer.poll(Duration::from_secs(1)).await? {
            tally.add(record.value.as_deref())?;
        }
    }
    tally.report();
    consumer.close().await;
    Ok(())
}
