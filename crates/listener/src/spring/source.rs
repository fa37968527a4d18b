//! Where values come from: the file, and the environment that overrides it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use klamm_client::Error;
use klamm_properties::MAX_FILE_BYTES;

use super::quoting::shown;
use crate::misconfigured;

/// A name as Spring's relaxed binding compares it: letters and digits alone, in lower case.
pub(super) fn relaxed(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// What follows `prefix`, a dotted name, in any spelling of a key. It starts with its separator.
pub(super) fn after<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    let mut rest = key;
    for word in prefix.split('.') {
        rest = rest.trim_start_matches(['.', '_', '-']);
        rest = rest.get(..word.len())?.eq_ignore_ascii_case(word).then(|| &rest[word.len()..])?;
    }
    rest.starts_with(['.', '_', '[']).then_some(rest)
}

#[derive(Clone)]
pub(super) struct Source {
    /// In the file's order.
    pub(super) file: Vec<(String, String)>,
    pub(super) environment: BTreeMap<String, String>,
    /// Where in `file` each relaxed name comes last.
    index: BTreeMap<String, usize>,
}

impl Source {
    pub(super) fn text_of(path: &Path) -> Result<String, String> {
        let extension = path.extension().unwrap_or_default();
        if ["yml", "yaml"].iter().any(|yaml| extension.eq_ignore_ascii_case(yaml)) {
            return Err("YAML is not supported: write the keys in a .properties file".into());
        }
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|f| f.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| error.to_string())? as u64 > MAX_FILE_BYTES {
            return Err(klamm_properties::Error::TooLarge.to_string());
        }
        klamm_properties::decode(&bytes).ok_or_else(|| klamm_properties::Error::NotText.to_string())
    }

    pub(super) fn new(text: &str, environment: BTreeMap<String, String>) -> Result<Source, Error> {
        let read = |text: &str| {
            let pairs = klamm_properties::read(text.as_bytes());
            pairs.map_err(|error| misconfigured(format!("the settings cannot be read: {error}")))
        };
        // As a whole first, for the sake of the line numbers in its errors.
        read(text)?;
        let lines: Vec<&str> = text.split_inclusive(['\n', '\r']).collect();
        let mut file = Vec::new();
        for document in lines.split(|line| matches!(line.trim_end(), "#---" | "!---")) {
            let pairs = read(&document.concat())?;
            let under = |prefix| pairs.iter().find(|(key, _)| after(key, prefix).is_some());
            match (under("spring.config.activate"), under("spring.kafka")) {
                (None, _) => file.extend(pairs),
                (Some(_), None) => {}
                (Some((condition, _)), Some((key, _))) => {
                    let (condition, key) = (shown(condition), shown(key));
                    return Err(misconfigured(format!(
                        "{key} depends on {condition}, and profiles are not supported: give each \
                         its own file"
                    )));
                }
            }
        }
        check_kind(&file)?;
        let index = file.iter().enumerate().map(|(at, (key, _))| (relaxed(key), at)).collect();
        Ok(Source { file, environment, index })
    }

    /// The unexpanded value of a name. `kafka.host` is also the variable `KAFKA_HOST`.
    pub(super) fn find(&self, name: &str) -> Option<&str> {
        let upper = name.to_uppercase().replace('.', "_");
        let variables = [name, &upper.replace('-', ""), &upper.replace('-', "_")];
        let variable = variables.into_iter().find_map(|name| self.environment.get(name));
        let in_file = || {
            // `kafka.host=${KAFKA_HOST:localhost}` does not refer to itself.
            let (key, value) = &self.file[*self.index.get(&relaxed(name))?];
            (key.matches('.').count() == name.matches('.').count()).then_some(value)
        };
        variable.or_else(in_file).map(String::as_str)
    }
}

/// Java's client file, or YAML, would otherwise quietly mean `localhost:9092`.
fn check_kind(file: &[(String, String)]) -> Result<(), Error> {
    let is_spring = file.iter().any(|(key, _)| after(key, "spring.kafka").is_some());
    match file.iter().find(|(key, _)| relaxed(key) == "bootstrapservers") {
        Some((key, _)) if !is_spring => Err(misconfigured(format!(
            "the settings have {} but no spring.kafka key: write spring.kafka.bootstrap-servers",
            shown(key)
        ))),
        _ => Ok(()),
    }
}
