//! Regular expressions that clients send, in RE2/J's syntax.

use regex_lite::{Regex, RegexBuilder};

/// The text of a regular expression. A longer one gets INVALID_REGULAR_EXPRESSION.
pub const MAX_REGEX_BYTES: usize = 8 << 10;

/// A compiled regular expression, whose size bounds the time that matching a name takes.
pub const MAX_COMPILED_REGEX_BYTES: usize = 256 << 10;

/// An expression that must match the whole of a name.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(Regex);

impl Pattern {
    /// The error says why it cannot be used.
    pub(crate) fn new(regex: &str) -> Result<Pattern, String> {
        if regex.len() > MAX_REGEX_BYTES {
            return Err(format!("it has more than {MAX_REGEX_BYTES} bytes"));
        }
        let build = |text: &str| {
            let built = RegexBuilder::new(text).size_limit(MAX_COMPILED_REGEX_BYTES).build();
            built.map_err(|cause| cause.to_string())
        };
        let regex = translate(regex)?;
        // Alone first, or `a)(b` would pass.
        build(&regex)?;
        build(&format!("^(?:{regex})$")).map(Pattern)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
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
            let compiled = Pattern::new(regex).unwrap();
            let matched: Vec<_> = names.into_iter().filter(|it| compiled.matches(it)).collect();
            assert_eq!(matched.join(" "), expected, "{regex}");
        }
    }

    #[test]
    fn what_is_malformed_or_too_large_is_refused() {
        let long = "a".repeat(MAX_REGEX_BYTES + 1);
        let malformed = ["[", "a)(b", "(?=a)", r"(a)\1", "*", "\\", r"\p", r"\p{L", r"\pé", "[[:"];
        for regex in malformed.into_iter().chain(["(a{1000}){1000}", &long]) {
            assert!(Pattern::new(regex).is_err(), "{regex}");
        }
    }
}
