//! Klamm's listeners and template, as the programs that interop/README.md describes.

mod bench;
mod peer;
mod worker;

use anyhow::{Result, bail};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["bench"] => bench::run().await,
        ["peer", address] => peer::run(address).await,
        ["worker", address, assignors] => worker::run(address, assignors).await,
        _ => bail!("no such command: {arguments:?}"),
    }
}

/// None once the input has ended.
async fn next_line() -> Result<Option<String>> {
    Ok(tokio::task::spawn_blocking(|| std::io::stdin().lines().next().transpose()).await??)
}
