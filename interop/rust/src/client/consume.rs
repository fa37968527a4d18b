//! The command `consume`.

use std::future::{Ready, ready};
use std::time::Duration;

use anyhow::Result;
use klamm::config::OffsetReset;
use klamm::consumer::{ConsumerHandle, ConsumerRecord};
use klamm::{BoxError, Client, TopicPartition};

pub(crate) async fn run(
    client: &Client,
    topic: &str,
    group: &str,
    assignor: &str,
    instance: Option<&str>,
) -> Result<()> {
    let mut builder = client
        .consumer(group)
        .typed::<String, String>()
        .set("partition.assignment.strategy", assignor)
        .auto_offset_reset(OffsetReset::Earliest)
        .auto_commit_interval(Duration::from_millis(200))
        .heartbeat_interval(Duration::from_millis(300))
        .on_assigned(|_, partitions| announce("assigned", &partitions))
        .on_revoked(|_, partitions| announce("revoked", &partitions));
    if let Some(instance) = instance {
        builder = builder.group_instance_id(instance);
    }
    let mut consumer = builder.subscribe([topic])?;
    let handle: ConsumerHandle = consumer.handle();
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(drop);
        handle.stop();
    });
    while let Some(record) = consumer.recv().await? {
        print(&record);
    }
    Ok(consumer.close(Duration::from_secs(60)).await?)
}

fn announce(event: &str, partitions: &[TopicPartition]) -> Ready<Result<(), BoxError>> {
    let numbers: String = partitions.iter().map(|p| format!("\t{}", p.partition())).collect();
    println!("{event}{numbers}");
    ready(Ok(()))
}

fn print(record: &ConsumerRecord<String, String>) {
    let [key, value] = [record.key(), record.value()].map(|field| match field {
        Some(text) => format!("{}:{text}", text.len()),
        None => "-1:".to_owned(),
    });
    let headers = record.headers().iter().map(|header| {
        format!("{}={}", header.name(), String::from_utf8_lossy(header.value().unwrap_or(b"NULL")))
    });
    let headers = headers.collect::<Vec<_>>().join(",");
    let (partition, offset) = (record.partition(), record.offset());
    let timestamp = record.timestamp().unwrap_or(-1);
    println!("record\t{partition}\t{offset}\t{timestamp}\t{key}\t{value}\t{headers}");
}
