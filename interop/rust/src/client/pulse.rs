//! The command `pulse`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use klamm::Client;
use klamm::producer::Record;

const VALUE_BYTES: usize = 200;

pub(crate) async fn run(
    client: &Client,
    topic: &str,
    partitions: i32,
    pause_ms: u64,
) -> Result<()> {
    let producer = client.producer::<String, String>().build()?;
    let (open, input) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(drop);
        drop(open);
    });
    let mut number = 0_u64;
    while input.recv_timeout(Duration::from_millis(pause_ms)) == Err(RecvTimeoutError::Timeout) {
        for partition in 0..partitions {
            let (value, sent) = (format!("klamm {number} "), now_ms());
            let value = format!("{value:.<VALUE_BYTES$}");
            let record = Record::to(topic).partition(partition).value(&value);
            let enqueued = producer.enqueue_with(record, move |outcome| match outcome {
                Ok(stored) => {
                    let offset = stored.offset().unwrap_or(-1);
                    println!("acked\t{partition}\t{number}\t{offset}\t{sent}\t{}", now_ms());
                }
                Err(error) => println!("failed\t{partition}\t{number}\t{error}"),
            });
            enqueued.await?;
            number += 1;
        }
    }
    Ok(producer.close(Duration::from_secs(60)).await?)
}

fn now_ms() -> u128 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis()
}
