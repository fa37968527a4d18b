//! A partitioner that keeps a topic's last partition for the keys that start with `audit`.
//!
//! `cargo run -p klamm --example reserved_partition -- localhost:9092`

use std::time::Duration;

use klamm::admin::NewTopic;
use klamm::producer::{PartitionContext, Partitioner, Record, partition_for_key};
use klamm::{BoxError, Client, Error, ErrorCode};

struct ReserveLast;

impl<V: ?Sized> Partitioner<str, V> for ReserveLast {
    fn partition(&self, context: &PartitionContext<'_, str, V>) -> Result<Option<i32>, BoxError> {
        let last = context.partition_count() - 1;
        let key = context.key().ok_or("every record needs a key")?;
        if last == 0 {
            return Err("the topic needs at least two partitions".into());
        }
        let is_special = key.starts_with("audit");
        Ok(Some(if is_special { last } else { partition_for_key(key.as_bytes(), last) }))
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(servers).await?;
    match client.admin().create_topics([NewTopic::new("events").partitions(4)]).await.all() {
        Err(error) if error.code() != Some(ErrorCode::TOPIC_ALREADY_EXISTS) => return Err(error),
        _ => {}
    }

    let producer = client.producer::<String, String>().partitioner(ReserveLast).build()?;
    for key in ["audit-1", "login", "logout", "audit-2", "search"] {
        let stored = producer.send(Record::to("events").key(key).value("happened")).await?;
        println!("{key} went to partition {}", stored.partition());
    }
    producer.close(Duration::from_secs(10)).await
}
