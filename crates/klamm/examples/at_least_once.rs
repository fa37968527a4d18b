//! Handles each record of `orders`, and only then commits. After a crash, some are handled again.
//!
//! `cargo run -p klamm --example at_least_once -- localhost:9092`

use std::time::Duration;

use klamm::config::OffsetReset;
use klamm::{BoxError, Client, ErrorKind};
use tokio::time::timeout;

const IDLE: Duration = Duration::from_secs(5);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(servers).await?;
    let mut consumer = client
        .consumer("at-least-once")
        .typed::<(), String>()
        .auto_offset_reset(OffsetReset::Earliest)
        .enable_auto_commit(false)
        .subscribe(["orders"])?;

    while let Ok(received) = timeout(IDLE, consumer.recv_batch()).await {
        let Some(records) = received? else { break };
        for record in &records {
            println!("{} at {}: {:?}", record.topic_partition(), record.offset(), record.value());
        }
        match consumer.commit().await {
            // The group has moved on, and the next owner handles these records again.
            Err(error) if error.kind() == ErrorKind::NotAssigned => eprintln!("{error}"),
            committed => committed?,
        }
    }
    Ok(consumer.close(Duration::from_secs(10)).await?)
}
