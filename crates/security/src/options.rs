//! Security settings by name.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Secret, quoted};

/// Why security cannot be set up as its settings say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// What guards a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protocol {
    pub has_tls: bool,
    pub has_sasl: bool,
}

impl Protocol {
    /// Reads `PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`, in either case.
    pub fn from_name(name: &str) -> Option<Protocol> {
        let (has_tls, has_sasl) = match name.to_ascii_uppercase().as_str() {
            "PLAINTEXT" => (false, false),
            "SSL" => (true, false),
            "SASL_PLAINTEXT" => (false, true),
            "SASL_SSL" => (true, true),
            _ => return None,
        };
        Some(Protocol { has_tls, has_sasl })
    }

    pub fn is_plaintext(self) -> bool {
        !self.has_tls && !self.has_sasl
    }
}

/// Settings under Kafka's names. Any of them may be a secret, so `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Options(BTreeMap<String, Secret>);

impl Options {
    /// These settings, with those that start with `prefix` laid over them under the rest of their
    /// names.
    #[must_use]
    pub fn under(&self, prefix: &str) -> Options {
        let own = self.0.iter().filter_map(|(name, value)| {
            Some((name.strip_prefix(prefix)?.to_owned(), value.clone()))
        });
        Options(self.0.clone().into_iter().chain(own).collect())
    }

    /// A value, even an empty one.
    pub(crate) fn given(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(Secret::expose)
    }

    /// A value, unless it is empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.given(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn list(&self, name: &str) -> Vec<&str> {
        let items = self.get(name).unwrap_or_default().split(',');
        items.map(str::trim).filter(|item| !item.is_empty()).collect()
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    #[cfg(feature = "tls")]
    pub(crate) fn number(&self, name: &str, default: u64) -> Result<u64, ConfigError> {
        self.get(name).map_or(Ok(default), |text| {
            text.parse().map_err(|_| ConfigError(format!("{name} must be a whole number")))
        })
    }

    /// Refuses a Java class in `name`, unless it is one of Kafka's `own`, whose work is built in.
    pub(crate) fn check_class(&self, name: &str, own: &[&str]) -> Result<(), ConfigError> {
        let is_own = |class: &str| {
            class.starts_with("org.apache.kafka.common.security.")
                && class.rsplit('.').next().is_some_and(|last| own.contains(&last))
        };
        match self.get(name).filter(|class| !is_own(class)) {
            Some(class) => Err(ConfigError(format!(
                "{name} is {}, and Java classes cannot be loaded",
                quoted(class)
            ))),
            None => Ok(()),
        }
    }

    /// Each setting that starts with `prefix`, under the rest of its name.
    pub fn family<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Secret)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
    }
}

impl<K: Into<String>, V: Into<Secret>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Options {
        Options(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
