//! A serializer that must await a schema registry: Avro, in Confluent's framing of a zero byte, the
//! schema's id and the datum. The registry is a stand-in for one that is reached over HTTP.
//!
//! `cargo run -p klamm --example avro_registry -- localhost:9092`

use std::collections::HashMap;
use std::sync::RwLock;
use std::time::Duration;

use klamm::producer::Record;
use klamm::serialization::{Preparation, SerializeContext, Serializer};
use klamm::{BoxError, Client, Error};

const SCHEMA: &str = r#"{"type": "record", "name": "Reading", "fields": [
    {"name": "sensor", "type": "string"}, {"name": "celsius", "type": "double"}]}"#;

struct Reading {
    sensor: String,
    celsius: f64,
}

impl Reading {
    /// Avro's binary encoding. For more than two fields, use a crate such as `apache-avro`.
    fn encode(&self, out: &mut Vec<u8>) {
        let mut zigzag = 2 * self.sensor.len();
        while zigzag >= 0x80 {
            out.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        out.push(zigzag as u8);
        out.extend(self.sensor.as_bytes());
        out.extend(self.celsius.to_le_bytes());
    }
}

#[derive(Default)]
struct Registry {
    schemas: tokio::sync::Mutex<Vec<&'static str>>,
}

impl Registry {
    async fn register(&self, subject: &str, schema: &'static str) -> Result<u32, BoxError> {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let mut schemas = self.schemas.lock().await;
        let at = schemas.iter().position(|known| *known == schema).unwrap_or_else(|| {
            schemas.push(schema);
            schemas.len() - 1
        });
        println!("the registry has {subject} as schema {}", at + 1);
        Ok(u32::try_from(at + 1)?)
    }
}

#[derive(Default)]
struct Avro {
    registry: Registry,
    ids_by_topic: RwLock<HashMap<String, u32>>,
}

impl Avro {
    fn id(&self, topic: &str) -> Option<u32> {
        self.ids_by_topic.read().expect("no holder panics").get(topic).copied()
    }
}

impl Serializer for Avro {
    type Item = Reading;

    /// Only a topic's first record waits.
    fn prepare(&self, _: &Reading, context: &SerializeContext<'_>) -> Option<Preparation<'_>> {
        if self.id(context.topic()).is_some() {
            return None;
        }
        let (topic, field) = (context.topic().to_owned(), context.field());
        Some(Box::pin(async move {
            let id = self.registry.register(&format!("{topic}-{field}"), SCHEMA).await?;
            self.ids_by_topic.write().expect("no holder panics").insert(topic, id);
            Ok(())
        }))
    }

    fn serialize<'a>(
        &self,
        reading: &'a Reading,
        buffer: &'a mut Vec<u8>,
        context: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        let id = self.id(context.topic()).ok_or("the schema is not registered")?;
        buffer.push(0);
        buffer.extend(id.to_be_bytes());
        reading.encode(buffer);
        Ok(Some(buffer))
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(servers).await?;
    let producer = client.producer::<String, Avro>().build()?;

    for (sensor, celsius) in [("attic", 24.5), ("cellar", 11.0)] {
        let reading = Reading { sensor: sensor.into(), celsius };
        let stored = producer.send(Record::to("readings").key(sensor).value(&reading)).await?;
        println!("{sensor} is in partition {} at {:?}", stored.partition(), stored.offset());
    }
    producer.close(Duration::from_secs(10)).await
}
