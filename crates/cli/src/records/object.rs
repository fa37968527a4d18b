//! A JSON object whose fields stay in order, as those that Kafka prints do.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Default)]
pub(crate) struct Object(Vec<(&'static str, Field)>);

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Field {
    Value(Value),
    Object(Object),
    List(Vec<Object>),
}

impl Object {
    pub(crate) fn new() -> Object {
        Object::default()
    }

    pub(crate) fn with(self, name: &'static str, value: impl Into<Value>) -> Object {
        self.add(name, Field::Value(value.into()))
    }

    pub(crate) fn with_if(self, has: bool, name: &'static str, value: impl Into<Value>) -> Object {
        if has { self.with(name, value) } else { self }
    }

    pub(crate) fn with_object(self, name: &'static str, object: Object) -> Object {
        self.add(name, Field::Object(object))
    }

    pub(crate) fn with_list(self, name: &'static str, all: impl Iterator<Item = Object>) -> Object {
        self.add(name, Field::List(all.collect()))
    }

    fn add(mut self, name: &'static str, field: Field) -> Object {
        self.0.push((name, field));
        self
    }
}

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, field)| (name, field)))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
