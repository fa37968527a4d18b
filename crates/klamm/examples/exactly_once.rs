//! Writes each record of `orders` to `invoices`, once, whatever crashes and however many of these run.
//!
//! `cargo run -p klamm --example exactly_once -- localhost:9092 [a name for this instance]`

use std::time::Duration;

use klamm::config::{IsolationLevel, OffsetReset};
use klamm::producer::{ExactlyOnce, Record, Recovery};
use klamm::{BoxError, Client};
use tokio::time::timeout;

const IDLE: Duration = Duration::from_secs(5);

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let instance = std::env::args().nth(2).unwrap_or_else(|| "1".into());
    let client = Client::connect(servers).await?;
    // An instance that restarts under its name aborts at once what it had left open.
    let producer = client.producer::<(), String>().transactional(format!("invoicing-{instance}"));
    let consumer = client
        .consumer("invoicing")
        .typed::<(), String>()
        .auto_offset_reset(OffsetReset::Earliest)
        .isolation_level(IsolationLevel::ReadCommitted)
        .enable_auto_commit(false)
        .subscribe(["orders"])?;
    let mut rounds = ExactlyOnce::new(consumer, producer.await?)?;

    while let Ok(received) = timeout(IDLE, rounds.next()).await {
        let Some(round) = received? else { break };
        let orders = round.records().iter().filter_map(|record| record.value());
        let invoices: Vec<String> = orders.map(|order| format!("to pay: {order}")).collect();
        for invoice in &invoices {
            // Only a serializer could fail without failing the commit, and this one cannot.
            _ = round.enqueue(Record::to("invoices").value(invoice)).await;
        }
        match round.commit().await {
            Ok(()) => invoices.iter().for_each(|invoice| println!("{invoice}")),
            Err(error) if error.recovery() == Recovery::Fatal => return Err(error.into()),
            // Unless it commits after all, the next round has these records again.
            Err(error) => eprintln!("{error}"),
        }
    }
    Ok(rounds.close(Duration::from_secs(10)).await?)
}
