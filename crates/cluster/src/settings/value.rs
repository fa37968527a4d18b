//! The types that settings have, and how their text is read and written.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

/// A setting's type, with the values that it allows. Bounds are inclusive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Boolean,
    Short(i16, i16),
    Int(i32, i32),
    Long(i64, i64),
    Double(f64, f64),
    Text,
    OneOf(&'static [&'static str]),
    /// Texts with commas between them.
    List,
    ListOf(&'static [&'static str]),
}

impl Kind {
    /// Reads a value; none if the text is not one that this kind allows.
    pub(super) fn parse(self, text: &str) -> Option<Value> {
        let text = text.trim();
        let integer = |min: i64, max: i64| {
            text.parse().ok().filter(|number| (min..=max).contains(number)).map(Value::Integer)
        };
        match self {
            Kind::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Boolean),
            Kind::Short(min, max) => integer(min.into(), max.into()),
            Kind::Int(min, max) => integer(min.into(), max.into()),
            Kind::Long(min, max) => integer(min, max),
            Kind::Double(min, max) => {
                text.parse().ok().filter(|number| (min..=max).contains(number)).map(Value::Double)
            }
            Kind::Text => Some(Value::Text(text.to_owned())),
            Kind::OneOf(words) => words.contains(&text).then(|| Value::Text(text.to_owned())),
            Kind::List => list(text, |item| !item.is_empty()),
            Kind::ListOf(words) => list(text, |item| words.contains(&item)),
        }
    }

    pub(super) fn is_list(self) -> bool {
        matches!(self, Kind::List | Kind::ListOf(_))
    }
}

/// Says what is allowed, in words that can follow "must be".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Kind::Boolean => f.write_str("true or false"),
            Kind::Short(min, max) => write!(f, "a whole number from {min} to {max}"),
            Kind::Int(min, max) => write!(f, "a whole number from {min} to {max}"),
            Kind::Long(i64::MIN, i64::MAX) => f.write_str("a whole number"),
            Kind::Long(min, i64::MAX) => write!(f, "a whole number, {min} or more"),
            Kind::Long(min, max) => write!(f, "a whole number from {min} to {max}"),
            Kind::Double(min, max) => write!(f, "a number from {min:?} to {max:?}"),
            Kind::Text => f.write_str("text"),
            Kind::OneOf(words) => write!(f, "one of {}", words.join(", ")),
            Kind::List => f.write_str("a comma-separated list without empty items"),
            Kind::ListOf(words) => write!(f, "a comma-separated list of {}", words.join(", ")),
        }
    }
}

/// The items of a comma-separated list, trimmed. A blank text has none.
pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    let blank = text.trim().is_empty();
    text.split(',').map(str::trim).filter(move |_| !blank)
}

fn list(text: &str, allowed: impl Fn(&str) -> bool) -> Option<Value> {
    let mut seen = BTreeSet::new();
    let distinct = items(text).filter(|item| seen.insert(*item));
    let items = distinct.map(|item| allowed(item).then(|| item.to_owned()));
    items.collect::<Option<_>>().map(Value::List)
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Boolean(bool),
    Integer(i64),
    Double(f64),
    Text(String),
    List(Vec<String>),
}

/// Writes the value as Kafka does in DescribeConfigs.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Boolean(value) => value.fmt(f),
            Value::Integer(value) => value.fmt(f),
            Value::Double(value) if *value == 0.0 || (1e-3..1e7).contains(&value.abs()) => {
                write!(f, "{value:?}")
            }
            // Java's form for other magnitudes always has a fraction: 1.0E-4.
            Value::Double(value) => match format!("{value:E}") {
                text if text.contains('.') => f.write_str(&text),
                text => f.write_str(&text.replace('E', ".0E")),
            },
            Value::Text(text) => f.write_str(text),
            Value::List(items) => f.write_str(&items.join(",")),
        }
    }
}

/// The values in force, by name. A setting that has neither a value nor a default is absent.
///
/// Asking for a type that the table does not give the setting is a bug, and panics.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Values(pub(super) BTreeMap<&'static str, Value>);

impl Values {
    pub(super) fn boolean(&self, name: &str) -> bool {
        match self.0.get(name) {
            Some(Value::Boolean(value)) => *value,
            other => mistyped(name, other),
        }
    }

    /// An integer whose range in the table fits `T`.
    pub(super) fn integer<T: TryFrom<i64>>(&self, name: &str) -> T {
        self.integer_if(name, |_| true).unwrap_or_else(|| mistyped(name, self.0.get(name)))
    }

    /// An integer, unless it is absent, does not fit `T` or fails `is_real`.
    pub(super) fn integer_if<T: TryFrom<i64>>(
        &self,
        name: &str,
        is_real: impl Fn(i64) -> bool,
    ) -> Option<T> {
        match self.0.get(name)? {
            Value::Integer(value) => T::try_from(*value).ok().filter(|_| is_real(*value)),
            other => mistyped(name, Some(other)),
        }
    }

    /// A limit, for which a negative number and the largest `Long` both mean that there is none.
    pub(super) fn limit(&self, name: &str) -> Option<u64> {
        self.integer_if(name, |value| value < i64::MAX)
    }

    pub(super) fn millis(&self, name: &str) -> Duration {
        Duration::from_millis(self.integer(name))
    }

    pub(super) fn millis_limit(&self, name: &str) -> Option<Duration> {
        self.limit(name).map(Duration::from_millis)
    }

    pub(super) fn double(&self, name: &str) -> f64 {
        match self.0.get(name) {
            Some(Value::Double(value)) => *value,
            other => mistyped(name, other),
        }
    }

    /// A text, unless it is absent or empty.
    pub(super) fn text(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Value::Text(text) => Some(text.as_str()).filter(|text| !text.is_empty()),
            other => mistyped(name, Some(other)),
        }
    }

    /// A list, which is empty if it is absent.
    pub(super) fn list(&self, name: &str) -> &[String] {
        match self.0.get(name) {
            Some(Value::List(items)) => items,
            None => &[],
            other => mistyped(name, other),
        }
    }
}

fn mistyped(name: &str, found: Option<&Value>) -> ! {
    panic!("the table gives {name} the value {found:?}, which is not of the type asked for")
}
