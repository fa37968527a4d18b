//! A transactional producer's dealings with its coordinator. It does no I/O and reads no clock.
//!
//! The application and the driver share it under the accumulator's lock. It asks one thing at a
//! time, and asks it again until there is an answer that settles it. So what the application has
//! asked for happens whether or not anybody still waits for it.
//!
//! | State | Until |
//! |---|---|
//! | Identifying | The coordinator has given a producer id and an epoch |
//! | Ready | The application begins a transaction |
//! | Open | The transaction has ended. Any failure of a record or an offset makes it abort |
//! | Broken | For good: it was fenced, refused or closed |

use std::time::Duration;

use klamm_protocol::ErrorCode;
use tokio::time::Instant;

use super::TransactionError;
use super::calls::{Answer, Ask, Call};
use super::open::{Course, Offsets, Open, Outcome};
use crate::consumer::GroupMetadata;
use crate::net::SendFailure;
use crate::producer::sender::Identity;
use crate::producer::shared::closed;
use crate::remedy::{Remedy, remedy_in_transaction};
use crate::{Error, ErrorKind, TopicPartition};

/// Which of Kafka's two protocols for transactions is spoken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::producer) enum Generation {
    /// The producer names each partition to the coordinator first, and keeps its epoch.
    First,
    /// `transaction.version` 2 (KIP-890): leaders do that, and each transaction has its own epoch.
    Second,
}

/// Tells a producer's transactions apart. The default is that of a record outside of any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::producer) struct Serial(u64);

#[derive(Debug)]
enum State {
    Identifying,
    Ready,
    Open(Open),
    Broken(Error),
}

#[derive(Debug)]
pub(in crate::producer) struct Session {
    state: State,
    identity: Option<Identity>,
    generation: Generation,
    timeout: Duration,
    last: Serial,
    is_asking: bool,
    /// How often asking has failed in a row, and why it last did.
    trouble: Option<(u32, Error)>,
    /// A sequence has a gap, or a request that got no answer could arrive in the next transaction.
    needs_new_epoch: bool,
    is_closing: bool,
    /// Whoever waits on it should look again.
    pub(in crate::producer) has_news: bool,
}

impl Session {
    pub(in crate::producer) fn new(timeout: Duration) -> Session {
        Session {
            state: State::Identifying,
            identity: None,
            generation: Generation::First,
            timeout,
            last: Serial::default(),
            is_asking: false,
            trouble: None,
            needs_new_epoch: false,
            is_closing: false,
            has_news: false,
        }
    }

    pub(in crate::producer) fn identity(&self) -> Option<Identity> {
        self.identity
    }

    pub(in crate::producer) fn generation(&self) -> Generation {
        self.generation
    }

    pub(in crate::producer) fn trouble(&self) -> Option<&Error> {
        self.trouble.as_ref().map(|(_, error)| error)
    }

    /// None while a transaction cannot begin yet.
    pub(super) fn readiness(&self) -> Option<Result<(), TransactionError>> {
        match &self.state {
            State::Ready => Some(Ok(())),
            State::Broken(cause) => Some(Err(TransactionError::fatal(cause, false))),
            State::Identifying | State::Open(_) => None,
        }
    }

    pub(in crate::producer) fn begin(
        &mut self,
    ) -> Option<Result<(Serial, Outcome), TransactionError>> {
        Some(self.readiness()?.map(|()| {
            self.last.0 += 1;
            let open = Open::new(self.last);
            let outcome = open.outcome.clone();
            self.state = State::Open(open);
            (self.last, outcome)
        }))
    }

    /// That transaction, unless it has ended.
    pub(super) fn open(&self, serial: Serial) -> Option<&Open> {
        match &self.state {
            State::Open(open) if open.serial == serial => Some(open),
            _ => None,
        }
    }

    #[inline]
    pub(in crate::producer) fn admits(&self, serial: Serial) -> bool {
        self.open(serial).is_some_and(|open| matches!(open.course, Course::Running))
    }

    /// Changes that transaction, if it still takes records. Says whether it does.
    fn change(&mut self, serial: Serial, change: impl FnOnce(&mut Open)) -> bool {
        let admits = self.admits(serial);
        if let (true, State::Open(open)) = (admits, &mut self.state) {
            change(open);
        }
        admits
    }

    pub(in crate::producer) fn add_offsets(
        &mut self,
        serial: Serial,
        group: &GroupMetadata,
        offsets: Offsets,
    ) -> bool {
        self.change(serial, |open| open.add_offsets(group, offsets))
    }

    pub(in crate::producer) fn commit(&mut self, serial: Serial) {
        self.change(serial, |open| open.course = Course::Committing);
    }

    /// Does nothing once a commit has been asked for, and says whether it did anything.
    pub(in crate::producer) fn abort(&mut self, serial: Serial, cause: &Error) -> bool {
        let is_aborted = self.change(serial, |open| open.doom(cause));
        self.has_news |= is_aborted;
        is_aborted
    }

    /// A record of the open transaction has failed.
    pub(in crate::producer) fn doom(&mut self, cause: &Error) {
        if let State::Open(open) = &mut self.state {
            open.doom(cause);
            self.has_news = true;
        }
    }

    /// A batch that had its sequence numbers was given up.
    pub(in crate::producer) fn note_gap(&mut self) {
        self.needs_new_epoch = true;
    }

    /// Aborts a transaction that runs, lets one that commits finish, and begins no other.
    pub(in crate::producer) fn close(&mut self) {
        self.is_closing = true;
        if !self.abort(self.last, &closed()) && !self.has_open() {
            self.fail(closed());
        }
    }

    /// Stops trying to end the open transaction, which the coordinator will then time out.
    pub(in crate::producer) fn give_up(&mut self) {
        self.fail(match self.trouble() {
            Some(trouble) => Error::new(ErrorKind::Closed, format!("{}: {trouble}", closed())),
            None => closed(),
        });
    }

    pub(in crate::producer) fn has_open(&self) -> bool {
        matches!(self.state, State::Open(_))
    }

    /// Whether no more records will come, so that none should linger.
    pub(in crate::producer) fn is_ending(&self) -> bool {
        !self.admits(self.last)
    }

    /// Why the records that are left are not to be sent, if they are not.
    pub(in crate::producer) fn discards(&self) -> Option<&Error> {
        match &self.state {
            State::Open(Open { course: Course::Aborting(cause), .. }) | State::Broken(cause) => {
                Some(cause)
            }
            _ => None,
        }
    }

    /// Whether a batch may go to this partition now. If not, the coordinator will be told of it.
    pub(in crate::producer) fn enlist(&mut self, partition: &TopicPartition, now: Instant) -> bool {
        let State::Open(open) = &mut self.state else { return false };
        if self.generation == Generation::Second {
            open.started.get_or_insert(now);
        } else if !open.partitions.contains(partition) {
            open.wanted.insert(partition.clone());
            return false;
        }
        true
    }

    /// What to ask now. `is_drained` says that no record is buffered or on its way.
    pub(in crate::producer) fn next_call(
        &mut self,
        is_drained: bool,
        now: Instant,
    ) -> Option<Call> {
        let ask = match &mut self.state {
            _ if self.is_asking => return None,
            State::Ready | State::Broken(_) => return None,
            State::Identifying => Ask::Identify,
            State::Open(open) => {
                let is_aborting = matches!(open.course, Course::Aborting(_));
                if let Some(ask) = (!is_aborting).then(|| open.next_ask(self.generation)).flatten()
                {
                    open.started.get_or_insert(now);
                    ask
                } else if matches!(open.course, Course::Running) || !is_drained {
                    return None;
                } else if open.started.is_none() {
                    self.end();
                    return None;
                } else if is_aborting {
                    Ask::Abort
                } else {
                    Ask::Commit
                }
            }
        };
        self.is_asking = true;
        let (identity, generation) = (self.identity, self.generation);
        Some(Call { ask, identity, generation, after: self.trouble.clone() })
    }

    pub(in crate::producer) fn answer(
        &mut self,
        ask: Ask,
        answer: Result<Answer, SendFailure>,
        now: Instant,
    ) {
        self.is_asking = false;
        let failures = self.trouble.take().map_or(0, |(failures, _)| failures);
        if matches!(self.state, State::Broken(_)) {
            return;
        }
        let SendFailure { error, was_sent } = match answer {
            Ok(answer) => return self.succeed(ask, answer),
            Err(failure) => failure,
        };
        let remedy = remedy_in_transaction(ask.key(), &error);
        self.needs_new_epoch |= was_sent && error.code().is_none();
        let mut is_overdue = false;
        if let State::Open(open) = &mut self.state {
            open.is_in_doubt |= ask == Ask::Commit && was_sent && !is_refusal(&error);
            is_overdue = open.started.is_some_and(|started| now >= started + self.timeout);
            // None of what it asked to add got there, so there is nothing to abort.
            if ask == Ask::Abort
                && error.code() == Some(ErrorCode::INVALID_TXN_STATE)
                && self.generation == Generation::First
                && open.partitions.is_empty()
                && open.groups.is_empty()
            {
                return self.end();
            }
        }
        match remedy {
            Remedy::Abort if ask != Ask::Abort => self.doom(&error),
            Remedy::Abort | Remedy::Fatal => self.fail(error),
            _ if is_overdue && !matches!(ask, Ask::Commit | Ask::Abort) => {
                let limit = self.timeout.as_millis();
                let what = format_args!("the transaction (transaction.timeout.ms is {limit})");
                self.doom(&Error::timeout(what, Some(&error)));
            }
            _ => {
                tracing::debug!("will try again: {error}");
                self.trouble = Some((failures.saturating_add(1), error));
            }
        }
    }

    fn succeed(&mut self, ask: Ask, answer: Answer) {
        if let Answer::Identified(identity, generation) = answer {
            (self.identity, self.generation) = (Some(identity), generation);
            self.needs_new_epoch = false;
        }
        match (ask, &mut self.state) {
            (Ask::Identify, _) => (self.state, self.has_news) = (State::Ready, true),
            (Ask::AddPartitions(added), State::Open(open)) => {
                added.iter().for_each(|partition| _ = open.wanted.remove(partition));
                open.partitions.extend(added);
            }
            (Ask::AddGroup(id), State::Open(open)) => _ = open.groups.insert(id),
            (Ask::CommitOffsets(group, offsets), State::Open(open)) => {
                open.offsets_stored(&group, &offsets);
                self.has_news = true;
            }
            (Ask::Commit | Ask::Abort, _) => self.end(),
            _ => unreachable!("a transaction does not end while something is asked for it"),
        }
    }

    /// The open transaction has ended as its course says.
    fn end(&mut self) {
        let next = match (self.is_closing, self.needs_new_epoch) {
            (true, _) => State::Broken(closed()),
            (false, true) => State::Identifying,
            (false, false) => State::Ready,
        };
        if let State::Open(open) = std::mem::replace(&mut self.state, next) {
            open.outcome.get_or_init(|| match &open.course {
                Course::Aborting(cause) => Err(TransactionError::aborted(cause)),
                Course::Running | Course::Committing => Ok(()),
            });
        }
        self.has_news = true;
    }

    fn fail(&mut self, error: Error) {
        if let State::Open(open) = &self.state {
            let is_asking_to_commit = self.is_asking && matches!(open.course, Course::Committing);
            let may_have_committed = open.is_in_doubt || is_asking_to_commit;
            open.outcome.get_or_init(|| Err(TransactionError::fatal(&error, may_have_committed)));
        }
        if !matches!(self.state, State::Broken(_)) {
            (self.state, self.has_news) = (State::Broken(error), true);
        }
    }
}

/// Only these come before the coordinator's write for certain. NOT_COORDINATOR, for one, is also
/// what it says when it is deposed while it waits for its followers.
fn is_refusal(error: &Error) -> bool {
    use ErrorCode as Code;
    matches!(
        error.code(),
        Some(
            Code::CONCURRENT_TRANSACTIONS
                | Code::COORDINATOR_LOAD_IN_PROGRESS
                | Code::INVALID_PRODUCER_EPOCH
                | Code::INVALID_PRODUCER_ID_MAPPING
                | Code::INVALID_TXN_STATE
                | Code::PRODUCER_FENCED
                | Code::TRANSACTIONAL_ID_AUTHORIZATION_FAILED
                | Code::TRANSACTION_ABORTABLE
        )
    )
}
