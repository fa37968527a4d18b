//! Keeps one connection at work through several sessions of two seconds.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm::Client;

/// A broker ends a connection whose session has expired, so one that outlasts it was renewed. A
/// machine that stalls can cost a connection too, so it has a few tries.
pub(crate) async fn run(client: &Client) -> Result<()> {
    let admin = client.admin();
    admin.list_topics().await?;
    let (first, mut since) = (client.metrics().connections_made, Instant::now());
    let mut made = first;
    while since.elapsed() < Duration::from_secs(5) {
        admin.list_topics().await?;
        std::thread::sleep(Duration::from_millis(20));
        if std::mem::replace(&mut made, client.metrics().connections_made) < made {
            since = Instant::now();
        }
        ensure!(made - first < 10, "no connection outlasts its session");
    }
    Ok(())
}
