//! Taking in the brokers' answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::messages::FetchResponse;
use klamm_protocol::messages::fetch::PartitionData;
use klamm_protocol::record::BatchError;
use klamm_protocol::wire::Records;
use klamm_protocol::{ApiKey, ErrorCode, LeaderEpoch, Timestamp};
use tokio::time::Instant;

use super::buffer::Charge;
use super::partition::Place;
use super::plan::REMINDER;
use super::session::{Session, Want};
use super::{Chunk, Fetcher, Position, Ticket};
use crate::cluster::OffsetQuery;
use crate::config::{IsolationLevel, OffsetReset};
use crate::consumer::Offset;
use crate::consumer::troubles::Source;
use crate::remedy::{Remedy, remedy_for};
use crate::{Error, ErrorKind, FOREVER, TopicPartition};

/// A leader that prefers a replica gives no records, so the replica must get its turn.
const SHORTEST_REDIRECT: Duration = Duration::from_secs(1);

/// What a look-up found out about a partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Committed(Option<Offset>),
    /// None if no record is as late as the time that was sought.
    Found(Option<Position>),
    /// The leader of this epoch has all that was read.
    Sound(Option<LeaderEpoch>),
    /// The log was cut here, and may have been written anew since.
    Diverged(Position),
    /// The position lies before the start of the log.
    Expired,
    /// The position is not in the log, and there is no telling where the two parted.
    Beyond,
}

/// What a fetch brought.
#[derive(Debug, Default)]
pub(super) struct Haul {
    pub(super) bytes: usize,
    pub(super) records: u64,
    pub(super) needs_metadata: bool,
}

impl Fetcher {
    pub(super) fn on_fetched(
        &mut self,
        broker: i32,
        mut session: Session,
        result: Result<FetchResponse, Error>,
        now: Instant,
    ) -> Haul {
        let result = result.and_then(|response| match response.error_code {
            ErrorCode::NONE => Ok(response),
            code => Err(Error::refused(format_args!("fetching from broker {broker}"), code, None)),
        });
        let mut haul = Haul::default();
        match result {
            Ok(response) => {
                self.troubles.note_success(Source::Broker(broker));
                session.on_response(&response);
                match response.session_id {
                    0 => self.session_ids.remove(&broker),
                    id => self.session_ids.insert(broker, id),
                };
                self.take_in(&session, response, now, &mut haul);
            }
            // The broker has dropped the session to make room, so it gets a new one at once.
            Err(error)
                if error.code() == Some(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)
                    && session.is_incremental() =>
            {
                session.reset();
            }
            Err(error) => {
                session.reset();
                self.troubles.note_failure(Source::Broker(broker), ApiKey::Fetch, &error, now);
                session.wants.values().for_each(|want| self.back_off(&want.ticket, now));
                haul.needs_metadata = true;
            }
        }
        self.sessions.insert(broker, Some(session));
        haul
    }

    fn take_in(
        &mut self,
        session: &Session,
        response: FetchResponse,
        now: Instant,
        haul: &mut Haul,
    ) {
        let answers = response.responses.iter().flat_map(|topic| &topic.partitions);
        let size = |answer: &PartitionData| match &answer.records {
            Some(Records::Bytes(bytes)) => bytes.len(),
            _ => 0,
        };
        haul.bytes = answers.map(size).sum();
        let charge = Arc::new(self.buffer.charge(haul.bytes));
        self.buffer.responses += 1;
        let mut names = BTreeMap::new();
        for (name, want) in &session.wants {
            names.entry(want.topic_id).or_insert(&name.topic);
        }
        for topic in response.responses {
            let name: Arc<str> = match names.get(&Some(topic.topic_id)) {
                Some(&name) if topic.topic.is_empty() => name.clone(),
                _ => topic.topic.into(),
            };
            for answer in topic.partitions {
                let partition = TopicPartition::new(name.clone(), answer.partition_index);
                let Some(want) = session.wants.get(&partition) else { continue };
                if let Err(error) = self.take_answer(want, answer, &charge, now, haul) {
                    haul.needs_metadata |= self.fail(&want.ticket, ApiKey::Fetch, error, now);
                }
            }
        }
    }

    fn take_answer(
        &mut self,
        want: &Want,
        answer: PartitionData,
        charge: &Arc<Charge>,
        now: Instant,
        haul: &mut Haul,
    ) -> Result<(), Error> {
        let is_committed = self.config.isolation_level == IsolationLevel::ReadCommitted;
        let (response, max_age) = (self.buffer.responses, self.config.client.metadata_max_age);
        let Some(state) = self.partitions.get_mut(&want.ticket.partition) else { return Ok(()) };
        // Even from an answer that has been overtaken, since the session will not say it again.
        let end = if is_committed { answer.last_stable_offset } else { answer.high_watermark };
        if end >= 0 && !answer.error_code.is_error() {
            state.end = Some(end);
        }
        let is_current = state.version == want.ticket.version && !state.is_looking_up;
        if !is_current || state.next_fetch.offset != want.offset {
            return Ok(());
        }
        let what = || format!("fetching {} at offset {}", want.ticket.partition, want.offset);
        match answer.error_code {
            ErrorCode::NONE => {}
            // A replica may only lag, so it takes the leader's word.
            ErrorCode::OFFSET_OUT_OF_RANGE => {
                if state.replica.take().is_none() {
                    state.place = Place::OutOfRange;
                }
                return Ok(());
            }
            code => return Err(Error::refused(what(), code, None)),
        }
        (state.failures, state.is_chosen, state.checked_in) = (0, false, want.leader_epoch);
        if answer.preferred_read_replica >= 0 {
            let until = now + max_age.clamp(SHORTEST_REDIRECT, FOREVER);
            state.replica = Some((answer.preferred_read_replica, until));
        }

        let records = answer.records.map(Records::into_bytes).unwrap_or_default();
        let aborted = answer.aborted_transactions.filter(|_| is_committed).unwrap_or_default();
        let chunk = Chunk::new(want.ticket.clone(), records, aborted, response, charge.clone());
        let chunk = chunk.map_err(|cause| {
            let is_old = matches!(cause, BatchError::Magic(0 | 1));
            let kind = if is_old { ErrorKind::Unsupported } else { ErrorKind::Protocol };
            Error::new(kind, format!("{} failed: {cause}", what()))
        })?;
        let Some(chunk) = chunk else { return Ok(()) };
        if chunk.end.offset <= want.offset {
            let message = format!("{} gave only records from before it", what());
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        (state.next_fetch, state.last_served) = (chunk.end, response);
        state.chunks += 1;
        haul.records += chunk.record_count;
        self.buffer.ready.push_back(chunk);
        Ok(())
    }

    /// Takes in what was found, or why nothing was. Returns whether new metadata may help.
    pub(crate) fn on_finding(
        &mut self,
        ticket: &Ticket,
        key: ApiKey,
        finding: Result<Finding, Error>,
        (now, wall_clock): (Instant, Timestamp),
    ) -> bool {
        let Some(state) = self.current(ticket) else { return false };
        state.is_looking_up = false;
        let (name, position, is_chosen) = (&ticket.partition, state.position, state.is_chosen);
        let offset = position.offset;
        match finding {
            Err(error) => return self.fail(ticket, key, error, now),
            Ok(Finding::Committed(Some(committed))) if committed.offset >= 0 => {
                let state = self.place(name, Position::from(&committed));
                state.committed = Some(committed.clone());
                state.finished.get_or_insert(committed);
            }
            Ok(Finding::Committed(_)) => {
                self.reset(name, format!("{name} has no committed offset"), wall_clock);
            }
            Ok(Finding::Found(Some(found))) => _ = self.place(name, found),
            Ok(Finding::Found(None)) => _ = self.restart(name, Place::Sought(OffsetQuery::Latest)),
            Ok(Finding::Sound(leader_epoch)) => {
                state.checked_in = leader_epoch;
                if matches!(std::mem::replace(&mut state.place, Place::Known), Place::OutOfRange) {
                    self.back_off(ticket, now);
                }
            }
            // What was fetched ahead is in doubt. The position itself is checked next.
            Ok(Finding::Diverged(_) | Finding::Beyond) if state.next_fetch.offset > offset => {
                self.restart(name, Place::Known);
            }
            Ok(Finding::Diverged(at)) => {
                state.finished.take_if(|finished| finished.offset > at.offset);
                let why = format!("{name} was truncated at offset {}, before {offset}", at.offset);
                if self.config.auto_offset_reset == OffsetReset::None {
                    self.reset(name, why, wall_clock);
                } else {
                    tracing::warn!("{why}; reading resumes there");
                    self.place(name, at);
                }
            }
            Ok(finding @ (Finding::Expired | Finding::Beyond)) => {
                state.finished = None;
                let why = match finding {
                    Finding::Expired => format!("offset {offset} of {name} has been deleted"),
                    _ => format!("offset {offset} is not in the log of {name}, or no longer"),
                };
                let policy = self.config.auto_offset_reset;
                if policy != OffsetReset::None {
                    let message = format!("{why}; reading goes on by auto.offset.reset={policy}");
                    tracing::warn!("{message}");
                    if finding == Finding::Beyond && !is_chosen {
                        self.troubles.report(Error::new(ErrorKind::Position, message));
                    }
                }
                self.reset(name, why, wall_clock);
            }
        }
        false
    }

    fn reset(&mut self, name: &TopicPartition, why: String, wall_clock: Timestamp) {
        let place = match self.config.auto_offset_reset {
            OffsetReset::Earliest => Place::Sought(OffsetQuery::Earliest),
            OffsetReset::Latest => Place::Sought(OffsetQuery::Latest),
            OffsetReset::ByDuration(age) => {
                let age = i64::try_from(age.as_millis()).unwrap_or(i64::MAX);
                Place::Sought(OffsetQuery::Time(wall_clock.0.saturating_sub(age)))
            }
            OffsetReset::None => {
                let message = format!("{why}, and auto.offset.reset is none: seek to go on");
                Place::Stuck(Error::new(ErrorKind::Position, message))
            }
        };
        self.restart(name, place);
    }

    /// Pauses a partition that has failed. Returns whether new metadata may help.
    fn fail(&mut self, ticket: &Ticket, key: ApiKey, error: Error, now: Instant) -> bool {
        self.back_off(ticket, now);
        let remedy = remedy_for(key, &error);
        if remedy != Remedy::Fatal {
            tracing::debug!("will try again: {error}");
        } else if let Some(state) = self.current(ticket) {
            state.retry_at = Some(now + REMINDER);
            self.troubles.report_for(ticket.clone(), error);
        }
        remedy == Remedy::Refresh
    }

    fn back_off(&mut self, ticket: &Ticket, now: Instant) {
        let (first, max) = (self.config.client.retry_backoff, self.config.client.retry_backoff_max);
        if let Some(state) = self.current(ticket) {
            let pause = first.saturating_mul(1 << state.failures.min(30)).min(max).min(FOREVER);
            state.failures = state.failures.saturating_add(1);
            (state.retry_at, state.replica) = (Some(now + pause), None);
        }
    }
}
