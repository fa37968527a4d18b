//! Every broker setting and topic setting of Kafka 4.4: its type, its default, and whether it acts.

mod broker;
mod cluster;
mod group;
mod security;
mod topic;
mod transactions;
mod unsupported;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(super) use security::is_security_name;

use super::{Key, Kind};

const INT_MAX: &str = "2147483647";
const LONG_MAX: &str = "9223372036854775807";

static BROKER_KEYS: LazyLock<BTreeMap<&str, Key>> = LazyLock::new(|| {
    let listed = [broker::KEYS, cluster::KEYS, group::KEYS, transactions::KEYS, unsupported::KEYS]
        .into_iter()
        .flatten()
        .copied();
    let listed = listed.chain(super::authorizer::KEYS.iter().copied());
    listed.chain(security::keys()).chain(topic::broker_keys()).map(|key| (key.name, key)).collect()
});

/// The topic settings, in order of name.
pub fn topic_keys() -> impl Iterator<Item = &'static Key> {
    topic::KEYS.iter()
}

/// The broker settings, in order of name.
pub fn broker_keys() -> impl Iterator<Item = &'static Key> {
    BROKER_KEYS.values()
}

/// The settings that one group can have, in order of name.
pub fn group_keys() -> impl Iterator<Item = &'static Key> {
    group::OWN_KEYS.iter()
}

pub fn topic_key(name: &str) -> Option<&'static Key> {
    topic_keys().find(|key| key.name == name)
}

pub fn broker_key(name: &str) -> Option<&'static Key> {
    BROKER_KEYS.get(name)
}

/// The topic setting whose default this broker setting gives.
pub fn inheritor(broker_name: &str) -> Option<&'static Key> {
    topic_keys().find(|key| key.broker_names.contains(&broker_name))
}

const fn boolean(name: &'static str) -> Key {
    Key::new(name, Kind::Boolean)
}

const fn int(name: &'static str, min: i32) -> Key {
    Key::new(name, Kind::Int(min, i32::MAX))
}

const fn long(name: &'static str, min: i64) -> Key {
    Key::new(name, Kind::Long(min, i64::MAX))
}

const fn text(name: &'static str) -> Key {
    Key::new(name, Kind::Text)
}

const fn list(name: &'static str) -> Key {
    Key::new(name, Kind::List)
}

/// A setting whose range is left open, since only its default is honoured.
mod any {
    use super::{Key, Kind};

    pub(super) const fn short(name: &'static str) -> Key {
        Key::new(name, Kind::Short(i16::MIN, i16::MAX))
    }

    pub(super) const fn int(name: &'static str) -> Key {
        super::int(name, i32::MIN)
    }

    pub(super) const fn long(name: &'static str) -> Key {
        super::long(name, i64::MIN)
    }

    pub(super) const fn double(name: &'static str) -> Key {
        Key::new(name, Kind::Double(f64::MIN, f64::MAX))
    }
}
