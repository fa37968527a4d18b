//! Two interceptors: one puts the time before each value, and one counts the results.
//!
//! `cargo run -p klamm --example timestamp_interceptor -- localhost:9092`

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use klamm::producer::{Interceptor, Record, RecordMetadata, SendError, Verdict};
use klamm::{BoxError, Client, Error};

struct Stamp;

impl Interceptor<str, str> for Stamp {
    fn on_send(&self, record: &mut Record<'_, str, str>) -> Result<Verdict, BoxError> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis();
        let stamped = record.get_value().map(|value| format!("{now},{value}").into());
        record.set_value(stamped);
        Ok(Verdict::Send)
    }
}

#[derive(Default)]
struct Count {
    stored: AtomicU64,
    failed: AtomicU64,
}

/// It never looks at a key or a value, so it fits any producer.
impl<K: ?Sized, V: ?Sized> Interceptor<K, V> for Count {
    fn on_acknowledgement(&self, result: Result<&RecordMetadata, &SendError>) {
        let counter = if result.is_ok() { &self.stored } else { &self.failed };
        counter.fetch_add(1, Relaxed);
    }

    fn close(&self) {
        println!("{} stored, {} failed", self.stored.load(Relaxed), self.failed.load(Relaxed));
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let servers = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(servers).await?;
    let builder = client.producer::<String, String>();
    let producer = builder.interceptor(Stamp).interceptor(Count::default()).build()?;

    for number in 0..10 {
        producer.enqueue(Record::to("stamped").value(&format!("message {number}"))).await?;
    }
    producer.close(Duration::from_secs(10)).await
}
