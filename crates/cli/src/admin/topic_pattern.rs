//! The pattern that a `--topic` is to most tools.

use anyhow::{Result, anyhow};
use regex_lite::Regex;

use crate::output::{note, plain};

/// A regular expression that must match a whole name. A comma in it means "or".
#[derive(Debug)]
pub(super) struct TopicPattern(Option<Regex>);

impl TopicPattern {
    /// With none, every topic matches.
    pub(super) fn new(pattern: Option<&str>) -> Result<TopicPattern> {
        let Some(pattern) = pattern else { return Ok(TopicPattern(None)) };
        let pattern = pattern.trim().replace(',', "|").replace(' ', "");
        let pattern = pattern.trim_matches(['"', '\'']);
        // It is tried bare first, since `a)|(b` would pass between the brackets.
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        let whole = whole.map_err(|why| {
            note(format_args!("note: {why}"));
            anyhow!("{} is an invalid regex.", plain(pattern))
        })?;
        Ok(TopicPattern(Some(whole)))
    }

    pub(super) fn matches(&self, topic: &str) -> bool {
        self.0.as_ref().is_none_or(|pattern| pattern.is_match(topic))
    }
}
