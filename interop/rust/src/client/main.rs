//! Klamm's client, behind the arguments and lines that interop/README.md describes.

mod consume;
mod produce;
mod pulse;
mod renew;
mod serdes;
mod teller;
mod transact;

use anyhow::{Context, Result, bail};
use klamm::config::Properties;
use klamm::{Blocking, Client};

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (options, words): (Vec<&str>, Vec<&str>) =
        args.iter().map(String::as_str).partition(|arg| arg.starts_with("--"));
    match words[..] {
        ["produce", address, topic] => produce::run(&connect(address, &options)?, topic).wait(),
        ["consume", address, topic, group, assignor, ref instance @ ..] => {
            let client = connect(address, &options)?;
            consume::run(&client, topic, group, assignor, instance.first().copied()).wait()
        }
        ["pulse", address, topic, partitions, pause_ms] => {
            let client = connect(address, &options)?;
            pulse::run(&client, topic, partitions.parse()?, pause_ms.parse()?).wait()
        }
        ["teller", address, topic, pause_ms] => {
            teller::run(&connect(address, &options)?, topic, pause_ms.parse()?)
        }
        ["transact", address, topic] => transact::run(&connect(address, &options)?, topic).wait(),
        ["renew", address] => renew::run(&connect(address, &options)?).wait(),
        ["serdes"] => serdes::run(),
        _ => bail!("no such command: {words:?}"),
    }
}

fn connect(address: &str, options: &[&str]) -> Result<Client> {
    let mut properties = Properties::new();
    for option in options {
        if *option == "--librdkafka" {
            properties = properties.librdkafka();
        } else {
            let (name, value) = option[2..].split_once('=').context("a setting has no value")?;
            properties.set(name, value);
        }
    }
    Ok(Client::with_properties(properties).bootstrap_servers(address).connect().wait()?)
}
