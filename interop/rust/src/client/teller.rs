//! The command `teller`.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use klamm::config::{IsolationLevel, OffsetReset};
use klamm::consumer::{Consumer, GroupMetadata};
use klamm::producer::{Record, TransactionalProducer};
use klamm::{Blocking, Client};

const ID: &str = "klamm-teller";
const ACCOUNTS: i32 = 3;
const ABORT_EVERY: i64 = 5;

pub(crate) fn run(client: &Client, topic: &str, pause_ms: u64) -> Result<()> {
    let reader = (client.consumer_builder().typed::<String, String>())
        .isolation_level(IsolationLevel::ReadCommitted)
        .auto_offset_reset(OffsetReset::Earliest)
        .assign((0..ACCOUNTS).map(|account| (topic, account)))?;
    let (handle, (stop, stopping)) = (reader.handle(), mpsc::channel::<()>());
    thread::spawn(move || {
        let mut lines = std::io::stdin().lines().map_while(Result::ok);
        lines.next();
        drop(stop);
        lines.for_each(drop);
        handle.stop();
    });
    let (client, topic, pause) =
        (client.clone(), topic.to_owned(), Duration::from_millis(pause_ms));
    thread::spawn(move || {
        if let Err(error) = serve(&client, &topic, pause, &stopping).wait() {
            eprintln!("{error:#}");
            std::process::exit(1);
        }
    });
    read(reader).wait()
}

async fn read(mut reader: Consumer<String, String>) -> Result<()> {
    while let Some(record) = reader.recv().await? {
        println!("read\t{}\t{}", record.partition(), record.value().context("a tombstone")?);
    }
    Ok(())
}

async fn serve(client: &Client, topic: &str, pause: Duration, stop: &Receiver<()>) -> Result<()> {
    let mut producer = None;
    for number in 1.. {
        let is_stopping = stop.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
        let attempt = async {
            let current = match producer.take() {
                Some(current) => current,
                None => client.producer().transactional(ID).await?,
            };
            transfer(&current, topic, number).await.map(|()| current)
        };
        match attempt.await {
            Ok(_) if is_stopping && number % ABORT_EVERY != 0 => break,
            Ok(current) => producer = Some(current),
            Err(error) => println!("failed\t{number}\t{error:#}"),
        }
    }
    let group = client.consumer(ID).isolation_level(IsolationLevel::ReadCommitted);
    let group = group.enable_auto_commit(false).assign([(topic, 0)])?;
    let stored = group.committed([(topic, 0)]).await?.into_values().next();
    println!("offset\t{}", stored.context("no offset is committed")?.offset());
    Ok(())
}

async fn transfer(
    producer: &TransactionalProducer<String, String>,
    topic: &str,
    number: i64,
) -> Result<()> {
    let transaction = producer.begin().await?;
    for account in 0..ACCOUNTS {
        let pays = i64::from(account) == number % i64::from(ACCOUNTS);
        let amount = if pays { i64::from(1 - ACCOUNTS) * number } else { number };
        let value = format!("klamm {number} {amount}");
        transaction.enqueue(Record::to(topic).partition(account).value(&value)).await?;
    }
    transaction.flush().await?;
    transaction.send_offsets([((topic, 0), number)], &GroupMetadata::new(ID)).await?;
    if number % ABORT_EVERY == 0 {
        return Ok(transaction.abort().await?);
    }
    println!("commits\t{number}");
    transaction.commit().await?;
    println!("committed\t{number}");
    Ok(())
}
