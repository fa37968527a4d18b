mod change;
mod describe;
mod resolve;
mod startup;

use super::{BrokerSettings, Configs, Settings, SettingsError, Warning};

const NONE: &Configs = &Configs::new();

/// Reads `name=value` pairs with white space between them.
fn pairs(text: &str) -> impl Iterator<Item = (String, String)> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned()))
}

fn configs(text: &str) -> Configs {
    pairs(text).collect()
}

fn parse(text: &str) -> Result<(Settings, Vec<Warning>), SettingsError> {
    Settings::parse(pairs(text))
}

#[track_caller]
fn settings(text: &str) -> Settings {
    parse(text).unwrap().0
}

#[track_caller]
fn broker(text: &str) -> BrokerSettings {
    settings(text).resolve(NONE, NONE)
}
