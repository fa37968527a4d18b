//! The code in `docs/client-settings.md`.

use klamm::Client;
use klamm::config::Properties;

use crate::harness::{Outcome, read, start, write};

#[tokio::test]
#[rustfmt::skip]
async fn a_setting_overrides_the_file() -> Outcome {
    let ((cluster, _), folder) = (start(&[]).await, tempfile::tempdir()?);
    let (servers, file) = (cluster.bootstrap_servers(), folder.path().join("client.properties"));
    std::fs::write(&file, format!("bootstrap.servers={servers}\nlinger.ms=1\n"))?;

    let mut properties = Properties::from_file(&file)?;
    properties.set("linger.ms", 20);

    let client = Client::with_properties(properties).connect().await?;
    assert_eq!(client.properties().get("linger.ms"), Some("20"));
    Ok(())
}

#[tokio::test]
#[rustfmt::skip]
async fn librdkafkas_names_reach_the_cluster() -> Outcome {
    let (cluster, observer) = start(&["orders"]).await;
    let servers = cluster.bootstrap_servers();

    let mut properties = Properties::new().librdkafka();
    properties.set("metadata.broker.list", servers).set("message.timeout.ms", 60_000);

    let client = Client::with_properties(properties).connect().await?;
    write::<String>(&client, "orders", "ada", "tea").await;
    assert_eq!(read::<String>(&observer, "orders", 1).await, [("ada".into(), "tea".into())]);
    Ok(())
}
