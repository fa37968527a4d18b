//! Reads every partition of `orders` without a group, and keeps its offsets in a file. A second run
//! goes on where the first ended.
//!
//! `cargo run -p klamm --example low_level_consumer -- localhost:9092 orders.offsets`

use std::time::Duration;

use klamm::config::OffsetReset;
use klamm::consumer::store::FileStore;
use klamm::{BoxError, Client};
use tokio::time::timeout;

const IDLE: Duration = Duration::from_secs(3);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let servers = arguments.next().unwrap_or_else(|| "localhost:9092".into());
    let file = arguments.next().unwrap_or_else(|| "orders.offsets".into());
    let client = Client::connect(servers).await?;
    let mut consumer = client
        .consumer_builder()
        .typed::<(), String>()
        .auto_offset_reset(OffsetReset::Earliest)
        .offset_store(FileStore::open(file).await?)
        .assign([("orders", 0)])?;
    consumer.assign(consumer.partitions("orders").await?)?;

    for partition in consumer.assignment() {
        let log = consumer.watermarks(&partition).await?;
        let position = consumer.position(&partition).await?;
        println!("{partition} runs from {} to {}; reading from {position}", log.low, log.high);
    }
    while let Ok(received) = timeout(IDLE, consumer.recv()).await {
        match received {
            Ok(Some(record)) => {
                let (partition, offset) = (record.topic_partition(), record.offset());
                println!("{partition} at {offset}: {:?}", record.value());
            }
            Ok(None) => break,
            Err(error) => {
                let Some(undecodable) = error.undecodable() else { return Err(error.into()) };
                eprintln!("skipping: {error}");
                consumer.step_over(undecodable)?;
            }
        }
    }
    // Saves the offsets, as `recv` does every `auto.commit.interval.ms`.
    Ok(consumer.close(Duration::from_secs(10)).await?)
}
