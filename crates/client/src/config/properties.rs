use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use super::{librdkafka, table};
use crate::{Error, ErrorKind};

/// Settings by name: Java's names, or librdkafka's with [`librdkafka`](Properties::librdkafka).
///
/// They are checked when a client, producer or consumer is built from them. One set can serve all
/// three, since each ignores the others' settings. `Debug` hides any value that could be a secret.
///
/// ```
/// # use klamm_client::config::Properties;
/// let java = Properties::from([("bootstrap.servers", "localhost:9092"), ("linger.ms", "20")]);
///
/// let mut rdkafka = Properties::new().librdkafka();
/// rdkafka.set("bootstrap.servers", "localhost:9092").set("message.timeout.ms", 5000);
/// ```
#[derive(Clone, Default)]
pub struct Properties {
    pub(super) entries: BTreeMap<String, Entry>,
    pub(super) librdkafka: bool,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) value: String,
    pub(super) origin: Origin,
}

/// Whose words an entry is in. Of two names for one setting, the greater origin's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Librdkafka,
    Java,
    Builder,
}

impl Properties {
    /// No settings, so Java's defaults.
    pub fn new() -> Properties {
        Properties::default()
    }

    /// Reads a `.properties` file of at most 1 MiB, in UTF-8, UTF-16 or Latin-1.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Properties, Error> {
        let path = path.as_ref();
        let failed = |why: &dyn fmt::Display| {
            Error::new(ErrorKind::Config, format!("cannot read settings from {path:?}: {why}"))
        };
        let file = File::open(path).map_err(|error| failed(&error))?;
        Ok(klamm_properties::read(file).map_err(|error| failed(&error))?.into_iter().collect())
    }

    /// Takes these settings, and those set later, by librdkafka's names, and uses that library's
    /// defaults: keys hashed by CRC32, `read_committed`, no idempotence, and so on.
    ///
    /// Java's names still work for the settings that librdkafka lacks.
    #[must_use]
    pub fn librdkafka(mut self) -> Properties {
        self.librdkafka = true;
        for entry in self.entries.values_mut().filter(|entry| entry.origin == Origin::Java) {
            entry.origin = Origin::Librdkafka;
        }
        self
    }

    /// Sets one setting, in place of any earlier value. White space around either does not count.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl fmt::Display) -> &mut Properties {
        let origin = if self.librdkafka { Origin::Librdkafka } else { Origin::Java };
        let value = value.to_string().trim().to_owned();
        self.entries.insert(key.as_ref().trim().to_owned(), Entry { value, origin });
        self
    }

    /// The value that was set under exactly this name. Defaults are not looked up.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|entry| entry.value.as_str())
    }

    /// For a builder's typed method: sets a setting by its Java name, under either preset.
    /// Numbers, `bool`s, strings and the public choices all display as their property's value.
    pub(crate) fn put(&mut self, key: &'static str, value: impl fmt::Display) {
        debug_assert!(table::find(key).is_some(), "{key} is not in the table of settings");
        let entry = Entry { value: value.to_string(), origin: Origin::Builder };
        self.entries.insert(key.to_owned(), entry);
    }

    /// As [`put`](Self::put), for a setting in milliseconds. It rounds up, so that a short span
    /// does not become none, and stops at the setting's greatest, so that `Duration::MAX` works.
    pub(crate) fn put_duration(&mut self, key: &'static str, value: Duration) {
        let greatest = match table::find(key).map(|setting| setting.kind) {
            Some(table::Kind::Number(_, greatest)) => greatest,
            _ => i64::MAX,
        };
        let millis = i64::try_from(value.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX);
        self.put(key, millis.min(greatest));
    }

    /// Lays `other` over these. If either has librdkafka's defaults, so has the result.
    pub(crate) fn merge(&mut self, other: &Properties) {
        self.librdkafka |= other.librdkafka;
        self.entries.extend(other.entries.clone());
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.librdkafka { "Properties (librdkafka) " } else { "Properties " })?;
        // Anything unknown may be another library's password, so only what is known is shown.
        let shown = self.entries.iter().map(|(key, entry)| {
            let name = librdkafka::java_name(key).unwrap_or(key);
            let plain = table::find(name).is_some_and(|setting| {
                !setting.is_family() && !matches!(setting.kind, table::Kind::Secret)
            });
            (key, if plain { entry.value.as_str() } else { "(hidden)" })
        });
        f.debug_map().entries(shown).finish()
    }
}

impl<K: AsRef<str>, V: fmt::Display> Extend<(K, V)> for Properties {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        for (key, value) in pairs {
            self.set(key, value);
        }
    }
}

impl<K: AsRef<str>, V: fmt::Display> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Properties {
        let mut properties = Properties::new();
        properties.extend(pairs);
        properties
    }
}

impl<K: AsRef<str>, V: fmt::Display, const N: usize> From<[(K, V); N]> for Properties {
    fn from(pairs: [(K, V); N]) -> Properties {
        pairs.into_iter().collect()
    }
}

impl<K: AsRef<str>, V: fmt::Display, S> From<HashMap<K, V, S>> for Properties {
    fn from(map: HashMap<K, V, S>) -> Properties {
        map.into_iter().collect()
    }
}

impl<K: AsRef<str>, V: fmt::Display> From<BTreeMap<K, V>> for Properties {
    fn from(map: BTreeMap<K, V>) -> Properties {
        map.into_iter().collect()
    }
}

impl From<&Properties> for Properties {
    fn from(properties: &Properties) -> Properties {
        properties.clone()
    }
}
