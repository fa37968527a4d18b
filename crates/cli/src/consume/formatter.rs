//! From a record to the bytes that are printed for it.

use std::io::{IsTerminal, Write};

use anyhow::{Context, Result, bail, ensure};
use klamm::consumer::ConsumerRecord;
use serde_json::Value;

use crate::records::deserializer::Deserializer;
use crate::records::internal::{self, Detail, Kind};
use crate::records::object::Object;
use crate::records::options::Options;
use crate::records::{class_name, json_lines};

/// Where Kafka 4 and Kafka 3 keep their formatters.
const PACKAGES: [&str; 4] = [
    "org.apache.kafka.tools.consumer",
    "kafka.tools",
    "kafka.coordinator.group",
    "kafka.coordinator.transaction",
];

#[derive(Debug)]
pub(super) enum Formatter {
    Text(Box<Text>),
    Json,
    /// Kafka prints nothing between these records, which only a person would mind.
    Internal {
        kind: Kind,
        ends_lines: bool,
    },
    Nothing,
}

impl Formatter {
    pub(super) fn new(class: Option<&str>, options: &mut Options) -> Result<Formatter> {
        let class = class.unwrap_or("DefaultMessageFormatter");
        let name = class_name(class, &PACKAGES).and_then(|name| name.rsplit('$').next());
        let internal =
            |kind: Kind| Formatter::Internal { kind, ends_lines: std::io::stdout().is_terminal() };
        Ok(match name.and_then(|name| name.strip_suffix("MessageFormatter")) {
            Some("Default" | "Logging") => Formatter::Text(Box::new(Text::new(options)?)),
            Some("NoOp") => Formatter::Nothing,
            Some("Offsets") => internal(Kind::OffsetCommit),
            Some("GroupMetadata") => internal(Kind::GroupMetadata),
            Some("TransactionLog") => internal(Kind::Transaction),
            _ => bail!(
                "--formatter: the Java class {class:?} cannot be loaded. These are built in: \
                 DefaultMessageFormatter, LoggingMessageFormatter, NoOpMessageFormatter, \
                 OffsetsMessageFormatter, GroupMetadataMessageFormatter, \
                 TransactionLogMessageFormatter"
            ),
        })
    }

    /// After an error, `out` may end in a part of the record.
    #[inline]
    pub(super) fn write(&self, record: &ConsumerRecord, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Formatter::Text(text) => text.write(record, out),
            Formatter::Json => json_lines::write(record, out),
            Formatter::Internal { kind, ends_lines } => {
                if let Some(object) = decode(*kind, record)? {
                    write!(out, "{object}{}", if *ends_lines { "\n" } else { "" })?;
                }
                Ok(())
            }
            Formatter::Nothing => Ok(()),
        }
    }
}

/// None for a record of another kind.
fn decode(kind: Kind, record: &ConsumerRecord) -> Result<Option<Object>> {
    let Some(key) = record.key() else { return Ok(None) };
    if !kind.has(internal::split(key).context("its key")?.0) {
        return Ok(None);
    }
    let (key_type, key) = kind.key(key).context("its key")?;
    let key = Object::new().with("type", key_type).with_object("data", key);
    let object = Object::new().with_object("key", key);
    let Some(value) = record.value() else { return Ok(Some(object.with("value", Value::Null))) };
    let (version, value) = kind.value(value, Detail::Stored).context("its value")?;
    let value = Object::new().with("version", version).with_object("data", value);
    Ok(Some(object.with_object("value", value)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column {
    Timestamp,
    Partition,
    Offset,
    Delivery,
    Epoch,
    Headers,
    Key,
    Value,
}

/// In the order in which they are printed.
const COLUMNS: [(&str, Column); 8] = [
    ("print.timestamp", Column::Timestamp),
    ("print.partition", Column::Partition),
    ("print.offset", Column::Offset),
    ("print.delivery", Column::Delivery),
    ("print.epoch", Column::Epoch),
    ("print.headers", Column::Headers),
    ("print.key", Column::Key),
    ("print.value", Column::Value),
];

/// Kafka's `DefaultMessageFormatter`.
#[derive(Debug)]
pub(super) struct Text {
    /// Each with what follows it.
    columns: Vec<(Column, String)>,
    headers_separator: String,
    null_literal: String,
    keys: Deserializer,
    values: Deserializer,
    headers: Deserializer,
}

impl Text {
    fn new(options: &mut Options) -> Result<Text> {
        let (mut columns, separator) = (Vec::new(), options.text("key.separator", "\t"));
        for (name, column) in COLUMNS {
            if options.switch(name, column == Column::Value)? {
                columns.push((column, separator.clone()));
            }
        }
        let line_end = options.text("line.separator", "\n");
        if let Some((_, after)) = columns.last_mut() {
            *after = line_end;
        }
        // Kafka's help has the first name, and its code the second.
        let header = deserializer(options, "header")?;
        Ok(Text {
            columns,
            headers_separator: options.text("headers.separator", ","),
            null_literal: options.text("null.literal", "null"),
            keys: deserializer(options, "key")?.unwrap_or_default(),
            values: deserializer(options, "value")?.unwrap_or_default(),
            headers: deserializer(options, "headers")?.or(header).unwrap_or_default(),
        })
    }

    #[inline]
    fn write(&self, record: &ConsumerRecord, out: &mut Vec<u8>) -> Result<()> {
        for (column, after) in &self.columns {
            match column {
                Column::Timestamp => {
                    let time = record.timestamp().unwrap_or(-1);
                    write!(out, "{}:{time}", json_lines::timestamp_type(record))?;
                }
                Column::Partition => write!(out, "Partition:{}", record.partition())?,
                Column::Offset => write!(out, "Offset:{}", record.offset())?,
                // Only share groups count deliveries.
                Column::Delivery => out.extend(b"Delivery:NOT_PRESENT"),
                Column::Epoch => match record.leader_epoch() {
                    Some(epoch) => write!(out, "Epoch:{epoch}")?,
                    None => out.extend(b"Epoch:NOT_PRESENT"),
                },
                Column::Headers if record.headers().is_empty() => out.extend(b"NO_HEADERS"),
                Column::Headers => {
                    for (at, header) in record.headers().iter().enumerate() {
                        let before = if at == 0 { "" } else { &self.headers_separator };
                        write!(out, "{before}{}:", header.name())?;
                        self.field(self.headers, header.value(), out).context("a header")?;
                    }
                }
                Column::Key => {
                    let key = record.key().map(|key| &key[..]);
                    self.field(self.keys, key, out).context("its key")?;
                }
                Column::Value => {
                    let value = record.value().map(|value| &value[..]);
                    self.field(self.values, value, out).context("its value")?;
                }
            }
            out.extend_from_slice(after.as_bytes());
        }
        Ok(())
    }

    #[inline]
    fn field(&self, how: Deserializer, bytes: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
        match bytes {
            Some(bytes) => how.write(bytes, out),
            None => Deserializer::Raw.write(self.null_literal.as_bytes(), out),
        }
    }
}

fn deserializer(options: &mut Options, field: &str) -> Result<Option<Deserializer>> {
    let name = format!("{field}.deserializer");
    for setting in [format!("{name}.deserializer.encoding"), format!("{name}.{name}.encoding")] {
        let encoding = options.text(&setting, "UTF-8").to_ascii_uppercase().replace('-', "");
        ensure!(encoding.trim() == "UTF8", "{setting} cannot be changed: strings are UTF-8");
    }
    options.take(&name).map(|class| Deserializer::named(&class).context(name)).transpose()
}
