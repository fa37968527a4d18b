//! From keys, however they are spelt, to [`Settings`].

use std::collections::BTreeMap;

use klamm_client::Error;
use klamm_properties::suggest;

use super::classes::format_of;
use super::keys::{CONNECTION, GROUPS, Key, Scope, Use};
use super::placeholders::expand;
use super::quoting::shown;
use super::settings::Settings;
use super::source::{Source, after, relaxed};
use crate::misconfigured;

const PREFIX: &str = "spring.kafka";

/// What a key stands for, in the order in which keys are applied: a later one wins.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    /// Of a group in `GROUPS`, and with its index if it is one of a list.
    Known(usize, &'static str, Option<u32>),
    /// A client setting under the `properties` of a group.
    Property(usize, String),
}

struct Entry<'a> {
    key: &'a str,
    value: &'a str,
    usage: Option<Use>,
}

pub(super) fn bind(source: &Source) -> Result<Settings, Error> {
    let mut settings = Settings::default();
    let file = source.file.iter().map(|(key, value)| (key, value));
    let mut entries = gather(file, &mut settings)?;
    let variables = gather(source.environment.iter(), &mut settings)?;
    // A list comes whole from one place.
    for name in variables.keys() {
        if let Name::Known(group, key, _) = name {
            entries.retain(|old, _| !matches!(old, Name::Known(g, k, _) if (g, k) == (group, key)));
        }
    }
    entries.extend(variables);
    for (name, entry) in entries {
        apply(&mut settings, name, &entry, source)?;
    }
    settings.share_servers()?;
    settings.share_security();
    settings.settle_retry_topics();
    settings.ignored.sort();
    Ok(settings)
}

fn gather<'a>(
    pairs: impl Iterator<Item = (&'a String, &'a String)>,
    settings: &mut Settings,
) -> Result<BTreeMap<Name, Entry<'a>>, Error> {
    // Of the same key twice, Java keeps the last.
    let pairs: BTreeMap<&String, &String> = pairs.collect();
    let mut entries: BTreeMap<Name, Entry<'a>> = BTreeMap::new();
    for (key, value) in pairs {
        let Some(rest) = after(key, PREFIX) else { continue };
        let Some((name, usage)) = identify(rest) else {
            unknown(key, rest, settings)?;
            continue;
        };
        match entries.insert(name.clone(), Entry { key, value, usage }) {
            Some(Entry { usage: Some(Use::Ignored(_, why)), key: other, .. }) => {
                settings.ignore(other, why);
            }
            Some(other) if other.value != value => {
                let (other, key) = (shown(other.key), shown(key));
                return Err(misconfigured(format!(
                    "{other} contradicts {key}: they are one setting"
                )));
            }
            _ => {}
        }
    }
    Ok(entries)
}

fn group_of(rest: &str) -> (usize, &str) {
    let mut groups = GROUPS.iter().enumerate();
    let found = groups.find_map(|(at, (name, ..))| Some((at, after(rest, name)?)));
    found.unwrap_or((GROUPS.len() - 1, rest))
}

fn keys_of(group: usize) -> impl Iterator<Item = &'static Key> {
    let (_, scope, keys) = GROUPS[group];
    keys.iter().chain(CONNECTION.iter().filter(move |_| scope.is_some()))
}

fn identify(rest: &str) -> Option<(Name, Option<Use>)> {
    let (group, rest) = group_of(rest);
    if let Some(property) = after(rest, "properties").filter(|_| GROUPS[group].1.is_some()) {
        let name = match property.strip_prefix('_') {
            Some(variable) => variable.to_lowercase().replace('_', "."),
            None => property.trim_start_matches('.').replace(['[', ']'], ""),
        };
        return Some((Name::Property(group, name), None));
    }
    let word = relaxed(rest);
    let stem = word.trim_end_matches(|character: char| character.is_ascii_digit());
    keys_of(group).find_map(|&(name, usage)| {
        let index = match name.strip_suffix(".*") {
            Some(family) => after(rest, family).map(|_| None)?,
            None if relaxed(name) == word => None,
            None if name == "bootstrap-servers" && relaxed(name) == stem => {
                Some(word[stem.len()..].parse().ok()?)
            }
            None => return None,
        };
        Some((Name::Known(group, name, index), Some(usage)))
    })
}

/// A mistake if it is near a key of Spring's, and else the application's own.
fn unknown(key: &str, rest: &str, settings: &mut Settings) -> Result<(), Error> {
    let full = |group: usize, name: &str| match GROUPS[group].0 {
        "" => name.to_owned(),
        start => format!("{start}.{name}"),
    };
    let (group, rest) = group_of(rest);
    let names = |group| keys_of(group).map(|(name, _)| *name).filter(|name| !name.ends_with('*'));
    let near = if GROUPS[group].0.is_empty() {
        let all = (0..GROUPS.len()).flat_map(|at| names(at).map(move |name| full(at, name)));
        let all: Vec<String> = all.collect();
        suggest(&rest[1..], all.iter().map(String::as_str)).map(str::to_owned)
    } else {
        suggest(&rest[1..], names(group)).map(|name| full(group, name))
    };
    if let Some(near) = near {
        let key = shown(key);
        return Err(misconfigured(format!(
            "{key} is not a setting: did you mean {PREFIX}.{near}?"
        )));
    }
    settings.ignore(key, "Spring has no such key, and Kafka's own names go under `properties`");
    Ok(())
}

fn apply(
    settings: &mut Settings,
    name: Name,
    entry: &Entry<'_>,
    source: &Source,
) -> Result<(), Error> {
    let &Entry { key, value, usage } = entry;
    let usage = match &name {
        Name::Property(_, name) => unused(name).map(|why| Use::Ignored("", why)),
        Name::Known(..) => usage,
    };
    if let Some(Use::Ignored(harmless, why)) = usage {
        if !value.eq_ignore_ascii_case(harmless) {
            settings.ignore(key, why);
        }
        return Ok(());
    }
    let failed = |why| misconfigured(format!("{} cannot be filled in: {why}", shown(key)));
    let value = expand(value, source).map_err(failed)?;
    let value = value.trim();
    let said = |what: &str, why: &str| {
        misconfigured(format!("{}={} {what}: {why}", shown(key), shown(value)))
    };
    let scope = |group: usize| GROUPS[group].1.expect("only such groups have client settings");
    let outcome = match (name, usage) {
        (Name::Property(group, name), _) => put(settings, scope(group), &name, value.into(), false),
        (Name::Known(_, name, _), _) if value.is_empty() && name != "bootstrap-servers" => Ok(()),
        (Name::Known(group, _, index), Some(Use::Client(name, form))) => {
            form(value).and_then(|value| put(settings, scope(group), name, value, index.is_some()))
        }
        (_, Some(Use::Own(set))) => set(settings, value),
        _ => Ok(()),
    };
    outcome.map_err(|why| said("is not valid", &why))
}

/// Why a key under `properties` is of no use, if it is one that Spring's own classes read.
fn unused(name: &str) -> Option<&'static str> {
    let is_delegate = name.ends_with(".delegate.class");
    (name.starts_with("spring.") && !is_delegate)
        .then_some("it is for Spring's serializers, and here the Rust types decide")
}

fn put(
    settings: &mut Settings,
    scope: Scope,
    name: &str,
    value: String,
    is_item: bool,
) -> Result<(), String> {
    match name {
        "key.serializer" | "value.serializer" => drop(format_of(&value, "Serializer")?),
        "key.deserializer"
        | "value.deserializer"
        | "spring.deserializer.key.delegate.class"
        | "spring.deserializer.value.delegate.class" => {
            return format_of(&value, "Deserializer").map(drop);
        }
        _ => {}
    }
    let slot = settings.client[scope as usize].entry(name.to_owned()).or_default();
    *slot = if is_item && !slot.is_empty() { format!("{slot},{value}") } else { value };
    Ok(())
}
