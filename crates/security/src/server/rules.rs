//! `ssl.principal.mapping.rules`: from a certificate's subject to a user's name.

use regex_lite::{Captures, Regex};

use crate::{ConfigError, quoted};

/// `DEFAULT` and `RULE:pattern/replacement/`, perhaps with `L` or `U`, with commas between them.
#[derive(Debug)]
pub struct PrincipalRules(Vec<Rule>);

#[derive(Debug)]
enum Rule {
    Default,
    Replace { pattern: Regex, replacement: String, change_case: fn(&str) -> String },
}

impl PrincipalRules {
    pub fn parse(text: &str) -> Result<PrincipalRules, ConfigError> {
        let (mut rules, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let invalid = |why: &str| {
                ConfigError(format!("ssl.principal.mapping.rules {why}, at {}", quoted(rest)))
            };
            let (rule, after) = rule(rest).map_err(|why| invalid(&why))?;
            rest = match after.trim_start() {
                "" => "",
                after => {
                    after.strip_prefix(',').ok_or_else(|| invalid("lacks a comma"))?.trim_start()
                }
            };
            rules.push(rule);
        }
        Ok(PrincipalRules(rules))
    }

    /// What the first rule that matches the whole subject makes of it.
    pub fn apply(&self, subject: &str) -> Option<String> {
        self.0.iter().find_map(|rule| match rule {
            Rule::Default => Some(subject.to_owned()),
            Rule::Replace { pattern, replacement, change_case } => {
                Some(change_case(&expand(replacement, &pattern.captures(subject)?)))
            }
        })
    }
}

fn rule(text: &str) -> Result<(Rule, &str), String> {
    if let Some(rest) = text.strip_prefix("DEFAULT") {
        return Ok((Rule::Default, rest));
    }
    let parts = text.strip_prefix("RULE:").and_then(split_at_slash);
    let parts = parts.and_then(|(pattern, rest)| Some((pattern, split_at_slash(rest)?)));
    let (pattern, (replacement, rest)) =
        parts.ok_or("has what is neither DEFAULT nor RULE:pattern/replacement/")?;
    // On its own first, so that a stray bracket cannot pair up with those around it.
    let pattern = Regex::new(pattern)
        .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        .map_err(|why| format!("has a pattern that is not valid ({why})"))?;
    let (change_case, rest): (fn(&str) -> String, _) = match rest.split_at_checked(1) {
        Some(("L", rest)) => (str::to_lowercase, rest),
        Some(("U", rest)) => (str::to_uppercase, rest),
        _ => (str::to_owned, rest),
    };
    Ok((Rule::Replace { pattern, replacement: replacement.to_owned(), change_case }, rest))
}

/// At the first slash that has no backslash before it.
fn split_at_slash(text: &str) -> Option<(&str, &str)> {
    let mut is_escaped = false;
    text.split_once(|c| {
        let ends = c == '/' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    })
}

/// Java's syntax: `$1` is a group, with as many digits as still name one, and `\` quotes.
fn expand(replacement: &str, groups: &Captures<'_>) -> String {
    let (mut name, mut chars) = (String::new(), replacement.chars().peekable());
    while let Some(c) = chars.next() {
        let mut group = None;
        while c == '$'
            && let Some(digit) = chars.peek().and_then(|c| c.to_digit(10))
            && let number = group.unwrap_or(0) * 10 + digit as usize
            && number < groups.len()
        {
            group = Some(number);
            chars.next();
        }
        match (group, c) {
            (Some(group), _) => name.push_str(groups.get(group).map_or("", |it| it.as_str())),
            (None, '\\') => name.extend(chars.next()),
            (None, c) => name.push(c),
        }
    }
    name
}
