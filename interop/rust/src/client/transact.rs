//! The command `transact`, which takes the lines that `clients.Transactor` does.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use klamm::Client;

use crate::produce::parse_record;

pub(crate) async fn run(client: &Client, topic: &str) -> Result<()> {
    let plain = client.producer::<String, String>().build()?;
    let (mut producers, mut open) = (BTreeMap::new(), BTreeMap::new());
    for line in std::io::stdin().lines() {
        let line = line?;
        let [name, action, rest] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            bail!("not three fields: {line}");
        };
        let mut offset = None;
        match action {
            "begin" => {
                if !producers.contains_key(name) {
                    // So that one log has both generations of the protocol.
                    let builder = client.producer::<String, String>().first_generation(name == "b");
                    let producer = builder.transactional(format!("{topic}-{name}")).await?;
                    producers.insert(name.to_owned(), producer);
                }
                open.insert(name.to_owned(), producers[name].begin().await?);
            }
            "commit" => open.remove(name).context("nothing is open")?.commit().await?,
            "abort" => open.remove(name).context("nothing is open")?.abort().await?,
            "send" => {
                let (_, record) = parse_record(topic, rest)?;
                offset = match open.get(name) {
                    Some(transaction) => transaction.send(record).await?.offset(),
                    None => plain.send(record).await?.offset(),
                };
            }
            _ => bail!("no such step: {action}"),
        }
        println!("{}", offset.unwrap_or(-1));
    }
    Ok(())
}
