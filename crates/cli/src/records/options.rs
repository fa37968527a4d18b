//! The properties of a reader or a formatter. Unlike a client's, their values keep their spaces.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::output::note;

#[derive(Debug, Default)]
pub(crate) struct Options {
    given: BTreeMap<String, String>,
    asked: Vec<String>,
}

impl Options {
    /// `pairs` win over the file.
    pub(crate) fn new(
        file: Option<&Path>,
        pairs: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Options> {
        let mut given = BTreeMap::new();
        if let Some(path) = file {
            let read = || klamm_properties::read(File::open(path)?);
            given.extend(read().with_context(|| format!("cannot read {path:?}"))?);
        }
        given.extend(pairs);
        Ok(Options { given, asked: Vec::new() })
    }

    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        self.asked.push(name.to_owned());
        self.given.remove(name)
    }

    pub(crate) fn text(&mut self, name: &str, default: &str) -> String {
        self.take(name).unwrap_or_else(|| default.to_owned())
    }

    pub(crate) fn switch(&mut self, name: &str, default: bool) -> Result<bool> {
        let Some(value) = self.take(name) else { return Ok(default) };
        match value.trim().to_ascii_lowercase().parse() {
            Ok(is_on) => Ok(is_on),
            Err(_) => bail!("{name} must be true or false, not {value:?}"),
        }
    }

    /// Warns of each property that nothing has taken.
    pub(crate) fn finish(self, owner: &str) {
        for name in self.given.keys() {
            let near = klamm_properties::suggest(name, self.asked.iter().map(String::as_str));
            let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
            note(format_args!("warning: the {owner} has no property {name:?}{hint}"));
        }
    }
}
