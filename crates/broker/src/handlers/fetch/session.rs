//! Fetch sessions (KIP-227): the broker remembers a client's partitions, so that requests and
//! replies name only those that have changed. A client that gets no session sends them all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::FetchRequest;
use klamm_protocol::messages::fetch::{EpochEndOffset, FetchPartition};
use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::time::Instant;

use super::read::Found;
use super::topic::Names;
use super::{FIRST_WITH_TOPIC_IDS, TopicRef, Wanted};

/// The most partitions that all sessions together remember.
const MAX_CACHED_PARTITIONS: usize = 1_000_000;
/// A session that has not been used for this long may give its place to a new one.
const STALE_AFTER: Duration = Duration::from_secs(120);
const NO_SESSION: i32 = 0;
const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;

#[derive(Debug)]
pub(crate) struct FetchSessions(Mutex<Cache>);

#[derive(Debug)]
struct Cache {
    sessions: BTreeMap<i32, Session>,
    partition_count: usize,
    /// The sessions that are out to be updated. Their slots stay taken.
    lent_count: usize,
    rng: StdRng,
}

#[derive(Debug)]
struct Session {
    /// The principal that opened it. To any other it does not exist.
    owner: Arc<str>,
    /// In the order in which they are read.
    partitions: IndexMap<(TopicRef, i32), Cached>,
    next_epoch: i32,
    uses_topic_ids: bool,
    last_used: Instant,
}

#[derive(Debug, Default)]
struct Cached {
    asked: FetchPartition,
    /// The high watermark and log start that the client last heard.
    told: Option<(i64, i64)>,
    /// If its topic is deleted, Kafka then says so as it would for a name.
    was_found: bool,
}

/// One fetch's part in a session.
#[derive(Clone, Copy, Debug)]
pub(super) struct Turn {
    session_id: i32,
    is_incremental: bool,
}

impl FetchSessions {
    pub(crate) fn new(rng: StdRng) -> FetchSessions {
        let sessions = BTreeMap::new();
        FetchSessions(Mutex::new(Cache { sessions, partition_count: 0, lent_count: 0, rng }))
    }

    /// Takes the partitions out of `request`, and gives all that the fetch covers.
    pub(super) fn begin(
        &self,
        owner: Arc<str>,
        version: i16,
        request: &mut FetchRequest,
        slots: usize,
    ) -> Result<(Turn, Vec<Wanted>), ErrorCode> {
        let (id, epoch) = (request.session_id, request.session_epoch);
        let uses_topic_ids = version >= FIRST_WITH_TOPIC_IDS;
        let is_incremental = !matches!(epoch, OPENING_EPOCH | CLOSING_EPOCH);
        let last_used = Instant::now();
        let mut session = if is_incremental {
            self.0.lock().resume(&owner, id, epoch, uses_topic_ids)?
        } else {
            self.0.lock().close(&owner, id);
            Session { owner, partitions: IndexMap::new(), next_epoch: 0, uses_topic_ids, last_used }
        };
        let has_plain_names = session.update(version, request);
        session.next_epoch = session.next_epoch.checked_add(1).unwrap_or(1);
        session.last_used = last_used;

        let wanted = (session.partitions.iter())
            .map(|((topic, _), cached)| Wanted {
                topic: topic.clone(),
                partition: cached.asked.clone(),
            })
            .collect();
        let is_kept = epoch != CLOSING_EPOCH
            && has_plain_names
            && !(is_incremental && session.partitions.is_empty());
        let mut cache = self.0.lock();
        cache.lent_count -= usize::from(is_incremental);
        let kept = is_kept.then(|| cache.keep(is_incremental.then_some(id), session, slots));
        match kept.flatten() {
            None if is_incremental && is_kept => Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND),
            kept => Ok((Turn { session_id: kept.unwrap_or(NO_SESSION), is_incremental }, wanted)),
        }
    }

    /// Ends a fetch that is told nothing, and gives its session's id. It cannot open a session,
    /// since a first reply must name every partition.
    pub(super) fn withhold(&self, turn: Turn) -> i32 {
        if turn.is_incremental {
            return turn.session_id;
        }
        self.0.lock().remove(turn.session_id);
        NO_SESSION
    }

    /// Leaves in `found` what the client must hear, and gives the session's id.
    pub(super) fn finish(&self, turn: Turn, found: &mut Vec<Found>) -> i32 {
        let mut cache = self.0.lock();
        let Some(session) = cache.sessions.get_mut(&turn.session_id) else { return NO_SESSION };
        let mut served = Vec::new();
        found.retain_mut(|Found { topic, data, slice }| {
            let key = (topic.clone(), data.partition_index);
            let Some((at, _, cached)) = session.partitions.get_full_mut(&key) else { return true };
            cached.was_found |= !data.error_code.is_error();
            if cached.was_found && data.error_code == ErrorCode::UNKNOWN_TOPIC_ID {
                data.error_code = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
            }
            let is_plain = !data.error_code.is_error()
                && data.diverging_epoch == EpochEndOffset::default()
                && data.preferred_read_replica < 0;
            let now = is_plain.then_some((data.high_watermark, data.log_start_offset));
            let has_news = std::mem::replace(&mut cached.told, now) != now || !is_plain;
            served.extend(slice.is_some().then_some(at));
            !turn.is_incremental || has_news || slice.is_some()
        });
        // Those that had records go last, so that a byte limit starves none of the others.
        if turn.is_incremental && !served.is_empty() && served.len() < session.partitions.len() {
            let mut at = 0..;
            let is_served =
                |_: &_, _: &mut _| served.binary_search(&at.next().unwrap_or(0)).is_ok();
            let moved: Vec<_> = session.partitions.extract_if(.., is_served).collect();
            session.partitions.extend(moved);
        }
        turn.session_id
    }
}

impl Session {
    /// Returns whether every name could be a topic's, and so is short enough to keep.
    fn update(&mut self, version: i16, request: &mut FetchRequest) -> bool {
        let mut names = Names::default();
        for topic in std::mem::take(&mut request.topics) {
            let named = names.refer(version, &topic.topic, topic.topic_id);
            for asked in topic.partitions {
                let cached = self.partitions.entry((named.clone(), asked.partition)).or_default();
                cached.asked = asked;
            }
        }
        let has_plain_names = names.are_plain();
        let mut forgotten = indexmap::IndexSet::new();
        for topic in std::mem::take(&mut request.forgotten_topics_data) {
            let named = names.refer(version, &topic.topic, topic.topic_id);
            let keys = topic.partitions.into_iter().map(|index| (named.clone(), index));
            forgotten.extend(keys.filter(|key| self.partitions.contains_key(key)));
        }
        if self.next_epoch != OPENING_EPOCH && !forgotten.is_empty() {
            self.partitions.retain(|key, _| !forgotten.contains(key));
        }
        has_plain_names
    }
}

impl Cache {
    fn remove(&mut self, id: i32) -> Option<Session> {
        let session = self.sessions.remove(&id)?;
        self.partition_count -= session.partitions.len();
        Some(session)
    }

    fn close(&mut self, owner: &str, id: i32) {
        if self.sessions.get(&id).is_some_and(|session| *session.owner == *owner) {
            self.remove(id);
        }
    }

    /// Takes a session out, to be updated without the lock.
    fn resume(
        &mut self,
        owner: &str,
        id: i32,
        epoch: i32,
        uses_topic_ids: bool,
    ) -> Result<Session, ErrorCode> {
        match self.sessions.get(&id) {
            Some(session) if *session.owner != *owner => Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND),
            Some(session) if session.next_epoch != epoch => {
                Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH)
            }
            Some(session) if session.uses_topic_ids != uses_topic_ids => {
                Err(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR)
            }
            _ => {
                let session = self.remove(id).ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
                self.lent_count += 1;
                Ok(session)
            }
        }
    }

    /// Stores a session under its id or a new one, if there is room or stale ones can make it.
    fn keep(&mut self, id: Option<i32>, session: Session, slots: usize) -> Option<i32> {
        while self.sessions.len() + self.lent_count >= slots
            || self.partition_count + session.partitions.len() > MAX_CACHED_PARTITIONS
        {
            let (&oldest, old) = self.sessions.iter().min_by_key(|(_, old)| old.last_used)?;
            if old.last_used.elapsed() < STALE_AFTER {
                return None;
            }
            self.remove(oldest);
        }
        let mut ids =
            id.into_iter().chain(std::iter::repeat_with(|| self.rng.random_range(1..=i32::MAX)));
        let id = ids.find(|id| !self.sessions.contains_key(id))?;
        self.partition_count += session.partitions.len();
        self.sessions.insert(id, session);
        Some(id)
    }
}

#[cfg(test)]
mod tests {
    use klamm_protocol::messages::fetch::FetchTopic;
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_session_keeps_its_slot_while_it_is_being_updated() {
        let sessions = FetchSessions::new(StdRng::seed_from_u64(0));
        let open = || {
            let topic = FetchTopic { partitions: vec![Default::default()], ..Default::default() };
            let mut request =
                FetchRequest { session_epoch: 0, topics: vec![topic], ..Default::default() };
            sessions.begin("User:a".into(), 12, &mut request, 1).unwrap().0.session_id
        };
        let id = open();
        sessions.0.lock().resume("User:a", id, 1, false).unwrap();
        assert_eq!(open(), NO_SESSION);
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_past_the_limit_on_partitions_is_served_without_a_session() {
        let sessions = FetchSessions::new(StdRng::seed_from_u64(0));
        let open = |count: i32| {
            let ask = |partition| FetchPartition { partition, ..Default::default() };
            let topic =
                FetchTopic { partitions: (0..count).map(ask).collect(), ..Default::default() };
            let mut request =
                FetchRequest { session_epoch: 0, topics: vec![topic], ..Default::default() };
            let (turn, wanted) = sessions.begin("User:a".into(), 12, &mut request, 9).unwrap();
            assert_eq!(wanted.len(), count as usize);
            turn.session_id != NO_SESSION
        };
        // It stands for the partitions of other sessions.
        sessions.0.lock().partition_count = MAX_CACHED_PARTITIONS - 5;
        assert_eq!([open(3), open(3), open(2), open(1)], [true, false, true, false]);
        tokio::time::advance(STALE_AFTER).await;
        assert_eq!([open(5), open(1)], [true, false]);
    }
}
