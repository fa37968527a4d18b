//! Turns the JSON schemas in Kafka's jars into declarations for `wire_structs!`.
//! Only names, types, versions and defaults carry over.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use heck::ToSnakeCase;
use serde_json::Value;
use tempfile::TempDir;

use crate::peers::{Jars, KAFKA_VERSION};

/// The APIs that Klamm speaks, in the order of their keys.
const APIS: &[&str] = &[
    "Produce",
    "Fetch",
    "ListOffsets",
    "Metadata",
    "OffsetCommit",
    "OffsetFetch",
    "FindCoordinator",
    "JoinGroup",
    "Heartbeat",
    "LeaveGroup",
    "SyncGroup",
    "DescribeGroups",
    "ListGroups",
    "SaslHandshake",
    "ApiVersions",
    "CreateTopics",
    "DeleteTopics",
    "DeleteRecords",
    "InitProducerId",
    "OffsetForLeaderEpoch",
    "AddPartitionsToTxn",
    "AddOffsetsToTxn",
    "EndTxn",
    "WriteTxnMarkers",
    "TxnOffsetCommit",
    "DescribeAcls",
    "CreateAcls",
    "DeleteAcls",
    "DescribeConfigs",
    "AlterConfigs",
    "DescribeLogDirs",
    "SaslAuthenticate",
    "CreatePartitions",
    "DeleteGroups",
    "ElectLeaders",
    "IncrementalAlterConfigs",
    "AlterPartitionReassignments",
    "ListPartitionReassignments",
    "OffsetDelete",
    "DescribeClientQuotas",
    "AlterClientQuotas",
    "DescribeUserScramCredentials",
    "AlterUserScramCredentials",
    "DescribeQuorum",
    "DescribeCluster",
    "DescribeProducers",
    "UnregisterBroker",
    "DescribeTransactions",
    "ListTransactions",
    "ConsumerGroupHeartbeat",
    "ConsumerGroupDescribe",
    "ListConfigResources",
    "DescribeTopicPartitions",
    "AddRaftVoter",
    "RemoveRaftVoter",
];

/// Messages that travel inside others or are stored, by module, in the order that rustfmt keeps.
const PAYLOADS: &[(&str, &[&str])] = &[
    // Apart from the subscription, since each has a `TopicPartition` of its own.
    ("consumer_assignment", &["ConsumerProtocolAssignment"]),
    (
        "consumer_group_records",
        &[
            "ConsumerGroupMetadataKey",
            "ConsumerGroupMetadataValue",
            "ConsumerGroupPartitionMetadataKey",
            "ConsumerGroupPartitionMetadataValue",
            "ConsumerGroupMemberMetadataKey",
            "ConsumerGroupMemberMetadataValue",
            "ConsumerGroupTargetAssignmentMetadataKey",
            "ConsumerGroupTargetAssignmentMetadataValue",
            "ConsumerGroupTargetAssignmentMemberKey",
            "ConsumerGroupTargetAssignmentMemberValue",
            "ConsumerGroupCurrentMemberAssignmentKey",
            "ConsumerGroupCurrentMemberAssignmentValue",
            "ConsumerGroupRegularExpressionKey",
            "ConsumerGroupRegularExpressionValue",
        ],
    ),
    ("consumer_protocol", &["ConsumerProtocolSubscription"]),
    (
        "group_records",
        &["OffsetCommitKey", "OffsetCommitValue", "GroupMetadataKey", "GroupMetadataValue"],
    ),
    ("transaction_records", &["TransactionLogKey", "TransactionLogValue"]),
];

const NOTICE: &str = "// Written by `cargo xtask codegen`. Do not edit.\n";

/// The folder of the schemas, which lasts as long as the one beside it is kept.
pub(crate) fn unpack_schemas() -> Result<(TempDir, PathBuf)> {
    let jars = Jars::fetch(KAFKA_VERSION)?;
    let unpacked = tempfile::tempdir()?;
    for name in ["kafka-clients", "kafka-group-coordinator", "kafka-transaction-coordinator"] {
        let jar = jars.folder().join(format!("{name}-{KAFKA_VERSION}.jar"));
        let mut unpack = Command::new("jar");
        unpack.arg("xf").arg(jar).arg("common/message").current_dir(&unpacked);
        ensure!(unpack.status().context("running jar")?.success(), "cannot unpack {name}");
    }
    let schemas = unpacked.path().join("common/message");
    Ok((unpacked, schemas))
}

pub(crate) fn run(check: bool) -> Result<()> {
    let (_folder, schemas) = unpack_schemas()?;
    let out = crate::root().join("crates/protocol/src/messages");
    let write_module = |module: &str, names: &[&str]| -> Result<()> {
        let text = declare_module(&schemas, names)?;
        crate::write_generated(&out.join(module).with_extension("rs"), &text, check)
    };

    let mut index =
        format!("{NOTICE}\n//! Kafka 4.4's messages, with one module for each API.\n\n");
    for (module, names) in PAYLOADS {
        write_module(module, names)?;
        writeln!(index, "pub mod {module};")?;
    }
    index.push_str("\ncrate::frame::apis! {\n");
    for api in APIS {
        let (request, response) = (format!("{api}Request"), format!("{api}Response"));
        let (key, module) = (&load(&schemas, &request)?["apiKey"], api.to_snake_case());
        write_module(&module, &[&request, &response])?;
        writeln!(index, "    {api} = {key}, {module}, {request}, {response};")?;
    }
    // Klamm's own, which is declared by hand.
    index.push_str("    Node = 20000, node, NodeRequest, NodeResponse;\n}\n");
    crate::write_generated(&out.join("mod.rs"), &index, check)
}

pub(crate) fn load(schemas: &Path, name: &str) -> Result<Value> {
    let text = std::fs::read_to_string(schemas.join(name).with_extension("json"))?;
    let mut json: String =
        text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    if name == "DescribeQuorumResponse" {
        // Its request has other structs of the same names.
        json = json
            .replace("]TopicData", "]TopicResult")
            .replace("]PartitionData", "]PartitionResult");
    } else if name == "AlterClientQuotasResponse" {
        json = json.replace("]EntryData", "]EntryResult");
    }
    serde_json::from_str(&json).with_context(|| format!("reading the schema of {name}"))
}

fn declare_module(schemas: &Path, names: &[&str]) -> Result<String> {
    let mut structs = Vec::new();
    for name in names {
        let schema = load(schemas, name)?;
        let (first, last) = versions(schemas, name, &schema)?;
        let flexible = text(&schema, "flexibleVersions")?.strip_suffix('+').unwrap_or("i16::MAX");
        let head = format!("{name}({first}..={last}, flexible {flexible})");
        declare_struct(&head, &schema, &mut structs)?;
        for common in schema["commonStructs"].as_array().into_iter().flatten() {
            declare_struct(text(common, "name")?, common, &mut structs)?;
        }
    }

    let body = structs.join("\n");
    let mut imports = String::new();
    if body.contains(": Bytes") || body.contains("<Bytes>") {
        imports.push_str("use bytes::Bytes;\n\n");
    }
    for path in ["ErrorCode", "Uuid", "wire::Float", "wire::Records"] {
        let name = path.trim_start_matches("wire::");
        if body.contains(&format!(": {name} ")) || body.contains(&format!("<{name}>")) {
            writeln!(imports, "use crate::{path};")?;
        }
    }
    let imports = if imports.is_empty() { imports } else { format!("{}\n\n", imports.trim_end()) };
    Ok(format!("{NOTICE}\n{imports}crate::frame::messages! {{\n{body}}}\n"))
}

/// The first and the last version that Kafka serves.
pub(crate) fn versions(schemas: &Path, name: &str, schema: &Value) -> Result<(i16, i16)> {
    let valid = text(schema, "validVersions")?;
    let (first, last) = valid.split_once('-').unwrap_or((valid, valid));
    let is_unstable =
        schema["latestVersionUnstable"] == true || is_unstable_response(schemas, name)?;
    Ok((first.parse()?, last.parse::<i16>()? - i16::from(is_unstable)))
}

/// Only a request's schema says that the newest version is not yet served.
fn is_unstable_response(schemas: &Path, name: &str) -> Result<bool> {
    let Some(api) = name.strip_suffix("Response") else { return Ok(false) };
    Ok(load(schemas, &format!("{api}Request"))?["latestVersionUnstable"] == true)
}

/// Adds a struct, then those that are declared inside it.
fn declare_struct(head: &str, schema: &Value, structs: &mut Vec<String>) -> Result<()> {
    let mut fields: Vec<_> = schema["fields"].as_array().context("no fields")?.iter().collect();
    fields.sort_by_key(|field| field["tag"].as_u64());
    let mut declaration = format!("    {head} {{\n");
    for field in &fields {
        writeln!(declaration, "        {},", declare_field(field)?)?;
    }
    declaration.push_str("    }\n");
    if !structs.contains(&declaration) {
        structs.push(declaration);
    }
    for field in fields.iter().filter(|field| field["fields"].is_array()) {
        declare_struct(text(field, "type")?.trim_start_matches("[]"), field, structs)?;
    }
    Ok(())
}

fn declare_field(field: &Value) -> Result<String> {
    let name = match text(field, "name")? {
        "Match" => "match_name".to_owned(),
        name => name.to_snake_case(),
    };
    ensure!(field["flexibleVersions"].is_null(), "{name} has a layout of its own");
    let kind = text(field, "type")?;
    let mut ty = match kind.strip_prefix("[]") {
        Some(element) => format!("Vec<{}>", rust_type(element)),
        None if name.ends_with("error_code") => "ErrorCode".to_owned(),
        None => rust_type(kind).to_owned(),
    };
    let versions = text(field, "versions").or_else(|_| text(field, "taggedVersions"))?;
    let mut layout = format!("[{}]", pattern(versions)?);
    if let Some(nullable) = field["nullableVersions"].as_str() {
        ty = format!("Option<{ty}>");
        write!(layout, " null [{}]", pattern(nullable)?)?;
    }
    if !field["tag"].is_null() {
        write!(layout, " tag {}", field["tag"])?;
    }
    let default = field["default"].to_string();
    match default.trim_matches('"') {
        // Kafka's generator takes only the text "null" for null, and so starts with an empty struct.
        "null" if field.get("default") == Some(&Value::Null) && field["fields"].is_array() => {
            layout += " = Some(Default::default())";
        }
        "" | "null" | "0" | "false" => {}
        default if kind == "string" => bail!("{name} has the default {default}"),
        default => write!(layout, " = {default}")?,
    }
    Ok(format!("{name}: {ty} {layout}"))
}

fn rust_type(kind: &str) -> &str {
    match kind {
        "int8" => "i8",
        "int16" => "i16",
        "uint16" => "u16",
        "int32" => "i32",
        "int64" => "i64",
        "float64" => "Float",
        "string" => "String",
        "bytes" => "Bytes",
        "records" => "Records",
        "uuid" => "Uuid",
        other => other,
    }
}

/// A schema's range of versions as a Rust pattern.
fn pattern(versions: &str) -> Result<String> {
    ensure!(versions != "none", "a field has no versions");
    Ok(versions.replace('+', "..").replace('-', "..="))
}

pub(crate) fn text<'a>(object: &'a Value, key: &str) -> Result<&'a str> {
    object[key].as_str().with_context(|| format!("no {key} in {}", object["name"]))
}
