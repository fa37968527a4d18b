//! How a record's key and value are shown.

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use klamm_protocol::record::Record;
use serde_json::{Value, json};

use super::Args;
use crate::records::consumer_groups::Part;
use crate::records::deserializer::Deserializer;
use crate::records::internal::{self, Detail, Kind};
use crate::records::json_lines::Data;
use crate::records::object::Object;

const OFFSETS_TOPIC: &[Kind] = &[
    Kind::OffsetCommit,
    Kind::GroupMetadata,
    Kind::ConsumerGroup(Part::Epoch),
    Kind::ConsumerGroup(Part::Topics),
    Kind::ConsumerGroup(Part::Member),
    Kind::ConsumerGroup(Part::TargetEpoch),
    Kind::ConsumerGroup(Part::Target),
    Kind::ConsumerGroup(Part::Current),
    Kind::ConsumerGroup(Part::Regex),
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Decoder {
    /// For keys, and for values.
    Plain([Deserializer; 2]),
    Internal(&'static [Kind]),
}

#[derive(Debug)]
pub(super) enum Content {
    Bytes(Vec<u8>),
    Object(Object),
    /// The value of an internal record that has none.
    Deleted,
}

impl Decoder {
    /// None if no flag asks for keys and values.
    pub(super) fn new(args: &Args) -> Result<Option<Decoder>> {
        for (is_asked, flag, what) in [
            (args.cluster_metadata_decoder, "cluster-metadata", "KRaft's metadata"),
            (args.remote_log_metadata_decoder, "remote-log-metadata", "tiered storage"),
            (args.share_group_state_decoder, "share-group-state", "share groups"),
        ] {
            if is_asked {
                bail!(
                    "--{flag}-decoder is not supported: Klamm does not know the records of {what}. \
                     --deep-iteration prints all but their keys and values"
                );
            }
        }
        let classes = [&args.key_decoder_class, &args.value_decoder_class];
        let [key, value] = classes.map(|class| class.as_deref().unwrap_or("StringDecoder"));
        let plain = [Deserializer::decoder(key)?, Deserializer::decoder(value)?];
        Ok(if args.offsets_decoder {
            Some(Decoder::Internal(OFFSETS_TOPIC))
        } else if args.transaction_log_decoder {
            Some(Decoder::Internal(&[Kind::Transaction]))
        } else {
            let is_asked = args.print_data_log || classes.iter().any(|class| class.is_some());
            is_asked.then_some(Decoder::Plain(plain))
        })
    }

    /// JSON can keep the bytes that are not UTF-8.
    pub(super) fn for_json(self) -> Decoder {
        let exact = |how| if how == Deserializer::String { Deserializer::Raw } else { how };
        match self {
            Decoder::Plain(both) => Decoder::Plain(both.map(exact)),
            internal => internal,
        }
    }

    /// The key and the value.
    pub(super) fn decode(self, record: &Record<'_>) -> Result<[Option<Content>; 2]> {
        match self {
            Decoder::Plain([keys, values]) => Ok([
                record.key.map(|key| plain(keys, key)).transpose().context("its key")?,
                record.value.map(|value| plain(values, value)).transpose().context("its value")?,
            ]),
            Decoder::Internal(kinds) => {
                Ok(coordinator_record(kinds, record).unwrap_or_else(|why| {
                    skipped(format!("Error at offset {}, skipping. {why:#}", record.offset))
                }))
            }
        }
    }
}

fn plain(how: Deserializer, bytes: &[u8]) -> Result<Content> {
    let mut text = Vec::new();
    how.write(bytes, &mut text)?;
    Ok(Content::Bytes(text))
}

fn coordinator_record(kinds: &[Kind], record: &Record<'_>) -> Result<[Option<Content>; 2]> {
    let key = record.key.context("it has no key")?;
    let (key_type, offset) = (internal::split(key)?.0, record.offset);
    let Some(kind) = kinds.iter().find(|kind| kind.has(key_type)) else {
        return Ok(skipped(format!(
            "Unknown record type {key_type} at offset {offset}, skipping."
        )));
    };
    let wrap = |name: &'static str, (number, data): internal::Part| {
        Content::Object(Object::new().with(name, number.to_string()).with_object("data", data))
    };
    let value = match record.value {
        Some(value) => wrap("version", kind.value(value, Detail::SpeltOut)?),
        None => Content::Deleted,
    };
    Ok([Some(wrap("type", kind.key(key)?)), Some(value)])
}

fn skipped(why: String) -> [Option<Content>; 2] {
    [Some(Content::Bytes(why.into_bytes())), None]
}

impl Content {
    pub(super) fn write(&self, out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Content::Bytes(bytes) => out.write_all(bytes),
            Content::Object(object) => write!(out, "{object}"),
            Content::Deleted => out.write_all(b"<DELETE>"),
        }
    }

    pub(super) fn json(&self) -> Value {
        match self {
            Content::Bytes(bytes) => json!(Data::of(bytes)),
            Content::Object(object) => json!(object),
            Content::Deleted => Value::Null,
        }
    }
}
