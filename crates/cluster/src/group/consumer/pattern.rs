//! Subscriptions by regular expression.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{ErrorCode, Refusal};

use super::member::{AWAY_EPOCH, Profile};
use super::target::hash_topics;
use super::{ConsumerGroup, stored};
use crate::group::VisibleTopics;
use crate::group::limits::{MAX_REGEXES, MIN_REGEX_REFRESH_INTERVAL};
use crate::group::step::Step;
use crate::metadata::Image;
use crate::pattern::Pattern;

/// The topics of one regular expression.
#[derive(Debug, Default)]
pub(super) struct Resolved {
    pub(super) topics: BTreeSet<String>,
    /// `None` after a load.
    lookup: Option<Lookup>,
}

#[derive(Debug)]
struct Lookup {
    /// Members may differ in what they may see. Staying with one keeps the topics from flapping.
    member_id: String,
    at: Duration,
    metadata_offset: i64,
    /// Of all topics. Most changes of the metadata leave it alone, and need no matching.
    topics_hash: i64,
    /// With those that the member may not see. Its rights can change at any time.
    matched: Arc<[String]>,
}

impl Resolved {
    pub(super) fn loaded(topics: Vec<String>) -> Resolved {
        Resolved { topics: topics.into_iter().collect(), lookup: None }
    }

    pub(super) fn metadata_offset(&self) -> i64 {
        self.lookup.as_ref().map_or(0, |lookup| lookup.metadata_offset)
    }
}

impl ConsumerGroup {
    /// Looks up the topics of a member's regular expression, unless that was done just now.
    pub(super) fn resolve_if_due(
        &self,
        step: &Step,
        image: &Image,
        id: &str,
        profile: &Profile,
        visible: &VisibleTopics,
    ) -> Result<Option<Resolved>, Refusal> {
        let Some(regex) = &profile.subscription.regex else { return Ok(None) };
        let known = self.patterns.get(regex);
        if known.is_none() && self.patterns.len() >= MAX_REGEXES {
            return Err(invalid(format!("the group has {MAX_REGEXES} others already")));
        }
        let last = known.and_then(|known| known.lookup.as_ref());
        if let Some(last) = last
            && (step.now.monotonic < last.at + MIN_REGEX_REFRESH_INTERVAL
                || (last.member_id != id && self.is_present_with(&last.member_id, regex)))
        {
            return Ok(None);
        }
        let topics_hash = match last {
            Some(last) if last.metadata_offset == image.offset() => last.topics_hash,
            _ => hash_topics(image.topics()),
        };
        let matched: Arc<[String]> = match last {
            Some(last) if last.topics_hash == topics_hash => last.matched.clone(),
            _ => {
                let compiled = Pattern::new(regex).map_err(invalid)?;
                let names = image.topics().map(|topic| &topic.name);
                names.filter(|name| compiled.matches(name)).cloned().collect()
            }
        };
        let topics = matched.iter().filter(|name| visible.contains(name)).cloned().collect();
        let (at, metadata_offset) = (step.now.monotonic, image.offset());
        let lookup = Lookup { member_id: id.into(), at, metadata_offset, topics_hash, matched };
        let resolved = Resolved { topics, lookup: Some(lookup) };
        if !step.fits(&stored::pattern_record(step, &self.group_id, regex, Some(&resolved))) {
            return Err(invalid(
                "a record of __consumer_offsets cannot list all its topics".into(),
            ));
        }
        Ok(Some(resolved))
    }

    /// Says whether its topics have changed.
    pub(super) fn store_pattern(&mut self, step: &mut Step, regex: String, new: Resolved) -> bool {
        let differs = self.patterns.get(&regex).is_none_or(|old| old.topics != new.topics);
        if differs {
            step.append(stored::pattern_record(step, &self.group_id, &regex, Some(&new)));
        }
        self.patterns.insert(regex, new);
        differs
    }

    pub(super) fn drop_unused_patterns(&mut self, step: &mut Step) {
        let unused = self.patterns.extract_if(.., |it, _| self.roster.regexes().count(it) == 0);
        for (regex, _) in unused {
            step.append(stored::pattern_record(step, &self.group_id, &regex, None));
        }
    }

    fn is_present_with(&self, id: &str, regex: &str) -> bool {
        self.roster.get(id).is_some_and(|member| {
            member.standing.epoch != AWAY_EPOCH
                && member.profile.subscription.regex.as_deref() == Some(regex)
        })
    }
}

fn invalid(cause: String) -> Refusal {
    ErrorCode::INVALID_REGULAR_EXPRESSION
        .because(format!("The regular expression cannot be used: {cause}."))
}
