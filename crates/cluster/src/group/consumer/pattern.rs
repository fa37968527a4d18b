//! Subscriptions by regular expression, in RE2/J's syntax. One must match a topic's whole name.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{ErrorCode, Refusal};
use regex_lite::{Regex, RegexBuilder};

use super::member::{AWAY_EPOCH, Profile};
use super::target::hash_topics;
use super::{ConsumerGroup, stored};
use crate::group::VisibleTopics;
use crate::group::limits::{
    MAX_COMPILED_REGEX_BYTES, MAX_REGEX_BYTES, MAX_REGEXES, MIN_REGEX_REFRESH_INTERVAL,
};
use crate::group::step::Step;
use crate::metadata::Image;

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
                let compiled = compile(regex)?;
                let names = image.topics().map(|topic| &topic.name);
                names.filter(|name| compiled.is_match(name)).cloned().collect()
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

fn compile(regex: &str) -> Result<Regex, Refusal> {
    if regex.len() > MAX_REGEX_BYTES {
        return Err(invalid(format!("it has more than {MAX_REGEX_BYTES} bytes")));
    }
    let build = |text: &str| {
        let built = RegexBuilder::new(text).size_limit(MAX_COMPILED_REGEX_BYTES).build();
        built.map_err(|cause| invalid(cause.to_string()))
    };
    let regex = translate(regex).map_err(invalid)?;
    // Alone first, or `a)(b` would pass.
    build(&regex)?;
    build(&format!("^(?:{regex})$"))
}

/// Rewrites what RE2/J has and `regex_lite` lacks: `\Q…\E`, Unicode classes, and `[` in a class.
fn translate(regex: &str) -> Result<String, String> {
    let (mut out, mut rest) = (String::new(), regex);
    // Where in `out` the first item of the open class stands. A `]` there is a literal.
    let mut class: Option<usize> = None;
    while let Some(first) = rest.chars().next() {
        let mut taken = first.len_utf8();
        if let Some(quoted) = rest.strip_prefix(r"\Q") {
            let text = quoted.split(r"\E").next().unwrap_or_default();
            out += &regex_lite::escape(text);
            taken = rest.len().min(text.len() + 4);
        } else if rest.starts_with(r"\p") || rest.starts_with(r"\P") {
            taken = match rest[2..].chars().next() {
                Some('{') => rest.find('}').ok_or("a Unicode class is not closed")? + 1,
                Some(letter) => 2 + letter.len_utf8(),
                None => return Err("a Unicode class has no name".into()),
            };
            let items = unicode_class(&rest[..taken])?;
            out += &if class.is_some() { items } else { format!("[{items}]") };
        } else {
            match (first, class) {
                ('\\', _) => taken += rest[1..].chars().next().map_or(0, char::len_utf8),
                ('[', None) => {
                    taken += usize::from(rest[1..].starts_with('^'));
                    class = Some(out.len() + taken);
                }
                ('[', Some(_)) => match rest.find(":]").filter(|_| rest.starts_with("[:")) {
                    Some(end) => taken = end + 2,
                    None => out.push('\\'),
                },
                (']', Some(start)) if out.len() > start => class = None,
                ('&' | '~', Some(_)) => out.push('\\'),
                _ => {}
            }
            out += &rest[..taken];
        }
        rest = &rest[taken..];
    }
    Ok(out)
}

/// The items of a class for `\pL`, `\p{Lu}` and the like, as far as a topic's name can hold them.
fn unicode_class(written: &str) -> Result<String, String> {
    let name = written[2..].trim_start_matches('{').trim_end_matches('}');
    let is_negated = written.starts_with(r"\P") != name.starts_with('^');
    let holds: fn(&char) -> bool = match name.trim_start_matches('^') {
        "Any" => |_| true,
        "L" | "Latin" => char::is_ascii_alphabetic,
        "Ll" => char::is_ascii_lowercase,
        "Lu" => char::is_ascii_uppercase,
        "N" | "Nd" => char::is_ascii_digit,
        "P" => char::is_ascii_punctuation,
        _ => {
            return Err(
                "of Unicode's classes, only L, Ll, Lu, N, Nd, P, Latin and Any are known".into()
            );
        }
    };
    let ranges = [('a', "a-z"), ('A', "A-Z"), ('0', "0-9"), ('.', r"._\-")];
    let items = ranges.into_iter().filter(|(sample, _)| holds(sample) != is_negated);
    // No name holds a space, which keeps the class from being empty.
    Ok(items.map(|(_, range)| range).chain([" "]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_syntax_is_re2js_and_the_whole_name_must_match() {
        let names = ["orders", "orders.eu", "ordersXeu", "Orders-2", "a_1"];
        for (regex, expected) in [
            ("orders", "orders"),
            ("order", ""),
            ("(^orders$)|(^a.*)", "orders a_1"),
            ("(?i)orders.{2}", "Orders-2"),
            (r"\Qorders.\E.*", "orders.eu"),
            (r"\Qorders.eu", "orders.eu"),
            (r"\pL+", "orders ordersXeu"),
            (r"\p{Lu}\p{Ll}+[\pP\p{Nd}]+", "Orders-2"),
            (r"a\PL\p{^L}", "a_1"),
            ("[[:lower:]]+", "orders"),
            ("[][a&&_1]+", "a_1"),
            (r"(?P<kind>\w+)\.eu", "orders.eu"),
        ] {
            let compiled = compile(regex).unwrap();
            let matched: Vec<_> = names.into_iter().filter(|it| compiled.is_match(it)).collect();
            assert_eq!(matched.join(" "), expected, "{regex}");
        }
    }

    #[test]
    fn what_is_malformed_or_too_large_is_refused() {
        let long = "a".repeat(MAX_REGEX_BYTES + 1);
        let malformed = ["[", "a)(b", "(?=a)", r"(a)\1", "*", "\\", r"\p", r"\p{L", r"\pé", "[[:"];
        for regex in malformed.into_iter().chain(["(a{1000}){1000}", &long]) {
            let code = compile(regex).map(drop).map_err(|refusal| refusal.code);
            assert_eq!(code, Err(ErrorCode::INVALID_REGULAR_EXPRESSION), "{regex}");
        }
    }
}
