//! Properties, checked against the table for one role.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::librdkafka::{self, Translation};
use super::properties::{Origin, Properties};
use super::table::{self, Kind, Role, Setting, Support};
use crate::{Error, ErrorKind, FOREVER};

/// The most characters of a name or value that a message repeats.
const MAX_QUOTED: usize = 120;

/// One role's settings. Each has been checked against its [`Kind`], so the getters cannot fail.
pub(super) struct Values<'a> {
    role: Role,
    pub(super) librdkafka: bool,
    given: BTreeMap<&'static str, Given<'a>>,
}

struct Given<'a> {
    /// The name and value as the user wrote them, for messages.
    key: &'a str,
    written: &'a str,
    origin: Origin,
    /// In Java's terms, and spelt as in the table.
    value: String,
}

impl<'a> Values<'a> {
    pub(super) fn read(properties: &'a Properties, role: Role) -> Result<Values<'a>, Error> {
        klamm_properties::check_for_loose_pem(properties.entries.keys()).map_err(invalid)?;
        let mut values = Values { role, librdkafka: properties.librdkafka, given: BTreeMap::new() };
        for (key, entry) in &properties.entries {
            let (written, origin) = (entry.value.as_str(), entry.origin);
            let translation = match origin {
                Origin::Librdkafka => librdkafka::translate(key, written, role)?,
                Origin::Java | Origin::Builder => Translation::Same,
            };
            let (name, value) = match &translation {
                Translation::Same => (key.as_str(), written),
                Translation::Java(name, value) => (*name, value.as_str()),
                Translation::Nothing => continue,
            };
            if let Some(setting) = role.find(name) {
                if let Some(value) = admit(setting, key, value)? {
                    values.insert(setting.name, Given { key, written, origin, value })?;
                }
            } else if table::find(name).is_none() {
                unknown(key, origin, role)?;
            }
        }
        Ok(values)
    }

    fn insert(&mut self, name: &'static str, new: Given<'a>) -> Result<(), Error> {
        match self.given.get(name) {
            Some(old) if old.origin == new.origin && old.value != new.value => {
                let (old, new) = (quote(old.key, old.written), quote(new.key, new.written));
                return Err(invalid(format!("{old} contradicts {new}: they are one setting")));
            }
            Some(old) if old.origin > new.origin => {}
            _ => drop(self.given.insert(name, new)),
        }
        Ok(())
    }

    /// Where the setting came from, or `None` if it has its default.
    pub(super) fn origin(&self, name: &str) -> Option<Origin> {
        self.given.get(name).map(|given| given.origin)
    }

    pub(super) fn is_set(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub(super) fn text(&self, name: &str) -> &str {
        if let Some(given) = self.given.get(name) {
            return &given.value;
        }
        let preset = self.librdkafka.then(|| librdkafka::default(name, self.role)).flatten();
        preset.unwrap_or_else(|| self.role.find(name).expect("the table has the setting").default)
    }

    pub(super) fn optional(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    /// A text that goes into requests, whose strings have a 16-bit length.
    pub(super) fn name(&self, name: &str) -> Result<Option<String>, Error> {
        if self.text(name).len() > i16::MAX as usize {
            return Err(self.invalid(name, "it may have at most 32767 bytes"));
        }
        Ok(self.optional(name))
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.text(name) == "true"
    }

    pub(super) fn number(&self, name: &str) -> i64 {
        self.text(name).parse().expect("numbers were checked")
    }

    pub(super) fn size(&self, name: &str) -> usize {
        usize::try_from(self.number(name).max(0)).unwrap_or(usize::MAX)
    }

    pub(super) fn duration(&self, name: &str) -> Duration {
        Duration::from_millis(self.number(name).max(0).unsigned_abs()).min(FOREVER)
    }

    /// `name=value`, in the user's own words if it was set.
    pub(super) fn show(&self, name: &str) -> String {
        match self.given.get(name) {
            Some(given) => quote(given.key, given.written),
            None => format!("{} (the default)", quote(name, self.text(name))),
        }
    }

    pub(super) fn invalid(&self, name: &str, why: impl fmt::Display) -> Error {
        invalid(format!("{} is not valid: {why}", self.show(name)))
    }

    pub(super) fn contradiction(&self, one: &str, other: &str, why: &str) -> Error {
        invalid(format!("{} contradicts {}: {why}", self.show(one), self.show(other)))
    }
}

/// Checks a value. Returns it as the table spells it, if the setting acts.
pub(super) fn admit(setting: &Setting, key: &str, written: &str) -> Result<Option<String>, Error> {
    let choose = |choices: &[&str]| {
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(written));
        choice.map(|&choice| choice.to_owned()).ok_or(format!("one of {}", choices.join(", ")))
    };
    let value = match setting.kind {
        Kind::Bool => choose(&["true", "false"]),
        Kind::Choice(choices) => choose(choices),
        Kind::Number(least, greatest) => match written.parse::<i64>() {
            Ok(number) if (least..=greatest).contains(&number) => Ok(number.to_string()),
            _ => Err(format!("a whole number from {least} to {greatest}")),
        },
        Kind::Text | Kind::Secret => Ok(written.to_owned()),
    };
    let value = value.map_err(|expected| {
        invalid(format!("{} is not valid: it must be {expected}", quote(key, written)))
    })?;
    // Java knows `UTF8` as well as `UTF-8`.
    let is_default = value.replace('-', "").eq_ignore_ascii_case(&setting.default.replace('-', ""));
    let is_built_in = value.starts_with("org.apache.kafka.common.serialization.");
    match setting.support {
        Support::Acts => return Ok(Some(value)),
        Support::Refused if !is_default => {
            let message = format!("{} is not supported. {}", quote(key, written), setting.about);
            return Err(invalid(message));
        }
        Support::Ignored if !is_default && !is_built_in => {
            tracing::warn!("the setting {} has no effect. {}", excerpt(key), setting.about);
        }
        Support::Refused | Support::Ignored => {}
    }
    Ok(None)
}

/// A name that is in no role's table: a mistake if it is near one that is, else someone else's.
fn unknown(key: &str, origin: Origin, role: Role) -> Result<(), Error> {
    let shown = excerpt(key);
    let preset = origin == Origin::Librdkafka;
    if let Some(java) = librdkafka::java_name(key) {
        return Err(invalid(format!(
            "{shown} is librdkafka's name for a setting: use {java}, or the librdkafka preset"
        )));
    }
    let java = table::all().filter(|setting| !setting.is_family()).map(|setting| setting.name);
    // An application's own `partitions` is near this name, which Java does not have.
    let java = java.filter(|&name| preset || name != "partitioner");
    let known = java.chain(librdkafka::names().filter(|_| preset));
    let theirs = librdkafka::names().any(|name| name == key);
    if let Some(near) = klamm_properties::suggest(key, known).filter(|_| !theirs) {
        return Err(invalid(format!("{shown} is not a setting: did you mean {near}?")));
    }
    // Every role reads the client's settings too, so this is said once.
    if role == Role::Client {
        tracing::warn!("{shown} is not a setting of the client, and is ignored");
    }
    Ok(())
}

pub(super) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}

pub(super) fn quote(key: &str, value: &str) -> String {
    format!("{}={}", excerpt(key), excerpt(value))
}

pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}...", text[..end].escape_debug()),
        None => text.escape_debug().to_string(),
    }
}
