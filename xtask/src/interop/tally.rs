//! The cases' verdicts: each as it comes, and the failures again at the end, where a reader of a
//! long or shortened log looks first.

use std::fmt;

use anyhow::Result;

/// How much of a failure's details is repeated: this many lines from each end.
const REPEATED_LINES: usize = 20;
const REPEATED_CHARACTERS: usize = 300;

#[derive(Debug, Default)]
pub(super) struct Tally {
    /// Each one's verdict, and then its details.
    cases: Vec<Vec<String>>,
}

impl Tally {
    pub(super) fn report(&mut self, name: &str, outcome: Result<()>) {
        match outcome {
            Ok(()) => self.print(format!("ok {name}")),
            Err(error) => {
                self.print(format!("FAILED {name}"));
                format!("{error:#}").lines().for_each(|line| self.print(format!("    {line}")));
            }
        }
    }

    /// Takes a verdict, which is `ok` or `FAILED` and a name, or a detail of the last one.
    pub(super) fn print(&mut self, line: String) {
        println!("{line}");
        if line.starts_with("ok ") || line.starts_with("FAILED ") {
            self.cases.push(vec![line]);
        } else if let Some(case) = self.cases.last_mut() {
            case.push(line);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cases.is_empty()
    }

    pub(super) fn failed(&self) -> usize {
        self.failures().count()
    }

    fn failures(&self) -> impl Iterator<Item = &Vec<String>> {
        self.cases.iter().filter(|case| case[0].starts_with("FAILED "))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for failure in self.failures() {
            let left_out = REPEATED_LINES..failure.len().saturating_sub(REPEATED_LINES);
            for (number, line) in failure.iter().enumerate() {
                if !left_out.contains(&number) {
                    writeln!(f, "{line:.REPEATED_CHARACTERS$}")?;
                } else if number == left_out.start {
                    writeln!(f, "    ({} more lines are above)", left_out.len())?;
                }
            }
        }
        let failed = self.failed();
        write!(f, "interop: {} passed, {failed} failed", self.cases.len() - failed)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn the_summary_repeats_only_the_failures() {
        let mut tally = Tally::default();
        tally.report("first", Err(anyhow!("ok is not\nwhat it was")));
        tally.print("ok second".to_owned());
        tally.print("    a transcript".to_owned());
        assert_eq!(
            tally.to_string(),
            "FAILED first\n    ok is not\n    what it was\ninterop: 1 passed, 1 failed"
        );
    }

    #[test]
    fn a_long_failure_keeps_both_ends() {
        let mut tally = Tally::default();
        let details: String = (1..100).map(|number| format!("{number:é<400}\n")).collect();
        tally.report("long", Err(anyhow!(details)));
        let summary = tally.to_string();
        let lines: Vec<_> = summary.lines().collect();
        assert_eq!(lines.len(), 42);
        assert_eq!(lines[20], "    (60 more lines are above)");
        assert_eq!(lines[40], format!("    {:é<296}", 99));
    }
}
