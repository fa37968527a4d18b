//! Writes the tables of APIs in `docs/compatibility.md`, from what a running Klamm advertises and
//! the schemas in Kafka's jars.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use klamm_protocol::messages::ApiVersionsRequest;

use crate::codegen::{load, text, unpack_schemas, versions};
use crate::peers::connection::Connection;
use crate::peers::{Built, Klamm};

/// All of the page from this heading on is generated.
const HEADING: &str = "\n## APIs\n";

pub(crate) fn run(check: bool) -> Result<()> {
    let mut ours = advertised()?;
    let (mut served, mut missing) = (String::new(), String::new());
    for (key, (name, theirs)) in served_by_kafka()? {
        match ours.remove(&key) {
            Some(ours) => writeln!(served, "| {key} | {name} | {ours} | {theirs} |")?,
            None => writeln!(missing, "| {key} | {name} | {theirs} |")?,
        }
    }
    ensure!(ours.is_empty(), "Klamm advertises keys that Kafka's brokers lack: {:?}", ours.keys());

    let path = crate::root().join("docs/compatibility.md");
    let page = std::fs::read_to_string(&path)?;
    let (prose, _) =
        page.split_once(HEADING).with_context(|| format!("no {HEADING:?} in {path:?}"))?;
    let page = format!(
        "{prose}{HEADING}\n\
         `cargo xtask compatibility` writes these tables, from what Klamm advertises and from Kafka's \
         schemas.\n\
         Both advertise Produce from version 0, for the sake of old librdkafka, and refuse versions 0 \
         to 2.\n\n\
         | Key | API | Klamm | Apache Kafka 4.4 |\n|---|---|---|---|\n{served}\n\
         Klamm does not serve these:\n\n\
         | Key | API | Apache Kafka 4.4 |\n|---|---|---|\n{missing}"
    );
    crate::write_generated(&path, &page, check)
}

fn span(first: i16, last: i16) -> String {
    if first == last { first.to_string() } else { format!("{first} to {last}") }
}

/// The versions of each key.
fn advertised() -> Result<BTreeMap<i64, String>> {
    let broker = Klamm::among(&Built::for_tests()?)?.start(&[])?;
    let request = ApiVersionsRequest {
        client_software_name: "xtask".into(),
        client_software_version: "1".into(),
        ..Default::default()
    };
    let apis = Connection::open(broker.address())?.call(&request)?.api_keys.into_iter();
    Ok(apis.map(|api| (api.api_key.into(), span(api.min_version, api.max_version))).collect())
}

/// The name and versions of each key that a broker's listeners take.
fn served_by_kafka() -> Result<BTreeMap<i64, (String, String)>> {
    let (_folder, schemas) = unpack_schemas()?;
    let mut apis = BTreeMap::new();
    for entry in schemas.read_dir()? {
        let file = entry?.file_name();
        let Some(name) = file.to_str().and_then(|file| file.strip_suffix("Request.json")) else {
            continue;
        };
        let schema = load(&schemas, &format!("{name}Request"))?;
        if schema["listeners"].as_array().is_some_and(|all| all.iter().any(|one| one == "broker")) {
            let key = schema["apiKey"].as_i64().with_context(|| format!("{name} has no key"))?;
            let (first, last) = versions(&schemas, text(&schema, "name")?, &schema)?;
            apis.insert(key, (name.to_owned(), span(first, last)));
        }
    }
    Ok(apis)
}
