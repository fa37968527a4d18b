//! Commits each batch of `orders`, and only then handles it. After a crash, some are never handled.
//!
//! `cargo run -p klamm --example at_most_once -- localhost:9092`

use std::time::Duration;

use klamm::config::OffsetReset;
use klamm::{BoxError, Client};
use tokio::time::timeout;

const IDLE: Duration = Duration::from_secs(5);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(servers).await?;
    let mut consumer = client
        .consumer("at-most-once")
        .typed::<(), String>()
        .auto_offset_reset(OffsetReset::Earliest)
        .enable_auto_commit(false)
        .max_poll_records(100) // The most that a crash can lose.
        .subscribe(["orders"])?;

    while let Ok(received) = timeout(IDLE, consumer.recv_batch()).await {
        let Some(records) = received? else { break };
        // If this fails, another member may get the records too, so they must not be handled here.
        consumer.commit().await?;
        for record in &records {
            println!("{} at {}: {:?}", record.topic_partition(), record.offset(), record.value());
        }
    }
    Ok(consumer.close(Duration::from_secs(10)).await?)
}
