//! The entries of DescribeConfigs, in order of name.

use klamm_protocol::messages::create_topics::CreatableTopicConfigs;
use klamm_protocol::messages::describe_configs::{
    DescribeConfigsResourceResult as Entry, DescribeConfigsSynonym as Synonym,
};

use super::layers::{Layers, Source, topic_values};
use super::{Configs, Key, Kind, Settings, Support, table};

/// The type of a secret, on the wire.
const PASSWORD: i8 = 9;

/// What a DescribeConfigs request asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct DescribeOptions<'a> {
    /// The settings to describe. As in Kafka, an empty list is the same as none: all of them.
    pub keys: Option<&'a [String]>,
    pub include_synonyms: bool,
    pub include_documentation: bool,
}

impl DescribeOptions<'_> {
    fn wants(&self, key: &Key) -> bool {
        self.keys.is_none_or(|names| names.is_empty() || names.iter().any(|name| name == key.name))
    }

    /// The first synonym gives the entry its source.
    fn entry(&self, key: &Key, value: Option<String>, mut synonyms: Vec<Synonym>) -> Entry {
        synonyms.iter_mut().filter(|_| key.secret).for_each(|synonym| synonym.value = None);
        Entry {
            name: key.name.to_owned(),
            value: value.filter(|_| !key.secret),
            read_only: false,
            config_source: synonyms.first().map_or(Source::Default as i8, |first| first.source),
            is_sensitive: key.secret,
            synonyms: if self.include_synonyms { synonyms } else { Vec::new() },
            config_type: if key.secret { PASSWORD } else { wire_type(key.kind) },
            documentation: self.include_documentation.then(|| key.description()),
        }
    }
}

/// Every topic setting, defaults included.
pub fn describe_topic(
    settings: &Settings,
    cluster_wide: &Configs,
    this_broker: &Configs,
    topic_overrides: &Configs,
    options: DescribeOptions<'_>,
) -> Vec<Entry> {
    let layers = settings.layers(cluster_wide, this_broker);
    let values = topic_values(&layers.topic_defaults(), topic_overrides);
    let keys = table::topic_keys().filter(|key| options.wants(key));
    keys.filter_map(|key| {
        let value = values.0.get(key.name).map(ToString::to_string);
        let own = topic_overrides.get(key.name);
        let own = own.map(|text| synonym(key, value.as_ref().unwrap_or(text), Source::Topic));
        if key.hidden && own.is_none() {
            return None;
        }
        let inherited = key.broker_names.first().map(|name| broker_synonyms(layers, name));
        let synonyms = own.into_iter().chain(inherited.into_iter().flatten()).collect();
        Some(options.entry(key, value, synonyms))
    })
    .collect()
}

/// Every topic setting, in the form that a CreateTopics reply has.
pub fn describe_new_topic(
    settings: &Settings,
    cluster_wide: &Configs,
    this_broker: &Configs,
    topic_overrides: &Configs,
) -> Vec<CreatableTopicConfigs> {
    let options = DescribeOptions::default();
    let entries = describe_topic(settings, cluster_wide, this_broker, topic_overrides, options);
    let convert = |entry: Entry| CreatableTopicConfigs {
        name: entry.name,
        value: entry.value,
        read_only: entry.read_only,
        config_source: entry.config_source,
        is_sensitive: entry.is_sensitive,
    };
    entries.into_iter().map(convert).collect()
}

/// Every broker setting that acts, and any other that has been given a value and kept.
pub fn describe_broker(
    settings: &Settings,
    cluster_wide: &Configs,
    this_broker: &Configs,
    options: DescribeOptions<'_>,
) -> Vec<Entry> {
    let layers = settings.layers(cluster_wide, this_broker);
    let is_set =
        |key: &Key| layers.candidates(&[key.name]).any(|(_, _, source)| source != Source::Default);
    table::broker_keys()
        .filter(|key| (key.support == Support::Acts && !key.hidden) || is_set(key))
        .filter(|key| options.wants(key))
        .map(|key| {
            let value = layers.broker_value(key).map(|value| value.to_string());
            let entry = options.entry(key, value, broker_synonyms(layers, key.name));
            Entry { read_only: !key.dynamic, ..entry }
        })
        .collect()
}

/// Every setting that a group can have, defaults included.
pub fn describe_group(
    settings: &Settings,
    own: &Configs,
    options: DescribeOptions<'_>,
) -> Vec<Entry> {
    // None of the broker settings that they fall back on is dynamic.
    let none = Configs::new();
    let layers = settings.layers(&none, &none);
    let entry = |key: &Key| {
        let own = own.get(key.name).map(|text| synonym(key, text.trim(), Source::Group));
        let synonyms: Vec<_> =
            own.into_iter().chain(broker_synonyms(layers, key.broker_names[0])).collect();
        options.entry(key, synonyms.first().and_then(|first| first.value.clone()), synonyms)
    };
    table::group_keys().filter(|key| options.wants(key)).map(entry).collect()
}

/// Only the settings that have been given to the whole cluster.
pub fn describe_cluster_default(
    cluster_wide: &Configs,
    options: DescribeOptions<'_>,
) -> Vec<Entry> {
    let entry = |(name, text): (&String, &String)| {
        let key = table::broker_key(name).filter(|key| options.wants(key))?;
        Some(options.entry(key, Some(text.clone()), vec![synonym(key, text, Source::ClusterWide)]))
    };
    cluster_wide.iter().filter_map(entry).collect()
}

/// The values that a broker setting has or would fall back on, the one in force first.
///
/// As in Kafka, the list starts at the first value under the setting's own name. So it is empty for
/// `log.retention.ms` when only `log.retention.hours` is set.
fn broker_synonyms(layers: Layers<'_>, name: &str) -> Vec<Synonym> {
    let alone = [name];
    let names = table::inheritor(name).map_or(&alone[..], |topic_key| topic_key.broker_names);
    let candidates = layers.candidates(names).skip_while(|(key, ..)| key.name != name);
    candidates.map(|(key, text, source)| synonym(key, text, source)).collect()
}

fn synonym(key: &Key, text: &str, source: Source) -> Synonym {
    Synonym { name: key.name.to_owned(), value: Some(text.to_owned()), source: source as i8 }
}

fn wire_type(kind: Kind) -> i8 {
    match kind {
        Kind::Boolean => 1,
        Kind::Text | Kind::OneOf(_) => 2,
        Kind::Int(..) => 3,
        Kind::Short(..) => 4,
        Kind::Long(..) => 5,
        Kind::Double(..) => 6,
        Kind::List | Kind::ListOf(_) => 7,
    }
}
