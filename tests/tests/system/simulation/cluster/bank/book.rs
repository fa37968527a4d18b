//! What the tellers did and were told, and whether what is read bears that out.

use std::collections::{BTreeMap, BTreeSet};

use klamm_tests::records::Stored;

/// Each teller has accounts of its own, which start empty.
pub(super) const ACCOUNTS: usize = 5;

/// The committed records of the debits, the credits and the balances.
pub(super) type Statement = [Vec<Stored>; 3];

/// The place of a transfer in the book. A teller commits that of its last one as an offset.
pub(super) type Serial = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// No commit that could succeed has been asked for.
    Uncommitted,
    InDoubt,
    Committed,
}

#[derive(Debug)]
struct Transfer {
    teller: usize,
    /// The transfer whose balances this one started from.
    after: Option<Serial>,
    accounts: [usize; 2],
    amount: i64,
    balances: [i64; ACCOUNTS],
    fate: Fate,
    was_read: bool,
}

#[derive(Debug, Default)]
pub(super) struct Book {
    transfers: Vec<Transfer>,
}

impl Book {
    pub(super) fn enter(
        &mut self,
        teller: usize,
        after: Option<Serial>,
        accounts: [usize; 2],
        amount: i64,
    ) -> Serial {
        let mut balances = after.map_or([0; ACCOUNTS], |after| self.transfers[after].balances);
        balances[accounts[0]] -= amount;
        balances[accounts[1]] += amount;
        let (fate, was_read) = (Fate::Uncommitted, false);
        self.transfers.push(Transfer { teller, after, accounts, amount, balances, fate, was_read });
        self.transfers.len() - 1
    }

    /// A transfer's records, each with its place in a statement.
    pub(super) fn records(&self, serial: Serial) -> [(usize, String, String); 4] {
        let Transfer { teller, accounts: [from, to], amount, balances, .. } =
            self.transfers[serial];
        [(0, from, -amount), (2, from, balances[from]), (1, to, amount), (2, to, balances[to])].map(
            |(at, account, sum)| (at, format!("{teller}/{account}"), format!("{serial} {sum}")),
        )
    }

    pub(super) fn decide(&mut self, serial: Serial, fate: Fate) {
        let transfer = &mut self.transfers[serial];
        let is_contrary = transfer.was_read && fate == Fate::Uncommitted;
        assert!(!is_contrary, "aborted transfer {serial} was read: {transfer:?}");
        transfer.fate = fate;
    }

    /// Takes note that a reader of committed records, or of stable offsets, has met a transfer.
    pub(super) fn see(&mut self, serial: Serial) {
        let transfer = &mut self.transfers[serial];
        assert!(
            transfer.fate != Fate::Uncommitted,
            "aborted transfer {serial} was read: {transfer:?}"
        );
        transfer.was_read = true;
    }

    pub(super) fn committed(&self) -> usize {
        self.transfers.iter().filter(|transfer| transfer.was_read).count()
    }

    /// Checks all that is there once every transaction has ended, with each teller's offset.
    pub(super) fn audit(&mut self, statement: &Statement, offsets: &[Option<Serial>]) {
        let [debits, credits, balances] = statement;
        statement.iter().flatten().for_each(|record| self.see(parse(record).0));
        let serials = |legs: &[Stored]| -> BTreeSet<Serial> {
            let serials: BTreeSet<_> = legs.iter().map(|leg| parse(leg).0).collect();
            assert!(serials.len() == legs.len(), "a transfer was doubled: {legs:?}");
            serials
        };
        let (debited, credited) = (serials(debits), serials(credits));
        let torn: Vec<_> = debited.symmetric_difference(&credited).collect();
        assert!(torn.is_empty(), "the total changed: transfers {torn:?} have only one side");

        let mut last = vec![None; offsets.len()];
        for (serial, transfer) in self.transfers.iter().enumerate() {
            let is_promised = transfer.fate == Fate::Committed || transfer.was_read;
            assert!(!is_promised || debited.contains(&serial), "transfer {serial} was lost");
            if debited.contains(&serial) {
                let before = last[transfer.teller].replace(serial);
                assert!(
                    before == transfer.after,
                    "transfer {serial} overlooked {before:?}: {transfer:?}"
                );
            }
        }
        assert!(last == offsets, "the offsets are {offsets:?}, and the last transfers {last:?}");

        let mut sums = BTreeMap::new();
        for leg in debits.iter().chain(credits) {
            *sums.entry(&leg.key).or_default() += parse(leg).1;
        }
        let held: BTreeMap<_, i64> = balances.iter().map(|it| (&it.key, parse(it).1)).collect();
        assert!(held == sums, "the balances are {held:?}, and the transfers give {sums:?}");
    }
}

/// A record's transfer and its sum.
pub(super) fn parse(record: &Stored) -> (Serial, i64) {
    let (serial, sum) = record.value.as_deref().and_then(|value| value.split_once(' ')).unwrap();
    (serial.parse().unwrap(), sum.parse().unwrap())
}

mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    /// Transfers 0 and 2 are committed, 1 is aborted, and 3 is a zombie's, in doubt.
    fn audit(visible: &[Serial], offset: Serial, spoil: fn(&mut Statement)) -> Result<(), String> {
        let mut book = Book::default();
        let fates = [Fate::Committed, Fate::Uncommitted, Fate::Committed, Fate::InDoubt];
        for (serial, fate) in fates.into_iter().enumerate() {
            book.enter(0, Some(0).filter(|_| serial > 0), [0, 1], 10);
            book.decide(serial, fate);
        }
        let mut statement = Statement::default();
        for (at, key, value) in visible.iter().flat_map(|serial| book.records(*serial)) {
            statement[at].push(Stored { offset: 0, key: Some(key), value: Some(value) });
        }
        spoil(&mut statement);
        catch_unwind(AssertUnwindSafe(|| book.audit(&statement, &[Some(offset)])))
            .map_err(|panic| *panic.downcast().unwrap())
    }

    #[test]
    fn the_audit_passes_a_sound_history_and_finds_each_flaw() {
        assert_eq!(audit(&[0, 2], 2, |_| ()), Ok(()));
        let flaws = [
            (audit(&[0, 1, 2], 2, |_| ()), "aborted transfer 1 was read"),
            (audit(&[0], 0, |_| ()), "transfer 2 was lost"),
            (audit(&[0, 2, 2], 2, |_| ()), "doubled"),
            (audit(&[0, 2, 3], 3, |_| ()), "transfer 3 overlooked"),
            (audit(&[0, 2], 0, |_| ()), "the offsets are"),
            (audit(&[0, 2], 2, |it| drop(it[1].pop())), "the total changed"),
            (audit(&[0, 2], 2, |it| drop(it[2].pop())), "the balances are"),
        ];
        for (outcome, sign) in flaws {
            assert!(outcome.as_ref().is_err_and(|why| why.contains(sign)), "{sign}: {outcome:?}");
        }
    }

    #[test]
    #[should_panic(expected = "aborted transfer 0 was read")]
    fn a_commit_that_is_refused_after_it_was_read_is_found() {
        let mut book = Book::default();
        let serial = book.enter(0, None, [0, 1], 10);
        book.decide(serial, Fate::InDoubt);
        book.see(serial);
        book.decide(serial, Fate::Uncommitted);
    }
}
