//! One transactional id, and the rules by which it changes.

use std::time::Duration;

use klamm_protocol::record::Verdict;
use klamm_protocol::{ErrorCode, ProducerId, Timestamp};

use super::{Generation, LAST_EPOCH, Partitions, Producer};

/// There is no spare producer id, because the controller has not answered yet.
const NO_SPARE: ErrorCode = ErrorCode::COORDINATOR_LOAD_IN_PROGRESS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Empty,
    Ongoing,
    Prepare(Verdict),
    Complete(Verdict),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// While an ending is prepared, as its markers have it.
    pub(super) producer: Producer,
    /// The epoch before the last bump, unless a stranger caused that. Its holder may have missed the
    /// reply, or been timed out, and can take the new epoch.
    pub(super) last_epoch: Option<i16>,
    /// The id whose epochs ran out before this one was taken.
    pub(super) previous_id: Option<ProducerId>,
    /// The id that takes over once the prepared ending is complete.
    pub(super) next_id: Option<ProducerId>,
    pub(super) state: State,
    pub(super) generation: Generation,
    pub(super) partitions: Partitions,
    pub(super) timeout: Duration,
    pub(super) started: Option<Timestamp>,
    pub(super) updated: Timestamp,
}

impl Entry {
    pub(super) fn new(
        timeout: Duration,
        spare: Option<ProducerId>,
        now: Timestamp,
    ) -> Result<Entry, ErrorCode> {
        Ok(Entry {
            producer: Producer { id: spare.ok_or(NO_SPARE)?, epoch: 0 },
            last_epoch: None,
            previous_id: None,
            next_id: None,
            state: State::Empty,
            generation: Generation::First,
            partitions: Partitions::new(),
            timeout,
            started: None,
            updated: now,
        })
    }

    /// Checks that `producer` is the owner.
    pub(super) fn check(&self, producer: Producer) -> Result<(), ErrorCode> {
        if producer.id != self.producer.id {
            Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        } else if producer.epoch != self.producer.epoch || producer.epoch > LAST_EPOCH {
            Err(ErrorCode::PRODUCER_FENCED)
        } else {
            Ok(())
        }
    }

    /// Who the producer is once the present ending, if any, is complete.
    pub(super) fn successor(&self) -> Producer {
        self.next_id.map_or(self.producer, |id| Producer { id, epoch: 0 })
    }

    /// Whether `producer` is the owner from before the last bump.
    fn was(&self, producer: Producer) -> bool {
        let is_rotated = self.previous_id == Some(producer.id) && self.producer.epoch == 0;
        self.last_epoch == Some(producer.epoch) && (is_rotated || producer.id == self.producer.id)
    }

    /// Hands the id to whoever asks, between transactions.
    pub(super) fn init(
        &mut self,
        timeout: Duration,
        current: Option<Producer>,
        spare: Option<ProducerId>,
    ) -> Result<(), ErrorCode> {
        let is_repeat = current.is_some_and(|current| self.was(current));
        if !is_repeat && current.is_some_and(|current| current != self.producer) {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        match self.producer.epoch.checked_add(i16::from(!is_repeat)) {
            Some(epoch @ ..=LAST_EPOCH) => self.producer.epoch = epoch,
            _ => self.rotate(spare.ok_or(NO_SPARE)?),
        }
        self.last_epoch = current.map(|current| current.epoch);
        (self.state, self.timeout, self.started) = (State::Empty, timeout, None);
        self.generation = Generation::First;
        Ok(())
    }

    /// Adds partitions, and says whether that changed anything.
    pub(super) fn add(
        &mut self,
        partitions: Partitions,
        generation: Generation,
        now: Timestamp,
    ) -> bool {
        let begins = self.state != State::Ongoing;
        if begins {
            (self.state, self.started, self.generation) = (State::Ongoing, Some(now), generation);
        }
        let mut grows = false;
        for (topic, indexes) in partitions.into_iter().filter(|(_, it)| !it.is_empty()) {
            let known = self.partitions.entry(topic).or_default();
            indexes.into_iter().for_each(|index| grows |= known.insert(index));
        }
        begins || grows
    }

    /// Leaves, of `partitions`, those that are not in the transaction.
    pub(super) fn missing(&self, mut partitions: Partitions) -> Partitions {
        partitions.retain(|topic, indexes| {
            if let Some(known) = self.partitions.get(topic) {
                indexes.retain(|index| !known.contains(index));
            }
            !indexes.is_empty()
        });
        partitions
    }

    /// Takes a producer's verdict, and says whether that changed anything. A repeated one does not.
    pub(super) fn end(
        &mut self,
        producer: Producer,
        verdict: Verdict,
        generation: Generation,
        spare: Option<ProducerId>,
    ) -> Result<bool, ErrorCode> {
        let is_done = self.state == State::Complete(verdict);
        let bumps = generation == Generation::Second;
        if bumps && matches!(self.state, State::Complete(_)) && self.was(producer) {
            if !is_done {
                return Err(ErrorCode::INVALID_TXN_STATE);
            }
            // A timeout may have used up the last epoch.
            let is_exhausted = self.producer.epoch > LAST_EPOCH;
            if is_exhausted {
                self.rotate(spare.ok_or(NO_SPARE)?);
            }
            return Ok(is_exhausted);
        }
        self.check(producer)?;
        match self.state {
            State::Ongoing => {}
            // The producer cannot know whether a write that is still on its way will begin one.
            _ if bumps && verdict == Verdict::Abort => self.started = None,
            _ if !bumps && is_done => return Ok(false),
            _ => return Err(ErrorCode::INVALID_TXN_STATE),
        }
        if bumps && producer.epoch == LAST_EPOCH {
            self.next_id = Some(spare.ok_or(NO_SPARE)?);
        }
        self.prepare(verdict, generation);
        Ok(true)
    }

    /// Decides the ending. The second generation's markers carry a new epoch, which fences the old.
    pub(super) fn prepare(&mut self, verdict: Verdict, generation: Generation) {
        (self.state, self.generation) = (State::Prepare(verdict), generation);
        if generation == Generation::Second {
            self.last_epoch = Some(self.producer.epoch);
            self.producer.epoch = self.producer.epoch.saturating_add(1);
        }
    }

    pub(super) fn complete(&mut self) {
        let State::Prepare(verdict) = self.state else { panic!("no ending is prepared") };
        self.state = State::Complete(verdict);
        self.partitions.clear();
        if let Some(id) = self.next_id.take() {
            self.rotate(id);
        }
    }

    fn rotate(&mut self, id: ProducerId) {
        self.previous_id = Some(self.producer.id);
        self.producer = Producer { id, epoch: 0 };
    }
}
