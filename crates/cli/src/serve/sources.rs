//! Collects settings from the file, the environment and the command line.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use klamm_cluster::settings::parse_address;

use super::Args;

pub(super) type Pair = (String, String);

/// Every setting that was given, in rising order of precedence.
pub(super) fn gather(
    args: &Args,
    environment: impl IntoIterator<Item = (OsString, OsString)>,
) -> anyhow::Result<Vec<Pair>> {
    // First, because `--override key secret` leaves the secret to be taken for the file's name.
    let overrides = from_overrides(&args.overrides)?;
    let file = args.file.as_deref().map(from_file).transpose()?.unwrap_or_default();
    let flags = from_flags(args)?;
    // A local cluster makes each node's own settings of the flags.
    let flags = if args.nodes > 1 { Vec::new() } else { flags };
    Ok([file, from_environment(environment)?, overrides, flags, from_http(args)?].concat())
}

fn from_file(path: &Path) -> anyhow::Result<Vec<Pair>> {
    let read = || klamm_properties::read(File::open(path)?);
    read().with_context(|| format!("cannot read the settings in {path:?}"))
}

/// Reads the variables that Kafka's container image reads.
fn from_environment(
    environment: impl IntoIterator<Item = (OsString, OsString)>,
) -> anyhow::Result<Vec<Pair>> {
    let mut variables: Vec<_> = environment.into_iter().collect();
    // Two variables can name one setting, so their order must not be left to chance.
    variables.sort();
    let mut pairs = Vec::new();
    for (variable, value) in variables {
        let Some(name) = variable.to_str().and_then(setting_name) else { continue };
        let value = value.to_str().with_context(|| format!("{variable:?} is not UTF-8"))?;
        if name != "cluster.id" || !value.is_empty() {
            pairs.push((name, value.to_owned()));
        }
    }
    Ok(pairs)
}

/// In a variable's name, `_` stands for `.`, `__` for `_` and `___` for `-`.
fn setting_name(variable: &str) -> Option<String> {
    if variable == "CLUSTER_ID" {
        return Some("cluster.id".into());
    }
    let name = variable.strip_prefix("KAFKA_").filter(|name| !is_not_a_setting(name))?;
    Some(name.to_ascii_lowercase().replace('_', ".").replace("...", "-").replace("..", "_"))
}

/// Whether a name after `KAFKA_` is for Kafka's scripts, or is one that Kubernetes sets in every
/// pod for a service called `kafka` or `kafka-something`.
fn is_not_a_setting(name: &str) -> bool {
    let for_scripts = ["HOME", "VERSION", "DEBUG", "OPTS"].contains(&name)
        || name.ends_with("_OPTS")
        || name.starts_with("JMX_");
    for_scripts
        || name.ends_with("SERVICE_HOST")
        || name.split('_').any(|word| word == "PORT" || word == "LOG4J")
}

fn from_overrides(overrides: &[String]) -> anyhow::Result<Vec<Pair>> {
    let pair = |(number, text): (usize, &String)| {
        let (name, value) = text
            .split_once('=')
            .with_context(|| format!("--override number {number} is not KEY=VALUE"))?;
        Ok((name.to_owned(), value.to_owned()))
    };
    (1..).zip(overrides).map(pair).collect()
}

fn from_http(args: &Args) -> anyhow::Result<Vec<Pair>> {
    let Some(address) = &args.http else { return Ok(Vec::new()) };
    ensure!(
        parse_address(address).is_some(),
        "--http must be HOST:PORT, such as 127.0.0.1:9404, or :9404 for every interface, not \
         {address:?}"
    );
    Ok(vec![("http.listener".into(), address.clone())])
}

fn from_flags(args: &Args) -> anyhow::Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    if let Some(dir) = &args.data_dir {
        // It becomes an item of log.dirs, which would take any of these for another directory.
        ensure!(
            !dir.is_empty() && !dir.contains(',') && dir.trim() == dir,
            "--data-dir cannot be {dir:?}: it needs a name without commas, or spaces at its ends"
        );
        pairs.push(("log.dirs".into(), dir.clone()));
    }
    if let Some(address) = &args.listen {
        ensure!(
            parse_address(address).is_some(),
            "--listen must be HOST:PORT, such as 127.0.0.1:9092 or [::1]:9092, not {address:?}"
        );
        pairs.push(("listeners".into(), format!("PLAINTEXT://{address}")));
        // These name listeners that are now gone.
        pairs.push(("advertised.listeners".into(), String::new()));
        pairs.push(("inter.broker.listener.name".into(), String::new()));
    }
    Ok(pairs)
}
