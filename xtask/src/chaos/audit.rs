//! Compares what the tellers were told of their transfers with what was read and what is stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::checker::{Anomaly, Findings, Value};

/// Each is a partition. A transfer has a leg in each, and their amounts add up to nothing.
pub(super) const ACCOUNTS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Leg {
    pub(super) transfer: Value,
    pub(super) amount: i64,
}

impl Leg {
    pub(super) fn parse(text: &str) -> Result<Leg> {
        let amount = text.split(' ').nth(2).and_then(|amount| amount.parse().ok());
        let amount = amount.with_context(|| format!("nobody sent {text:?}"))?;
        Ok(Leg { transfer: Value::parse(text)?, amount })
    }
}

/// The committed legs of each account, in order.
pub(super) type Statement = [Vec<Leg>; ACCOUNTS];

/// What one client tells.
#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    /// The transfers that it tried to commit, and those for which that succeeded.
    pub(super) asked: BTreeSet<u64>,
    pub(super) committed: BTreeSet<u64>,
    pub(super) failures: Vec<String>,
    /// Its group's offset in the end. Each transfer sets that to its number.
    pub(super) offset: Option<u64>,
    pub(super) read: Statement,
}

/// What one node's files hold, going by their markers.
#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    pub(super) committed: Statement,
    pub(super) aborted: usize,
    /// The legs that have no marker after them.
    pub(super) open: Vec<Leg>,
}

pub(super) fn audit(
    reports: &BTreeMap<String, Report>,
    ledgers: &[Ledger],
    findings: &mut Findings,
) {
    let mut note = |anomaly, case| findings.entry(anomaly).or_default().push(case);
    let stored = &ledgers[0].committed;
    for (node, ledger) in (1..).zip(ledgers) {
        ledger
            .open
            .iter()
            .for_each(|leg| note(Anomaly::Hanging, format!("{leg:?} on node {node}")));
        if ledger.committed != *stored {
            note(Anomaly::Diverged, format!("the transfers on nodes 1 and {node}"));
        }
    }
    check_statement("the files", stored, reports, &mut note);
    for (name, report) in reports {
        check_statement(&format!("what {name} read"), &report.read, reports, &mut note);
        if report.read != *stored {
            note(Anomaly::Misread, format!("{name} read other transfers than are committed"));
        }
        let own = stored[0].iter().filter(|leg| leg.transfer.producer == *name);
        let last = own.map(|leg| leg.transfer.number).max();
        if report.offset != last {
            note(
                Anomaly::Torn,
                format!("{name}'s offset is {:?}, and its last transfer {last:?}", report.offset),
            );
        }
    }
}

fn check_statement(
    source: &str,
    statement: &Statement,
    reports: &BTreeMap<String, Report>,
    note: &mut impl FnMut(Anomaly, String),
) {
    let mut transfers = BTreeMap::<&Value, ([usize; ACCOUNTS], i64)>::new();
    for (account, legs) in statement.iter().enumerate() {
        for leg in legs {
            let (counts, total) = transfers.entry(&leg.transfer).or_default();
            counts[account] += 1;
            *total += leg.amount;
        }
    }
    for (transfer, (counts, total)) in &transfers {
        let case = || format!("{transfer:?} in {source}: {counts:?} legs, which add up to {total}");
        if reports.get(&transfer.producer).is_none_or(|it| !it.asked.contains(&transfer.number)) {
            note(Anomaly::Aborted, case());
        } else if counts.iter().any(|count| *count > 1) {
            note(Anomaly::Duplicated, case());
        } else if counts.contains(&0) || *total != 0 {
            note(Anomaly::Torn, case());
        }
    }
    for (producer, report) in reports {
        for &number in &report.committed {
            let transfer = Value { producer: producer.clone(), number };
            if !transfers.contains_key(&transfer) {
                note(Anomaly::Lost, format!("{transfer:?} is not in {source}"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn statement(numbers: &[u64]) -> Statement {
        let leg = |number, amount| Leg::parse(&format!("java {number} {amount}")).unwrap();
        [-2, 1, 1].map(|amount| numbers.iter().map(|number| leg(number, amount)).collect())
    }

    /// Transfers 1 and 4 are committed and 2 is aborted. The commit of 3 got no answer.
    fn found(stored: &[u64], spoil: fn(&mut Report, &mut Ledger)) -> Vec<Anomaly> {
        let (asked, committed, read) = ([1, 3, 4].into(), [1, 4].into(), statement(stored));
        let mut report = Report { asked, committed, offset: Some(4), read, ..Report::default() };
        let first = Ledger { committed: statement(stored), ..Ledger::default() };
        let (mut second, mut findings) = (first.clone(), Findings::new());
        spoil(&mut report, &mut second);
        audit(&[("java".to_owned(), report)].into(), &[first, second], &mut findings);
        findings.into_keys().collect()
    }

    #[test]
    fn a_commit_without_an_answer_may_have_gone_either_way() {
        assert_eq!(found(&[1, 4], |_, _| ()), []);
        assert_eq!(found(&[1, 3, 4], |_, _| ()), []);
    }

    #[test]
    fn each_flaw_in_the_transfers_is_found() {
        use Anomaly::*;
        assert_eq!(found(&[1, 2, 4], |_, _| ()), [Aborted]);
        assert_eq!(found(&[4], |_, _| ()), [Lost]);
        assert_eq!(found(&[1, 1, 4], |_, _| ()), [Duplicated]);
        assert_eq!(found(&[1, 4], |it, _| it.read = statement(&[1, 2, 4])), [Misread, Aborted]);
        assert_eq!(found(&[1, 4], |it, _| drop(it.read[1].pop())), [Misread, Torn]);
        assert_eq!(found(&[1, 4], |it, _| it.read[1][0].amount += 1), [Misread, Torn]);
        assert_eq!(found(&[1, 4], |it, _| it.offset = Some(3)), [Torn]);
        assert_eq!(found(&[1, 4], |_, it| it.open = statement(&[5])[0].clone()), [Hanging]);
        assert_eq!(found(&[1, 4], |_, it| it.committed = statement(&[1, 3, 4])), [Diverged]);
    }
}
