//! What `go test -v` printed.

use std::collections::BTreeMap;
use std::fmt;

/// A chain of groups that logs this passes without checking its records.
const UNCHECKED: &str = "skipping validation";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Passed,
    Skipped,
    Failed,
}

/// Of tests and their subtests, by name.
#[derive(Debug)]
pub(super) struct Verdicts(BTreeMap<String, Verdict>);

impl Verdicts {
    /// A test that was to run, or that began, has failed unless the output says otherwise.
    pub(super) fn read(output: &str, tests: &[&str]) -> Verdicts {
        let mut all = BTreeMap::from_iter(tests.iter().map(|&name| (name, Verdict::Failed)));
        let (mut speaker, mut unchecked) = ("", Vec::new());
        for line in output.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["===", "RUN" | "CONT" | "NAME", name] => {
                    speaker = name;
                    all.entry(name).or_insert(Verdict::Failed);
                }
                ["---", "PASS:", name, _] if !unchecked.contains(&name) => {
                    all.insert(name, Verdict::Passed);
                }
                ["---", "PASS:" | "SKIP:", name, _] => _ = all.insert(name, Verdict::Skipped),
                _ if line.contains(UNCHECKED) => unchecked.push(speaker),
                _ => {}
            }
        }
        Verdicts(all.into_iter().map(|(name, verdict)| (name.to_owned(), verdict)).collect())
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    pub(super) fn named(&self, verdict: Verdict) -> Vec<&str> {
        self.names().into_iter().filter(|&name| self.0[name] == verdict).collect()
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [passed, skipped, failed] =
            [Verdict::Passed, Verdict::Skipped, Verdict::Failed].map(|verdict| self.named(verdict));
        write!(f, "{} passed, {} skipped, {} failed", passed.len(), skipped.len(), failed.len())?;
        skipped.iter().try_for_each(|name| write!(f, "\n    skipped {name}"))?;
        failed.iter().try_for_each(|name| write!(f, "\n    FAILED {name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_that_ran_to_its_end_and_checked_its_records_has_passed() {
        let output = "\
=== RUN   TestA
=== RUN   TestA/lax
=== RUN   TestA/hung
=== NAME  TestA/lax
    helpers_test.go:1: stale commit encountered, skipping validation
=== RUN   TestB
--- SKIP: TestB (0.00s)
--- FAIL: TestA (1.00s)
    --- PASS: TestA/lax (1.00s)
    --- PASS: TestA/sound (1.00s)
";
        let verdicts = Verdicts::read(output, &["TestA", "TestB", "TestNeverRun"]);
        assert_eq!(verdicts.named(Verdict::Passed), ["TestA/sound"]);
        assert_eq!(verdicts.named(Verdict::Skipped), ["TestA/lax", "TestB"]);
        assert_eq!(verdicts.named(Verdict::Failed), ["TestA", "TestA/hung", "TestNeverRun"]);
    }
}
