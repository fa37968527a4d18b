//! What a check found wrong, in the words of Kafka's tool.

use anyhow::Result;
use serde_json::json;

use super::Dump;
use crate::output::plain;

/// Of each kind, for each file. A compacted log can have millions of gaps.
const MAX_LISTED: usize = 10_000;

/// A finding is a pair of numbers.
#[derive(Debug)]
pub(super) struct Kind {
    name: &'static str,
    /// The file's path follows it.
    heading: &'static str,
    /// What stands before each number, and the number's name in JSON.
    labels: [(&'static str, &'static str); 2],
}

pub(super) const GAP: Kind = Kind {
    name: "gap",
    heading: "Non-consecutive offsets in ",
    labels: [("  ", "offset"), (" is followed by ", "next_offset")],
};

pub(super) const WRONG_OFFSET: Kind = Kind {
    name: "offset_mismatch",
    heading: "Mismatches in :",
    labels: [("  Index offset: ", "index_offset"), (", log offset: ", "log_offset")],
};

pub(super) const WRONG_TIMESTAMP: Kind = Kind {
    name: "timestamp_mismatch",
    heading: "Found timestamp mismatch in :",
    labels: [("  Index timestamp: ", "index_timestamp"), (", log timestamp: ", "log_timestamp")],
};

pub(super) const OUT_OF_ORDER: Kind = Kind {
    name: "timestamp_out_of_order",
    heading: "Found out of order timestamp in :",
    labels: [
        ("  Index timestamp: ", "index_timestamp"),
        (", Previously indexed timestamp: ", "previous_timestamp"),
    ],
};

pub(super) const NOT_FOUND: Kind = Kind {
    name: "offset_not_found",
    heading: "The following indexed offsets are not found in :",
    labels: [("Indexed offset: ", "index_offset"), (", found log offset: ", "log_offset")],
};

#[derive(Debug)]
pub(super) struct Findings {
    kind: Kind,
    listed: Vec<(i64, i64)>,
    unlisted: u64,
}

impl Findings {
    pub(super) fn of(kind: Kind) -> Findings {
        Findings { kind, listed: Vec::new(), unlisted: 0 }
    }

    pub(super) fn add(&mut self, first: i64, second: i64) {
        match self.listed.len() {
            MAX_LISTED => self.unlisted += 1,
            _ => self.listed.push((first, second)),
        }
    }

    /// They go to standard error, or among the other objects if those are JSON.
    pub(super) fn report(self, dump: &mut Dump<'_>) -> Result<()> {
        let Kind { name, heading, labels: [(before, left), (between, right)] } = self.kind;
        if !self.listed.is_empty() && !dump.args.format.json {
            let path = std::path::absolute(dump.path)?;
            dump.remark(&format!("{heading}{}", plain(&path.to_string_lossy())))?;
        }
        for (first, second) in self.listed {
            match dump.args.format.json {
                true => dump.out.json(&json!({"type": name, left: first, right: second}))?,
                false => dump.remark(&format!("{before}{first}{between}{second}"))?,
            }
        }
        if self.unlisted > 0 {
            dump.remark(&format!("  and {} more", self.unlisted))?;
        }
        Ok(())
    }
}
