//! Listens to `orders`, prints each JSON value on a line, and moves what is not JSON to
//! `orders-dlt`. It runs until Ctrl-C or SIGTERM, and then finishes its work and commits.
//!
//! `cargo run -p klamm --example orders -- application.properties`
//!
//! That file needs no more than `spring.kafka.bootstrap-servers=localhost:9092`.

use std::io::{self, Write};
use std::sync::Arc;

use klamm::listener::{Backoff, State, Value, listen};
use klamm::serialization::Json;
use klamm::spring::SpringConfig;
use klamm::{BoxError, Error};
use serde::de::IgnoredAny;

type Printer = Arc<dyn Fn(&str) -> io::Result<()> + Send + Sync>;

/// A value that is not JSON never gets here: it cannot be decoded, so it is dead-lettered at once.
/// An application would take `Value<Json<Order>>` alone. This takes the text too, to print every
/// number and field as it came.
async fn print_order(
    State(print): State<Printer>,
    _: Value<Json<IgnoredAny>>,
    Value(text): Value<String>,
) -> io::Result<()> {
    // In JSON, a line break can only be white space.
    print(&text.lines().map(str::trim).collect::<String>().replace('\r', ""))
}

async fn run(config: SpringConfig, print: Printer, shutdown: impl Future) -> Result<(), Error> {
    let client = config.client().connect().await?;
    // A good order waits for the output to work again.
    let orders = listen(print_order).retry(Backoff::default().forever()).dead_letter();
    config
        .listeners()
        .group(config.group_id().unwrap_or("orders"))
        .topic("orders", orders)
        .with_state(print)
        .run(&client, shutdown)
        .await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(false).init();
    let path = std::env::args_os().nth(1).ok_or("give the path of an application.properties")?;
    let print = Arc::new(|line: &str| writeln!(io::stdout(), "{line}"));
    Ok(run(SpringConfig::from_file(path)?, print, shutdown()?).await?)
}

#[cfg(unix)]
fn shutdown() -> io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown() -> io::Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use klamm::TopicPartition;
    use klamm::config::OffsetReset;
    use klamm::listener::DeadLetter;
    use klamm::producer::Record;
    use klamm::testing::TestCluster;
    use tokio::sync::mpsc;

    use super::*;

    const TUTORIAL: &str = "
        spring.kafka.consumer.group-id=tutorial
        spring.kafka.consumer.auto-offset-reset=earliest
        spring.kafka.consumer.enable-auto-commit=true
        spring.kafka.consumer.auto-commit-interval=1000
        spring.kafka.consumer.value-deserializer=\\
            org.apache.kafka.common.serialization.StringDeserializer";

    async fn check(settings: &str, group: &str) -> Result<(), BoxError> {
        let cluster = TestCluster::start().await?;
        let client = cluster.client().await?;
        let producer = client.producer::<(), String>().build()?;
        for value in ["{\r\n  \"z\": 1.10,\r\n  \"a\": \" \"\r\n}", "two pears", "[2]"] {
            producer.send(Record::to("orders").partition(0).value(value)).await?;
        }

        let servers = cluster.bootstrap_servers();
        let settings = format!("spring.kafka.bootstrap-servers={servers}{settings}");
        let (print, mut printed) = mpsc::unbounded_channel();
        let print =
            Arc::new(move |line: &str| print.send(line.to_owned()).map_err(io::Error::other));
        let mut lines = Vec::new();
        let two_lines = async { lines.extend([printed.recv().await, printed.recv().await]) };
        run(SpringConfig::parse(&settings, [])?, print, two_lines).await?;
        assert_eq!(lines, [r#"{"z": 1.10,"a": " "}"#, "[2]"].map(|line| Some(line.to_owned())));

        let letters = client.consumer_builder().auto_offset_reset(OffsetReset::Earliest);
        let dead = letters.assign([("orders-dlt", 0)])?.recv().await?.unwrap();
        assert_eq!(dead.value().unwrap(), "two pears");
        assert_eq!(DeadLetter::read(&dead).unwrap().offset(), Some(1));
        let committed = client.admin().list_group_offsets([group]).await.all()?;
        assert_eq!(committed[0][&TopicPartition::new("orders", 0)].offset(), 3);
        Ok(())
    }

    #[tokio::test]
    async fn json_is_printed_and_the_rest_is_dead_lettered() -> Result<(), BoxError> {
        let both = async { tokio::try_join!(check("", "orders"), check(TUTORIAL, "tutorial")) };
        tokio::time::timeout(Duration::from_secs(120), both).await?.map(drop)
    }
}
