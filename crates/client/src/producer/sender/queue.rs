//! One partition's closed batches, and the rules that store each once and in order.
//!
//! - Pieces are sent in order, to one connection at a time, and leave the queue only at its head.
//!   Only the first few are sent, so a broker still remembers any that is sent again.
//! - One piece is in flight until the partition's first acknowledgement, and again after any
//!   failure. A broker that knows nothing of the producer would accept the second without the first.
//! - A piece keeps its stamp through retries. Giving one up may leave a gap in the sequence, so the
//!   stream restarts in a new epoch, but only once no piece of unknown fate could be written twice:
//!   each has been acknowledged, proved not to be stored, or failed as "may have been written".

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::{ApiKey, ErrorCode, Uuid};
use tokio::time::Instant;

use super::identity::{Newest, Stamp};
use super::nodes::Nodes;
use super::piece::{Job, Packed, Piece, PieceId, State, Work};
use crate::producer::batch::{Batch, Ended, Key, Receipt};
use crate::producer::delivery::{Part, Stored};
use crate::remedy::{Remedy, pause_after, remedy_for};
use crate::{Cluster, Error, ErrorKind, TopicPartition};

/// After this long without an acknowledgement, the broker may have forgotten the producer.
const PROOF_LASTS: Duration = Duration::from_secs(30);

/// How one attempt to send a piece ended.
#[derive(Clone, Debug)]
pub(in crate::producer) enum Answer {
    Stored(Stored),
    /// The request never left.
    Unsent(Error),
    /// The broker refused it without storing it.
    Refused(Error),
    /// It may have been stored.
    Unknown(Error),
}

/// The settings that a queue goes by.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub(super) is_idempotent: bool,
    pub(super) is_transactional: bool,
    pub(super) is_compressed: bool,
    /// How many pieces from the head may be sent.
    pub(super) window: usize,
    pub(super) retries: u32,
}

impl Rules {
    /// How many pieces from the head are made ready, so that the window never waits for a worker.
    fn lookahead(self) -> usize {
        2 * self.window + 2
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stream {
    Whole,
    /// A stamped piece was given up. Those of unknown fate are sent again to learn it.
    MayHaveGap,
    /// The broker has refused the head's stamp.
    Rejected,
}

#[derive(Debug)]
pub(super) struct Queue {
    pub(super) partition: TopicPartition,
    pub(super) topic_id: Option<Uuid>,
    pub(super) leader: Option<i32>,
    rules: Rules,
    pieces: VecDeque<Piece>,
    receipts: VecDeque<Receipt>,
    /// What has ended of the oldest batch.
    parts: Vec<Part>,
    /// Counts pieces that expired on their way, too.
    in_flight: usize,
    sent_to: Option<i32>,
    /// Until when several pieces may be in flight.
    proven_until: Option<Instant>,
    pub(super) retry_at: Option<Instant>,
    pub(super) last_error: Option<Error>,
    /// For the next piece that has none. None before a stream starts.
    pub(super) next_stamp: Option<Stamp>,
    stream: Stream,
    /// Its transaction does not let it send now.
    pub(super) is_held: bool,
}

impl Queue {
    pub(super) fn new(partition: TopicPartition, rules: Rules, cluster: &Cluster) -> Queue {
        let mut queue = Queue {
            partition,
            topic_id: None,
            leader: None,
            rules,
            pieces: VecDeque::new(),
            receipts: VecDeque::new(),
            parts: Vec::new(),
            in_flight: 0,
            sent_to: None,
            proven_until: None,
            retry_at: None,
            last_error: None,
            next_stamp: None,
            stream: Stream::Whole,
            is_held: false,
        };
        queue.update(cluster);
        queue
    }

    pub(super) fn update(&mut self, cluster: &Cluster) {
        let leader = cluster.leader(&self.partition).ok().map(|broker| broker.id());
        let topic_id = cluster.topic(self.partition.topic()).and_then(|topic| topic.id);
        if (leader, topic_id) != (self.leader, self.topic_id) {
            (self.leader, self.topic_id) = (leader, topic_id);
            (self.proven_until, self.retry_at) = (None, None);
        }
    }

    pub(super) fn push(&mut self, Batch { records, receipt }: Batch) {
        let packs = self.rules.is_compressed;
        self.pieces.push_back(Piece::new(receipt.id, receipt.created, records, packs));
        self.receipts.push_back(receipt);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.pieces.is_empty() && self.in_flight == 0
    }

    pub(super) fn has_in_flight(&self) -> bool {
        self.in_flight > 0
    }

    pub(super) fn has_gap(&self) -> bool {
        self.stream != Stream::Whole
    }

    /// Whether its next batch needs its sequence, since it cannot move to a new epoch by itself.
    pub(super) fn must_go_on(&self, newest: &Newest) -> bool {
        self.rules.is_transactional && self.next_stamp.is_some_and(|s| Some(s.identity) == newest.0)
    }

    /// Starts a new stream if the coordinator has given another epoch.
    pub(super) fn follow(&mut self, newest: &Newest) {
        if self.next_stamp.take_if(|stamp| Some(stamp.identity) != newest.0).is_some() {
            (self.stream, self.proven_until, self.last_error) = (Stream::Whole, None, None);
        }
    }

    /// Why its login has just been refused: by its leader or, if it has none, by the cluster.
    pub(super) fn refusal<'a>(
        &self,
        nodes: &'a Nodes,
        cluster: Option<&'a Error>,
    ) -> Option<&'a Error> {
        self.leader.map_or(cluster, |id| nodes.refusal(id))
    }

    pub(super) fn oldest(&self) -> Option<Instant> {
        self.pieces.front().map(|piece| piece.created)
    }

    /// The place of the next piece to send, which may be past the last, if one may be sent now.
    fn turn(&self, now: Instant) -> Option<usize> {
        let is_proven = self.proven_until.is_some_and(|until| now < until);
        let may_send = self.retry_at.is_none_or(|at| now >= at)
            && (self.in_flight == 0 || (is_proven && self.sent_to == self.leader));
        let is_gone = |piece: &&Piece| matches!(piece.state, State::InFlight | State::Done(_));
        let at = self.pieces.iter().take_while(is_gone).count();
        (may_send && at < self.rules.window).then_some(at)
    }

    /// Whether a batch that was pushed now would be the next to go.
    pub(super) fn has_room(&self, now: Instant) -> bool {
        self.turn(now) == Some(self.pieces.len())
    }

    /// The piece to send now. If it needs a stamp that there is not, that is for the caller to see.
    pub(super) fn next(&self, now: Instant) -> Option<&Piece> {
        let piece = self.pieces.get(self.turn(now)?)?;
        let fits_stream = self.stream == Stream::Whole || piece.stamp.is_some();
        (matches!(piece.state, State::Waiting) && fits_stream && !self.is_held).then_some(piece)
    }

    /// Whether it cannot go on without a new producer id.
    pub(super) fn lacks_identity(&self, newest: &Newest) -> bool {
        self.rules.is_idempotent && self.next_stamp.is_none() && newest.0.is_none()
    }

    /// Stamps and seals what [`next`](Self::next) gave. Says too whether it was sent before.
    pub(super) fn send(&mut self, id: PieceId, newest: &Newest) -> (Bytes, bool) {
        let piece = self.pieces.iter_mut().find(|piece| piece.id == id).expect("it is the next");
        if self.rules.is_idempotent && piece.stamp.is_none() {
            let first = newest.0.map(|identity| Stamp { identity, sequence: 0 });
            let stamp = self.next_stamp.or(first).expect("it does not lack an identity");
            (piece.stamp, self.next_stamp) = (Some(stamp), Some(stamp.after(piece.count)));
        }
        piece.state = State::InFlight;
        (self.in_flight, self.sent_to) = (self.in_flight + 1, self.leader);
        (piece.seal(self.rules.is_transactional), std::mem::replace(&mut piece.is_retry, true))
    }

    /// `backoff` gives the pause after so many failures.
    pub(super) fn answer(
        &mut self,
        id: PieceId,
        answer: Answer,
        now: Instant,
        backoff: &dyn Fn(u32) -> Duration,
    ) {
        self.in_flight -= 1;
        let at = self.pieces.iter().position(|piece| piece.id == id && !piece.is_done());
        let (error, was_sent, is_unknown) = match answer {
            Answer::Stored(stored) => {
                return at.into_iter().for_each(|at| self.store(at, stored, now));
            }
            Answer::Unsent(error) => (error, false, false),
            Answer::Refused(error) => (error, true, false),
            Answer::Unknown(error) => (error, true, true),
        };
        self.proven_until = None;
        let Some(at) = at else { return };
        let piece = &mut self.pieces[at];
        piece.state = State::Waiting;
        piece.may_be_written |= is_unknown;
        let is_retriable = match error.code() {
            Some(ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE)
                if piece.count > 1 =>
            {
                piece.state = State::Unready(Work::Split(std::mem::take(&mut piece.bytes)));
                // If the whole was stored after all, the broker will not know its halves.
                return self.doubt_from(at);
            }
            Some(
                code @ (ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
                | ErrorCode::UNKNOWN_PRODUCER_ID
                | ErrorCode::INVALID_PRODUCER_EPOCH),
            ) if piece.stamp.is_some() => {
                if at > 0 {
                    // The piece before it has failed, and this one is not to blame.
                    return;
                } else if self.rules.is_transactional {
                    return self.give_up(at, error);
                }
                let was_overtaken =
                    self.pieces.iter().any(|p| matches!(p.state, State::Done(Ok(_))));
                if was_overtaken || code != ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER {
                    self.pieces.iter_mut().for_each(|piece| piece.is_beyond_proof = true);
                }
                if std::mem::replace(&mut self.stream, Stream::Rejected) == Stream::MayHaveGap {
                    return self.last_error = Some(error);
                }
                true
            }
            _ => remedy_for(ApiKey::Produce, &error) != Remedy::Fatal,
        };
        let piece = &mut self.pieces[at];
        piece.failures = piece.failures.saturating_add(was_sent.into());
        if is_retriable && piece.failures <= self.rules.retries {
            tracing::debug!(partition = %self.partition, "will send a batch again: {error}");
            let pause = pause_after(&error, piece.failures, backoff(piece.failures));
            self.retry_at = self.retry_at.max(Some(now + pause));
            self.last_error = Some(error);
        } else {
            self.give_up(at, error);
        }
    }

    fn store(&mut self, at: usize, stored: Stored, now: Instant) {
        self.pieces[at].state = State::Done(Ok(stored));
        if self.proven_until.is_some() || (at == 0 && self.in_flight == 0) {
            (self.proven_until, self.last_error) = (Some(now + PROOF_LASTS), None);
        }
    }

    fn give_up(&mut self, at: usize, error: Error) {
        let piece = &mut self.pieces[at];
        piece.may_be_written |= matches!(piece.state, State::InFlight);
        piece.state = State::Done(Err(error));
        if piece.stamp.is_some() {
            self.stream = self.stream.max(Stream::MayHaveGap);
            // A copy that is still on its way could fill the gap, and let in copies of the rest.
            self.doubt_from(at);
        }
    }

    fn doubt_from(&mut self, at: usize) {
        if self.pieces[at].may_be_written {
            let stamped = self.pieces.range_mut(at..).take_while(|piece| piece.stamp.is_some());
            stamped.for_each(|piece| piece.is_beyond_proof = true);
        }
    }

    /// Fails the pieces, from the head on, for as long as `applies` holds.
    pub(super) fn fail_while(&mut self, applies: impl Fn(&Piece) -> bool, error: &Error) {
        for at in 0..self.pieces.iter().take_while(|piece| applies(piece)).count() {
            if !self.pieces[at].is_done() {
                self.give_up(at, error.clone());
            }
        }
    }

    /// Restarts the stream if it must and safely can, and moves the ended batches to `out`.
    pub(super) fn settle(&mut self, newest: &mut Newest, out: &mut Vec<Ended>) {
        if self.has_gap() && self.in_flight == 0 && !self.rules.is_transactional {
            self.restart(newest);
        }
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.is_done()) {
            let Piece { id, count, may_be_written, state: State::Done(result), bytes, .. } = piece
            else {
                unreachable!("it is done");
            };
            self.parts.reserve_exact(usize::from(self.parts.is_empty()));
            self.parts.push(Part { first: id.first, count, result, may_be_written });
            if piece.is_last_of_batch {
                let receipt = self.receipts.pop_front().expect("each batch has its receipt");
                receipt.completion.decide(std::mem::take(&mut self.parts));
                out.push(Ended { receipt, buffer: bytes.is_unique().then(|| bytes.into()) });
            }
        }
        self.retry_at.take_if(|_| self.pieces.is_empty());
        // A burst must not leave every partition with room for the whole of buffer.memory.
        if self.pieces.capacity() > 8 + 4 * self.pieces.len() {
            self.pieces.shrink_to(2 * self.pieces.len());
            self.receipts.shrink_to(2 * self.pieces.len());
        }
    }

    fn restart(&mut self, newest: &mut Newest) {
        let is_unknown = |p: &Piece| p.stamp.is_some() && p.may_be_written && !p.is_done();
        if self.stream == Stream::MayHaveGap && self.pieces.iter().any(is_unknown) {
            return;
        }
        for piece in &mut self.pieces {
            if is_unknown(piece) && piece.is_beyond_proof {
                let why = "the broker cannot tell whether it has stored the batch";
                let error = self.last_error.as_ref().map(|error| error.prefaced(why));
                let error = error.unwrap_or_else(|| Error::new(ErrorKind::Refused, why));
                piece.state = State::Done(Err(error));
            }
            (piece.stamp, piece.is_beyond_proof) = (None, false);
        }
        self.end_stream(newest);
    }

    pub(super) fn end_stream(&mut self, newest: &mut Newest) {
        self.next_stamp.take().into_iter().for_each(|stamp| newest.retire(stamp.identity));
        (self.stream, self.proven_until) = (Stream::Whole, None);
    }

    /// The first of the next pieces that needs a worker.
    pub(super) fn oldest_unready(&self) -> Option<PieceId> {
        let mut next = self.pieces.iter().take(self.rules.lookahead());
        next.find(|piece| matches!(piece.state, State::Unready(_))).map(|piece| piece.id)
    }

    /// Hands out the work that the next pieces need, until `budget_bytes` is spent.
    pub(super) fn take_jobs(&mut self, key: Key, budget_bytes: &mut usize, out: &mut Vec<Job>) {
        for piece in self.pieces.iter_mut().take(self.rules.lookahead()) {
            if *budget_bytes > 0
                && matches!(piece.state, State::Unready(_))
                && let State::Unready(work) = std::mem::replace(&mut piece.state, State::Away)
            {
                *budget_bytes = budget_bytes.saturating_sub(piece.raw_bytes);
                out.push(Job { key, piece: piece.id, work });
            }
        }
    }

    pub(super) fn job_done(&mut self, id: PieceId, packed: Vec<Packed>) {
        let is_it = |piece: &Piece| piece.id == id && matches!(piece.state, State::Away);
        let Some(at) = self.pieces.iter().position(is_it) else { return };
        let piece = self.pieces.remove(at).expect("it was just found");
        (at..).zip(piece.replaced_by(packed)).for_each(|(at, new)| self.pieces.insert(at, new));
    }
}
