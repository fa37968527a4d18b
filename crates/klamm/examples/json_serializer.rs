//! Sends a struct as JSON, without an async runtime.
//!
//! `cargo run -p klamm --example json_serializer -- localhost:9092`

use std::time::Duration;

use klamm::producer::Record;
use klamm::serialization::Json;
use klamm::{Blocking, Client, Error};

#[derive(serde::Serialize)]
struct Order {
    item: String,
    quantity: u32,
}

fn main() -> Result<(), Error> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(servers).wait()?;
    let producer = client.producer::<String, Json<Order>>().build()?;

    let (id, order) = (String::from("order-17"), Order { item: "pear".into(), quantity: 2 });
    let stored = producer.send(Record::to("json-orders").key(&id).value(&order)).wait()?;
    println!("{id} is in partition {} at {:?}", stored.partition(), stored.offset());
    producer.close(Duration::from_secs(10)).wait()
}
