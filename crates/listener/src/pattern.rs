use klamm_client::admin::Admin;
use klamm_client::{Error, TopicMetadata};
use regex_lite::Regex;

use crate::misconfigured;

/// Picks topics as a consumer's subscription does: by their whole name.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(Regex);

impl Pattern {
    pub(crate) fn new(pattern: &str) -> Result<Pattern, Error> {
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        whole.map(Pattern).map_err(|cause| {
            misconfigured(format!("{pattern:?} is not a regular expression: {cause}"))
        })
    }

    /// The topics that match now.
    pub(crate) async fn topics(&self, admin: &Admin) -> Result<Vec<TopicMetadata>, Error> {
        let mut topics = admin.list_topics().await?;
        topics.retain(|topic| !topic.is_internal() && self.0.is_match(topic.name()));
        Ok(topics)
    }
}
