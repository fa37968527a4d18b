//! Regular expressions that clients send.

use regex_lite::{Regex, RegexBuilder};

/// The most that one may take once compiled. The time to match a name grows with it.
const MAX_COMPILED_BYTES: usize = 256 << 10;

/// An expression in RE2's syntax, which must match the whole of a name.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(Regex);

impl Pattern {
    pub(crate) fn new(text: &str) -> Result<Pattern, regex_lite::Error> {
        let build = |text: &str| RegexBuilder::new(text).size_limit(MAX_COMPILED_BYTES).build();
        // Alone first, since `a)|(b` would pass once it is wrapped.
        build(text)?;
        build(&format!("^(?:{text})$")).map(Pattern)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}
