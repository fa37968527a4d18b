//! Reads `orders` as a member of the group `billing`. Start a second one to see them share it.
//!
//! `cargo run -p klamm --example group_consumer -- localhost:9092`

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
        .consumer("billing")
        .typed::<String, String>()
        .auto_offset_reset(OffsetReset::Earliest)
        .on_assigned(|_, partitions| async move {
            println!("assigned {partitions:?}");
            Ok(())
        })
        .on_revoked(|_, partitions| async move {
            println!("revoked {partitions:?}");
            Ok(())
        })
        .subscribe(["orders"])?;

    // `recv` is safe to cancel, so a timeout loses nothing.
    while let Ok(received) = timeout(IDLE, consumer.recv()).await {
        let Some(record) = received? else { break };
        let (partition, offset) = (record.topic_partition(), record.offset());
        println!("{partition} at {offset}: {:?} = {:?}", record.key(), record.value());
    }
    // Commits, and leaves the group so that the others need not wait for a session to end.
    Ok(consumer.close(Duration::from_secs(10)).await?)
}
