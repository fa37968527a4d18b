//! Sends records in each of the three ways: awaiting one, enqueueing many, and with a callback.
//!
//! `cargo run -p klamm --example simple_producer -- localhost:9092`

use std::time::Duration;

use klamm::producer::Record;
use klamm::{Client, Error};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(servers).await?;
    let producer = client.producer::<String, String>().build()?;

    let stored = producer.send(Record::to("greetings").key("en").value("hello")).await?;
    println!("hello is in partition {} at {:?}", stored.partition(), stored.offset());

    // These share a batch, since none waits for the one before it.
    let mut deliveries = Vec::new();
    for (language, text) in [("de", "hallo"), ("fr", "bonjour"), ("it", "ciao")] {
        let record = Record::to("greetings").key(language).value(text);
        deliveries.push((text, producer.enqueue(record).await?));
    }
    for (text, delivery) in deliveries {
        let stored = delivery.await?;
        println!("{text} is in partition {} at {:?}", stored.partition(), stored.offset());
    }

    let record = Record::to("greetings").key("es").value("hola").header("tone", "warm");
    producer.enqueue_with(record, |result| println!("hola: {result:?}")).await?;
    producer.close(Duration::from_secs(10)).await
}
