//! The look-ups that give a partition its position, or check it. They run on the I/O thread.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::messages::OffsetForLeaderEpochRequest;
use klamm_protocol::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use klamm_protocol::{ApiKey, ErrorCode, LeaderEpoch};

use super::plan::{Doubt, Lookup};
use super::{Finding, Position, Ticket};
use crate::cluster::{FoundOffset, OffsetQuery, fetch_metadata, list_offsets};
use crate::config::IsolationLevel;
use crate::consumer::group::fetch_committed;
use crate::consumer::shared::Shared;
use crate::consumer::troubles::Source;
use crate::net::Address;
use crate::{Error, ErrorKind, TopicPartition};

/// The replica id that marks a request as a consumer's.
const CONSUMER: i32 = -1;

pub(super) async fn look_up(shared: &Shared, lookup: Lookup) {
    let (key, findings) = match lookup {
        Lookup::Committed(tickets) => (ApiKey::OffsetFetch, committed(shared, tickets).await),
        Lookup::Offsets(queries) => (ApiKey::ListOffsets, offsets(shared, queries).await),
        Lookup::Check(leader, doubts) => {
            let findings = check(shared, &leader, &doubts).await;
            let tickets = doubts.into_iter().map(|doubt| doubt.ticket);
            (ApiKey::OffsetForLeaderEpoch, spread(tickets, findings))
        }
    };
    let now = shared.now();
    shared.update(|state| {
        let source = Source::Lookup(key);
        match findings.iter().find_map(|(_, finding)| finding.as_ref().err()) {
            Some(error) => state.fetcher.troubles.note_outage(source, error, now.0),
            None => state.fetcher.troubles.note_success(source),
        }
        for (ticket, finding) in findings {
            if state.fetcher.on_finding(&ticket, key, finding, now) {
                shared.core.metadata.request_refresh();
            }
        }
    });
}

type Findings = Vec<(Ticket, Result<Finding, Error>)>;

/// Gives each ticket its own finding, or the error of the whole request.
fn spread(
    tickets: impl Iterator<Item = Ticket>,
    findings: Result<Vec<Result<Finding, Error>>, Error>,
) -> Findings {
    match findings {
        Ok(findings) => tickets.zip(findings).collect(),
        Err(error) => tickets.map(|ticket| (ticket, Err(error.clone()))).collect(),
    }
}

async fn committed(shared: &Shared, tickets: Vec<Ticket>) -> Findings {
    let partitions: Vec<_> = tickets.iter().map(|ticket| ticket.partition.clone()).collect();
    let found = match shared.config.group_id {
        Some(_) => fetch_committed(shared, &partitions).await,
        None => Ok(vec![Ok(None); partitions.len()]),
    };
    let findings =
        found.map(|all| all.into_iter().map(|one| one.map(Finding::Committed)).collect());
    spread(tickets.into_iter(), findings)
}

/// Asks the leaders for offsets, as this consumer's isolation level sees them.
pub(crate) async fn find_offsets(
    shared: &Shared,
    queries: &BTreeMap<TopicPartition, OffsetQuery>,
    patience: Duration,
) -> BTreeMap<TopicPartition, Result<Option<FoundOffset>, Error>> {
    let read_committed = shared.config.isolation_level == IsolationLevel::ReadCommitted;
    list_offsets(&shared.links, &shared.core.metadata, queries, read_committed, patience).await
}

async fn offsets(shared: &Shared, queries: Vec<(Ticket, OffsetQuery)>) -> Findings {
    let asked = queries.iter().map(|(ticket, query)| (ticket.partition.clone(), *query)).collect();
    let answers = find_offsets(shared, &asked, shared.config.client.request_timeout).await;
    let finding = |(ticket, query): (Ticket, OffsetQuery)| {
        let found = answers[&ticket.partition].clone().and_then(|found| match found {
            Some(found) => Ok(Some(Position { offset: found.offset.0, epoch: found.leader_epoch })),
            None if matches!(query, OffsetQuery::Time(_)) => Ok(None),
            None => Err(left_out(&ticket.partition)),
        });
        (ticket, found.map(Finding::Found))
    };
    queries.into_iter().map(finding).collect()
}

async fn check(
    shared: &Shared,
    leader: &Address,
    doubts: &[Doubt],
) -> Result<Vec<Result<Finding, Error>>, Error> {
    let ends = epoch_ends(shared, leader, doubts).await?;
    let refused = doubts.iter().filter(|doubt| doubt.is_out_of_range);
    let queries: BTreeMap<_, _> =
        refused.map(|doubt| (doubt.ticket.partition.clone(), OffsetQuery::Earliest)).collect();
    let (mut starts, mut cluster) = (BTreeMap::new(), None);
    if !queries.is_empty() {
        starts = find_offsets(shared, &queries, shared.config.client.request_timeout).await;
        let mut topics: Vec<_> = queries.keys().map(|name| name.topic.clone()).collect();
        topics.dedup();
        cluster = Some(fetch_metadata(&shared.links, &shared.core.metadata, Some(&topics)).await?);
    }
    let finding = |doubt: &Doubt| {
        let name = &doubt.ticket.partition;
        let refusal = |code| Error::refused(format_args!("checking the log of {name}"), code, None);
        // Before topic ids were in fetches, a re-created topic looks like a truncated one.
        let topic = cluster.as_ref().and_then(|cluster| cluster.topic(name.topic()));
        if topic.is_some_and(|topic| topic.id.is_some() && topic.id != doubt.topic_id) {
            return Err(refusal(ErrorCode::INCONSISTENT_TOPIC_ID));
        }
        let end = doubt.position.epoch.map(|_| ends.get(name).ok_or_else(|| left_out(name)));
        let end = end.transpose()?;
        if let Some(end) = end.filter(|end| end.error_code.is_error()) {
            return Err(refusal(end.error_code));
        }
        let start = starts.get(name).cloned().transpose()?.flatten();
        Ok(judge(doubt, end, start.map(|start| start.offset.0)))
    };
    Ok(doubts.iter().map(finding).collect())
}

/// `end` is where the position's epoch ends in the leader's log, and `start` where that log starts.
pub(super) fn judge(doubt: &Doubt, end: Option<&EpochEndOffset>, start: Option<i64>) -> Finding {
    if start.is_some_and(|start| doubt.position.offset < start) {
        return Finding::Expired;
    }
    let Some(end) = end.filter(|end| end.end_offset >= 0 && end.leader_epoch >= 0) else {
        return Finding::Beyond;
    };
    let epoch = Some(LeaderEpoch(end.leader_epoch));
    if end.end_offset >= doubt.position.offset {
        Finding::Sound(doubt.leader_epoch)
    } else if epoch == doubt.leader_epoch {
        // The current epoch ends wherever the log does by now, which says nothing of the cut.
        Finding::Beyond
    } else {
        Finding::Diverged(Position { offset: end.end_offset, epoch })
    }
}

async fn epoch_ends(
    shared: &Shared,
    leader: &Address,
    doubts: &[Doubt],
) -> Result<BTreeMap<TopicPartition, EpochEndOffset>, Error> {
    let asked: Vec<&Doubt> = doubts.iter().filter(|doubt| doubt.position.epoch.is_some()).collect();
    if asked.is_empty() {
        return Ok(BTreeMap::new());
    }
    let partition = |doubt: &&Doubt| OffsetForLeaderPartition {
        partition: doubt.ticket.partition.partition,
        current_leader_epoch: LeaderEpoch::to_wire(doubt.leader_epoch),
        leader_epoch: LeaderEpoch::to_wire(doubt.position.epoch),
    };
    let runs = asked.chunk_by(|a, b| a.ticket.partition.topic == b.ticket.partition.topic);
    let topics = runs.map(|run| OffsetForLeaderTopic {
        topic: run[0].ticket.partition.topic().to_owned(),
        partitions: run.iter().map(partition).collect(),
    });
    let request = OffsetForLeaderEpochRequest { replica_id: CONSUMER, topics: topics.collect() };
    let (response, _) = shared.links.call(leader, |_| Ok(request)).await?;
    let mut ends = BTreeMap::new();
    for topic in response.topics {
        for end in topic.partitions {
            ends.insert(TopicPartition::new(topic.topic.as_str(), end.partition), end);
        }
    }
    Ok(ends)
}

fn left_out(partition: &TopicPartition) -> Error {
    Error::new(ErrorKind::Protocol, format!("the leader of {partition} gave no offset for it"))
}
