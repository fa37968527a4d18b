//! Finds the value in force among the places where a broker setting can be given.

use super::value::{Value, Values};
use super::{Configs, Key, Support, table};

/// Where a value comes from, numbered as on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Topic = 1,
    ThisBroker = 2,
    ClusterWide = 3,
    Static = 4,
    Default = 5,
    Group = 8,
}

/// One broker's settings, from every source.
///
/// A value that does not parse is passed over. Nothing that this version accepts is such a value,
/// but the metadata may hold one that another version accepted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layers<'a> {
    pub(super) this_broker: &'a Configs,
    pub(super) cluster_wide: &'a Configs,
    pub(super) at_start: &'a Configs,
}

impl<'a> Layers<'a> {
    /// The text that one source has for a broker setting.
    pub(super) fn text(&self, key: &Key, source: Source) -> Option<&'a str> {
        let configs = match source {
            Source::ThisBroker if key.dynamic => self.this_broker,
            Source::ClusterWide if key.dynamic => self.cluster_wide,
            Source::Static => self.at_start,
            Source::Default => return key.default,
            Source::Topic | Source::Group | Source::ThisBroker | Source::ClusterWide => {
                return None;
            }
        };
        configs.get(key.name).map(String::as_str).filter(|text| key.parse(text).is_ok())
    }

    /// Every text that there is for the named broker settings, the one in force first.
    pub(super) fn candidates(
        self,
        names: &[&str],
    ) -> impl Iterator<Item = (&'static Key, &'a str, Source)> {
        let sources = [Source::ThisBroker, Source::ClusterWide, Source::Static, Source::Default];
        sources.into_iter().flat_map(move |source| {
            let keys = names.iter().filter_map(|name| table::broker_key(name));
            keys.filter_map(move |key| Some((key, self.text(key, source)?, source)))
        })
    }

    pub(super) fn broker_value(self, key: &Key) -> Option<Value> {
        self.candidates(&[key.name]).next().and_then(|(_, text, _)| key.kind.parse(text))
    }

    pub(super) fn broker_values(self) -> Values {
        let acting = table::broker_keys().filter(|key| key.support == Support::Acts);
        Values(acting.filter_map(|key| Some((key.name, self.broker_value(key)?))).collect())
    }

    /// The values of a topic that sets nothing itself.
    pub(super) fn topic_defaults(self) -> Values {
        let value = |key: &Key| match self.candidates(key.broker_names).next() {
            Some((broker_key, text, _)) => {
                broker_key.kind.parse(text).map(|value| in_topic_units(broker_key.name, value))
            }
            None => key.default_value(),
        };
        Values(table::topic_keys().filter_map(|key| Some((key.name, value(key)?))).collect())
    }
}

/// Topics have their times in milliseconds, and only -1 for "no limit".
fn in_topic_units(broker_name: &str, value: Value) -> Value {
    let Value::Integer(number) = value else { return value };
    Value::Integer(match broker_name {
        "log.retention.ms" | "log.retention.minutes" | "log.retention.hours" if number < 0 => -1,
        _ if broker_name.ends_with(".hours") => number * 3_600_000,
        _ if broker_name.ends_with(".minutes") => number * 60_000,
        _ => number,
    })
}

/// A topic's own settings laid over the defaults.
pub(super) fn topic_values(defaults: &Values, overrides: &Configs) -> Values {
    let mut values = defaults.clone();
    values.0.extend(overrides.iter().filter_map(|(name, text)| {
        let key = table::topic_key(name)?;
        Some((key.name, key.parse(text).ok()?))
    }));
    values
}
