//! Questions to the cluster that more than one part of the client asks. They run on the I/O thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use klamm_protocol::messages::list_offsets::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::metadata::MetadataRequestTopic;
use klamm_protocol::messages::{FindCoordinatorRequest, ListOffsetsRequest, MetadataRequest};
use klamm_protocol::{ApiKey, ErrorCode, LeaderEpoch, Offset, Timestamp};
use parking_lot::Mutex;

use super::{Cluster, Metadata};
use crate::net::{Address, Connection, Links};
use crate::remedy::{Remedy, remedy_for, retry};
use crate::{Error, ErrorKind, TopicPartition};

const FIRST_FIND_WITH_MANY_KEYS: i16 = 4;

/// Asks any broker about these topics, or about all. One attempt, past the cache; creates nothing.
pub(crate) async fn fetch_metadata(
    links: &Links,
    metadata: &Metadata,
    topics: Option<&[Arc<str>]>,
) -> Result<Cluster, Error> {
    let connection = links.connect_any(metadata.current().addresses()).await?;
    request_metadata(links, &connection, topics, false).await
}

pub(super) async fn request_metadata(
    links: &Links,
    connection: &Connection,
    topics: Option<&[Arc<str>]>,
    may_create: bool,
) -> Result<Cluster, Error> {
    let named = |name: &Arc<str>| MetadataRequestTopic {
        name: Some(name.to_string()),
        ..Default::default()
    };
    let request = MetadataRequest {
        topics: topics.map(|topics| topics.iter().map(named).collect()),
        allow_auto_topic_creation: may_create,
        ..Default::default()
    };
    let (response, _) = links.call_on(connection, |_| Ok(request)).await?;
    connection.throttle(response.throttle_time_ms);
    // A broker that has only just started may know of no broker, not even itself.
    let code = match response.error_code {
        ErrorCode::NONE if response.brokers.is_empty() => ErrorCode::LEADER_NOT_AVAILABLE,
        ErrorCode::NONE => return Cluster::from_wire(response),
        code => code,
    };
    Err(Error::refused(format_args!("asking {} for metadata", connection.address()), code, None))
}

/// Asks any broker where a group's coordinator is. One attempt.
pub(crate) async fn find_coordinator(
    links: &Links,
    metadata: &Metadata,
    group: &str,
) -> Result<Address, Error> {
    find(links, metadata, (0, "group"), group).await
}

/// The same for a `transactional.id`.
pub(crate) async fn find_transaction_coordinator(
    links: &Links,
    metadata: &Metadata,
    id: &str,
) -> Result<Address, Error> {
    find(links, metadata, (1, "transactional.id"), id).await
}

async fn find(
    links: &Links,
    metadata: &Metadata,
    (key_type, noun): (i8, &str),
    name: &str,
) -> Result<Address, Error> {
    let connection = links.connect_any(metadata.current().addresses()).await?;
    let (key, coordinator_keys) = (name.to_owned(), vec![name.to_owned()]);
    let request = FindCoordinatorRequest { key, key_type, coordinator_keys };
    let (response, version) = links.call_on(&connection, |_| Ok(request)).await?;
    connection.throttle(response.throttle_time_ms);
    let what = format!("finding the coordinator of {noun} {name:?}");
    let nonsense = || Error::new(ErrorKind::Protocol, format!("{what} gave no address"));
    let (code, said, host, port) = if version >= FIRST_FIND_WITH_MANY_KEYS {
        let found = response.coordinators.into_iter().next().ok_or_else(nonsense)?;
        (found.error_code, found.error_message, found.host, found.port)
    } else {
        (response.error_code, response.error_message, response.host, response.port)
    };
    if code.is_error() {
        return Err(Error::refused(&what, code, said.as_deref()));
    }
    Address::from_wire(&host, port).ok_or_else(nonsense)
}

/// Which offset of a partition to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OffsetQuery {
    Earliest,
    Latest,
    MaxTimestamp,
    EarliestLocal,
    LatestTiered,
    EarliestPendingUpload,
    /// The first record at or after this time.
    Time(i64),
}

impl OffsetQuery {
    /// Its timestamp on the wire, the first version that knows that, and what it finds.
    fn to_wire(self) -> (i64, i16, &'static str) {
        match self {
            OffsetQuery::Time(time) => (time.max(0), 1, "an offset by time"),
            OffsetQuery::Latest => (-1, 1, "the latest offset"),
            OffsetQuery::Earliest => (-2, 1, "the earliest offset"),
            OffsetQuery::MaxTimestamp => (-3, 7, "the largest timestamp"),
            OffsetQuery::EarliestLocal => (-4, 8, "the earliest local offset"),
            OffsetQuery::LatestTiered => (-5, 9, "the latest tiered offset"),
            OffsetQuery::EarliestPendingUpload => (-6, 11, "the earliest offset to upload"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FoundOffset {
    pub(crate) offset: Offset,
    pub(crate) timestamp: Option<Timestamp>,
    pub(crate) leader_epoch: Option<LeaderEpoch>,
}

/// None where no record matches.
type Answers = BTreeMap<TopicPartition, Result<Option<FoundOffset>, Error>>;

/// Asks each partition's leader, again and again for at most `patience`. Every partition gets an
/// answer; one that does not exist is refused at once.
pub(crate) async fn list_offsets(
    links: &Links,
    metadata: &Metadata,
    queries: &BTreeMap<TopicPartition, OffsetQuery>,
    read_committed: bool,
    patience: Duration,
) -> Answers {
    let answers = Mutex::new(Answers::new());
    let round = || async {
        let open: Vec<_> =
            queries.iter().filter(|(p, _)| !answers.lock().contains_key(p)).collect();
        let mut topics: Vec<_> =
            open.iter().map(|(partition, _)| partition.topic.clone()).collect();
        topics.dedup();
        let cluster = fetch_metadata(links, metadata, Some(&topics)).await?;

        let mut outcomes = Vec::new();
        let mut by_leader = BTreeMap::<_, Vec<_>>::new();
        for (partition, &query) in open {
            match cluster.leader(partition) {
                Ok(leader) => {
                    by_leader.entry(&leader.address).or_default().push((partition, query))
                }
                Err(code @ ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                    answers.lock().insert(partition.clone(), Err(refusal(partition, code)));
                }
                Err(code) => outcomes.push((partition, Err(refusal(partition, code)))),
            }
        }
        let asking = by_leader
            .iter()
            .map(|(at, asked)| ask_leader(links, at, &cluster, asked, read_committed));
        outcomes.extend(join_all(asking).await.into_iter().flatten());

        let mut result = Ok(());
        for (partition, outcome) in outcomes {
            match outcome {
                Err(error) if remedy_for(ApiKey::ListOffsets, &error) != Remedy::Fatal => {
                    result = Err(error)
                }
                outcome => drop(answers.lock().insert(partition.clone(), outcome)),
            }
        }
        result
    };
    let finished = retry(links, ApiKey::ListOffsets, "looking up offsets", patience, round).await;
    let mut answers = answers.into_inner();
    if let Err(error) = finished {
        queries
            .keys()
            .for_each(|p| _ = answers.entry(p.clone()).or_insert_with(|| Err(error.clone())));
    }
    answers
}

async fn ask_leader<'a>(
    links: &Links,
    leader: &Address,
    cluster: &Cluster,
    asked: &[(&'a TopicPartition, OffsetQuery)],
    read_committed: bool,
) -> Vec<(&'a TopicPartition, Result<Option<FoundOffset>, Error>)> {
    let wire = |&(partition, query): &(&TopicPartition, OffsetQuery)| ListOffsetsPartition {
        partition_index: partition.partition,
        current_leader_epoch: LeaderEpoch::to_wire(
            cluster.partition(partition).and_then(|p| p.leader_epoch),
        ),
        timestamp: query.to_wire().0,
    };
    let topics = asked.chunk_by(|a, b| a.0.topic == b.0.topic).map(|topic| ListOffsetsTopic {
        name: topic[0].0.topic.to_string(),
        partitions: topic.iter().map(wire).collect(),
    });
    let request = ListOffsetsRequest {
        replica_id: -1,
        isolation_level: read_committed.into(),
        topics: topics.collect(),
        timeout_ms: i32::try_from(links.config().request_timeout.as_millis()).unwrap_or(i32::MAX),
    };
    let replied = links.call(leader, |_| Ok(request)).await;

    let mut found = BTreeMap::new();
    for topic in replied.iter().flat_map(|(response, _)| &response.topics) {
        found
            .extend(topic.partitions.iter().map(|p| ((topic.name.as_str(), p.partition_index), p)));
    }
    let outcome = |partition: &TopicPartition, query: OffsetQuery| {
        let version = replied.as_ref().map_err(Error::clone)?.1;
        let (_, first_version, sought) = query.to_wire();
        if version < first_version {
            let message = format!("{leader} is too old to find {sought}");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let Some(answer) = found.get(&(partition.topic(), partition.partition)) else {
            let message = format!("{leader} left {partition} out of its list of offsets");
            return Err(Error::new(ErrorKind::Protocol, message));
        };
        if answer.error_code.is_error() {
            return Err(refusal(partition, answer.error_code));
        }
        Ok(Offset::from_wire(answer.offset).map(|offset| FoundOffset {
            offset,
            timestamp: Timestamp::from_wire(answer.timestamp),
            leader_epoch: LeaderEpoch::from_wire(answer.leader_epoch),
        }))
    };
    asked.iter().map(|&(partition, query)| (partition, outcome(partition, query))).collect()
}

fn refusal(partition: &TopicPartition, code: ErrorCode) -> Error {
    Error::refused(format_args!("looking up an offset of {partition}"), code, None)
}
