use std::fmt;

use crate::Headers;

/// Which part of a record is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// Its key.
    Key,
    /// Its value.
    Value,
}

/// `key` or `value`.
impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Field::Key => "key",
            Field::Value => "value",
        })
    }
}

/// What a [`Serializer`](super::Serializer) knows of the record.
#[derive(Debug)]
pub struct SerializeContext<'a> {
    topic: &'a str,
    field: Field,
    headers: &'a mut Headers,
}

impl<'a> SerializeContext<'a> {
    /// For calling a serializer yourself, as a test does.
    #[inline]
    pub fn new(topic: &'a str, field: Field, headers: &'a mut Headers) -> SerializeContext<'a> {
        SerializeContext { topic, field, headers }
    }

    /// The topic that the record goes to.
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Whether the item is the key or the value.
    pub fn field(&self) -> Field {
        self.field
    }

    /// The record's headers.
    pub fn headers(&self) -> &Headers {
        self.headers
    }

    /// The record's headers, to change.
    pub fn headers_mut(&mut self) -> &mut Headers {
        self.headers
    }
}

/// What a [`Deserializer`](super::Deserializer) knows of the record.
#[derive(Clone, Copy, Debug)]
pub struct DeserializeContext<'a> {
    topic: &'a str,
    field: Field,
    headers: &'a Headers,
}

impl<'a> DeserializeContext<'a> {
    /// For calling a deserializer yourself, as a test does.
    #[inline]
    pub fn new(topic: &'a str, field: Field, headers: &'a Headers) -> DeserializeContext<'a> {
        DeserializeContext { topic, field, headers }
    }

    /// The topic that the record came from.
    pub fn topic(&self) -> &'a str {
        self.topic
    }

    /// Whether the bytes are the key or the value.
    pub fn field(&self) -> Field {
        self.field
    }

    /// The record's headers.
    pub fn headers(&self) -> &'a Headers {
        self.headers
    }
}
