//! The transactional ids of one partition, with their timers and the requests that wait.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::ErrorCode;
use klamm_protocol::record::{BatchHeader, Marker, Record, Verdict};

use super::entry::{Entry, State};
use super::{
    Answer, Ask, Effect, Ending, Generation, MAX_IDS, Outcome, Partitions, Response,
    TransactionConfig, admin, records,
};
use crate::deadlines::Deadlines;
use crate::group::Now;
use crate::stored::{ReplayError, batched_bytes};

/// The most requests that wait for one id's markers. One more gets CONCURRENT_TRANSACTIONS at once.
const MAX_WAITING: usize = 64;
/// What a record may grow by when its transaction ends.
const ENDING_BYTES: usize = 32;

/// A `T` stands for whoever asked. Each is answered exactly once, perhaps by a later call.
#[derive(Debug)]
pub struct Coordinator<T> {
    config: TransactionConfig,
    pub(super) entries: BTreeMap<String, Entry>,
    timeouts: Deadlines,
    /// Requests that came while an ending was prepared. Kafka has its clients back off and return;
    /// waiting here is what makes one transaction follow another quickly.
    waiting: BTreeMap<String, Vec<(T, Ask)>>,
    wait_limits: Deadlines,
    next_expiry: Option<Duration>,
}

impl<T> Coordinator<T> {
    pub fn new(config: TransactionConfig) -> Coordinator<T> {
        let (entries, timeouts, waiting, wait_limits, next_expiry) = Default::default();
        Coordinator { config, entries, timeouts, waiting, wait_limits, next_expiry }
    }

    /// Applies a stored record. All of them come before any other call.
    pub fn replay(&mut self, record: &Record<'_>) -> Result<(), ReplayError> {
        match records::decode(record)? {
            (id, Some(entry)) => self.entries.insert(id, entry),
            (id, None) => self.entries.remove(&id),
        };
        Ok(())
    }

    /// Starts the timers, and takes up the endings that an earlier coordinator decided.
    pub fn finish_loading(&mut self, now: Now, out: &mut Outcome<T>) {
        for (id, entry) in &self.entries {
            self.timeouts.set(id, timeout(entry, now));
            out.effects.extend(self.ending(id, entry).map(Effect::Mark));
        }
        self.plan_expiry(now);
    }

    pub fn handle(&mut self, asker: T, id: &str, ask: Ask, now: Now, out: &mut Outcome<T>) {
        if let Ask::Init { timeout, current, .. } = ask {
            let refusal = if timeout.is_zero() || timeout > self.config.max_timeout {
                Some(ErrorCode::INVALID_TRANSACTION_TIMEOUT)
            } else {
                self.fence_for(id, current, now, out).err()
            };
            if let Some(code) = refusal {
                return out.effects.push(Effect::Reply(asker, Err(code)));
            }
        }
        let is_ending =
            self.entries.get(id).is_some_and(|it| matches!(it.state, State::Prepare(_)));
        if is_ending && ask != Ask::Describe {
            return self.wait(asker, id, ask, now, out);
        }
        let at = out.effects.len();
        let response = self.decide(id, ask, now, out);
        // Before any markers, so that the producer can go on while they are written.
        out.effects.insert(at, Effect::Reply(asker, response));
    }

    /// Takes note that every partition of an [`Ending`] has its marker.
    pub fn marked(&mut self, id: &str, now: Now, out: &mut Outcome<T>) {
        let mut entry = self.entries[id].clone();
        entry.complete();
        self.store(id, entry, now, out);
        self.wait_limits.set(id, None);
        for (asker, ask) in self.waiting.remove(id).unwrap_or_default() {
            self.handle(asker, id, ask, now, out);
        }
    }

    /// When [`tick`](Self::tick) next has something to do, on the monotonic clock.
    pub fn next_deadline(&self) -> Option<Duration> {
        [self.timeouts.first(), self.wait_limits.first(), self.next_expiry]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn tick(&mut self, now: Now, out: &mut Outcome<T>) {
        while let Some(id) = self.timeouts.pop_due(now.monotonic) {
            self.abort(&id, now, out);
        }
        while let Some(id) = self.wait_limits.pop_due(now.monotonic) {
            for (asker, _) in self.waiting.remove(&*id).unwrap_or_default() {
                out.effects.push(Effect::Reply(asker, Err(ErrorCode::CONCURRENT_TRANSACTIONS)));
            }
        }
        if self.next_expiry.take_if(|due| *due <= now.monotonic).is_some() {
            let is_expired = |_: &String, entry: &mut Entry| {
                matches!(entry.state, State::Empty | State::Complete(_))
                    && now.wall.since(entry.updated) >= self.config.id_expiration
            };
            let expired = self.entries.extract_if(.., is_expired);
            out.records.extend(expired.map(|(id, _)| records::encode(&id, None)));
            self.plan_expiry(now);
        }
    }

    /// Aborts the transaction that stands in the way of a producer that is starting.
    fn fence_for(
        &mut self,
        id: &str,
        current: Option<super::Producer>,
        now: Now,
        out: &mut Outcome<T>,
    ) -> Result<(), ErrorCode> {
        match self.entries.get(id).filter(|entry| entry.state == State::Ongoing) {
            Some(entry) if current.is_some_and(|current| current != entry.producer) => {
                return Err(ErrorCode::PRODUCER_FENCED);
            }
            Some(_) => self.abort(id, now, out),
            None => {}
        }
        Ok(())
    }

    /// Ends a transaction against its producer's will, which always costs it its epoch.
    fn abort(&mut self, id: &str, now: Now, out: &mut Outcome<T>) {
        let mut entry = self.entries[id].clone();
        entry.prepare(Verdict::Abort, Generation::Second);
        self.store(id, entry, now, out);
    }

    fn wait(&mut self, asker: T, id: &str, ask: Ask, now: Now, out: &mut Outcome<T>) {
        let waiting = self.waiting.entry(id.to_owned()).or_default();
        if waiting.len() >= MAX_WAITING {
            return out.effects.push(Effect::Reply(asker, Err(ErrorCode::CONCURRENT_TRANSACTIONS)));
        } else if waiting.is_empty() {
            self.wait_limits.set(id, Some(now.monotonic + self.config.max_wait));
        }
        waiting.push((asker, ask));
    }

    fn decide(&mut self, id: &str, ask: Ask, now: Now, out: &mut Outcome<T>) -> Response {
        let known = self.entries.get(id);
        let owned = known.ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING);
        let (entry, answer) = match ask {
            Ask::Describe => {
                let entry = known.ok_or(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND)?;
                return Ok(Answer::Described(admin::describe(id, entry)));
            }
            Ask::Verify { producer, partitions } => {
                owned?.check(producer)?;
                return Ok(Answer::Missing(owned?.missing(partitions)));
            }
            Ask::Init { timeout, current, spare } => {
                let entry = match known.cloned() {
                    Some(mut entry) => entry.init(timeout, current, spare).map(|()| entry)?,
                    None if self.entries.len() >= MAX_IDS => Err(ErrorCode::POLICY_VIOLATION)?,
                    None => Entry::new(timeout, spare, now.wall)?,
                };
                self.check_size(id, &entry)?;
                let answer = Answer::Producer(entry.producer);
                (Some(entry), answer)
            }
            Ask::Add { producer, partitions, generation } => {
                owned?.check(producer)?;
                let mut entry = owned?.clone();
                let has_changed = entry.add(partitions, generation, now.wall);
                self.check_size(id, &entry)?;
                (has_changed.then_some(entry), Answer::Missing(Partitions::new()))
            }
            Ask::End { producer, verdict, generation, spare } => {
                let mut entry = owned?.clone();
                let has_changed = entry.end(producer, verdict, generation, spare)?;
                let answer = Answer::Producer(entry.successor());
                (has_changed.then_some(entry), answer)
            }
        };
        if let Some(entry) = entry {
            self.store(id, entry, now, out);
        }
        Ok(answer)
    }

    fn check_size(&self, id: &str, entry: &Entry) -> Result<(), ErrorCode> {
        let record_bytes = batched_bytes(&records::encode(id, Some(entry)));
        let fits = BatchHeader::SIZE + record_bytes + ENDING_BYTES <= self.config.max_batch_bytes;
        if fits { Ok(()) } else { Err(ErrorCode::POLICY_VIOLATION) }
    }

    fn store(&mut self, id: &str, mut entry: Entry, now: Now, out: &mut Outcome<T>) {
        if matches!(entry.state, State::Prepare(_)) && entry.partitions.is_empty() {
            entry.started.get_or_insert(now.wall);
            entry.complete();
        }
        entry.updated = now.wall;
        out.records.push(records::encode(id, Some(&entry)));
        out.effects.extend(self.ending(id, &entry).map(Effect::Mark));
        let is_ongoing = |entry: &Entry| entry.state == State::Ongoing;
        if !(is_ongoing(&entry) && self.entries.get(id).is_some_and(is_ongoing)) {
            self.timeouts.set(id, timeout(&entry, now));
        }
        match self.entries.get_mut(id) {
            Some(old) => *old = entry,
            None => drop(self.entries.insert(id.to_owned(), entry)),
        }
        self.plan_expiry(now);
    }

    fn ending(&self, id: &str, entry: &Entry) -> Option<Ending> {
        let State::Prepare(verdict) = entry.state else { return None };
        let marker = Marker {
            producer_id: entry.producer.id,
            producer_epoch: entry.producer.epoch,
            verdict,
            coordinator_epoch: self.config.epoch,
        };
        let (generation, partitions) = (entry.generation, entry.partitions.clone());
        Some(Ending { id: id.to_owned(), marker, generation, partitions })
    }

    /// A coordinator without ids has no timer.
    fn plan_expiry(&mut self, now: Now) {
        if !self.entries.is_empty() {
            self.next_expiry.get_or_insert(now.monotonic + self.config.expiration_check_interval);
        }
    }
}

/// When an ongoing transaction is aborted. A clock that was set back adds no more than its timeout.
fn timeout(entry: &Entry, now: Now) -> Option<Duration> {
    let spent = now.wall.since(entry.started.unwrap_or(now.wall));
    (entry.state == State::Ongoing).then(|| now.monotonic + entry.timeout.saturating_sub(spent))
}
