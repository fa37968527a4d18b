//! One row of the table of settings.

use super::quoted;
use super::value::{Kind, Value};

/// What Klamm does about a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It has the effect that its description gives.
    Acts,
    /// Any valid value is stored and has no effect, and no client could tell the difference.
    Harmless,
    /// Only the default is honoured. Another value is a warning at start, and refused later.
    Unsupported,
    /// Unsupported, and to go on without it would leave the broker more open than was asked for.
    Security,
}

/// A rule that a value must meet beyond its [`Kind`].
#[derive(Clone, Copy, Debug)]
struct Rule {
    holds: fn(&Value) -> bool,
    /// Words that can follow "must be".
    allowed: &'static str,
}

/// A broker setting or a topic setting.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub kind: Kind,
    pub default: Option<&'static str>,
    pub support: Support,
    /// Whether a broker setting can be changed through the admin API. Every topic setting can.
    pub dynamic: bool,
    /// Whether DescribeConfigs leaves it out until it is set.
    pub hidden: bool,
    /// Whether it is one of TLS or SASL, which `listener.name.` can give to one listener.
    pub per_listener: bool,
    /// Whether its value is never shown.
    pub secret: bool,
    /// For a topic setting, the broker settings that give its default. The first that is set wins.
    pub broker_names: &'static [&'static str],
    /// Empty for a broker setting that only gives a topic setting's default.
    doc: &'static str,
    rule: Option<Rule>,
    needs_linux: bool,
}

impl Key {
    /// An unsupported setting without a default. The methods below change that.
    pub(super) const fn new(name: &'static str, kind: Kind) -> Key {
        Key {
            name,
            kind,
            default: None,
            support: Support::Unsupported,
            dynamic: false,
            hidden: false,
            per_listener: false,
            secret: false,
            broker_names: &[],
            doc: "",
            rule: None,
            needs_linux: false,
        }
    }

    pub(super) const fn or(self, default: &'static str) -> Key {
        Key { default: Some(default), ..self }
    }

    pub(super) const fn acts(self, doc: &'static str) -> Key {
        Key { support: Support::Acts, doc, ..self }
    }

    pub(super) const fn harmless(self, why: &'static str) -> Key {
        Key { support: Support::Harmless, doc: why, ..self }
    }

    pub(super) const fn security(self) -> Key {
        Key { support: Support::Security, ..self }
    }

    pub(super) const fn dynamic(self) -> Key {
        Key { dynamic: true, ..self }
    }

    pub(super) const fn hidden(self) -> Key {
        Key { hidden: true, ..self }
    }

    pub(super) const fn needs_linux(self) -> Key {
        Key { needs_linux: true, ..self }
    }

    /// Whether a value changes anything on this system.
    pub(super) fn has_effect(&self) -> bool {
        self.support == Support::Acts && (cfg!(target_os = "linux") || !self.needs_linux)
    }

    pub(super) const fn per_listener(self) -> Key {
        Key { per_listener: true, ..self }
    }

    /// Only for a text, which is never repeated in an error since any is valid.
    pub(super) const fn secret(self) -> Key {
        Key { secret: true, ..self }
    }

    pub(super) const fn inherits(self, broker_names: &'static [&'static str]) -> Key {
        Key { broker_names, ..self }
    }

    pub(super) const fn only(self, allowed: &'static str, holds: fn(&Value) -> bool) -> Key {
        Key { rule: Some(Rule { holds, allowed }), ..self }
    }

    /// The broker setting `name`, which gives this topic setting's default and takes its values.
    pub(super) const fn on_broker(self, name: &'static str) -> Key {
        Key { name, dynamic: true, broker_names: &[], doc: "", ..self }
    }

    /// What the setting does, in a sentence or two.
    pub fn description(&self) -> String {
        if !self.doc.is_empty() {
            return self.doc.to_owned();
        }
        match (self.support, super::table::inheritor(self.name)) {
            (Support::Acts | Support::Harmless, Some(topic_key)) => {
                format!("Gives topics their default for {}. {}", topic_key.name, topic_key.doc)
            }
            _ => "Not supported: only the default is honoured.".to_owned(),
        }
    }

    /// The values that it takes, in words.
    pub fn allowed(&self) -> String {
        self.rule.map_or_else(|| self.kind.to_string(), |rule| rule.allowed.to_owned())
    }

    /// Reads a value. The error repeats the text, so this is not for a secret that can be wrong.
    pub(super) fn parse(&self, text: &str) -> Result<Value, String> {
        let value = self.kind.parse(text);
        value.filter(|value| self.rule.is_none_or(|rule| (rule.holds)(value))).ok_or_else(|| {
            format!("{} must be {}, not {}", self.name, self.allowed(), quoted(text))
        })
    }

    pub(super) fn default_value(&self) -> Option<Value> {
        self.kind.parse(self.default?)
    }

    /// Whether `text` asks for nothing but the default.
    pub(super) fn is_default(&self, text: &str) -> bool {
        match self.default_value() {
            Some(default) => self.kind.parse(text) == Some(default),
            None => text.trim().is_empty(),
        }
    }
}
