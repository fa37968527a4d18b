//! The code in `docs/client.md`.

use crate::harness::{committed, read, start, until};

#[tokio::test]
#[rustfmt::skip]
async fn the_first_program_reads_what_it_wrote() {
    let (cluster, observer) = start(&[]).await;
    let servers = cluster.bootstrap_servers();

    use klamm::{Client, config::OffsetReset, producer::Record};

    let main = async || -> Result<(), klamm::Error> {
        let client = Client::connect(servers).await?;

        let producer = client.producer::<String, String>().build()?;
        producer.send(Record::to("greetings").key("en").value("hello")).await?;

        let consumer = client.consumer("readers").auto_offset_reset(OffsetReset::Earliest);
        let mut consumer = consumer.typed::<String, String>().subscribe(["greetings"])?;
        while let Some(record) = consumer.recv().await? {
            println!("{:?}", record.value());
        }
        Ok(())
    };

    until(committed(&observer, "readers", "greetings", 1), async { Ok(main().await?) }).await;
    assert_eq!(read::<String>(&observer, "greetings", 1).await, [("en".into(), "hello".into())]);
}
