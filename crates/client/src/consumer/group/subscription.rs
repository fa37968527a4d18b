//! Which topics a member wants.

use regex_lite::Regex;

use crate::cluster::Cluster;
use crate::{Error, ErrorKind};

const MAX_TOPIC_BYTES: usize = 249;

#[derive(Clone, Debug)]
pub(crate) enum Subscription {
    /// In order, each once.
    Names(Vec<String>),
    Pattern(Regex),
}

impl Subscription {
    pub(crate) fn names(topics: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut names: Vec<String> = topics.into_iter().map(|t| t.as_ref().to_owned()).collect();
        names.sort_unstable();
        names.dedup();
        if names.is_empty() {
            return Err(Error::new(ErrorKind::Usage, "a subscription needs at least one topic"));
        }
        names.iter().try_for_each(|name| Subscription::check_topic(name))?;
        Ok(Subscription::Names(names))
    }

    /// As in Java, the pattern must match the whole name.
    pub(crate) fn pattern(pattern: &str) -> Result<Subscription, Error> {
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        whole.map(Subscription::Pattern).map_err(|cause| {
            let message = format!("{pattern:?} is not a regular expression: {cause}");
            Error::new(ErrorKind::Usage, message)
        })
    }

    pub(crate) fn check_topic(name: &str) -> Result<(), Error> {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if (1..=MAX_TOPIC_BYTES).contains(&name.len()) && name.bytes().all(is_legal) {
            return Ok(());
        }
        let shown: String = name.chars().take(MAX_TOPIC_BYTES).collect();
        let message = format!(
            "{shown:?} cannot be a topic: a name is 1 to {MAX_TOPIC_BYTES} letters, digits, dots, \
             hyphens and underscores"
        );
        Err(Error::new(ErrorKind::Usage, message))
    }

    /// The topics that it comes to, in order. None for a pattern without a cluster to match.
    pub(super) fn topics(
        &self,
        cluster: Option<&Cluster>,
        no_internal: bool,
    ) -> Option<Vec<String>> {
        match self {
            Subscription::Names(names) => Some(names.clone()),
            Subscription::Pattern(pattern) => {
                let topics = cluster?.topics().filter(|t| !(no_internal && t.is_internal()));
                let matching =
                    topics.map(|topic| topic.name()).filter(|name| pattern.is_match(name));
                Some(matching.map(str::to_owned).collect())
            }
        }
    }
}
