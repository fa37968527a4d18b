//! A transactional producer and a `read_committed` consumer of each client, and what they tell.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::audit::{ACCOUNTS, Leg, Report};
use super::clients::PRODUCER;
use crate::peers::Java;
use crate::peers::process::{Process, eventually};

pub(super) const BANK: &str = "bank";

/// Some faults outlast it, and most do not.
const TIMEOUT: &str = "transaction.timeout.ms=3000";

/// By the names that their values start with.
pub(super) struct Tellers(BTreeMap<&'static str, Teller>);

struct Teller {
    process: Process,
    lines: usize,
    report: Report,
}

impl Tellers {
    pub(super) fn start(
        ours: &Path,
        java: &Java,
        bootstrap: &str,
        pause_ms: u64,
    ) -> Result<Tellers> {
        let start = |(name, mut client): (_, Command)| {
            client.args(["teller", bootstrap, BANK, &pause_ms.to_string()]);
            client.args(PRODUCER.iter().chain([&TIMEOUT]).map(|setting| format!("--{setting}")));
            let process = Process::spawn("the teller", &mut client)?;
            Ok((name, Teller { process, lines: 0, report: Report::default() }))
        };
        let clients = [("java", java.command("clients.Client")), ("klamm", Command::new(ours))];
        clients.into_iter().map(start).collect::<Result<_>>().map(Tellers)
    }

    /// Waits until each has committed a new transfer.
    pub(super) fn until_all_commit(&mut self) -> Result<()> {
        for (name, teller) in &mut self.0 {
            teller.until(|_| true).context(*name)?;
            let before = teller.report.committed.len();
            let committed = teller.until(|report| report.committed.len() > before);
            committed.with_context(|| format!("{name} commits no transfer"))?;
        }
        Ok(())
    }

    /// Has each commit a last transfer, and waits until both have read those. No transaction that
    /// began before can then be open.
    pub(super) fn finish(mut self) -> Result<BTreeMap<String, Report>> {
        self.0.values_mut().try_for_each(|teller| teller.process.write("stop\n"))?;
        let mut last = Vec::new();
        for (name, teller) in &mut self.0 {
            let stopped = teller.until(|report| report.offset.is_some());
            stopped.with_context(|| format!("{name} does not get its last transfer through"))?;
            last.push((*name, teller.report.committed.last().copied()));
        }
        let has_last = |legs: &Vec<Leg>| {
            last.iter().all(|&(name, number)| {
                legs.iter()
                    .any(|leg| leg.transfer.producer == name && Some(leg.transfer.number) == number)
            })
        };
        let mut reports = BTreeMap::new();
        for (name, mut teller) in self.0 {
            // The audit has more to say about that.
            if let Err(error) = teller.until(|report| report.read.iter().all(has_last)) {
                println!("{name} has not read the last transfers: {error:#}");
            }
            teller.process.finish().context(name)?;
            reports.insert(name.to_owned(), teller.report);
        }
        Ok(reports)
    }
}

impl Teller {
    fn until(&mut self, holds: impl Fn(&Report) -> bool) -> Result<()> {
        let outcome = eventually(|| {
            for line in self.process.stdout_from(self.lines) {
                note(&mut self.report, &line).with_context(|| format!("it said {line:?}"))?;
                self.lines += 1;
            }
            self.process.ensure_running()?;
            ensure!(holds(&self.report), "its last failure was {:?}", self.report.failures.last());
            Ok(())
        });
        outcome.map_err(|error| anyhow!("{error:#}{}", self.process.last_words()))
    }
}

fn note(report: &mut Report, line: &str) -> Result<()> {
    match line.split('\t').collect::<Vec<_>>()[..] {
        ["commits", number] => drop(report.asked.insert(number.parse()?)),
        ["committed", number] => drop(report.committed.insert(number.parse()?)),
        ["failed", _, why] => report.failures.push(why.to_owned()),
        ["offset", number] => report.offset = Some(number.parse()?),
        ["read", account, value] => {
            let account: usize = account.parse()?;
            ensure!(account < ACCOUNTS, "no such account");
            report.read[account].push(Leg::parse(value)?);
        }
        _ => bail!("no such line"),
    }
    Ok(())
}
