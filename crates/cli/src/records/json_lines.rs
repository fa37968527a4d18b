//! A record as one line of JSON, which loses nothing.

use std::borrow::Cow;
use std::fmt;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use klamm::Headers;
use klamm::consumer::{ConsumerRecord, TimestampType};
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Bytes: a string if they are UTF-8, and else `{"base64": "..."}`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Data<'a>(pub(crate) Cow<'a, [u8]>);

impl<'a> Data<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Data<'a> {
        Data(Cow::Borrowed(bytes))
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Header<'a> {
    #[serde(borrow)]
    pub(crate) key: Data<'a>,
    #[serde(borrow)]
    pub(crate) value: Option<Data<'a>>,
}

#[derive(Debug, Serialize)]
struct Printed<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    timestamp_type: &'static str,
    key: Option<Data<'a>>,
    value: Option<Data<'a>>,
    headers: Vec<Header<'a>>,
}

pub(crate) fn write(record: &ConsumerRecord, out: &mut Vec<u8>) -> Result<()> {
    let headers = record.headers().iter().map(|header| Header {
        key: Data::of(header.name_bytes()),
        value: header.value().map(Data::of),
    });
    let printed = Printed {
        topic: record.topic(),
        partition: record.partition(),
        offset: record.offset(),
        timestamp: record.timestamp(),
        timestamp_type: timestamp_type(record),
        key: record.key().map(|key| Data::of(key)),
        value: record.value().map(|value| Data::of(value)),
        headers: headers.collect(),
    };
    serde_json::to_writer(&mut *out, &printed)?;
    out.push(b'\n');
    Ok(())
}

pub(crate) fn timestamp_type(record: &ConsumerRecord) -> &'static str {
    match record.timestamp_type() {
        TimestampType::LogAppendTime => "LogAppendTime",
        _ => "CreateTime",
    }
}

/// Unknown fields are refused, or any JSON document would pass for a record without its data.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Parsed<'a> {
    #[serde(rename = "topic")]
    _topic: Option<IgnoredAny>,
    #[serde(rename = "offset")]
    _offset: Option<IgnoredAny>,
    #[serde(rename = "timestamp_type")]
    _timestamp_type: Option<IgnoredAny>,
    pub(crate) partition: Option<i32>,
    pub(crate) timestamp: Option<i64>,
    #[serde(borrow)]
    pub(crate) key: Option<Data<'a>>,
    /// It must be there, so that nobody writes a tombstone by mistake.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    pub(crate) value: Option<Data<'a>>,
    #[serde(borrow)]
    headers: Option<Vec<Header<'a>>>,
}

impl<'a> Parsed<'a> {
    pub(crate) fn from_line(line: &'a [u8]) -> Result<Parsed<'a>> {
        anyhow::ensure!(line.trim_ascii_start().starts_with(b"{"), "it is not a JSON object");
        serde_json::from_slice(line).map_err(|error| {
            anyhow!(error.to_string().replace(" at line 1 column ", " at column "))
        })
    }

    pub(crate) fn headers(&self) -> Result<Headers> {
        let mut headers = Headers::new();
        for Header { key, value } in self.headers.iter().flatten() {
            let name = str::from_utf8(&key.0).ok().context("a header's key must be UTF-8")?;
            match value {
                Some(value) => headers.push(name, &value.0),
                None => headers.push_null(name),
            }
        }
        Ok(headers)
    }
}

impl Serialize for Data<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(text) = str::from_utf8(&self.0) {
            return serializer.serialize_str(text);
        }
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry("base64", &STANDARD.encode(&self.0))?;
        map.end()
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Data<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Data<'a>, D::Error> {
        deserializer.deserialize_any(DataVisitor)
    }
}

struct DataVisitor;

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Data<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a string, null or {"base64": "..."}"#)
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Data<'de>, E> {
        Ok(Data::of(text.as_bytes()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Data<'de>, E> {
        Ok(Data(text.as_bytes().to_vec().into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Data<'de>, A::Error> {
        let other = || de::Error::invalid_type(de::Unexpected::Other("another object"), &self);
        if map.next_key::<String>()?.is_none_or(|key| key != "base64") {
            return Err(other());
        }
        let bytes = STANDARD.decode(map.next_value::<String>()?);
        let bytes = bytes.map_err(|why| de::Error::custom(format_args!("bad base64: {why}")))?;
        match map.next_key::<IgnoredAny>()? {
            Some(_) => Err(other()),
            None => Ok(Data(bytes.into())),
        }
    }
}
